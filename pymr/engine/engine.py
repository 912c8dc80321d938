"""Warm workers that jobs share."""

import asyncio
import contextlib
import os
from functools import partial
from types import TracebackType
from typing import Unpack

from pymr.engine.concurrency import uninterrupted
from pymr.engine.delivery import Receiver
from pymr.engine.inputs import Inputs
from pymr.engine.pool import Pool
from pymr.engine.result import Result
from pymr.engine.run import Destination, Run
from pymr.engine.running import Running, Stream
from pymr.engine.settings import EngineSettings, RunOptions, RunSettings, Size
from pymr.engine.shutdown import cleaning_up_on_sigterm
from pymr.errors import UsageError
from pymr.job.spec import Chain, Job


class Engine:
    """A pool of workers, shared fairly by the jobs that run on it.

    Leaving its `async with` waits for the jobs that are still running, or cancels them if the
    block raised.
    """

    def __init__(
        self,
        workers: int | None = None,
        memory: Size | None = None,
        scratch: str | os.PathLike[str] | None = None,
    ) -> None:
        self._settings = EngineSettings.parse(workers, memory, scratch)
        self.workers, self.memory, self.scratch = self._settings
        self._pool: Pool | None = None
        self._jobs: set[asyncio.Task[Result]] = set()
        self._guards = contextlib.ExitStack()

    def _open(self) -> Pool:
        if self._pool:
            raise UsageError("this Engine is already open")
        self._guards.enter_context(cleaning_up_on_sigterm())
        self._pool = Pool(self.workers)
        return self._pool

    async def __aenter__(self) -> "Engine":
        self._open().warm(self.workers)
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        try:
            while self._jobs and kind is None:
                await asyncio.wait(self._jobs)
        finally:
            await uninterrupted(self._close())

    async def _close(self) -> None:
        pool, self._pool = self._pool, None
        with self._guards:
            for job in self._jobs:
                job.cancel()
            if self._jobs:
                await asyncio.wait(self._jobs)
            if pool:
                await pool.close()

    def _start(
        self,
        job: Job | Chain,
        inputs: Inputs,
        output: Destination,
        options: RunOptions,
        receive: Receiver | None = None,
    ) -> Running:
        if not self._pool:
            raise UsageError("the Engine is not open. Write: async with pymr.Engine() as engine")
        settings = RunSettings.parse(options)
        run = Run(self._pool, self._settings, settings, job, inputs, output, receive)
        task = asyncio.create_task(run.execute(), name=run.id)
        self._jobs.add(task)
        task.add_done_callback(self._jobs.discard)
        task.add_done_callback(lambda _: run.watch.release())
        return Running(task, run.tracker, run.watch.url)

    def submit(
        self,
        job: Job | Chain,
        inputs: Inputs,
        output: Destination = None,
        **options: Unpack[RunOptions],
    ) -> Running:
        """Start a job, and return at once."""
        return self._start(job, inputs, output, options)

    async def run(
        self,
        job: Job | Chain,
        inputs: Inputs,
        output: Destination = None,
        **options: Unpack[RunOptions],
    ) -> Result:
        """Run a job to its end."""
        return await self._start(job, inputs, output, options)

    def stream(self, job: Job | Chain, inputs: Inputs, **options: Unpack[RunOptions]) -> Stream:
        """For `async with`: the job's pairs, as they are finished."""
        return Stream(partial(self._start, job, inputs, None, options))
