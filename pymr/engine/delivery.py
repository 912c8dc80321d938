"""Where a job's pieces go: into the parts of a folder, to a stream, or to the caller as pairs."""

import contextlib
import io
import itertools
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from pymr._stream import Pulse
from pymr.engine.concurrency import breathe, in_thread, task_group
from pymr.engine.dispatch import Dispatcher
from pymr.errors import StorageError
from pymr.formats import StreamFormat
from pymr.formats.records import SpooledPairs
from pymr.formats.source import Surroundings
from pymr.job.spec import Job
from pymr.limits import MAX_RECORD
from pymr.tasks import counters
from pymr.tasks.messages import AppendTask, PublishTask, Target

Batch = list[tuple[Any, Any]]


class FinishedPiece(NamedTuple):
    path: str
    size: int


#: A part's pieces in order, each as soon as it and those before it are finished.
Part = AsyncIterator[FinishedPiece]


class Delivery(ABC):
    #: Where tasks write the pieces.
    target: Target

    @abstractmethod
    async def deliver(self, parts: Sequence[Part]) -> None: ...


async def as_one(parts: Sequence[Part]) -> Part:
    for part in parts:
        async for piece in part:
            yield piece


def _set_aside(piece: str, spare: str) -> None:
    unlink_all([spare])  # ext4 would flush a file that is renamed over another.
    os.rename(piece, spare)


def unlink_all(paths: Sequence[str]) -> None:
    for path in paths:
        with contextlib.suppress(FileNotFoundError):  # The run may have ended meanwhile.
            os.unlink(path)


class FolderDelivery(Delivery):
    """Makes each part a file in `folder`. With `joins`, a part grows as its pieces come."""

    def __init__(
        self, dispatcher: Dispatcher, job: Job, folder: str, target: Target, joins: bool
    ) -> None:
        self._dispatcher, self._job, self._folder = dispatcher, job, folder
        self.target, self._joins = target, joins
        self.names: list[str] = []
        self._spent = itertools.count()

    async def deliver(self, parts: Sequence[Part]) -> None:
        kind = "m" if self._job.is_map_only else "r"
        self.names = [self._job.output_format.part_name(kind, n) for n in range(len(parts))]
        make = self._join if self._joins else self._publish
        async with task_group() as group:
            making = []
            for number, (name, part) in enumerate(zip(self.names, parts, strict=True)):
                making.append(group.create_task(make(part, f"{self._folder}/{name}")))
                await breathe(number)
        stage = self._dispatcher.tracker.current
        stage.part_sizes = [task.result() for task in making]
        stage.count([(counters.FILE_OUTPUT, "Bytes Written", sum(stage.part_sizes))])

    async def _perform(self, task: AppendTask | PublishTask, clear_up: Callable[[], None]) -> int:
        outcome = await self._dispatcher.perform(task)
        self._dispatcher.tracker.current.count(outcome.counts)
        await in_thread(clear_up)
        return outcome.size

    async def _join(self, part: Part, path: str) -> int:
        first = await anext(part)
        await in_thread(partial(os.rename, first.path, path))
        size = first.size
        async with task_group() as group:
            async for piece in part:
                task = AppendTask(piece.path, path, size, self.target.is_output)
                spare = self.target.spare(next(self._spent))
                group.create_task(self._perform(task, partial(_set_aside, piece.path, spare)))
                size += piece.size
        return size

    async def _publish(self, part: Part, path: str) -> int:
        pieces = [piece.path async for piece in part]
        task = PublishTask(pieces, self.target.spooled, path)
        return await self._perform(task, partial(unlink_all, pieces))


class OneFileDelivery(FolderDelivery):
    """Joins spooled parts into one."""

    async def deliver(self, parts: Sequence[Part]) -> None:
        await super().deliver([as_one(parts)])


@contextlib.contextmanager
def _writing_all(stream: BinaryIO) -> Iterator[BinaryIO]:
    """A raw stream, such as an unbuffered socket's, may take only part of a write."""
    if not isinstance(stream, io.RawIOBase):
        yield stream
        return
    buffered = io.BufferedWriter(stream)
    try:
        yield buffered
    finally:
        buffered.detach()


class StreamDelivery(Delivery):
    """Writes all the parts as one file, in the job's output format."""

    def __init__(self, dispatcher: Dispatcher, job: Job, scratch: str, stream: BinaryIO) -> None:
        self._dispatcher, self._stream = dispatcher, stream
        form = job.output_format
        joins = isinstance(form, StreamFormat) and not (form.header or form.footer)
        self.target = Target(scratch, spooled=not joins or form.needs_one_piece)

    def _copy(self, path: str) -> None:
        try:
            with open(path, "rb") as piece, _writing_all(self._stream) as stream:
                shutil.copyfileobj(piece, stream, 1 << 20)
            self._stream.flush()
        except BrokenPipeError:  # The reader has seen enough, which is no fault of the job's.
            raise
        except OSError as error:
            raise StorageError(f"cannot write the output: {error.strerror or error}") from error
        os.unlink(path)

    async def _published(self, part: Part) -> Part:
        pieces = [piece.path async for piece in part]
        path = f"{pieces[0]}.part"
        outcome = await self._dispatcher.perform(PublishTask(pieces, True, path))
        yield FinishedPiece(path, outcome.size)

    async def deliver(self, parts: Sequence[Part]) -> None:
        stage = self._dispatcher.tracker.current
        for part in [self._published(as_one(parts))] if self.target.spooled else parts:
            stage.part_sizes.append(0)
            async for piece in part:
                await in_thread(partial(self._copy, piece.path))
                stage.part_sizes[-1] += piece.size
        stage.count([(counters.FILE_OUTPUT, "Bytes Written", sum(stage.part_sizes))])


#: Takes a batch of pairs, and the bytes that they took on disk.
Receiver = Callable[[Batch, int], Awaitable[None]]


class PairDelivery(Delivery):
    """Hands the pairs to the caller. They wait on disk, so a slow caller holds no worker."""

    def __init__(self, dispatcher: Dispatcher, scratch: str, receive: Receiver) -> None:
        self._dispatcher, self._receive = dispatcher, receive
        self.target = Target(scratch, spooled=True)

    async def deliver(self, parts: Sequence[Part]) -> None:
        around = Surroundings(Pulse(), self._dispatcher.runtime.codec, {}, MAX_RECORD)
        sizes = self._dispatcher.tracker.current.part_sizes
        for part in parts:
            sizes.append(0)
            async for piece in part:
                batches = SpooledPairs([piece.path], around).batches()
                while sized := await in_thread(partial(next, batches, None)):
                    await self._receive(*sized)
                await in_thread(partial(os.unlink, piece.path))
                sizes[-1] += piece.size
