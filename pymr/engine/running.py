"""Handles on a job that is running."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from operator import length_hint
from types import TracebackType
from typing import Any

from pymr.engine.concurrency import uninterrupted
from pymr.engine.delivery import Batch, Receiver
from pymr.engine.result import Progress, Result
from pymr.engine.tracker import Tracker
from pymr.errors import UsageError


class Running:
    """A submitted job. Await it for its `Result`; cancelling that wait ends the job."""

    def __init__(self, task: asyncio.Task[Result], tracker: Tracker, url: str | None) -> None:
        self._task, self._tracker = task, tracker
        self.job_id = tracker.job_id
        #: The address of the job's live page, if `ui=` asked for one.
        self.url = url

    def __await__(self) -> Generator[Any, None, Result]:
        return self._task.__await__()

    def cancel(self) -> bool:
        """End the job. Awaiting it then raises `CancelledError`, once all is cleaned up."""
        return self._task.cancel()

    def done(self) -> bool:
        return self._task.done()

    async def progress(self, interval: float = 0.1) -> AsyncIterator[Progress]:
        """A snapshot every `interval` seconds, and a last one when the job has ended."""
        while not self._task.done():
            yield self._tracker.progress()
            await asyncio.wait([self._task], timeout=interval)
        yield self._tracker.progress()


class _Batches(AsyncIterator[Batch]):
    def __init__(self, take: Callable[[], Awaitable[Batch]]) -> None:
        self._take = take

    async def __anext__(self) -> Batch:
        return await self._take()


class Stream:
    """A job's pairs, in order, as they are finished. Leaving the `async with` ends the job."""

    def __init__(self, start: Callable[[Receiver], Running]) -> None:
        self._start = start
        self._running: Running | None = None
        self._is_left = False
        self._ready: asyncio.Queue[Batch | None] = asyncio.Queue()
        self._refilling = asyncio.Lock()
        self._room = asyncio.Semaphore(2)
        self._unread: Iterator[tuple[Any, Any]] = iter(())

    async def __aenter__(self) -> "Stream":
        if self._running:
            raise UsageError("a stream can be entered only once")
        self._running = self._start(self._receive)
        self._running._task.add_done_callback(lambda _: self._ready.put_nowait(None))
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        self._is_left = True
        self._job.cancel()
        await uninterrupted(asyncio.gather(self._job._task, return_exceptions=True))

    @property
    def _job(self) -> Running:
        if not self._running:
            raise UsageError("write: async with engine.stream(job, inputs) as pairs")
        return self._running

    async def _receive(self, batch: Batch, size: int) -> None:
        await self._room.acquire()
        self._ready.put_nowait(batch)

    async def _refill(self) -> bool:
        task = self._job._task
        async with self._refilling:  # Several tasks may be reading.
            if not length_hint(self._unread):
                if (batch := await self._ready.get()) is None:
                    self._ready.put_nowait(None)
                    if self._is_left and task.cancelled():
                        raise UsageError("read a stream inside its async with, which ends its job")
                    task.result()
                    return False
                self._room.release()
                self._unread = iter(batch)
        return True

    def __aiter__(self) -> "Stream":
        # No generator, which would seem to have reached the end once a read had been cancelled.
        return self

    async def __anext__(self) -> tuple[Any, Any]:
        while (pair := next(self._unread, None)) is None:
            if not await self._refill():
                raise StopAsyncIteration
        return pair

    async def _next_batch(self) -> Batch:
        while not (batch := list(self._unread)):
            if not await self._refill():
                raise StopAsyncIteration
        return batch

    def batches(self) -> AsyncIterator[Batch]:
        """The same pairs in lists, which is faster when there are millions."""
        return _Batches(self._next_batch)

    def progress(self, interval: float = 0.1) -> AsyncIterator[Progress]:
        return self._job.progress(interval)

    @property
    def url(self) -> str | None:
        return self._job.url

    @property
    def result(self) -> Result:
        """The job's `Result`, once every pair has been read."""
        task = self._job._task
        if not task.done() or task.cancelled():
            raise UsageError("a stream has a result only when all its pairs have been read")
        return task.result()
