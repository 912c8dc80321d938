"""The job of the case that the environment names, for `pymr run`."""

import os

from benchmarks.wide.cases import CASES

job = CASES[os.environ["CASE"]].job()
