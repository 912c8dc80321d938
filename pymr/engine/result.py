"""What a run reports, while it goes and when it is done."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from pymr.errors import UsageError
from pymr.tasks.counters import Counters

if TYPE_CHECKING:
    from pymr.engine.tracker import Tracker


class Progress(NamedTuple):
    #: "plan", "map", "reduce", "commit", and at the end "done", "failed" or "cancelled".
    phase: str
    #: How far the current job of a chain is, from 0 to 1.
    map: float
    reduce: float
    #: Which job of a chain is running, counted from 0, and how many there are.
    stage: int
    stages: int
    elapsed: float
    #: The latest text from `context.status`.
    status: str


class SkippedRecord(NamedTuple):
    path: str
    #: Such as "line 12".
    place: str
    reason: str


class StageResult(NamedTuple):
    name: str
    counters: Counters
    timings: dict[str, float]


@dataclass(frozen=True)
class Result:
    job_id: str
    name: str
    #: `counters[group][name]`, under Hadoop's names, summed over a chain.
    counters: Counters
    #: The paths of the output's parts, in order.
    parts: list[str]
    #: Seconds by phase, and their "total".
    timings: dict[str, float]
    stages: list[StageResult]
    #: The records that `max_bad_records` let pass, in input order.
    skipped: list[SkippedRecord]
    _pairs: list[tuple[Any, Any]] | None
    _tracker: "Tracker" = field(compare=False)

    @property
    def pairs(self) -> list[tuple[Any, Any]]:
        """The output of a run that had no output folder."""
        if self._pairs is None:
            raise UsageError("this run's pairs went to its output: for .pairs, run it with none")
        return self._pairs

    def report(self, path: str | os.PathLike[str]) -> None:
        """Save the job's page as one HTML file. For a job that may fail, run it with `report=`."""
        self._tracker.save_report(os.fspath(path))

    def __repr__(self) -> str:
        output = f"parts={self.parts}" if self._pairs is None else f"pairs=<{len(self._pairs)}>"
        return f"Result(job_id={self.job_id!r}, name={self.name!r}, {output})"

    def _repr_html_(self) -> str:
        from pymr.ui.notebook import summary

        return summary(self._tracker, self._pairs or [])
