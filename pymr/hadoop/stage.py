"""One job of a chain, as plans for Hadoop jobs."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple

from pymr.engine.concurrency import in_thread
from pymr.engine.dispatch import Mendable, log
from pymr.engine.planning import ANCHOR_STEP, input_root, needs_anchors, plan_shares
from pymr.engine.reduce_phase import ranges_between
from pymr.engine.result import SkippedRecord
from pymr.engine.run import Run
from pymr.errors import JobFailed
from pymr.formats.source import Split
from pymr.hadoop.job import Progress, Reports
from pymr.hadoop.plan import ForwardTask, MapperTask, Plan, Report
from pymr.job.spec import by_range
from pymr.tasks import counters
from pymr.tasks.merging import even_cuts
from pymr.tasks.messages import AnchorTask, MapTask, ReduceTask, Stage, Target
from pymr.tasks.splits import size_of

#: Runs a Hadoop job of this name.
RunJob = Callable[[str, Plan, Progress], Awaitable[Reports]]


class Destination(NamedTuple):
    #: Whether tasks write spooled pairs, rather than the job's output format.
    spooled: bool
    #: Whether they then put those pairs into the output format.
    formats: bool = False
    #: Where the parts go, if not to the staging folder.
    folder: str = ""


class StageRunner:
    def __init__(
        self, run: Run, number: int, files: Sequence[Split], least_maps: int, run_job: RunJob
    ) -> None:
        self._tracker, self._program, self._settings = (
            run.tracker,
            run.runtime.program,
            run.settings,
        )
        self._files, self._least_maps, self._run_job = files, least_maps, run_job
        self._job, self._record = run.stages[number], run.tracker.stages[number]
        self._stage = Stage(number, counters.flatten(run.tracker.counters()))

    async def run(self, to: Destination) -> Reports:
        """Returns the reports of the Hadoop job that made the parts."""
        self._tracker.enter("map", self._stage.number)
        root, size = await in_thread(lambda: (input_root(self._files), size_of(self._files)))
        self._stage = self._stage._replace(input_root=root, input_bytes=size)
        self._record.input_bytes = size
        anchors = await self._find_anchors()
        try:
            reports = await self._map_and_reduce(to, anchors, cut_finely=True)
        except Mendable:
            log.info("the combiner changes keys, so the map starts again with whole files")
            reports = await self._map_and_reduce(to, anchors, cut_finely=False)
        self._record.done.update(map=1, reduce=1)
        self._record.part_sizes = [each.outcome.size for each in reports.reduces or reports.maps]
        return reports

    async def _find_anchors(self) -> dict[str, Sequence[int]]:
        needs = partial(needs_anchors, self._program, self._stage.number)
        if not (large := await in_thread(lambda: list(filter(needs, self._files)))):
            return {}
        plan = Plan([AnchorTask(self._stage, file, ANCHOR_STEP) for file in large])
        reports = await self._run_job(f"{self._job.name} (finding rows)", plan, lambda *_: None)
        return {f.path: each.outcome.found for f, each in zip(large, reports.maps, strict=True)}

    async def _map_and_reduce(
        self, to: Destination, anchors: dict[str, Sequence[int]], cut_finely: bool
    ) -> Reports:
        job, target = self._job, Target("", to.spooled)
        shares = await in_thread(
            lambda: plan_shares(
                self._program,
                self._stage.number,
                self._files,
                workers=self._least_maps,
                split_size=self._settings.split_size,
                cut_finely=cut_finely,
                anchors=anchors,
            )
        )
        maps: list[MapperTask] = [
            MapTask(self._stage, splits, target if job.is_map_only else None, part, cut_finely)
            for part, splits in enumerate(shares)
        ]
        ranges: list[tuple[bytes, bytes | None]] = (
            [] if job.is_map_only else [(b"", None)] * job.parts
        )
        if job.partitioner is by_range and len(ranges) > 1:
            # The ranges depend on all the keys, so the shuffle has to wait for a job of its own.
            mapped = await self._perform(f"{job.name} (map)", Plan(maps))
            samples = [sample for each in mapped.maps for sample in each.outcome.found]
            cuts = await in_thread(partial(even_cuts, samples, b"", job.parts))
            ranges = ranges_between(cuts, job.parts)
            maps = [
                ForwardTask([f"{mapped.folder}/{name}" for name in each.outcome.files])
                for each in mapped.maps
            ]
        reduces = [
            ReduceTask(self._stage, (), target, part, *bounds) for part, bounds in enumerate(ranges)
        ]
        kind = "r" if reduces else "m"
        names = [job.output_format.part_name(kind, n) for n in range(len(reduces or maps))]
        if to.spooled and not to.formats:  # A suffix such as .gz would be believed.
            names = [name.partition(".")[0] for name in names]
        return await self._perform(job.name, Plan(maps, reduces, names, to.formats, to.folder))

    async def _perform(self, name: str, plan: Plan) -> Reports:
        def progress(maps: int, reduces: int) -> None:
            done = self._record.done
            done["map"] = max(done["map"], maps / len(plan.maps))
            done["reduce"] = reduces / max(1, len(plan.reduces))
            if plan.reduces and done["map"] == 1 and self._tracker.phase == "map":
                self._tracker.enter("reduce")

        reports = await self._run_job(name, plan, progress)
        for kind, finished in (("map", reports.maps), ("reduce", reports.reduces)):
            for report in finished:
                self._count(kind, report)
        allowed = self._program.max_bad_records
        if len(self._tracker.skipped) > allowed:
            last = self._tracker.skipped[allowed]
            raise JobFailed(
                f"{last.reason} There are more bad records than max_bad_records={allowed} allows.",
                "the map",
                f"{last.path}, {last.place}",
            )
        return reports

    def _count(self, kind: str, report: Report) -> None:
        amounts = {
            f"Launched {kind} tasks": 1 + report.retries,
            f"Total time spent by all {kind} tasks (ms)": round(1000 * report.seconds),
        }
        if report.retries:
            amounts[f"Failed {kind} tasks"] = report.retries
        self._record.count((counters.JOB, *amount) for amount in amounts.items())
        self._record.count(report.outcome.counts)
        self._record.note_heavy_keys(report.outcome.heavy_keys)
        self._tracker.skipped += map(SkippedRecord._make, report.skipped)
