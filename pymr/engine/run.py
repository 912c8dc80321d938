"""The life of one run: plan, each job of the chain, commit, and clean up whatever happens."""

import asyncio
import io
import os
import pickle
import time
from collections.abc import Sequence
from functools import partial
from typing import BinaryIO, cast

from pymr.engine.concurrency import in_thread, uninterrupted
from pymr.engine.delivery import (
    Batch,
    Delivery,
    FolderDelivery,
    OneFileDelivery,
    PairDelivery,
    Receiver,
    StreamDelivery,
    unlink_all,
)
from pymr.engine.dispatch import Dispatcher, Mendable, log
from pymr.engine.inputs import Inputs, Listing, name_inputs
from pymr.engine.map_phase import MapPhase
from pymr.engine.planning import input_root
from pymr.engine.pool import Pool
from pymr.engine.reduce_phase import ReducePhase
from pymr.engine.result import Result
from pymr.engine.settings import EngineSettings, RunSettings
from pymr.engine.spooling import ReadOnce, spool, whole_file
from pymr.engine.tracker import Tracker
from pymr.engine.watching import Watch
from pymr.errors import Error, JobFailed, UsageError
from pymr.formats import StreamFormat
from pymr.formats.source import Split
from pymr.job.spec import Chain, Job
from pymr.storage import is_url, plain_path
from pymr.storage.output import LocalOutput, Output
from pymr.storage.scratch import OwnedFolder, sweep
from pymr.storage.streams import SCRATCH_SETTING, NewFile, write_failure
from pymr.tasks import counters
from pymr.tasks.environment import Environment
from pymr.tasks.messages import Stage, Target
from pymr.tasks.preferences import current_preferences
from pymr.tasks.program import Program, Runtime, freeze
from pymr.tasks.splits import size_of

Destination = str | os.PathLike[str] | BinaryIO | None
# What a small pair takes as Python objects, beside its encoded size.
_PAIR_OVERHEAD = 120


class Run:
    """Making one checks the call and takes a copy of the job; `execute` does the rest."""

    def __init__(
        self,
        pool: Pool,
        engine: EngineSettings,
        settings: RunSettings,
        job: Job | Chain,
        inputs: Inputs,
        output: Destination,
        receive: Receiver | None = None,
    ) -> None:
        if not isinstance(job, Job | Chain):
            raise UsageError(f"{job!r:.60} is not a job. Write: pymr.Job(mapper=..., reducer=...)")
        self.pool, self.engine, self.settings, self.stages = pool, engine, settings, job.stages
        self._inputs = name_inputs(job.stages[0], inputs)
        self._stream, self._output_path = None, None
        if isinstance(output, io.RawIOBase | io.BufferedIOBase):
            self._stream = cast(BinaryIO, output)
        elif isinstance(output, str | os.PathLike) and os.fspath(output):
            self._output_path = plain_path(output)
        elif output is not None:
            raise UsageError(f"the output must be a folder's path, not {output!r:.60}")
        self._receive = receive or self._keep
        self._pairs: Batch | None = [] if output is None and receive is None else None
        self._kept_size = 0

        self.id = f"job_{time.strftime('%Y%m%d%H%M%S')}_{os.urandom(3).hex()}"
        self.tracker = Tracker(self.id, job, engine.workers, engine.memory, bool(settings.cluster))
        program = Program(
            job.stages,
            settings.params,
            engine.worker_memory,
            settings.max_bad_records,
            settings.conf,
            current_preferences(),
        )
        self.environment = Environment.current()
        if engine.workers or settings.cluster:
            self.code, self.runtime = freeze(program)
        else:
            self.code, self.runtime = b"", Runtime(program, {}, in_caller=True)
        self.output: Output | None = None
        #: The folder into which the output's parts are written, and their names once they are.
        self.staging = ""
        self.part_names: list[str] = []
        self._scratch: OwnedFolder | None = None
        self.watch = Watch(self.tracker, pool.workers, settings)

    @property
    def scratch(self) -> str:
        assert self._scratch
        return self._scratch.path

    async def execute(self) -> Result:
        tracker = self.tracker
        log.info("%s (%s) starts", self.id, tracker.name)
        try:
            try:
                await self.watch.start()
                await self._work()
            finally:
                if self._scratch:
                    self.pool.forget(self._program_path)
                await uninterrupted(in_thread(self._clean_up))
        except BaseException as error:
            tracker.end(
                "cancelled" if isinstance(error, asyncio.CancelledError) else "failed", error
            )
            log.info("%s %s", self.id, tracker.phase)
            if isinstance(error, JobFailed | UsageError):
                error.__traceback__ = None  # The engine's frames would bury the message.
            raise
        else:
            tracker.end("done")
        finally:
            await self.watch.finish()
        log.info("%s is done after %.2f s", self.id, tracker.elapsed)
        return Result(
            self.id,
            tracker.name,
            tracker.counters(),
            [os.path.join(self._output_path or "", name) for name in self.part_names],
            tracker.timings(),
            tracker.stage_results(),
            tracker.skipped,
            self._pairs,
            tracker,
        )

    async def _work(self) -> None:
        if not self.settings.cluster:
            self.pool.warm(1)
        listing = await in_thread(self._list)
        await uninterrupted(in_thread(self._make_folders))
        files = cast(list[Split], listing.found)
        for number in listing.read_once:
            path = os.path.join(self.scratch, f"input-{number}")
            files[number] = await spool(cast(ReadOnce, files[number]), path, self.runtime)
        self.dispatcher = Dispatcher(
            self.pool, self.tracker, self.settings, self.runtime, self._program_path
        )
        if self.settings.cluster:
            await self.settings.cluster.run(self, files)
        else:
            await self._run_stages(files)
        if self.output:
            self.tracker.enter("commit")
            clearing = in_thread(self._remove_scratch)
            await in_thread(partial(self.output.flush, self.part_names))
            await uninterrupted(in_thread(partial(self.output.commit, self.part_names)))
            await clearing

    def _list(self) -> Listing:
        listing = Listing(self._inputs, self.settings.conf, self.environment.folder)
        if self._output_path:
            self.output = _output_at(self._output_path, self.environment.folder, self.settings)
            listing.check_apart_from(self.output.path, self.output.files)
        return listing

    @property
    def _program_path(self) -> str:
        return os.path.join(self.scratch, "program")

    def _make_folders(self) -> None:
        if self.output:
            self.staging = self.output.begin(self.id)
        try:
            os.makedirs(self.engine.scratch, exist_ok=True)
            sweep(self.engine.scratch)
            self._scratch = OwnedFolder(self.engine.scratch)
        except OSError as error:
            message = str(write_failure(error, self.engine.scratch, SCRATCH_SETTING))
            raise UsageError(message) from None
        with NewFile(self._program_path) as file:
            file.write(pickle.dumps((self.environment, self.code)))

    def _remove_scratch(self) -> None:
        if self._scratch:
            self._scratch.remove()

    def _clean_up(self) -> None:
        self._remove_scratch()
        if self.output and self.staging:
            self.output.abort()

    async def _run_stages(self, files: Sequence[Split]) -> None:
        for number, job in enumerate(self.stages[:-1]):
            folder = os.path.join(self.scratch, f"stage-{number}")
            await in_thread(partial(_make_scratch_folder, folder))
            target = Target(self.scratch, spooled=True)
            kind = (
                OneFileDelivery
                if self.runtime.program.needs_one_file(number + 1)
                else FolderDelivery
            )
            between = kind(self.dispatcher, job, folder, target, joins=True)
            spent = await self._run_stage(number, files, between)
            files = await in_thread(partial(_next_files, job, folder, between.names))
            in_thread(partial(unlink_all, spent))  # While the next job starts.
        delivery = self.final_delivery()
        await self._run_stage(len(self.stages) - 1, files, delivery)
        if isinstance(delivery, FolderDelivery):
            self.part_names = delivery.names

    async def _run_stage(
        self, number: int, files: Sequence[Split], delivery: Delivery
    ) -> list[str]:
        """Returns the scratch files that are no longer needed."""
        self.tracker.enter("map", number)
        root, size = await in_thread(lambda: (input_root(files), size_of(files)))
        stage = Stage(number, counters.flatten(self.tracker.counters()), root, size)
        maps = MapPhase(self.dispatcher, stage, files)
        try:
            await maps.run(delivery)
            if not self.stages[number].is_map_only:
                self.tracker.enter("reduce")
                await ReducePhase(self.dispatcher, stage, maps).run(delivery)
        except Mendable as unmended:
            raise unmended.error from unmended.error.__cause__
        self.tracker.current.done["reduce"] = 1
        return maps.runs + ([file.path for file in files] if number else [])

    def final_delivery(self) -> Delivery:
        job = self.stages[-1]
        if self._stream:
            return StreamDelivery(self.dispatcher, job, self.scratch, self._stream)
        if not self.output:
            return PairDelivery(self.dispatcher, self.scratch, self._receive)
        streams = isinstance(job.output_format, StreamFormat)
        joins = streams and isinstance(self.output, LocalOutput)
        # Beside the output, a part's first piece becomes the part by a rename.
        folder = os.path.dirname(self.staging) if joins else self.scratch
        target = Target(folder, spooled=not streams, is_output=joins)
        return FolderDelivery(self.dispatcher, job, self.staging, target, joins)

    async def _keep(self, batch: Batch, size: int) -> None:
        assert self._pairs is not None
        self._kept_size += size + _PAIR_OVERHEAD * len(batch)
        if self._kept_size > self.engine.memory:
            raise Error(
                f"the job's pairs take more than memory={self.engine.memory} bytes: read them "
                "with engine.stream(), or give an output folder"
            )
        self._pairs += batch


def _output_at(path: str, folder: str, settings: RunSettings) -> Output:
    if not is_url(path):
        return LocalOutput(os.path.join(folder, path), settings.conf, settings.overwrite)
    from pymr.storage.remote_output import remote_output

    return remote_output(path, settings.conf, settings.overwrite)


def _make_scratch_folder(path: str) -> None:
    try:
        os.mkdir(path, 0o700)
    except OSError as error:
        raise write_failure(error, path, SCRATCH_SETTING) from None


def _next_files(job: Job, folder: str, names: Sequence[str]) -> list[Split]:
    return [
        whole_file(os.path.join(folder, name))._replace(
            alias=f"<{name} of {job.name}>", holds_pairs=True
        )
        for name in names
    ]
