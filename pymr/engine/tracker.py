"""The record of a run: everything that progress, results and the job page are made from."""

import copy
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pymr.engine.result import Progress, SkippedRecord, StageResult
from pymr.engine.workers import Worker
from pymr.job.spec import Chain, Job
from pymr.limits import MAX_COUNTERS, too_many_counters
from pymr.tasks.counters import BUILT_IN_GROUPS, Counters, add_up, flatten
from pymr.tasks.messages import Count, Failure

_HEAVY_KEYS = 10


@dataclass(eq=False)
class AttemptRecord:
    id: str
    #: "map", "reduce", or the kind of a helping task.
    kind: str
    stage: int
    worker: int
    #: Seconds since the run began.
    started: float
    #: The share of its phase that the task stands for.
    weight: float
    #: The files or the part that it works on.
    about: str = ""
    ended: float | None = None
    failure: Failure | None = None
    cancelled: bool = False
    #: Sampled: how far it is, and the longest that it stayed at one key, with that key.
    fraction: float = 0
    slowest_key: tuple[float, str] = (0, "")


class Sample(NamedTuple):
    time: float
    stage: int
    map: float
    reduce: float
    #: The resident bytes of all the workers.
    memory: int


@dataclass
class StageRecord:
    name: str
    is_map_only: bool
    counters: Counters = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)
    #: The finished share of the "map" and the "reduce" phase.
    done: dict[str, float] = field(default_factory=lambda: {"map": 0.0, "reduce": 0.0})
    input_bytes: int = 0
    spills: int = 0
    part_sizes: list[int] = field(default_factory=list)
    heavy_keys: list[tuple[int, str]] = field(default_factory=list)

    def count(self, counts: Iterable[Count]) -> None:
        add_up(counts, self.counters)
        own = (names for group, names in self.counters.items() if group not in BUILT_IN_GROUPS)
        if sum(map(len, own)) > MAX_COUNTERS:
            raise too_many_counters()

    def note_heavy_keys(self, keys: Iterable[tuple[int, str]]) -> None:
        self.heavy_keys = sorted([*self.heavy_keys, *keys], reverse=True)[:_HEAVY_KEYS]


class Tracker:
    def __init__(
        self, job_id: str, job: Job | Chain, workers: int, memory: int, on_cluster: bool
    ) -> None:
        self.job_id, self.name = job_id, job.name
        self.workers, self.memory, self.on_cluster = workers, memory, on_cluster
        self.stages = [StageRecord(stage.name, stage.is_map_only) for stage in job.stages]
        self.stage = 0
        self.phase = "plan"
        self.attempts: list[AttemptRecord] = []
        self.running: dict[AttemptRecord, Worker] = {}
        self.skipped: list[SkippedRecord] = []
        #: Sampled seconds of the workers' time, by `Activity`.
        self.activity: dict[int, float] = {}
        #: Taken only when a page or a report is wanted.
        self.samples: list[Sample] = []
        self.began = time.time()
        self.status = ""
        self.error: BaseException | None = None
        self._started = self._phase_started = time.monotonic()
        self._ended: float | None = None
        self._shown: dict[tuple[int, str], float] = {}

    @property
    def elapsed(self) -> float:
        return (self._ended or time.monotonic()) - self._started

    @property
    def is_over(self) -> bool:
        return self.phase in ("done", "failed", "cancelled")

    @property
    def current(self) -> StageRecord:
        return self.stages[self.stage]

    def enter(self, phase: str, stage: int | None = None) -> None:
        now, timings = time.monotonic(), self.current.timings
        timings[self.phase] = timings.get(self.phase, 0) + now - self._phase_started
        self.phase, self._phase_started = phase, now
        self.stage = self.stage if stage is None else stage

    def end(self, phase: str, error: BaseException | None = None) -> None:
        self.enter(phase)
        self._ended, self.error = self._phase_started, error

    def snapshot(self) -> "Tracker":
        """The record as it stands, with its clock stopped, for another thread to read."""
        if self.is_over:
            return self
        self.progress()
        twin = copy.copy(self)
        twin.stages = [
            replace(
                stage,
                counters=add_up(flatten(stage.counters)),
                timings=dict(stage.timings),
                done=dict(stage.done),
                part_sizes=stage.part_sizes[:],
            )
            for stage in self.stages
        ]
        twin.attempts, twin.samples = self.attempts[:], self.samples[:]
        twin.activity, twin._shown, twin.running = dict(self.activity), dict(self._shown), {}
        twin.end(self.phase)
        return twin

    def save_report(self, path: str) -> None:
        from pymr.ui.page import save

        save(self, path)

    def observe(self, activity: int, seconds: float) -> None:
        self.activity[activity] = self.activity.get(activity, 0) + seconds

    def _fraction(self, kind: str) -> float:
        running = (
            attempt.weight * worker.pulse.fraction
            for attempt, worker in self.running.items()
            if attempt.kind == kind
        )
        fraction = min(1.0, self.current.done[kind] + sum(running))
        # A retry starts its task again, but progress never goes back.
        key = self.stage, kind
        self._shown[key] = max(self._shown.get(key, 0.0), fraction)
        return self._shown[key]

    def progress(self) -> Progress:
        statuses = (worker.pulse.status for worker in self.running.values())
        self.status = next(filter(None, statuses), self.status)
        fractions = self._fraction("map"), self._fraction("reduce")
        return Progress(
            self.phase, *fractions, self.stage, len(self.stages), self.elapsed, self.status
        )

    def counters(self) -> Counters:
        totals = add_up(count for stage in self.stages for count in flatten(stage.counters))
        order = [*BUILT_IN_GROUPS, *sorted(totals.keys() - set(BUILT_IN_GROUPS))]
        return {group: totals[group] for group in order if group in totals}

    def timings(self) -> dict[str, float]:
        totals: dict[str, float] = {}
        for stage in self.stages:
            for phase, seconds in stage.timings.items():
                totals[phase] = totals.get(phase, 0) + seconds
        return {**totals, "total": self.elapsed}

    def stage_results(self) -> list[StageResult]:
        return [StageResult(stage.name, stage.counters, stage.timings) for stage in self.stages]
