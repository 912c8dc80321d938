"""The map task: format reader -> mapper -> fold or sort -> runs."""

import operator
import os
from collections.abc import Callable
from typing import Any

from pymr._fold import FoldTable, GroupTable
from pymr._groups import Groups, MergedGroups
from pymr._loop import (
    Context,
    call_hook,
    counts_of,
    enter_split,
    map_records,
    map_records_skipping,
    redirect,
)
from pymr._reducers import BuiltIn, Folding
from pymr._sort import KeyHash, Sorter
from pymr._stream import Sink
from pymr._values import Codec
from pymr.errors import DataError, StorageError
from pymr.formats.source import Source
from pymr.job.calling import bind
from pymr.job.filters import Filter
from pymr.job.spec import Job, by_range
from pymr.limits import MIB
from pymr.storage.streams import NewFile
from pymr.tasks import counters
from pymr.tasks.attempt import Attempt, Piece
from pymr.tasks.failures import TRANSIENT, explain
from pymr.tasks.merging import Merge
from pymr.tasks.messages import MapTask, Outcome, Skip
from pymr.tasks.splits import can_cut_anywhere, size_of

# However much memory there is, larger buffers only miss the cache more. A sort's grows with the
# job's input, though, to keep the runs few.
_SORT_SIZES = 32 * MIB, 1024 * MIB
_LARGEST_TABLE = 160 * MIB
_PROBES = 8
_MANY_SPLITS = 256


def checked_partitioner(job: Job) -> Callable[[Any], int] | None:
    """The job's own partitioner, as a function of the key alone."""
    partitioner, parts = job.partitioner, job.parts
    if (
        partitioner is None
        or partitioner is by_range
        or isinstance(partitioner, KeyHash)
        or parts == 1
    ):
        return None

    def part_of(key: Any) -> int:
        answer = partitioner(key, parts)
        if not hasattr(answer, "__index__") or not 0 <= answer < parts:
            raise DataError(
                f"the partitioner answered {answer!r:.40} for the key {key!r:.80}, "
                f"which is not in range({parts})"
            )
        return operator.index(answer)

    return part_of


class _Mapping:
    """Feeds a task's splits through its mapper into a sink."""

    def __init__(self, attempt: Attempt, task: MapTask) -> None:
        self.attempt, self.task = attempt, task
        self.job = attempt.program.stages[task.stage.number]
        self.skips: list[Skip] = []
        self.stopped_at: tuple[int, int, int] | None = None
        self.records = 0
        self._bytes_read: dict[str, int] = {}

    def run(self, context: Context, sink: Sink) -> None:
        attempt, task, pulse = self.attempt, self.task, self.attempt.pulse
        around = attempt.around._replace(on_bad_record=self._skip)
        pulse.begin(total := size_of(task.splits))
        done = 0
        for number, split in enumerate(task.splits):
            if number and pulse.pieces_wanted:
                self.stopped_at = number, split.start, pulse.pieces_wanted
                break
            source = Source(split, around, number, done)
            # Among many splits, stopping between them shares the work finely enough.
            source.stoppable = (
                task.may_cut_splits
                and _MANY_SPLITS * (split.end - split.start) > total
                and can_cut_anywhere(attempt.program, task.stage.number, split)
            )
            try:
                self._map_split(context, source, sink)
                source.point_at(-1)
                source.verify()
                sink.end_split(split.is_whole_file and not source.stopped)
            except BaseException:
                attempt.blame(task.stage, split)
                raise
            finally:
                source.close()
            size = (source.end if source.stopped else split.end) - split.start
            done += size
            self._bytes_read[source.scheme] = self._bytes_read.get(source.scheme, 0) + size
            if source.stopped:
                self.stopped_at = number, source.end, pulse.pieces_wanted
                break
        redirect(context, None)
        attempt.counts.append((counters.FILE_INPUT, "Bytes Read", done))
        for scheme, size in self._bytes_read.items():
            attempt.counts.append(counters.traffic(scheme, "read", size))

    def _map_split(self, context: Context, source: Source, sink: Sink) -> None:
        split, program = source.split, self.attempt.program
        enter_split(context, source.path, split.input_name, split.start)
        step = self.job.mapper_for(split.input_name)
        if isinstance(step, Filter):
            return self._filter_split(context, source, step, sink)
        mapper = step() if isinstance(step, type) else None
        if mapper is not None:
            call_hook(context, mapper.setup)
        function, takes_context = bind(step if mapper is None else mapper.map)
        records = program.format_of(self.task.stage.number, split).read(source)
        if program.max_bad_records:
            codec = Codec(self.attempt.runtime.codec.dumps, keeps_desc=True)
            self.records += map_records_skipping(
                context,
                records,
                function,
                takes_context,
                codec,
                lambda error: self._skip(source, source.position, error),
            )
        else:
            self.records += map_records(context, records, function, takes_context)
        if mapper is not None:
            source.point_at(-1)
            call_hook(context, mapper.cleanup)

    def _filter_split(self, context: Context, source: Source, step: Filter, sink: Sink) -> None:
        records = self.attempt.program.format_of(self.task.stage.number, source.split).read(source)
        with step.open(context, sink, source.around, source) as intake:
            redirect(context, intake)
            self.records += map_records(context, records, None, False)
        redirect(context, sink)

    def _skip(self, source: Source, position: int, error: Exception) -> None:
        allowed = self.attempt.program.max_bad_records
        if not allowed or isinstance(error, (*TRANSIENT, MemoryError, StorageError)):
            raise error
        if len(self.skips) >= allowed:
            error.add_note(f"This is one more bad record than max_bad_records={allowed} allows.")
            raise error
        self.skips.append(Skip(self.attempt.pulse.place[0], position, explain(error)[:500]))

    def outcome(self, context: Context, sink: Sink, **fields: Any) -> Outcome:
        amounts = {"Map input records": self.records, "Map output records": sink.records}
        if self.attempt.program.max_bad_records:
            amounts["Map skipped records"] = len(self.skips)
        self.attempt.counts[:0] = counters.framework(amounts)
        self.attempt.counts += counts_of(context)
        return Outcome(stopped_at=self.stopped_at, skips=self.skips, **fields)


class _Shuffling(_Mapping):
    """Builds the sink that combines and sorts a task's pairs."""

    def __init__(self, attempt: Attempt, task: MapTask) -> None:
        super().__init__(attempt, task)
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
            self.attempt.reduce(context, groups, step)
        finally:
            redirect(context, None)
        self.attempt.counts += counts_of(context)


def run_map(attempt: Attempt, task: MapTask) -> Outcome:
    if task.target:
        mapping = _Mapping(attempt, task)
        with Piece(attempt, task.stage, task.target) as piece:
            context = attempt.new_context(task.stage, piece.sink, task.part)
            mapping.run(context, piece.sink)
            piece.finish(stopped_early=mapping.stopped_at is not None)
        return mapping.outcome(context, piece.sink, files=[piece.path], size=piece.size)

    shuffling = _Shuffling(attempt, task)
    sink, sorter = shuffling.sink, shuffling.sorter
    context = attempt.new_context(task.stage, sink, task.part)
    shuffling.run(context, sink)
    shuffling.finish(context)
    combined = sink is not sorter
    attempt.counts += counters.framework(
        {
            "Map output bytes": sink.bytes,
            "Map output materialized bytes": sorter.spilled_bytes,
            "Combine input records": sink.records if combined else 0,
            "Combine output records": sorter.records if combined else 0,
            "Spilled Records": sorter.spilled_records,
        }
    )
    attempt.counts.append(counters.traffic("FILE", "written", sorter.spilled_bytes))
    probes = [(key, part) for part, key in shuffling.probes.items()]
    return shuffling.outcome(
        context, sink, files=shuffling.runs, size=sorter.spilled_bytes, probes=probes
    )
