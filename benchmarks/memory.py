"""python -m benchmarks.memory: inputs far larger than `memory`, against the promised bound."""

import sys
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from random import Random

import click

from benchmarks import data
from benchmarks.engines import PYMR
from benchmarks.measure import Failed, Measurement, measure, pin
from benchmarks.report import figure, table

MEMORY = 256_000_000
ALLOWANCE = 50 << 20  # For each process, beyond `memory`.


def run(job: str, source: Path) -> tuple[Measurement, Path]:
    output = source.with_name("output")
    settings = [f"--memory={MEMORY}", f"--scratch={source.parent}"]
    measured = measure([*PYMR, "run", job, source, "-o", output, *settings], output)
    return measured, output / "part-r-00000"


def sort(source: Path, scale: float) -> Measurement:
    data.write_records(source, data.scaled(50_000_000, scale), Random(0))
    measured, part = run("sort", source)
    with source.open("rb") as given, part.open("rb") as lines:
        missing, last = sum(map(zlib.crc32, given)), b""
        for line in lines:
            if line < last:
                raise Failed(f"{line!r} came after {last!r}")
            missing, last = missing - zlib.crc32(line), line
    if missing:
        raise Failed("the output does not hold the input's lines")
    return measured


def hot_key(source: Path, scale: float) -> Measurement:
    values = data.scaled(40_000_000, scale)
    data.write_lines(source, map(str, range(values)))
    measured, part = run("benchmarks.programs.with_pymr:hot_key", source)
    if (found := part.read_text()) != f"all\t{values * (values - 1) // 2}\n":
        raise Failed(f"wrong output: {found!r}")
    return measured


def measure_case(
    case: Callable[[Path, float], Measurement], scale: float
) -> tuple[int, Measurement]:
    with tempfile.TemporaryDirectory(dir=data.CACHE) as folder:
        source = Path(folder, "input")
        measured = case(source, scale)
        return source.stat().st_size, measured


@click.command()
@click.option("--scale", default=1.0, help="At 1, it sorts 5 GB and needs 15 GB of free disk.")
def main(scale: float) -> None:
    """Runs each job, and a tenth of it, with a memory of 256 MB. Fails if one passes the bound."""
    pin()
    data.CACHE.mkdir(parents=True, exist_ok=True)
    rows, exceeded = [], False
    for title, case in {"Sort": sort, "One key": hot_key}.items():
        runs = [measure_case(case, scale / 10), measure_case(case, scale)]
        for size, measured in runs:
            bound = MEMORY + ALLOWANCE * measured.processes
            exceeded |= measured.peak_bytes > bound
            times = [figure(measured.seconds), f"{measured.seconds / runs[0][1].seconds:.1f}x"]
            memory = [measured.peak_bytes >> 20, bound >> 20]
            rows.append([f"{title}, {size / 1e6:,.0f} MB", *times, *map(str, memory)])
    print(table(["Job", "Seconds", "Against a tenth", "Peak, MiB", "Bound, MiB"], rows))
    sys.exit(exceeded)


if __name__ == "__main__":
    main()
