"""The map phase of one job."""

import asyncio
import copy
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import groupby

from pymr.engine.concurrency import breathe, in_thread, task_group
from pymr.engine.delivery import Delivery
from pymr.engine.dispatch import Assignment, Dispatcher, Mendable, log
from pymr.engine.forest import Branch, Node, pieces_of, targets_within
from pymr.engine.planning import ANCHOR_STEP, needs_anchors, plan_shares
from pymr.engine.pool import Order
from pymr.engine.result import SkippedRecord
from pymr.errors import JobFailed
from pymr.formats.source import Split
from pymr.tasks.messages import (
    AnchorTask,
    Handover,
    LocateTask,
    MapTask,
    Outcome,
    Skip,
    Stage,
)
from pymr.tasks.splits import divide, share, size_of, task_can_cut


class MapPhase:
    def __init__(self, dispatcher: Dispatcher, stage: Stage, files: Sequence[Split]) -> None:
        self._dispatcher, self._stage, self._files = dispatcher, stage, files
        self._tracker, self._program = dispatcher.tracker, dispatcher.runtime.program
        self._job = self._program.stages[stage.number]
        self._record = self._tracker.stages[stage.number]
        #: Each finished task, cut down to the work that it did, with its outcome.
        self._maps: dict[Order, tuple[MapTask, Outcome]] = {}
        self._reruns: Counter[Order] = Counter()
        self._mending = asyncio.Lock()
        #: The runs' paths, in input order.
        self.runs: list[str] = []

    @property
    def outcomes(self) -> list[Outcome]:
        return [self._maps[order][1] for order in sorted(self._maps)]

    async def run(self, delivery: Delivery) -> None:
        """`delivery` is used only by a map-only job."""
        anchors = await self._find_anchors()
        counted = copy.deepcopy(self._record.counters)
        try:
            await self._map_all(delivery, anchors, cut_finely=True)
        except Mendable:
            log.info("the combiner changes keys, so the map starts again with whole files")
            self._record.counters, self._record.done["map"] = counted, 0
            self._maps.clear()
            await self._map_all(delivery, anchors, cut_finely=False)
        self._record.done["map"] = 1
        if not self._job.is_map_only:
            self._list_runs()
        await self._list_skipped()

    async def _find_anchors(self) -> dict[str, Sequence[int]]:
        large = await in_thread(
            lambda: [f for f in self._files if needs_anchors(self._program, self._stage.number, f)]
        )
        async with task_group() as group:
            walks = {
                file.path: group.create_task(
                    self._dispatcher.perform(AnchorTask(self._stage, file, ANCHOR_STEP))
                )
                for file in large
            }
        return {path: walk.result().found for path, walk in walks.items()}

    async def _map_all(
        self, delivery: Delivery, anchors: dict[str, Sequence[int]], cut_finely: bool
    ) -> None:
        shares = await in_thread(
            lambda: plan_shares(
                self._program,
                self._stage.number,
                self._files,
                workers=len(self._dispatcher.pool.workers),
                split_size=self._dispatcher.settings.split_size,
                cut_finely=cut_finely,
                anchors=anchors,
            )
        )
        self._record.input_bytes = self._stage.input_bytes
        target = delivery.target if self._job.is_map_only else None
        async with task_group() as self._group:
            roots = []
            for part, splits in enumerate(shares):
                task = MapTask(self._stage, splits, target, part, cut_finely)
                roots.append(self._group.create_task(self._map(task, (part,))))
                await breathe(part)
            if target:
                await delivery.deliver([pieces_of(root) for root in roots])

    def _weight(self, splits: Sequence[Split]) -> float:
        return size_of(splits) / max(1, self._record.input_bytes)

    async def _map(self, task: MapTask, order: Order) -> Node:
        can_cut = partial(task_can_cut, self._program, task)
        branches: list[Branch] = []

        def branch_off(work: Assignment, handover: Handover) -> None:
            nonlocal task
            kept, given = divide(task.splits, handover)
            shares = share(given, handover.ways, can_cut)
            targets = targets_within(task.target, len(shares)) if task.target else None
            # What is handed over later lies earlier in the input.
            place = *order, -len(branches)
            branches[:0] = [
                self._group.create_task(
                    self._map(
                        task._replace(splits=splits, target=targets[n] if targets else None),
                        (*place, n),
                    )
                )
                for n, splits in enumerate(shares)
            ]
            target = task.target and task.target._replace(last=False)
            work.task = task = task._replace(splits=kept, target=target)
            work.weight = self._weight(kept)

        can_share = len(task.splits) > 1 or can_cut(task.splits[0])
        can_share &= not (task.target and self._job.output_format.needs_one_piece)
        outcome = await self._dispatcher.assign(
            Assignment(task, order, self._weight(task.splits), can_share, branch_off)
        )
        self._maps[order] = task, outcome
        self._record.count(outcome.counts)
        self._record.done["map"] += self._weight(task.splits)
        self._record.spills += 0 if task.target else len(outcome.files)
        if outcome.skips:
            await self._check_skips(task, outcome)
        return Node(outcome, branches)

    async def _check_skips(self, task: MapTask, outcome: Outcome) -> None:
        allowed = self._program.max_bad_records
        skipped = sum(len(outcome.skips) for _, outcome in self._maps.values())
        if skipped + len(self._tracker.skipped) > allowed:
            skip = outcome.skips[-1]
            (last,) = await self._name_skips([(task.splits[skip.split], skip)])
            raise JobFailed(
                f"{last.reason} There are more bad records than max_bad_records={allowed} allows.",
                "the map",
                f"{last.path}, {last.place}",
            )

    async def _name_skips(self, skips: list[tuple[Split, Skip]]) -> list[SkippedRecord]:
        named = []
        for _, group in groupby(skips, lambda item: (item[0].path, item[0].input_name)):
            splits, records = zip(*group, strict=True)
            positions = sorted({record.position for record in records})
            located = await self._dispatcher.perform(LocateTask(self._stage, splits[0], positions))
            places = dict(zip(positions, located.found, strict=True))
            named += [SkippedRecord(splits[0].name, places[r.position], r.reason) for r in records]
        return named

    async def _list_skipped(self) -> None:
        finished = (self._maps[order] for order in sorted(self._maps))
        skips = [(task.splits[s.split], s) for task, outcome in finished for s in outcome.skips]
        self._tracker.skipped += await self._name_skips(skips)

    def _list_runs(self) -> None:
        self.runs = [run for outcome in self.outcomes for run in outcome.files]

    async def mend(self, damage: Mendable) -> None:
        """Run again the task that made a damaged run, unless that has been done."""
        async with self._mending:
            for order, (task, outcome) in self._maps.items():
                if damage.failure.damaged_run in outcome.files:
                    self._reruns[order] += 1
                    if self._reruns[order] >= self._dispatcher.settings.attempts:
                        raise damage.error
                    log.warning("%s; its map task runs again", damage.failure.reason)
                    # Its counts were added the first time.
                    self._maps[order] = task, await self._dispatcher.perform(task)
                    self._list_runs()
