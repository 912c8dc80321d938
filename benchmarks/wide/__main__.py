"""python -m benchmarks.wide: every feature, ranked by its distance from the floor."""

import fnmatch
import functools
import sys
import tempfile
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import uvloop

import pymr
from benchmarks import data, floor, formats
from benchmarks.engines import PYMR
from benchmarks.measure import CORES, Failed, cpu_seconds, measure, pin, stopwatch
from benchmarks.report import figure, table
from benchmarks.wide import caller
from benchmarks.wide.cases import CASES, Case

SMALL = 0.01
WAYS = ("CLI", "run", "stream")


@dataclass(frozen=True)
class Row:
    name: str
    records: int
    floor: float
    large: dict[str, float]
    small: dict[str, float]

    @property
    def distance(self) -> float:
        return self.large["run"] / self.floor

    def cells(self) -> list[str]:
        return [
            self.name,
            f"{self.distance:.1f}x",
            f"{self.records:,}",
            f"{self.large['run'] / self.records * 1e9:,.0f}",
            figure(self.floor),
            *(figure(self.large[way]) if way in self.large else "" for way in WAYS),
            *(f"{self.small[way] * 1e3:.0f}" if way in self.small else "" for way in WAYS),
        ]


HEADER = [
    *("Case", "run / floor", "Records", "ns a record", "Floor, s"),
    *(f"{way}, s" for way in WAYS),
    *(f"Small {way}, ms" for way in WAYS),
]


@functools.cache
def parse(source: str, path: Path) -> tuple[int, float]:
    """The number of records, and the seconds to parse them if every core took a share."""
    start = time.process_time()
    [(count, _)] = deque(enumerate(formats.SOURCES[source].read(path), start=1), maxlen=1)
    return count, (time.process_time() - start) / CORES


def time_ways(name: str, path: Path, expected_pairs: int | None = None) -> dict[str, float]:
    """Seconds by each way of running the case, each from cold workers."""
    case, seconds = CASES[name], {}
    job, source = case.job(), path
    settings: dict[str, Any] = {}
    if case.tight_memory:
        settings["memory"] = max(path.stat().st_size // 10, 32 << 20)
    if case.as_items:
        source = pymr.Items(path.read_text().splitlines())

    async def stream() -> None:
        count = 0
        async with pymr.Engine(**settings) as engine, engine.stream(job, source) as pairs:
            async for _ in pairs:
                count += 1
        if expected_pairs not in (None, count):
            raise Failed(f"{count} pairs came out, not {expected_pairs}")

    with tempfile.TemporaryDirectory(dir=data.CACHE) as folder:
        if not case.as_items:
            output = Path(folder, "cli")
            command = ["env", f"CASE={name}", *PYMR, "run", "benchmarks.wide.chosen:job", path]
            flags = [f"--{setting}={value}" for setting, value in settings.items()]
            seconds["CLI"] = measure([*command, "-o", output, *flags], output).seconds
        seconds["run"] = stopwatch(lambda: pymr.run_sync(job, source, f"{folder}/run", **settings))
    if not case.sink:
        seconds["stream"] = stopwatch(lambda: uvloop.run(stream()))
    return seconds


def functions_alone(case: Case, path: Path) -> tuple[float, int]:
    """The seconds that the functions and the output's library take, and the pairs that result."""
    records = list(formats.SOURCES[case.source].read(path))
    seconds, pairs = floor.of_stages(case.floor or case.stages, records)
    if case.sink:
        pairs.sort()
        write = formats.SINKS[case.sink][1]
        seconds += min(cpu_seconds(lambda: write(pairs)) for _ in range(3)) / CORES
    return seconds, len(pairs)


def time_case(name: str, scale: float) -> Row:
    case = CASES[name]
    small, large = (formats.path_of(case.source, scale * case.size * k) for k in (SMALL, 1))
    # Functions cost the same for each record, so the small input tells their cost on the large.
    functions, pairs = functions_alone(case, small)
    records, parsing = parse(case.source, large)
    least = functions * records / parse(case.source, small)[0] + (0 if case.as_items else parsing)
    return Row(name, records, least, time_ways(name, large), time_ways(name, small, pairs))


@click.command(epilog=f"Cases: {', '.join(CASES)}, caller.")
@click.argument("patterns", nargs=-1)
@click.option("--scale", default=1.0, help="The size of the inputs.")
def main(patterns: tuple[str, ...], scale: float) -> None:
    """Times the cases whose names match PATTERNS, such as '*_keys'; by default, all of them."""
    names = [
        name
        for name in [*CASES, "caller"]
        if any(fnmatch.fnmatch(name, pattern) for pattern in patterns or "*")
    ]
    if not names:
        raise click.UsageError("no case has such a name; --help lists them")
    pin()
    rows, failed = [], False
    for name in filter(CASES.__contains__, names):
        try:
            rows.append(time_case(name, scale))
            print(f"{name:24}{rows[-1].distance:6.1f}x", file=sys.stderr)
        except (Failed, pymr.Error) as error:
            failed = True
            print(f"{name:24}FAILED: {error}", file=sys.stderr)
    if rows:
        rows.sort(key=lambda row: row.distance, reverse=True)
        print(table(HEADER, map(Row.cells, rows)), end="\n\n")
    if "caller" in names:
        print(table(["The caller", "Measured"], caller.rows(scale)))
    sys.exit(failed)


if __name__ == "__main__":
    main()
