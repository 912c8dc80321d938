"""The reduce phase of one job."""

from collections.abc import Sequence

from pymr.engine.concurrency import breathe, task_group
from pymr.engine.delivery import Delivery
from pymr.engine.dispatch import Assignment, Dispatcher, Mendable
from pymr.engine.forest import Branch, Node, pieces_of, targets_within
from pymr.engine.map_phase import MapPhase
from pymr.engine.pool import Order
from pymr.job.spec import by_range
from pymr.limits import KIB, MIB
from pymr.tasks.messages import (
    Outcome,
    ReduceTask,
    Stage,
    SurveyTask,
)

# Ranges of about this size let pieces be joined, and streamed, while others are reduced.
_RANGE_SIZE = 16 * MIB
_LEAST_WORTH_CUTTING = 256 * KIB
_MOST_PROBES = 64
_AFTER_ALL_KEYS = b"\xff"


def ranges_between(cuts: Sequence[bytes], parts: int) -> list[tuple[bytes, bytes | None]]:
    """Each part's range of keys. With too few cuts, the last parts are empty."""
    cuts = [*cuts, *[_AFTER_ALL_KEYS] * (parts - 1 - len(cuts))]
    return list(zip([b"", *cuts], [*cuts, None], strict=True))


class ReducePhase:
    def __init__(self, dispatcher: Dispatcher, stage: Stage, maps: MapPhase) -> None:
        self._dispatcher, self._stage, self._maps = dispatcher, stage, maps
        self._job = dispatcher.runtime.program.stages[stage.number]
        self._record = dispatcher.tracker.stages[stage.number]

    async def run(self, delivery: Delivery) -> None:
        outcomes, workers = self._maps.outcomes, len(self._dispatcher.pool.workers)
        probes = [probe for outcome in outcomes for probe in outcome.probes]
        probes = probes[:: 1 + len(probes) // _MOST_PROBES]
        parts, size = self._job.parts, sum(outcome.size for outcome in outcomes)
        ranges = min(max(size // _RANGE_SIZE, 2 * workers), 16 * workers)
        ways = -(-ranges // parts) if size > _LEAST_WORTH_CUTTING and self._job.can_cut_parts else 1

        bounds: list[tuple[bytes, bytes | None]] = [(b"", None)] * parts
        if self._job.partitioner is by_range and parts > 1:
            cuts = (await self._read_runs(SurveyTask(self._stage, (), 0, parts))).found
            bounds = ranges_between(cuts, parts)
        async with task_group() as self._group:
            roots = []
            for part, (low, high) in enumerate(bounds):
                task = ReduceTask(self._stage, (), delivery.target, part, low, high, probes)
                roots.append(self._group.create_task(self._reduce_part(task, ways, 1 / parts)))
                await breathe(part)
            await delivery.deliver([pieces_of(root) for root in roots])

    async def _reduce_part(self, task: ReduceTask, ways: int, weight: float) -> Node:
        if ways == 1:
            return await self._reduce(task, (task.part,), weight)
        survey = SurveyTask(self._stage, (), task.part, ways, task.low, task.high)
        starts = [task.low, *(await self._read_runs(survey, (task.part,))).found]
        return Node(None, self._ranges(task, starts, (task.part,), weight, whole=True))

    def _ranges(
        self, task: ReduceTask, starts: Sequence[bytes], order: Order, weight: float, whole: bool
    ) -> list[Branch]:
        targets, ends = targets_within(task.target, len(starts), whole), [*starts[1:], task.high]
        return [
            self._group.create_task(
                self._reduce(
                    task._replace(low=low, high=ends[n], target=targets[n]),
                    (*order, n),
                    weight / len(starts),
                )
            )
            for n, low in enumerate(starts)
        ]

    async def _reduce(self, task: ReduceTask, order: Order, weight: float) -> Node:
        outcome = await self._read_runs(task, order, weight)
        self._record.count(outcome.counts)
        self._record.note_heavy_keys(outcome.heavy_keys)
        left = weight * (1 - outcome.fraction)
        self._record.done["reduce"] += weight - left
        return Node(outcome, self._ranges(task, outcome.found, order, left, whole=False))

    async def _read_runs(
        self, task: ReduceTask | SurveyTask, order: Order = (), weight: float = 0
    ) -> Outcome:
        """Perform a task on the runs, making again any that it finds damaged."""
        can_share = isinstance(task, ReduceTask) and self._job.can_cut_parts
        while True:
            try:
                current = task._replace(runs=self._maps.runs)
                return await self._dispatcher.assign(Assignment(current, order, weight, can_share))
            except Mendable as damage:
                await self._maps.mend(damage)
