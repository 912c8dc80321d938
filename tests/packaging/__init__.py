"""Slow tests: they build packs, wheels and environments."""
