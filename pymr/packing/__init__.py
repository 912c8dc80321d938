"""Packs: pymr, its interpreter and a job's code as one executable."""

from pymr.packing.building import build
from pymr.packing.cache import pack_for
from pymr.packing.label import Label, read_label
from pymr.packing.recipe import EXECUTABLE, Recipe

__all__ = ["EXECUTABLE", "Label", "Recipe", "build", "pack_for", "read_label"]
