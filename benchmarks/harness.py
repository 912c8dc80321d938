"""Runs engines in turn on a workload, and checks every output."""

import statistics
import sys
import tempfile
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import data
from benchmarks.engines import ENGINES
from benchmarks.measure import Failed, files, measure
from benchmarks.workloads import WORKLOADS


@dataclass
class Result:
    """The runs of one engine on one workload."""

    workload: str
    engine: str
    input_bytes: int = 0
    seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    versions: dict[str, str] = field(default_factory=dict)
    skipped: str = ""
    failed: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def compare(
    workload: str, engines: Collection[str], scale: float, repeats: int, budget: float
) -> list[Result]:
    """Runs each engine `repeats` times, or for as many as fit in `budget` seconds, but once."""
    entered = WORKLOADS[workload].engines.split()
    results = [Result(workload, name) for name in ENGINES if name in engines and name in entered]
    waiting = results
    for _ in range(repeats):
        for result in waiting:
            try:
                outcome = _run_once(result, scale)
            except data.Unavailable as reason:
                result.skipped = str(reason)
                outcome = f"skipped: {reason}"
            except Failed as reason:
                result.seconds, result.failed = [], str(reason)
                outcome = f"FAILED: {reason}"
            print(f"{workload:14}{result.engine:14}{outcome}", file=sys.stderr)
        waiting = [
            result
            for result in waiting
            if result.seconds
            and result.engine != "floor"
            and sum(result.seconds) + result.median <= budget
        ]
    return results


def _run_once(result: Result, scale: float) -> str:
    workload, engine = WORKLOADS[result.workload], ENGINES[result.engine]
    result.versions = engine.versions()
    source = workload.source(scale)
    # Reading the input puts it in the page cache for every engine alike.
    result.input_bytes = sum(len(path.read_bytes()) for path in files(source))
    with tempfile.TemporaryDirectory(dir=data.CACHE) as folder:
        output = Path(folder, "output")
        run = measure(engine.command(workload.task, source, output), output)
        if result.engine == "floor":  # It times itself, and writes nothing.
            result.seconds.append(float(run.printed))
            return f"{result.seconds[-1]:6.2f} s"
        workload.check(source, output)
    result.seconds.append(run.seconds)
    result.peak_bytes = max(result.peak_bytes, run.peak_bytes)
    return f"{run.seconds:6.2f} s {run.peak_bytes >> 20:6} MiB"
