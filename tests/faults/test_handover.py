"""A task that has handed over part of its input does, and is retried on, just the rest."""

import os
import time

import pytest

import pymr
from pymr.formats import Records

LINES = 1000


@pytest.mark.parametrize("files", [1, 500])
@pytest.mark.parametrize("reducers", [0, None])
@pytest.mark.parametrize("dies", [False, True])
def test_each_record_comes_once_and_in_order(run, tmp_path, files, reducers, dies):
    (inputs := tmp_path / "in").mkdir()
    (takers := tmp_path / "takers").mkdir()
    for first in range(0, LINES, LINES // files):
        numbers = range(first, first + LINES // files)
        (inputs / f"{first:04}").write_text("".join(f"{n:04}\n" for n in numbers))

    def mapper(offset, line, context):
        if context.task_id == "map-00000-0":
            if len(os.listdir(takers)) < 2:  # It crawls until it has handed over twice.
                time.sleep(0.1)
            elif dies:
                os._exit(1)
        elif int(line) < LINES // 2:
            (takers / context.task_id).touch()
        yield "all", int(line)

    job = pymr.Job(mapper=mapper, reducers=reducers, output_format=Records())
    result = run(job, inputs, tmp_path / "out")
    pairs = run(pymr.Job(reducers=0, input_format=Records()), tmp_path / "out").pairs
    assert pairs == [("all", n) for n in range(LINES)]
    assert result.counters["File Input Format Counters"]["Bytes Read"] == 5 * LINES
    assert result.counters["Job Counters"]["Launched map tasks"] >= 4
    assert result.counters["Job Counters"].get("Failed map tasks", 0) == dies
