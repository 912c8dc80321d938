"""Cancelling a job, and signalling its caller, while a mapper is stuck in C code."""

import asyncio
import os
import signal
import sys
import time

import psutil
import pytest

import pymr
from tests.faults import mischief
from tests.faults.support import PATIENCE, can_run, is_alive, names, wait_until

COUNT = pymr.Job(mapper=pymr.mappers.words, reducer=pymr.sum)


async def cancel(engine, job, inputs, output, stuck):
    running = engine.submit(job, inputs, output)
    await stuck
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running


async def cancel_the_awaiting_task(engine, job, inputs, output, stuck, times=1):
    task = asyncio.create_task(engine.run(job, inputs, output))
    await stuck
    while times and task.cancel():
        await asyncio.sleep(0)
        times -= 1
    with pytest.raises(asyncio.CancelledError):
        await task


async def cancel_without_pause(*arguments):
    await cancel_the_awaiting_task(*arguments, times=-1)


async def time_out(engine, job, inputs, output, stuck):
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(None) as timeout:
            watcher = asyncio.ensure_future(stuck)
            watcher.add_done_callback(lambda _: timeout.reschedule(0))
            await engine.run(job, inputs, output)


async def leave_a_stream(engine, job, inputs, output, stuck):
    async with engine.stream(job, inputs):
        await stuck


async def cancel_a_bare_run(engine, job, inputs, output, stuck):
    task = asyncio.create_task(pymr.run(job, inputs, output, scratch=engine.scratch))
    await stuck
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def raise_in_an_engines_block(engine, job, inputs, output, stuck):
    with pytest.raises(KeyError):
        async with pymr.Engine(workers=1, scratch=engine.scratch) as other:
            other.submit(job, inputs, output)
            await stuck
            raise KeyError


@pytest.mark.parametrize(
    "end",
    [
        cancel,
        cancel_the_awaiting_task,
        cancel_without_pause,
        time_out,
        leave_a_stream,
        cancel_a_bare_run,
        raise_in_an_engines_block,
    ],
)
def test_an_ended_job_leaves_nothing_and_the_engine_goes_on(place, end):
    job = pymr.Job(mapper=lambda key, value, pids=place.pids: mischief.stick(pids))

    async def main():
        async with pymr.Engine(workers=1, scratch=place.scratch) as engine:
            stuck = asyncio.to_thread(wait_until, lambda: len(place.noted_pids()) == 2)
            await end(engine, job, pymr.Items([1]), place.output, stuck)
            place.assert_nothing_remains()
            assert (await engine.run(COUNT, pymr.Items(["a a"]))).pairs == [("a", 2)]

    asyncio.run(main())


@pytest.mark.parametrize("workers", [0, 2])
def test_cancelling_at_any_moment_leaves_all_of_the_output_or_nothing(place, lines, workers):
    job = COUNT.then(pymr.Job(reducer=pymr.sum, reducers=2))

    async def main():
        async with pymr.Engine(workers=workers, scratch=place.scratch) as engine:
            for _ in range(2):
                started = time.monotonic()
                await engine.run(job, [lines, pymr.Items(["a"])], place.output, overwrite=True)
            length = time.monotonic() - started
            for step in range(30, -1, -1):
                output = place.root / f"out-{step}" / "out"
                running = engine.submit(job, [lines, pymr.Items(["a"])], output)
                await asyncio.sleep(length * step / 25)
                running.cancel()
                await asyncio.gather(running, return_exceptions=True)
                assert not output.parent.exists() or names(output) == names(place.output)
                assert not list(place.root.glob(".pymr*")) + place.leftovers()
                await engine.run(COUNT, lines)  # The next job starts on warm workers.

    asyncio.run(main())


def test_an_input_that_calls_exit_does_not_hang_the_job(place):
    async def main():
        async with asyncio.timeout(PATIENCE):
            await pymr.run(COUNT, pymr.Items(map(sys.exit, [3])), scratch=place.scratch)

    with pytest.raises(pymr.Error, match=r"SystemExit\(3\)"):
        asyncio.run(main())
    place.assert_nothing_remains()


STUCK = """
    job = pymr.Job(mapper=lambda key, value: mischief.stick("pids"))
    arguments, options = (job, pymr.Items([1]), "results/out"), {"scratch": "scratch"}
    if sys.argv[1] == "run_sync":
        pymr.run_sync(*arguments, **options)
    elif sys.argv[1] == "run":
        asyncio.run(pymr.run(*arguments, **options))
    else:
        from pymr.cli import main
        open("job.py", "w").write(
            "import pymr, tests.faults.mischief as m\\n"
            "job = pymr.Job(mapper=lambda key, value: m.stick('pids'))"
        )
        open("input", "w").write("a")
        main(["run", "job.py", "input", "-o", "results/out", "--scratch", "scratch"])
"""


def start_stuck(place, caller="run_sync", **options):
    expected = len(place.noted_pids()) + 2
    script = place.start(STUCK, caller, **options)
    wait_until(lambda: len(place.noted_pids()) == expected)
    assert len(place.leftovers()) == expected
    return script


@pytest.mark.parametrize("caller", ["run_sync", "run", "command"])
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_to_the_caller_leaves_nothing(place, caller, name):
    script, number = start_stuck(place, caller), getattr(signal, name)
    os.killpg(script.pid, number)  # As a terminal does.
    assert script.wait(PATIENCE) == (130 if (caller, name) == ("command", "SIGINT") else -number)
    place.assert_nothing_remains()


def test_a_second_sigterm_does_not_hang_the_clearing_up(place):
    """A pack gets a signal to its group twice: directly, and from its launcher."""
    code = """
    import shutil, signal

    def rmtree(path, real=shutil.rmtree, **options):
        if mischief.first_time("echoed"):
            signal.raise_signal(signal.SIGTERM)
        real(path, **options)

    shutil.rmtree = rmtree
    """
    script = place.start(code + STUCK, "run_sync")
    wait_until(lambda: len(place.noted_pids()) == 2)
    script.terminate()
    assert script.wait(PATIENCE) == -signal.SIGTERM
    assert (place.root / "echoed").exists()
    place.assert_nothing_remains()


def test_sigterm_ends_a_containers_first_process(place):
    container = ["unshare", "--map-root-user", "--pid", "--kill-child"]
    if not can_run(*container, "true"):
        pytest.skip("cannot make a process namespace")
    script = start_stuck(place, through=container)
    psutil.Process(script.pid).children()[0].terminate()
    assert script.wait(PATIENCE) == 128 + signal.SIGTERM
    assert place.leftovers() == []


def test_a_programs_own_sigterm_handler_is_kept(place):
    code = "import signal; signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))\nif True:"
    script = place.start(code + STUCK, "run_sync")
    wait_until(lambda: len(place.noted_pids()) == 2)
    script.terminate()
    assert script.wait(PATIENCE) == 7
    place.assert_nothing_remains()


def test_sigkill_of_the_caller_ends_its_workers_and_the_next_run_sweeps(place):
    killed = start_stuck(place)
    pids, left = place.noted_pids(), place.leftovers()
    start_stuck(place)
    live = [name for name in place.leftovers() if name not in left]
    killed.kill()
    killed.wait()
    wait_until(lambda: not any(map(is_alive, pids)))
    assert len(place.leftovers()) == 4
    pymr.run_sync(COUNT, pymr.Items(["a"]), place.output, scratch=place.scratch, workers=0)
    assert place.leftovers() == live


def test_sigkill_of_the_caller_ends_idle_workers_and_their_children(place):
    script = place.start("""
        import subprocess

        def mapper(key, value):
            mischief.note_pid("pids", subprocess.Popen(["sleep", "600"]).pid)
            mischief.note_pid("pids")

        async def main():
            async with pymr.Engine(workers=1) as engine:
                await engine.run(pymr.Job(mapper=mapper), pymr.Items([1]))
                print(flush=True)
                await asyncio.sleep(600)

        asyncio.run(main())
    """)
    script.stdout.readline()
    assert len(place.noted_pids()) == 2
    script.kill()
    place.assert_nothing_remains()
