"""Keeping the caller's loop free, and ending work cleanly."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextvars import ContextVar
from typing import TypeVar

from pymr.errors import Error

T = TypeVar("T")
Launcher = Callable[[Callable[[], None]], object]


def _new_thread(work: Callable[[], None]) -> None:
    # Not the loop's executor: a read that never returns must not hold up the program's exit.
    threading.Thread(target=work, name="pymr", daemon=True).start()


#: Where the caller's own code runs. `run_sync` lends the thread that called it.
caller: ContextVar[Launcher] = ContextVar("caller", default=_new_thread)


def in_thread(function: Callable[[], T], launch: Launcher = _new_thread) -> asyncio.Future[T]:
    """Call a blocking function off the loop. If the wait is cancelled, it is left to finish."""
    future: Future[T] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except (KeyboardInterrupt, SystemExit, StopIteration) as error:
                if launch is not _new_thread and not isinstance(error, StopIteration):
                    raise  # In the lent thread, which then cancels the job.
                # Passed on as it is, it would stop the loop or leave the wait hanging.
                future.set_exception(Error(f"the job was ended by {error!r}"))
            except BaseException as error:
                future.set_exception(error)

    waiting = asyncio.wrap_future(future)
    launch(work)
    return waiting


def in_caller(function: Callable[[], T]) -> asyncio.Future[T]:
    """Call the user's code where debuggers, and objects tied to a thread, expect it."""
    return in_thread(function, caller.get())


async def uninterrupted(work: Awaitable[T]) -> T:
    """Finish `work` even if cancelled meanwhile, and only then pass the cancellation on."""
    task, cancellation = asyncio.ensure_future(work), None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        task.exception()
        raise cancellation
    return task.result()


@contextlib.asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """A task group that raises its first error by itself, not wrapped in a group."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
        return
    except BaseExceptionGroup as errors:
        first = errors.exceptions[0]
    raise first


async def breathe(count: int) -> None:
    """Let the loop turn now and then, in a long series of small steps."""
    if count % 64 == 63:
        await asyncio.sleep(0)
