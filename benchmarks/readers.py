"""python -m benchmarks.readers: each reader feeds an empty mapper, against the obvious loop."""

import statistics
import time
from pathlib import Path

import click
import uvloop

import pymr
from benchmarks.formats import SOURCES, Source, path_of
from benchmarks.measure import pin, stopwatch
from benchmarks.report import figure, table
from benchmarks.wide.functions import nothing


def loop(source: Source, path: Path) -> None:
    for key, value in source.read(path):
        nothing(key, value)


async def compare(names: list[str], scale: float, repeats: int) -> dict[str, tuple[float, ...]]:
    """The median seconds of the loop, and of pymr on a warm engine, by reader."""
    paths = {name: path_of(name, scale) for name in names}
    async with pymr.Engine() as engine:

        async def both(source: Source, path: Path) -> tuple[float, float]:
            job = pymr.Job(mapper=nothing, reducers=0, input_format=source.format())
            looped = stopwatch(lambda: loop(source, path))
            start = time.perf_counter()
            await engine.submit(job, path)
            return looped, time.perf_counter() - start

        await both(SOURCES["text"], path_of("text", scale / 10))  # Starts the workers.
        medians = {}
        for name, path in paths.items():
            runs = [await both(SOURCES[name], path) for _ in range(repeats)]
            medians[name] = tuple(map(statistics.median, zip(*runs, strict=True)))
        return medians


@click.command(context_settings={"show_default": True})
@click.argument("readers", nargs=-1, type=click.Choice(list(SOURCES)))
@click.option("--scale", default=1.0, help="The size of the inputs.")
@click.option("--repeats", default=3)
def main(readers: tuple[str, ...], scale: float, repeats: int) -> None:
    """Times the chosen readers; by default, all of them."""
    pin()
    seconds = uvloop.run(compare(list(readers or SOURCES), scale, repeats))
    rows = [
        [name, figure(looped), figure(ours), f"{looped / ours:.1f}x"]
        for name, (looped, ours) in seconds.items()
    ]
    print(table(["Reader", "One-process loop, s", "pymr, s", "Loop / pymr"], rows))
    if {"text", "small_files", "whole_files"} <= seconds.keys():
        extra, opening = seconds["small_files"][1] - seconds["text"][1], seconds["whole_files"][0]
        print(
            f"\nThe small files cost pymr {extra:.2f} s more than the same bytes in one file:"
            f" {extra / opening:.1f}x the {opening:.2f} s that it takes to open and read them."
        )


if __name__ == "__main__":
    main()
