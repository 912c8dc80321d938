"""Answers that could come to depend on the workers, on timing, or on what the caller does next."""

import asyncio
import io
import json
import os
import subprocess
import sys
import threading
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy
import pyarrow.parquet
import pytest

import pymr
from pymr.formats import JsonLines, Parquet, Text
from tests.faults.support import PATIENCE

Score = namedtuple("Score", "value")
NUMBERS = pymr.Items(range(3000))


class CountsItsSplit(pymr.Mapper):
    seen = 0

    def map(self, key, value, context):
        self.seen += 1

    def cleanup(self, context):
        yield self.seen, None


@pytest.mark.parametrize("shape", [{"reducers": 0}, {"reducers": 3, "partitioner": pymr.by_range}])
def test_a_chained_mapper_class_cannot_see_how_work_was_cut(run_cramped, shape):
    chain = pymr.Job(**shape).then(pymr.Job(mapper=CountsItsSplit))
    assert run_cramped(chain, NUMBERS, split_size=2000).pairs == [(3000, None)]


@pytest.mark.parametrize(
    ("output_format", "count"),
    [
        (Parquet(), lambda data: pyarrow.parquet.read_table(io.BytesIO(data)).num_rows),
        (
            Text("utf-16"),
            lambda data: sum(line[0] != "\ufeff" for line in data.decode("utf-16").splitlines()),
        ),
    ],
)
def test_a_stream_gets_one_file(run, output_format, count):
    run(pymr.Job(reducers=0, output_format=output_format), NUMBERS, stream := io.BytesIO())
    assert count(stream.getvalue()) == 3000


def test_nan_is_greatest_inside_a_named_tuple(run):
    scores = [Score(1.0)] * 100 + [Score(float("nan"))] + [Score(5.0)] * 99
    pairs = run(pymr.Job(reducer=pymr.max), pymr.Pairs((0, score) for score in scores)).pairs
    assert repr(pairs) == "[(0, Score(value=nan))]"


class ReadsItsFile(pymr.Mapper):
    def setup(self, context):
        self.path = context.input_path

    def load(self):
        return os.path.basename(self.path)

    def map(self, key, line, context):
        yield line, context.cached(self.load)
        yield line, context.cached(lambda: os.path.basename(context.input_path))
        yield line, context.cached(lambda *, name=line: name)
        yield line, context.cached("".join, [line])


def test_cached_tells_apart_loaders_that_would_load_differently(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(name)
    pairs = pymr.run_sync(pymr.Job(mapper=ReadsItsFile), tmp_path, workers=1).pairs
    assert pairs == [("a", "a")] * 4 + [("b", "b")] * 4


@pytest.mark.parametrize("workers", [0, 1])
def test_the_callers_classes_come_back_untouched(workers):
    rate = [1]

    class Priced:
        def price(self):
            return rate[0]

    ((_, copy),) = pymr.run_sync(pymr.Job(), pymr.Pairs({1: Priced()}), workers=workers).pairs
    rate[0] = 2
    assert (type(copy), copy.price()) == (Priced, 2)


def test_tasks_that_share_a_stream_get_each_pair_once():
    async def read(stream):
        return [pair async for pair in stream]

    async def main():
        async with (
            pymr.Engine() as engine,
            engine.stream(pymr.Job(), pymr.Items(range(50_000))) as stream,
        ):
            return await asyncio.gather(*(read(stream) for _ in range(3)))

    assert sorted(key for pairs in asyncio.run(main()) for key, _ in pairs) == list(range(50_000))


def test_a_pipe_that_does_not_block_is_read_to_its_end(run):
    with subprocess.Popen(
        ["sh", "-c", "echo a; sleep 0.3; echo b"], stdout=subprocess.PIPE
    ) as writer:
        os.set_blocking(writer.stdout.fileno(), False)
        assert run(pymr.Job(reducers=0), writer.stdout).pairs == [(0, "a"), (2, "b")]


def test_paths_start_where_the_job_was_submitted(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "in").write_text(name)
    monkeypatch.chdir(tmp_path / "a")

    async def main():
        async with pymr.Engine() as engine:
            engine.submit(pymr.Job(reducers=0), "in", "out")
            os.chdir("../b")

    asyncio.run(main())
    assert (tmp_path / "a/out/part-m-00000").read_text() == "0\ta\n"


def test_tasks_in_the_caller_print_to_stderr_and_restore_stdout(capsys):
    began, may_end = ({name: threading.Event() for name in "ab"} for _ in range(2))

    def mapper(key, name):
        began[name].set()
        assert may_end[name].wait(PATIENCE)
        print("noise")
        yield from pymr.run_sync(pymr.Job(), pymr.Items([name]), workers=0).pairs

    def run(name):
        return pymr.run_sync(pymr.Job(mapper=mapper), pymr.Items([name]), workers=0).pairs

    stdout = sys.stdout
    with ThreadPoolExecutor() as threads:
        jobs = {}
        for name in "ab":
            jobs[name] = threads.submit(run, name)
            assert began[name].wait(PATIENCE)
        for name in "ab":  # They overlap, and the first to begin is the first to end.
            may_end[name].set()
            assert jobs[name].result() == [(0, name)]
    assert sys.stdout is stdout
    assert capsys.readouterr() == ("", "noise\n" * 2)


def deep():
    value = ()
    for _ in range(100_000):
        value = (value,)
    return value


@pytest.mark.parametrize(
    ("steps", "advice"),
    [
        ({"reducer": lambda key, values: [(key, values)]}, r"list\(...\)"),
        ({"reducer": lambda key, values: [(key, map(str, values))]}, r"list\(...\)"),
        ({"reducer": lambda key, values: [(key, object())]}, "__str__"),
        ({"reducer": lambda *_: [(1, deep())]}, "200 levels"),
        ({"reducer": lambda *_: [(1, deep())], "output_format": JsonLines()}, "200 levels"),
        ({"mapper": lambda k, v: [(k, (pymr.desc(v), 1))], "reducer": pymr.max}, "in a value"),
    ],
)
def test_what_would_come_out_wrong_is_refused(run, tmp_path, steps, advice):
    with pytest.raises(pymr.JobFailed, match=advice):
        run(pymr.Job(**steps), pymr.Items([1]), tmp_path / "out")


@pytest.mark.parametrize("sort_values", [False, True])
def test_numpy_scalars_add_up_exactly(run, sort_values):
    values = {"flags": numpy.True_, "bytes": numpy.uint8(200), "large": numpy.int64(2**62)}
    job = pymr.Job(reducer=pymr.sum, sort_values=sort_values)
    pairs = run(job, pymr.Pairs([*values.items()] * 2)).pairs
    assert repr(pairs) == repr([("bytes", 400), ("flags", 2), ("large", 2**63)])


def test_a_numpy_array_is_written_whole(run):
    run(pymr.Job(), pymr.Pairs([(None, numpy.arange(2000))]), stream := io.BytesIO())
    assert json.loads(stream.getvalue()) == list(range(2000))
