"""The map task: format reader -> mapper -> collector, or a piece of a part if it is map only."""

from collections import Counter
from functools import partial
from typing import Any

from pymr._loop import (
    Context,
    call_hook,
    counts_of,
    enter_split,
    map_records,
    map_records_skipping,
    redirect,
)
from pymr._stream import Sink
from pymr._values import Codec
from pymr.errors import StorageError
from pymr.formats.source import Source
from pymr.job.calling import bind
from pymr.job.filters import Filter
from pymr.tasks import counters
from pymr.tasks.attempt import Attempt, Piece
from pymr.tasks.collecting import Collector
from pymr.tasks.failures import TRANSIENT, explain
from pymr.tasks.messages import MapTask, Outcome, Skip
from pymr.tasks.splits import divide, plan_handover, size_of, task_can_cut

_MANY_SPLITS = 256


class _Mapping:
    """Feeds a task's splits through its mapper into a sink."""

    def __init__(self, attempt: Attempt, task: MapTask) -> None:
        self.attempt, self.task = attempt, task
        self.job = attempt.program.stages[task.stage.number]
        self.skips: list[Skip] = []
        self.splits = task.splits
        self.records = 0
        self._size = size_of(task.splits)
        self._can_cut = partial(task_can_cut, attempt.program, task)

    @property
    def has_handed_over(self) -> bool:
        return self.splits is not self.task.splits

    def run(self, context: Context, sink: Sink) -> None:
        with self.attempt.direct_yields(self.task.stage, context) as self._direct:
            self._map_splits(context, sink)

    def _map_splits(self, context: Context, sink: Sink) -> None:
        attempt, pulse = self.attempt, self.attempt.pulse
        around = attempt.around._replace(on_bad_record=self._skip)
        pulse.begin(self._size)
        bytes_read: Counter[str] = Counter()
        number = done = 0
        while number < len(self.splits):
            split = self.splits[number]
            source = Source(split, around, number, done)
            # Among many splits, whole ones share the work finely enough.
            if _MANY_SPLITS * (split.end - split.start) > self._size and self._can_cut(split):
                source.share_from = partial(self._share_from, number)
            try:
                self._map_split(context, source, sink)
                source.point_at(-1)
                source.verify()
                sink.end_split((split := self.splits[number]).is_whole_file)
            except BaseException:
                attempt.blame(self.task.stage, split)
                raise
            finally:
                source.close()
            bytes_read[source.scheme] += split.end - split.start
            number, done = number + 1, done + split.end - split.start
            if number < len(self.splits):
                self._share_from(number, self.splits[number].start)
        redirect(context, None)
        attempt.counts.append((counters.FILE_INPUT, "Bytes Read", done))
        for scheme, size in bytes_read.items():
            attempt.counts.append(counters.traffic(scheme, "read", size))

    def _share_from(self, number: int, position: int) -> int:
        """If asked to, hand over work that lies past `position`. Returns where that split ends."""
        attempt = self.attempt
        if (
            attempt.hand_over
            and (ways := attempt.pulse.take_request())
            and (handover := plan_handover(self.splits, number, position, ways, self._can_cut))
        ):
            self.splits = divide(self.splits, handover)[0]
            self._size = size_of(self.splits)
            attempt.pulse.shorten(self._size)
            attempt.hand_over(handover)
        return self.splits[number].end if number < len(self.splits) else position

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
        function = self._direct(function)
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
            call_hook(context, self._direct(mapper.cleanup))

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
        return Outcome(skips=self.skips, **fields)


def run_map(attempt: Attempt, task: MapTask) -> Outcome:
    mapping = _Mapping(attempt, task)
    if task.target:
        with Piece(attempt, task.stage, task.target) as piece:
            context = attempt.new_context(task.stage, piece.sink, task.part)
            mapping.run(context, piece.sink)
            piece.finish(stopped_early=mapping.has_handed_over)
        return mapping.outcome(context, piece.sink, files=[piece.path], size=piece.size)

    collector = Collector(attempt, task)
    context = attempt.new_context(task.stage, collector.sink, task.part)
    mapping.run(context, collector.sink)
    collector.finish(context)
    probes = [(key, part) for part, key in collector.probes.items()]
    size = collector.sorter.spilled_bytes
    return mapping.outcome(context, collector.sink, files=collector.runs, size=size, probes=probes)
