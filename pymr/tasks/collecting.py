"""The map side of the shuffle: combining a task's pairs, and sorting them into runs."""

import os
from typing import Any

from pymr._fold import FoldTable, GroupTable
from pymr._groups import Groups, MergedGroups
from pymr._loop import (
    Context,
    counts_of,
    redirect,
)
from pymr._reducers import BuiltIn, Folding
from pymr._sort import KeyHash, Sorter
from pymr._stream import Sink
from pymr.job.filters import Filter
from pymr.job.spec import by_range
from pymr.limits import MIB
from pymr.storage.streams import NewFile
from pymr.tasks import counters
from pymr.tasks.attempt import Attempt
from pymr.tasks.merging import Merge
from pymr.tasks.messages import MapTask
from pymr.tasks.partitioning import checked_partitioner

# However much memory there is, larger buffers only miss the cache more. A sort's grows with the
# job's input, though, to keep the runs few.
_SORT_SIZES = 32 * MIB, 1024 * MIB
_LARGEST_TABLE = 160 * MIB
_PROBES = 8


class Collector:
    """`sink` takes the pairs. After `finish`, they are in `runs`."""

    def __init__(self, attempt: Attempt, task: MapTask) -> None:
        self.attempt, self.task = attempt, task
        self.job = attempt.program.stages[task.stage.number]
        job, memory = self.job, attempt.program.memory
        self.runs: list[str] = []
        self.probes: dict[int, bytes] = {}
        self._part_of = checked_partitioner(job)
        self._combiner = job.reducer if job.combines_by_itself else job.combiner
        self.sorter = self._new_sorter(1 if job.partitioner is by_range else job.parts)
        table_memory = min(_LARGEST_TABLE, memory * 3 // 8)
        self.sink: Sink = self.sorter
        if isinstance(self._combiner, BuiltIn) and self._combiner.folding != Folding.BY_CALL:
            self.sink = FoldTable(self.sorter, table_memory, self._combiner.folding)
        elif isinstance(self._combiner, Filter):
            self.sink = self._new_sorter(1)
        elif self._combiner:
            self.sink = GroupTable(self.sorter, table_memory, self._combine)

    def _new_sorter(self, parts: int) -> Sorter:
        attempt, job = self.attempt, self.job
        native = job.partitioner if isinstance(job.partitioner, KeyHash) else None
        wanted = min(max(_SORT_SIZES[0], self.task.stage.input_bytes // 64), _SORT_SIZES[1])
        return Sorter(
            attempt.runtime.codec,
            attempt.pulse,
            self._new_run,
            memory=min(wanted, attempt.program.memory // (4 if self._combiner else 2)),
            record_limit=attempt.runtime.record_limit,
            parts=parts,
            samples=max(256, 32 * job.parts if job.partitioner is by_range else 0),
            partitioner=native or (self._part_of and self._partition),
            sort_key=job.sort_values or None,
        )

    def finish(self, context: Context) -> None:
        self.sink.finish()
        if isinstance(self._combiner, Filter):
            self._filter_runs(context, self._combiner)
        sink, sorter = self.sink, self.sorter
        combined = sink is not sorter
        self.attempt.counts += counters.framework(
            {
                "Map output bytes": sink.bytes,
                "Map output materialized bytes": sorter.spilled_bytes,
                "Combine input records": sink.records if combined else 0,
                "Combine output records": sorter.records if combined else 0,
                "Spilled Records": sorter.spilled_records,
            }
        )
        self.attempt.counts.append(counters.traffic("FILE", "written", sorter.spilled_bytes))

    def _filter_runs(self, context: Context, combiner: Filter) -> None:
        """A filter needs its input in order, so the task's pairs are sorted before and after it."""
        attempt, uncombined, self.runs = self.attempt, self.runs, []
        merge, memory = Merge(attempt, uncombined, 0, b"", None), attempt.program.memory // 8
        codec = attempt.runtime.codec
        groups = MergedGroups(merge.merger, codec, attempt.pulse, attempt.new_spill, memory, False)
        try:
            attempt.filter(context, groups, combiner, self.sorter)
        finally:
            groups.close()
        merge.close()
        self.sorter.finish()
        for run in uncombined:
            os.unlink(run)

    def _new_run(self) -> NewFile:
        run = self.attempt.new_spill()
        self.runs.append(str(run.name))
        return run

    def _partition(self, key: Any) -> int:
        assert self._part_of
        try:
            part = self._part_of(key)
        except BaseException:
            self.attempt.where = f"key {key!r:.200}"
            raise
        if part not in self.probes and len(self.probes) < _PROBES:
            self.probes[part] = self.attempt.runtime.codec.encode(key)
        return part

    def _combine(self, groups: Groups, output: Sink) -> None:
        step = self._combiner.combine if isinstance(self._combiner, BuiltIn) else self._combiner
        context = self.attempt.new_context(self.task.stage, output, self.task.part)
        try:
            self.attempt.reduce(self.task.stage, context, groups, step)
        finally:
            redirect(context, None)
        self.attempt.counts += counts_of(context)
