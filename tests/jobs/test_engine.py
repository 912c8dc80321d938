"""Running jobs: the calls, the inputs, sharing workers, and streaming results."""

import asyncio
import io
import os
import sqlite3
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import uvloop

import pymr
from tests.faults.support import wait_until

COUNT = pymr.Job(mapper=pymr.mappers.words, reducer=pymr.sum)
PIDS = pymr.Job(mapper=lambda *_: [(os.getpid(), 1)], reducer=pymr.sum)
PATHS = pymr.Job(mapper=lambda _, line, context: [(context.input_path, line)], reducers=0)


@pytest.mark.parametrize("runner", [asyncio.run, uvloop.run])
@pytest.mark.parametrize("workers", [0, 2])
def test_run_on_either_loop(runner, workers):
    async def lines():
        yield "a b"
        yield "b"

    result = runner(pymr.run(COUNT, pymr.Items(lines()), workers=workers))
    assert result.pairs == [("a", 1), ("b", 2)]
    assert result.timings["total"] >= result.timings["map"] > 0


def test_run_sync_works_inside_a_running_loop():
    async def cell():
        return pymr.run_sync(COUNT, pymr.Items(["a"])).pairs

    assert asyncio.run(cell()) == [("a", 1)]


def test_no_workers_runs_in_the_calling_thread():
    seen = []
    job = pymr.Job(mapper=lambda key, value: seen.append((threading.get_ident(), 1 / value)))
    with pytest.raises(pymr.JobFailed) as caught:
        pymr.run_sync(job, pymr.Items([1, 0]), workers=0)
    assert seen == [(threading.get_ident(), 1)]
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_items_may_be_tied_to_the_calling_thread():
    database = sqlite3.connect(":memory:")
    rows = database.execute("select 'a', 1 union all select 'a', 2")
    assert pymr.run_sync(pymr.Job(reducer=pymr.sum), pymr.Pairs(rows)).pairs == [("a", 3)]
    database.close()


def test_bare_runs_share_one_pool():
    async def twenty():
        return await asyncio.gather(
            *(pymr.run(PIDS, pymr.Items([1, 2]), workers=2) for _ in range(20))
        )

    assert len({pid for result in asyncio.run(twenty()) for pid, _ in result.pairs}) <= 2


def test_run_sync_from_many_threads():
    with ThreadPoolExecutor(8) as threads:
        results = threads.map(lambda n: pymr.run_sync(COUNT, pymr.Items(["a"] * n)), range(1, 9))
        assert [result.pairs for result in results] == [[("a", n)] for n in range(1, 9)]


def test_a_script_with_no_main_guard_runs_once(tmp_path):
    script = """
        import collections, dataclasses, functools, pymr
        print("started")
        Key = collections.namedtuple("Key", "parity")

        @dataclasses.dataclass(slots=True)
        class Box:
            number: int

        @functools.cache
        def fibonacci(n):
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

        def mapper(position, n):
            print("noise")
            yield Key(n % 2), Box(fibonacci(n))

        pairs = pymr.run_sync(pymr.Job(mapper=mapper), pymr.Items([31, 50])).pairs
        print(pairs == [(Key(0), Box(12586269025)), (Key(1), Box(1346269))], pairs[0][0])
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "started\nTrue Key(parity=0)\n"
    assert done.stderr.count("noise") == 2


class TestInputs:
    @pytest.fixture(autouse=True)
    def tree(self, tmp_path, monkeypatch):
        for name in ["in/b", "in/a/z", "in/_skip", "in/.hidden/x", "in/[x]"]:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text("line")
        monkeypatch.chdir(tmp_path)

    @pytest.mark.parametrize(
        ("given", "read"),
        [
            ("in", ["in/[x]", "in/a/z", "in/b"]),
            ("in/**", ["in/[x]", "in/a/z", "in/b"]),
            ("in/?", ["in/a/z", "in/b"]),
            ("in/[x]", ["in/[x]"]),
            ("in/_*", ["in/_skip"]),
            (["in/b", "in/.hidden", "in/_skip"], ["in/b", "in/.hidden/x", "in/_skip"]),
        ],
    )
    def test_folders_and_globs(self, run, given, read):
        assert [path for path, _ in run(PATHS, given).pairs] == read

    def test_pipes_and_streams(self, run):
        os.mkfifo("pipe")
        with subprocess.Popen(["sh", "-c", "echo piped > pipe"]):
            pairs = run(PATHS, ["pipe", io.BytesIO(b"streamed")]).pairs
        assert pairs == [("pipe", "piped"), ("<stream>", "streamed")]

    @pytest.mark.parametrize(
        ("arguments", "options", "cause"),
        [
            (["missing"], {}, "missing does not exist"),
            (["in/*.txt"], {}, "matches no files"),
            ([[1]], {}, "pymr.Items"),
            (["in/b", "in"], {"overwrite": True}, "holds the input"),
            (["in", "in/out"], {}, "overlap"),
            (["in/b", "in/a"], {}, "already exists"),
            (["in"], {"memory": "lots"}, "not a size"),
            (["in"], {"memory": "1MB", "workers": 4}, "'4MB'"),
            (["in"], {"attempts": 0}, "attempts=0"),
            (["in"], {"overwite": True}, "not a setting"),
            (["in"], {"params": {"lock": threading.Lock()}}, "cannot be sent"),
        ],
    )
    def test_wrong_calls_are_refused(self, arguments, options, cause):
        with pytest.raises(pymr.UsageError, match=cause):
            pymr.run_sync(COUNT, *arguments, **options)
        assert os.listdir() == ["in"]


def wait_for_others(folder, count):
    """Returns once `count` workers are here, so it ends only if the work was shared."""
    (folder / str(os.getpid())).touch()
    wait_until(lambda: len(os.listdir(folder)) >= count)


class TestSharing:
    def test_a_small_input_reaches_every_worker(self, tmp_path):
        (tmp_path / "in").write_text(("x" * 99 + "\n") * 100)
        (seen := tmp_path / "seen").mkdir()
        job = pymr.Job(mapper=lambda *_: wait_for_others(seen, 4))
        pymr.run_sync(job, tmp_path / "in", workers=4)
        assert len(os.listdir(seen)) == 4

    @pytest.mark.parametrize("phase", ["mapper", "map only", "reducer"])
    def test_idle_workers_take_over_slow_work(self, run, tmp_path, phase):
        def slow_at_the_end(key, value):
            if key >= 150:
                (tmp_path / str(os.getpid())).touch()
                if len(os.listdir(tmp_path)) < 2:  # Ever slower, however late the other is free.
                    time.sleep(0.02 * 1.15 ** (key - 150))
            yield key, os.getpid()

        job = pymr.Job(
            **{"reducer" if phase == "reducer" else "mapper": slow_at_the_end},
            reducers=0 if phase == "map only" else None,
        )
        pairs = run(job, pymr.Items(range(200))).pairs
        assert [key for key, _ in pairs] == list(range(200))
        assert len({pid for _, pid in pairs[150:]}) == 2

    def test_thirty_jobs_share_no_state(self):
        def job_for(number):
            class Scaled(pymr.Mapper):
                def map(self, key, value, context):
                    yield context.cached(lambda: context.params["name"]), value * number

            return pymr.Job(mapper=Scaled, reducer=pymr.sum)

        async def main():
            async with pymr.Engine(workers=2) as engine:
                jobs = [
                    engine.submit(job_for(n), pymr.Items(range(100)), params={"name": n})
                    for n in range(30)
                ]
                return await asyncio.gather(*jobs)

        assert [result.pairs for result in asyncio.run(main())] == [
            [(n, 4950 * n)] for n in range(30)
        ]

    def test_a_small_job_does_not_wait_for_a_large_one(self):
        async def main():
            async with pymr.Engine(workers=2) as engine:
                endless = pymr.Job(mapper=lambda *_: time.sleep(0.01))
                large = engine.submit(endless, pymr.Items(range(100_000)))
                async for progress in large.progress():
                    if progress.map:
                        break
                small = await engine.run(COUNT, pymr.Items(["a"]))
                assert large.cancel()
                return small.pairs

        assert asyncio.run(main()) == [("a", 1)]


class TestStreams:
    JOB = pymr.Job(mapper=lambda _, n: ((i, -i) for i in range(n)))

    def test_every_pair_comes_once_in_order(self):
        async def main():
            async with pymr.Engine(workers=2) as engine:
                async with engine.stream(self.JOB, pymr.Items([200_000])) as stream:
                    pairs = [await anext(stream)]
                    # The reader is slow, but holds no worker.
                    assert (await engine.run(COUNT, pymr.Items(["a"]))).pairs == [("a", 1)]
                    async for pair in stream:
                        pairs.append(pair)
                        if len(pairs) == 10_000:
                            break
                    async for batch in stream.batches():
                        pairs += batch
                return pairs, stream.result

        pairs, result = asyncio.run(main())
        assert pairs == [(i, -i) for i in range(200_000)]
        assert result.counters["Map-Reduce Framework"]["Reduce output records"] == 200_000

    def test_leaving_ends_the_job(self, tmp_path):
        async def main():
            async with pymr.Engine(workers=2, scratch=tmp_path) as engine:
                async with engine.stream(self.JOB, pymr.Items([200_000])) as stream:
                    assert await anext(stream) == (0, 0)
                assert os.listdir(tmp_path) == []

        asyncio.run(main())

    def test_a_failure_reaches_the_reader(self):
        async def main():
            async with (
                pymr.Engine() as engine,
                engine.stream(self.JOB, pymr.Items([None])) as pairs,
            ):
                return [pair async for pair in pairs]

        with pytest.raises(pymr.JobFailed, match="NoneType"):
            asyncio.run(main())

    def test_pairs_past_memory_point_to_stream(self, run_cramped):
        with pytest.raises(pymr.Error, match=r"engine\.stream"):
            run_cramped(self.JOB, pymr.Items([200_000]))


def test_progress_only_advances_and_shows_the_status(tmp_path):
    def mapper(key, value, context):
        context.status("busy")
        time.sleep(0.01)
        if key == 25:
            wait_until((tmp_path / "seen under way").exists)

    async def main():
        async with pymr.Engine(workers=1) as engine:
            running = engine.submit(pymr.Job(mapper=mapper), pymr.Items(range(50)))
            async for progress in running.progress(0.01):
                seen.append(progress)
                if 0 < progress.map < 1:
                    (tmp_path / "seen under way").touch()

    seen = []
    asyncio.run(main())
    fractions = [progress.map for progress in seen]
    assert fractions == sorted(fractions)
    assert any(0 < fraction < 1 for fraction in fractions)
    assert seen[-1]._replace(elapsed=0) == ("done", 1, 1, 0, 1, 0, "busy")


@pytest.mark.parametrize("in_batches", [False, True])
def test_a_stream_goes_on_after_a_read_has_timed_out(in_batches):
    async def read():
        may_start = asyncio.Event()

        async def items():
            await may_start.wait()
            yield "a"

        job = pymr.Job(reducers=0)
        async with pymr.Engine(workers=1) as engine, engine.stream(job, pymr.Items(items())) as got:
            reader = got.batches() if in_batches else aiter(got)
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(0):
                    await anext(reader)
            may_start.set()
            return [each async for each in reader]

    assert asyncio.run(read()) == [[(0, "a")] if in_batches else (0, "a")]
