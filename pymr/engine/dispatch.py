"""Getting one task done: a worker, retries, and a clear error if it cannot be."""

import asyncio
import contextlib
import itertools
import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from pymr.engine.inline import InlineWorker
from pymr.engine.pool import Order, Pool
from pymr.engine.settings import RunSettings
from pymr.engine.tracker import AttemptRecord, Tracker
from pymr.engine.workers import WorkerLost
from pymr.errors import JobFailed
from pymr.tasks import counters
from pymr.tasks.messages import (
    Failure,
    Handover,
    LocateTask,
    MapTask,
    Outcome,
    ReduceTask,
    Request,
    Task,
)
from pymr.tasks.places import describe_key
from pymr.tasks.program import Runtime

log = logging.getLogger("pymr")
log.addHandler(logging.NullHandler())
_FIRST_PAUSE = 0.1


class Mendable(Exception):
    """A failure that running other tasks again can mend. `error` is for when it cannot."""

    def __init__(self, failure: Failure, error: JobFailed) -> None:
        self.failure, self.error = failure, error


@dataclass
class Assignment:
    """A task as it now stands. One that hands over work becomes smaller, for its retries too."""

    task: Task
    order: Order = ()
    #: The task's share of its phase.
    weight: float = 0
    can_share: bool = False
    #: Starts tasks for the work that was handed over, and takes it out of this assignment.
    on_handover: Callable[["Assignment", Handover], None] | None = None


def _about(task: Task) -> str:
    if isinstance(task, MapTask) and task.splits:
        more = len(task.splits) - 1
        return task.splits[0].name + (f" and {more} more" if more else "")
    return f"part {task.part}" if isinstance(task, ReduceTask) else ""


class Dispatcher:
    def __init__(
        self, pool: Pool, tracker: Tracker, settings: RunSettings, runtime: Runtime, program: str
    ) -> None:
        self.pool, self.tracker, self.settings = pool, tracker, settings
        self.runtime, self._program = runtime, program
        self._numbers: defaultdict[str, itertools.count[int]] = defaultdict(itertools.count)

    async def perform(self, task: Task) -> Outcome:
        return await self.assign(Assignment(task))

    async def assign(self, work: Assignment) -> Outcome:
        """The outcome's counts are not yet added."""
        task = work.task
        kind = type(task).__name__.removesuffix("Task").lower()
        number = next(self._numbers[kind])
        for tries in itertools.count(1):
            attempt_id = f"{kind}-{number:05}-{tries - 1}"
            is_last = tries >= self.settings.attempts
            outcome, cause = await self._attempt(work, kind, attempt_id, is_last)
            if not (failure := outcome.failure):
                break
            error = JobFailed(
                failure.reason, f"{kind} task {number}", failure.where, failure.traceback, tries
            )
            error.__cause__ = cause
            if failure.changed_key or failure.damaged_run in getattr(task, "runs", ()):
                raise Mendable(failure, error)
            if not failure.transient or is_last:
                raise error
            log.warning("%s is tried again: %s", error.task, failure.reason)
            if failure.traceback:  # The user's code met a service that may need a moment.
                await asyncio.sleep(_FIRST_PAUSE * 2 ** min(tries - 1, 6))
        return outcome

    async def _attempt(
        self, work: Assignment, kind: str, attempt_id: str, is_last: bool
    ) -> tuple[Outcome, BaseException | None]:
        tracker, task = self.tracker, work.task

        def on_handover(handover: Handover) -> None:
            assert work.on_handover
            work.on_handover(work, handover)
            record.weight = work.weight
            lease.start_afresh()

        async with self.pool.lease(self, work.order) as lease:
            worker = lease.worker
            lease.timeout, lease.can_share = self.settings.task_timeout, work.can_share
            lease.observe = tracker.observe
            worker.pulse.reset()
            record = AttemptRecord(
                attempt_id,
                kind,
                tracker.stage,
                worker.number,
                tracker.elapsed,
                work.weight,
                _about(task),
            )
            tracker.attempts.append(record)
            tracker.running[record] = worker
            try:
                request = Request(self._program, attempt_id)
                outcome = await worker.run(request, task, self.runtime, on_handover)
                record.failure = outcome.failure
            except WorkerLost as loss:
                record.failure = Failure(str(loss), transient=True)
                place, key = worker.pulse.place, worker.pulse.key
                had_begun = worker.pulse.ticks > 1
                outcome = None
            except asyncio.CancelledError:
                record.cancelled = True
                raise
            finally:
                record.ended = tracker.elapsed
                tracker.status = worker.pulse.status or tracker.status
                del tracker.running[record]
                self._count(record)
            cause = worker.error if isinstance(worker, InlineWorker) else None
        if outcome is None:
            assert record.failure
            where = await self._last_seen(task, place, key, is_last) if had_begun else "its start"
            outcome = Outcome(record.failure._replace(where=where))
            record.failure = outcome.failure
        return outcome, cause

    async def _last_seen(
        self, task: Task, place: tuple[int, int], key: bytes, exactly: bool
    ) -> str:
        """Where a worker was when it died. To say it `exactly`, the file is read again."""
        if isinstance(task, ReduceTask):
            return f"key {describe_key(key)}" if key else f"part {task.part}"
        if not isinstance(task, MapTask) or not 0 <= place[0] < len(task.splits):
            return ""
        split, position = task.splits[place[0]], place[1]
        if position < 0:
            return split.name
        if exactly:
            with contextlib.suppress(JobFailed):  # The reading itself may be what kills.
                located = await self.perform(LocateTask(task.stage, split, [position]))
                return f"{split.name}, {located.found[0]}"
        return f"{split.name}, byte {position}"

    def _count(self, record: AttemptRecord) -> None:
        if record.kind in ("map", "reduce") and record.ended is not None:
            spent = round(1000 * (record.ended - record.started))
            amounts = {
                f"Launched {record.kind} tasks": 1,
                f"Total time spent by all {record.kind} tasks (ms)": spent,
            }
            if record.failure:
                amounts[f"Failed {record.kind} tasks"] = 1
            stage = self.tracker.stages[record.stage]
            stage.count((counters.JOB, name, amount) for name, amount in amounts.items())
