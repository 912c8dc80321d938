"""What a job costs the program that calls it."""

import asyncio
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
import uvloop

import pymr
from benchmarks import data
from benchmarks.programs import with_pymr


async def tiny_job() -> float:
    """The median seconds of a three-line word count on a warm engine."""
    seconds = []
    async with pymr.Engine() as engine:
        for _ in range(200):
            start = time.perf_counter()
            await engine.submit(with_pymr.wordcount, pymr.Items(["a b", "b c", "c"]))
            seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


async def large_job(source: Path, watch_loop: bool) -> tuple[float, float]:
    """The caller's share of the job's CPU time, and the longest that a 1 ms timer was late."""
    longest = 0.0

    async def tick() -> None:
        nonlocal longest
        while watch_loop:
            start = time.perf_counter()
            await asyncio.sleep(0.001)
            longest = max(longest, time.perf_counter() - start - 0.001)

    with tempfile.TemporaryDirectory(dir=data.CACHE) as folder:
        ticker, start = asyncio.create_task(tick()), time.process_time()
        async with pymr.Engine() as engine:
            await engine.submit(with_pymr.sessions, source, Path(folder, "output"))
            own = time.process_time() - start
            workers = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
        ticker.cancel()
    return own / (own + workers), longest


def rows(scale: float) -> Iterator[tuple[str, str]]:
    source = data.clicks(scale)
    yield "A tiny job on a warm engine", f"{uvloop.run(tiny_job()) * 1e3:.1f} ms"
    share, _ = uvloop.run(large_job(source, watch_loop=False))
    yield "The caller's share of a large job's CPU time", f"{share:.1%}"
    for loop in (asyncio, uvloop):
        _, longest = loop.run(large_job(source, watch_loop=True))
        yield f"The longest hold of the caller's loop, {loop.__name__}", f"{longest * 1e3:.1f} ms"
