"""One try at a task: its files, its context, and where it was when it failed."""

import contextlib
import os
from collections.abc import Callable, Iterator
from types import MappingProxyType
from typing import Any, BinaryIO, cast

from pymr._groups import Groups
from pymr._loop import Context, call_hook, redirect, reduce_groups
from pymr._stream import Pulse, Sink
from pymr.formats import StreamFormat
from pymr.formats.records import Spool
from pymr.formats.source import Source, Split, Surroundings
from pymr.job.calling import bind
from pymr.job.filters import Filter
from pymr.storage.streams import OUTPUT_SETTING, SCRATCH_SETTING, NewFile, compressing
from pymr.tasks import counters
from pymr.tasks.messages import SPARE_PIECES, Count, Handover, Stage, Target
from pymr.tasks.program import Runtime
from pymr.tasks.yields import DirectYields


class Attempt:
    def __init__(
        self,
        runtime: Runtime,
        pulse: Pulse,
        scratch: str,
        attempt_id: str,
        hand_over: Callable[[Handover], None] | None = None,
    ) -> None:
        """`hand_over` tells the scheduler, if there is one that can share a task's work."""
        self.runtime, self.pulse, self.id = runtime, pulse, attempt_id
        self.program = runtime.program
        self.scratch, self.hand_over = scratch, hand_over
        self.around = Surroundings(pulse, runtime.codec, self.program.conf, runtime.record_limit)
        self.counts: list[Count] = []
        #: The innermost place that an error passed through.
        self.where = ""
        self._files = 0

    def new_spill(self) -> NewFile:
        self._files += 1
        return NewFile(os.path.join(self.scratch, f"{self.id}.{self._files}"))

    def new_context(self, stage: Stage, sink: Sink, partition: int) -> Context:
        earlier = counters.add_up(stage.earlier_counts)
        return Context(
            sink,
            self.pulse,
            params=self.runtime.params,
            counters=MappingProxyType(earlier),
            cache=self.runtime.tables.get,
            stage=stage.number,
            task_id=self.id,
            partition=partition,
            input_root=stage.input_root,
        )

    def direct_yields(self, stage: Stage, context: Context) -> DirectYields:
        """In the caller, where debuggers look, functions run just as they were written."""
        return DirectYields(context, 0 if self.runtime.in_caller else stage.input_bytes)

    def locate(self, stage: Stage, split: Split, positions: list[int]) -> list[str]:
        """Names for ascending positions in a file. They are bare offsets if it cannot be read."""
        around = self.around._replace(pulse=Pulse())
        with Source(split._replace(start=0, end=split.size, anchor=0), around) as source:
            with contextlib.suppress(Exception):
                names = self.program.format_of(stage.number, split).locate(source, positions)
                if len(names) == len(positions):
                    return names
            return [f"byte {position}" for position in positions]

    def blame(self, stage: Stage, split: Split) -> None:
        """Note that an error came from the current record of `split`."""
        if not self.where:
            position = self.pulse.place[1]
            names = self.locate(stage, split, [position]) if position >= 0 else []
            self.where = ", ".join([split.name, *names])

    @contextlib.contextmanager
    def blaming_key(self, groups: Groups) -> Iterator[None]:
        try:
            yield
        except BaseException:
            for key in groups.current():
                self.where = self.where or f"key {key!r:.200}"
            raise

    def reduce(
        self, stage: Stage, context: Context, groups: Groups, step: Any, check_key: Any = None
    ) -> None:
        """Run a reducer or a combiner, be it a function, a class or None, over `groups`."""
        with self.blaming_key(groups), self.direct_yields(stage, context) as direct:
            reducer = step() if isinstance(step, type) else None
            if reducer is not None:
                call_hook(context, reducer.setup)
            function, takes_context = bind(step if reducer is None else reducer.reduce)
            reduce_groups(context, groups, direct(function), takes_context, check_key)
            if reducer is not None:
                call_hook(context, reducer.cleanup)

    def filter(self, context: Context, groups: Groups, step: Filter, output: Sink) -> None:
        """Send every pair of `groups` through a filter."""
        with step.open(context, output, self.around) as intake:
            redirect(context, intake)
            reduce_groups(context, groups, None, False)


class Piece:
    """The file to which a task writes its share of a part. Pieces join end to end."""

    def __init__(self, attempt: Attempt, stage: Stage, target: Target) -> None:
        self._attempt, self._target = attempt, target
        stages = attempt.program.stages
        self._format = cast(StreamFormat, stages[stage.number].output_format)
        if target.spooled:
            following = stages[stage.number + 1 : stage.number + 2]
            self._format = Spool(keeps_desc=any(job.mapper is None for job in following))
        self.path = os.path.join(target.folder, f"{attempt.id}.piece")
        self.size = 0

    def __enter__(self) -> "Piece":
        target = self._target
        setting = OUTPUT_SETTING if target.is_output else SCRATCH_SETTING
        # Only the first piece stays where it is written; the others are copied after it.
        durable = target.is_output and target.first
        self._file = NewFile(self.path, setting, durable, not target.first and self._take_spare())
        self._stream: BinaryIO = self._file
        if compression := self._format.outer_compression:
            self._stream = compressing(self._file, compression)
        if target.first or target.spooled:  # A spooled piece is also read alone.
            self._stream.write(self._format.header)
        self.sink = self._format.sink(self._stream, self._attempt.runtime.codec)
        return self

    def _take_spare(self) -> bool:
        """Writing over a spent piece is about twice as quick as filling fresh pages."""
        for number in range(SPARE_PIECES):
            with contextlib.suppress(FileNotFoundError):
                os.rename(self._target.spare(number), self.path)
                return True
        return False

    def finish(self, stopped_early: bool) -> None:
        self.sink.finish()
        if self._target.spooled or (self._target.last and not stopped_early):
            self._stream.write(self._format.footer)
        if self._stream is not self._file:
            self._stream.close()
        self.size = self._file.truncate()
        self._attempt.counts.append(counters.traffic("FILE", "written", self.size))

    def __exit__(self, *_: object) -> None:
        with self._file, contextlib.suppress(Exception):
            if self._stream is not self._file:
                self._stream.close()
