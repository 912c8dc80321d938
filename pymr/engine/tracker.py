"""The record of a run: everything that progress, results and the job page are made from."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pymr.engine.result import Progress, SkippedRecord, StageResult
from pymr.engine.workers import Worker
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
    ended: float | None = None
    failure: Failure | None = None
    cancelled: bool = False


@dataclass
class StageRecord:
    name: str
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
    def __init__(self, job_id: str, name: str, stage_names: Sequence[str]) -> None:
        self.job_id, self.name = job_id, name
        self.stages = [StageRecord(name) for name in stage_names]
        self.stage = 0
        self.phase = "plan"
        self.attempts: list[AttemptRecord] = []
        self.running: dict[AttemptRecord, Worker] = {}
        self.skipped: list[SkippedRecord] = []
        #: Sampled seconds of the workers' time, by `Activity`.
        self.activity: dict[int, float] = {}
        self.status = ""
        self.error: BaseException | None = None
        self._started = self._phase_started = time.monotonic()
        self._ended: float | None = None
        self._shown: dict[tuple[int, str], float] = {}

    @property
    def elapsed(self) -> float:
        return (self._ended or time.monotonic()) - self._started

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
