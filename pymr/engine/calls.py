"""Running one job with no `Engine` in sight, from async code or from plain code."""

import asyncio
import contextlib
import queue
import threading
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, TypeVar, Unpack, cast

import uvloop

from pymr.engine.concurrency import caller, uninterrupted
from pymr.engine.engine import Engine
from pymr.engine.inputs import Inputs
from pymr.engine.result import Result
from pymr.engine.run import Destination
from pymr.engine.running import Running
from pymr.engine.settings import EngineSettings, Options, RunOptions
from pymr.engine.shutdown import cleaning_up_on_sigterm
from pymr.job.spec import Chain, Job

T = TypeVar("T")
_engines: dict[tuple[object, EngineSettings], Engine] = {}
_users: Counter[Engine] = Counter()


@contextlib.asynccontextmanager
async def submitted(
    job: Job | Chain, inputs: Inputs, output: Destination, options: Options
) -> AsyncIterator[Running]:
    """A job on the engine that all such jobs of this loop, with these settings, share."""
    rest: dict[str, Any] = dict(options)
    engine = Engine(*(rest.pop(name, None) for name in EngineSettings._fields))
    key = asyncio.get_running_loop() if engine.workers else engine, engine._settings
    if (engine := _engines.setdefault(key, engine)) not in _users:
        engine._open()
    _users[engine] += 1
    try:
        yield engine.submit(job, inputs, output, **cast(RunOptions, rest))
    finally:
        _users[engine] -= 1
        if not _users[engine]:
            del _users[engine], _engines[key]
            await uninterrupted(engine._close())


async def run(
    job: Job | Chain, inputs: Inputs, output: Destination = None, **options: Unpack[Options]
) -> Result:
    """Run a job on the caller's loop, which stays free. With no `output`, see `Result.pairs`."""
    async with submitted(job, inputs, output, options) as running:
        return await running


def run_sync(
    job: Job | Chain, inputs: Inputs, output: Destination = None, **options: Unpack[Options]
) -> Result:
    """Run a job and wait for it. It works in a notebook, where a loop is already running."""
    return block_on(run(job, inputs, output, **options))


class _SharedLoop:
    """A uvloop in a thread of its own, which lives while any thread is blocked on it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    @contextlib.contextmanager
    def borrow(self) -> Iterator[asyncio.AbstractEventLoop]:
        with self._lock:
            if not self._users:
                self._loop = uvloop.new_event_loop()
                self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
                self._thread.start()
            self._users += 1
        try:
            yield self._loop
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._loop.call_soon_threadsafe(self._loop.stop)
                    self._thread.join()
                    self._loop.close()


_shared_loop = _SharedLoop()


def block_on(work: Coroutine[Any, Any, T]) -> T:
    """Wait for `work`, meanwhile running whatever it needs run in the calling thread."""
    errands: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
    tasks: list[asyncio.Task[T]] = []
    ended = threading.Event()

    def start() -> None:
        caller.set(errands.put)
        tasks.append(asyncio.ensure_future(work))
        tasks[0].add_done_callback(lambda _: ended.set())
        tasks[0].add_done_callback(lambda _: errands.put(None))

    with cleaning_up_on_sigterm(), _shared_loop.borrow() as loop:
        loop.call_soon_threadsafe(start)
        try:
            while errand := errands.get():
                errand()
        except BaseException:
            loop.call_soon_threadsafe(lambda: tasks[0].cancel())
            ended.wait()
            raise
    return tasks[0].result()
