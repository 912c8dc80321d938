"""Keeps results as JSON, and renders them as Markdown tables and a chart."""

import dataclasses
import importlib.util
import json
import platform
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from benchmarks.engines import ENGINES
from benchmarks.harness import Result
from benchmarks.workloads import WORKLOADS

OURS = [name for name in ENGINES if name.startswith("pymr")]
#: Results by workload and then by engine.
Grid = dict[str, dict[str, Result]]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table, aligned so that it reads in a terminal too."""
    cells = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    rule = ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])]
    return "\n".join(
        f"| {' | '.join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])} |"
        for first, *rest in [header, rule, *cells[1:]]
    )


def figure(number: float) -> str:
    return f"{number:.2f}" if number < 10 else f"{number:.1f}" if number < 100 else f"{number:,.0f}"


def save(results: list[Result], folder: Path) -> None:
    """Adds results to the folder's, in place of earlier ones for the same workload and engine."""
    latest = {(result.workload, result.engine): result for result in [*_load(folder), *results]}
    content = {
        "platform": platform.platform(),
        "python": platform.python_version(),
        "results": [dataclasses.asdict(result) for result in latest.values()],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.json").write_text(json.dumps(content, indent=1) + "\n")


def _load(folder: Path) -> list[Result]:
    path = folder / "results.json"
    entries = json.loads(path.read_text())["results"] if path.exists() else []
    return [Result(**entry) for entry in entries]


def render(folder: Path) -> str:
    """Writes the folder's tables and chart, and returns the tables."""
    results = _load(folder)
    if not results:
        return "No results."
    grid = {
        workload: found
        for workload in WORKLOADS
        if (found := {each.engine: each for each in results if each.workload == workload})
    }
    others = [
        name for name in ENGINES if name not in OURS and any(name in r for r in grid.values())
    ]
    peers = [name for name in others if name != "floor"]
    tables = {
        "Seconds: the median, with half the range of the runs (or a single run)": _table(
            grid, ["pymr", *others], lambda result, ours: _time(result)
        ),
        "Each one's time divided by pymr's (above 1, pymr is faster)": _table(
            grid, others, lambda result, ours: f"{figure(result.median / ours)}x" if ours else ""
        ),
        "Peak memory of all processes together, in MiB": _table(
            grid, ["pymr", *peers], lambda result, ours: f"{result.peak_bytes >> 20 or ''}"
        ),
    }
    text = "\n\n".join(f"{caption}:\n\n{content}" for caption, content in tables.items())
    (folder / "results.md").write_text(text + "\n")
    if importlib.util.find_spec("matplotlib"):
        from benchmarks import chart

        chart.draw({_title(row): _bars(row) for row in grid.values()}, folder / "results.svg")
    return text


def _table(grid: Grid, columns: list[str], show: Callable[[Result, float], str]) -> str:
    """A row for each way in which pymr ran a workload."""

    def cell(result: Result | None, ours: Result | None) -> str:
        if result is None or not result.seconds:
            return "" if result is None else "FAILED" if result.failed else "skipped"
        return show(result, ours.median if ours and ours.seconds else 0)

    rows = []
    for results in grid.values():
        for way in [name for name in OURS if name in results] or ["pymr"]:
            title, found = _title(results), results | {"pymr": results.get(way)}
            if way != "pymr":
                title, found["floor"] = f"{title}, {ENGINES[way].title}", None
            rows.append([title, *(cell(found.get(name), found["pymr"]) for name in columns)])
    return table(["Workload", *(ENGINES[name].title for name in columns)], rows)


def _time(result: Result) -> str:
    spread = (max(result.seconds) - min(result.seconds)) / 2 / result.median
    return figure(result.median) + (f" ±{spread:.0%}" if len(result.seconds) > 1 else "")


def _title(results: dict[str, Result]) -> str:
    largest = max(results.values(), key=lambda result: result.input_bytes)
    megabytes = round(largest.input_bytes / 1e6)
    return WORKLOADS[largest.workload].title + (f", {megabytes} MB" if megabytes else "")


def _bars(results: dict[str, Result]) -> dict[str, float]:
    return {
        ("pymr, " if name in OURS[1:] else "") + ENGINES[name].title: result.median
        for name, result in results.items()
        if result.seconds and name != "floor"
    }
