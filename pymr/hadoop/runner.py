"""A run on YARN: each job of the chain becomes a Hadoop job, or two or three."""

import asyncio
import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from pymr.engine.concurrency import in_thread, uninterrupted
from pymr.engine.delivery import FinishedPiece, FolderDelivery, Part
from pymr.engine.dispatch import Mendable, log
from pymr.engine.run import Run
from pymr.errors import ClusterError, StorageError
from pymr.formats import StreamFormat
from pymr.formats.source import Split
from pymr.hadoop import job_conf
from pymr.hadoop.job import HadoopJob, Progress, Reports, Site
from pymr.hadoop.plan import Plan
from pymr.hadoop.resource_manager import ResourceManager
from pymr.hadoop.shipping import ship
from pymr.hadoop.stage import Destination, StageRunner
from pymr.hadoop.staging import Staging
from pymr.storage import LOCAL, hadoop_conf, is_url
from pymr.storage.hdfs import Hdfs
from pymr.storage.network import split_url
from pymr.storage.remote import connect
from pymr.storage.streams import compression_of
from pymr.tasks import counters

T = TypeVar("T")
_PARALLEL_FILES = 16


class Runner:
    def __init__(self, run: Run, pack: str | None, python: str | None) -> None:
        self._run, self._pack, self._python = run, pack, python
        self._numbers = itertools.count()

    async def execute(self, files: Sequence[Split]) -> None:
        await in_thread(self._connect)
        try:
            await self._writing(self._staging.make)
            await self._writing(partial(self._ship, files))
            files = await self._writing(partial(self._upload_inputs, files))
            for number in range(len(self._run.stages) - 1):
                reports = await self._run_stage(number, files, Destination(spooled=True))
                spent = files if number else []
                files = await self._writing(partial(self._next_files, number, reports, spent))
            await self._run_last_stage(files)
        except OSError as error:
            if not is_url(str(error.filename)):
                raise
            raise ClusterError(f"{error.filename}: {error.strerror}") from None
        finally:
            await uninterrupted(in_thread(self._clean_up))

    def _connect(self) -> None:
        self._properties = job_conf.cluster_properties(self._run.settings)
        self._manager = ResourceManager(self._properties)
        self._staging = Staging(self._properties, self._run.id)
        self._manager.check()

    async def _writing(self, work: Callable[[], T]) -> T:
        """Work that adds to the staging folder must have stopped before that is removed."""
        doing = in_thread(work)
        try:
            return await asyncio.shield(doing)
        except asyncio.CancelledError:
            self._staging.closing.set()
            await uninterrupted(asyncio.gather(doing, return_exceptions=True))
            raise

    def _clean_up(self) -> None:
        try:
            self._staging.remove()
        except OSError as error:
            log.warning("%s could not be removed: %s", self._staging.url, error.strerror)

    def _ship(self, files: Sequence[Split]) -> None:
        run = self._run
        urls = filter(is_url, [run.staging, *(file.path for file in files)])
        stores = [connect(root, run.settings.conf) for root in {split_url(u)[0] for u in urls}]
        libraries = {"hdfs_native", *(name for store in stores for name in store.libraries)}
        shipment = ship(
            self._staging, run.runtime.program, run.code, self._pack, self._python, libraries
        )
        self._site = Site(self._properties, self._manager, self._staging, shipment)

    def _upload_inputs(self, files: Sequence[Split]) -> list[Split]:
        """The nodes cannot see this machine's files, so they get copies under the same aliases."""

        def reachable(number: int, file: Split) -> Split:
            if is_url(file.path):
                return file
            suffix = os.path.splitext(file.path)[1] if compression_of(file.path) else ""
            try:
                url = self._staging.upload(f"inputs/{number}{suffix}", file.path)
            except OSError as error:
                if error.filename != file.path:
                    raise
                raise StorageError(f"cannot read the input {file.name}: {error.strerror}") from None
            now = LOCAL.entry(file.path)
            if not now or now.identity != file.identity:
                raise StorageError(f"the input {file.name} was replaced after the job began")
            return self._staged(url, alias=file.name, like=file)

        with ThreadPoolExecutor(_PARALLEL_FILES) as pool:
            return list(pool.map(reachable, itertools.count(), files))

    def _staged(self, url: str, alias: str, like: Split | None = None) -> Split:
        copy = self._staging.files.entry(url)
        assert copy
        like = like or Split(url, 0, copy.size, copy.size, "", 0, holds_pairs=True)
        return like._replace(path=url, identity=copy.identity, modified=copy.modified, alias=alias)

    def _next_files(self, number: int, reports: Reports, spent: Sequence[Split]) -> list[Split]:
        if spent:
            self._staging.remove(spent[0].path.rpartition("/")[0])
        job, names = self._run.stages[number], _part_names(reports)
        if len(names) > 1 and self._run.runtime.program.needs_one_file(number + 1):
            urls = [f"{reports.folder}/{name}" for name in names]
            self._staging.join(urls, f"{reports.folder}/parts")
            names = ["parts"]
        return [
            self._staged(f"{reports.folder}/{name}", f"<{name} of {job.name}>") for name in names
        ]

    async def _run_job(self, name: str, plan: Plan, progress: Progress) -> Reports:
        conf = {
            key: value for key, value in self._properties.items() if key != hadoop_conf.CONF_DIR
        }
        plan = plan._replace(conf=conf, memory=job_conf.task_memory(conf))
        job = await in_thread(partial(HadoopJob, self._site, next(self._numbers), name, plan))
        return await job.run(progress)

    async def _run_stage(self, number: int, files: Sequence[Split], to: Destination) -> Reports:
        least_maps = job_conf.least_maps(self._properties)
        try:
            return await StageRunner(self._run, number, files, least_maps, self._run_job).run(to)
        except Mendable as unmended:
            raise unmended.error from None

    async def _run_last_stage(self, files: Sequence[Split]) -> None:
        run, last = self._run, len(self._run.stages) - 1
        if not (run.output and is_url(run.staging)):
            delivery = run.final_delivery()
            reports = await self._run_stage(last, files, Destination(delivery.target.spooled))
            urls = [f"{reports.folder}/{name}" for name in _part_names(reports)]
            await delivery.deliver([self._download(url, delivery.target.folder) for url in urls])
            run.part_names = delivery.names if isinstance(delivery, FolderDelivery) else []
            return
        store = run.output.files
        can_move = isinstance(store, Hdfs) and store.root == self._staging.files.root
        can_move &= self._staging.url.startswith("hdfs:")  # A ViewFS spans file systems.
        spooled = not isinstance(run.stages[-1].output_format, StreamFormat)
        to = Destination(spooled, formats=spooled, folder="" if can_move else run.staging)
        reports = await self._run_stage(last, files, to)
        run.part_names = _part_names(reports)
        for name in run.part_names if can_move else ():
            move = partial(store.rename, f"{reports.folder}/{name}", f"{run.staging}/{name}")
            await self._writing(move)
        size = sum(run.tracker.current.part_sizes)
        run.tracker.current.count([(counters.FILE_OUTPUT, "Bytes Written", size)])

    async def _download(self, url: str, folder: str) -> Part:
        path = os.path.join(folder, f"{url.rpartition('/')[2]}.piece")
        await self._writing(partial(self._staging.download, url, path))
        yield FinishedPiece(path, await in_thread(partial(os.path.getsize, path)))


def _part_names(reports: Reports) -> list[str]:
    return [report.outcome.files[0] for report in reports.reduces or reports.maps]
