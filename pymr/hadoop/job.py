"""The life of one Hadoop job: submit it, watch it, and end it whatever happens."""

import asyncio
import contextlib
import json
import pickle
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from pymr.engine.concurrency import in_thread, uninterrupted
from pymr.engine.dispatch import Mendable, log
from pymr.errors import ClusterError, JobFailed
from pymr.hadoop import job_conf
from pymr.hadoop.plan import PLAN, Plan, Report, report_name
from pymr.hadoop.resource_manager import Application, ResourceManager
from pymr.hadoop.shipping import Shipment
from pymr.hadoop.staging import Staging
from pymr.hadoop.submission import StreamingJob, choose_route
from pymr.storage.base import base_name
from pymr.storage.output import SUCCESS
from pymr.tasks.messages import Failure

_KILL_SECONDS = 30
_SECONDS_TO_START = 60


class Site(NamedTuple):
    """What the Hadoop jobs of one run share."""

    properties: Mapping[str, str]
    manager: ResourceManager
    staging: Staging
    shipment: Shipment


class Reports(NamedTuple):
    #: The folder that holds the files that the reports name.
    folder: str
    maps: list[Report]
    reduces: list[Report]


#: Takes how many map tasks, and how many reduce tasks, are done.
Progress = Callable[[int, int], None]


async def _pause(since: float) -> None:
    """Look often while a job is young: a delay of 1% of its time is not felt."""
    await asyncio.sleep(min(3, max(0.1, (time.monotonic() - since) / 100)))


class HadoopJob:
    def __init__(self, site: Site, number: int, name: str, plan: Plan) -> None:
        self._site, self._staging, self._manager = site, site.staging, site.manager
        self._folder = f"{site.staging.url}/{number}"
        self._output = f"{self._folder}/output"
        self._plan = plan._replace(failures_folder=f"{self._folder}/failures")
        self._tag = f"{base_name(site.staging.url)}-{number}".lower()
        self._name = name
        self._submission = choose_route(site.properties, site.manager, site.staging)

    async def run(self, progress: Progress) -> Reports:
        try:
            await uninterrupted(in_thread(self._submit))
            application = await self._appear()
            url = self._manager.tracking_url(application)
            print(f"Submitted {application}, tracked at {url}", file=sys.stderr, flush=True)
            await self._watch(application, progress)
        except BaseException:
            await uninterrupted(in_thread(self._kill))
            raise
        return await in_thread(self._read_reports)

    def _submit(self) -> None:
        site, plan, inside = self._site, self._plan, base_name(self._folder)
        self._staging.files.make_folder(plan.failures_folder)
        numbers = "".join(f"{number}\n" for number in range(len(plan.maps)))
        arguments = job_conf.streaming_arguments(
            plan,
            site.shipment,
            self._staging.write(f"{inside}/{PLAN}", pickle.dumps(plan)),
            self._staging.write(f"{inside}/manifest", numbers.encode()),
            self._output,
        )
        properties = {"mapreduce.job.name": job_conf.as_text(self._name), **site.properties}
        self._submission.start(StreamingJob(self._tag, properties, arguments))

    async def _appear(self) -> str:
        started = time.monotonic()
        while True:
            # Asked first, since a client also ends when it has succeeded.
            failure = await in_thread(self._submission.failure)
            if found := await in_thread(partial(self._manager.tagged, self._tag)):
                await uninterrupted(in_thread(self._submission.close))
                return found[0].id
            if failure is not None:
                raise ClusterError(f"the job could not be submitted: {failure}")
            await _pause(started)

    async def _watch(self, application_id: str, progress: Progress) -> None:
        started, has_explained = time.monotonic(), False
        while True:
            application = await in_thread(partial(self._manager.application, application_id))
            await in_thread(partial(self._check, application))
            is_late = time.monotonic() - started > _SECONDS_TO_START
            if application.state == "ACCEPTED" and is_late and not has_explained:
                log.warning("%s is waiting: %s", application_id, application.diagnostics)
                has_explained = True
            names = await in_thread(partial(self._names, self._output))
            reports = [name for name in names if name.endswith(".report")]
            maps = sum(name.startswith("map") for name in reports)
            progress(maps, len(reports) - maps)
            # The marker comes seconds before YARN hears that the job is over.
            if SUCCESS in names or application.succeeded:
                return
            await _pause(started)

    def _names(self, folder: str) -> list[str]:
        try:
            entries = self._staging.files.children(folder)
        except FileNotFoundError:
            return []
        return [base_name(entry.path) for entry in sorted(entries, key=lambda e: e.modified)]

    def _check(self, application: Application) -> None:
        """Raise the reason if the job has failed, or is bound to."""
        failures = self._names(self._plan.failures_folder)
        for name in failures:
            if name.endswith(".start"):
                said = self._read_failure(name).decode(errors="replace")[-2000:].strip()
                raise ClusterError(f"a node could not start pymr: {said}")
            if name.endswith(".fatal"):
                raise self._task_error(name)
        if not application.has_ended or application.succeeded:
            return
        diagnostics = application.diagnostics.strip()
        if application.state != "FINISHED":
            raise ClusterError(f"{application.id} {application.state.lower()}: {diagnostics}")
        last_try = int(self._site.properties["mapreduce.map.maxattempts"]) - 1
        for name in failures:
            if name.endswith(f"-{last_try}.transient"):
                raise self._task_error(name)
        raise JobFailed(
            "a task crashed, ran out of memory or fell silent in each of its attempts. "
            f"Its log is at {self._manager.tracking_url(application.id)}\n{diagnostics}"
        )

    def _read_failure(self, name: str) -> bytes:
        return self._staging.read(f"{self._plan.failures_folder}/{name}")

    def _task_error(self, name: str) -> Exception:
        failure = Failure(*json.loads(self._read_failure(name)))
        kind, number, retries = name.partition(".")[0].split("-")
        task, tries = f"{kind} task {int(number)}", int(retries) + 1
        error = JobFailed(failure.reason, task, failure.where, failure.traceback, tries)
        return Mendable(failure, error) if failure.changed_key else error

    def _read_reports(self) -> Reports:
        def read(kind: str, number: int) -> Report:
            content = self._staging.read(f"{self._output}/{report_name(kind, number)}")
            report: Report = pickle.loads(content)
            return report

        with ThreadPoolExecutor(16) as pool:
            maps = pool.map(partial(read, "map"), range(len(self._plan.maps)))
            reduces = pool.map(partial(read, "reduce"), range(len(self._plan.reduces)))
            return Reports(self._output, list(maps), list(reduces))

    def _kill(self) -> None:
        try:
            self._submission.close()
            for application in self._manager.tagged(self._tag):
                self._manager.kill(application.id, "pymr ended the job")
                deadline = time.monotonic() + _KILL_SECONDS
                while time.monotonic() < deadline:
                    if self._manager.application(application.id).has_ended:
                        break
                    time.sleep(0.1)
                with contextlib.suppress(OSError):
                    leftover = self._staging.hadoop_folder(self._site.properties, application.id)
                    self._staging.remove(leftover)
        except ClusterError as error:
            log.warning("the application tagged %s may still be running: %s", self._tag, error)
