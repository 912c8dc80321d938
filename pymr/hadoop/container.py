"""The work of one container: an ordinary task, with Hadoop's shuffle before or after it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import BinaryIO

from pymr._stream import Activity
from pymr.hadoop import wire
from pymr.hadoop.plan import ForwardTask, Plan
from pymr.segments import read_segment
from pymr.storage import filesystem, transfer
from pymr.tasks.attempt import Attempt
from pymr.tasks.merging import sample_keys
from pymr.tasks.messages import MapTask, Outcome, PublishTask, ReduceTask
from pymr.tasks.parts import run_publish
from pymr.tasks.perform import perform
from pymr.tasks.reducing import segment_of

#: About how many keys all the map tasks together report, for `by_range` to choose its cuts from.
_SAMPLES = 200_000


class Container:
    def __init__(self, attempt: Attempt, plan: Plan, output: str) -> None:
        """Hadoop commits what is written to the folder `output` if the attempt succeeds."""
        self._attempt, self._plan, self._output = attempt, plan, output
        self.skipped: list[tuple[str, str, str]] = []

    def map(self, number: int, shuffle: BinaryIO) -> Outcome:
        task = self._plan.maps[number]
        if isinstance(task, ForwardTask):
            self._send(number, map(self._download, task.runs), shuffle)
            return Outcome()
        if not isinstance(task, MapTask):
            return perform(self._attempt, task)
        if task.target:
            task = task._replace(target=task.target._replace(folder=self._attempt.scratch))
        outcome = perform(self._attempt, task)
        self._name_skips(task, outcome)
        if task.target:
            return self._publish(outcome, task.part)
        if not self._plan.reduces:
            return self._keep_runs(number, outcome)
        self._send(number, outcome.files, shuffle)
        return outcome._replace(files=())

    def reduce(self, number: int, shuffle: BinaryIO) -> Outcome:
        task = self._plan.reduces[number]
        runs = [self._spill(run) for run in wire.receive(shuffle, self._segment_of(task))]
        target = task.target._replace(folder=self._attempt.scratch)
        outcome = perform(self._attempt, task._replace(runs=runs, target=target))
        return self._publish(outcome, task.part)

    def _segment_of(self, task: ReduceTask) -> int:
        return segment_of(self._attempt.program.stages[task.stage.number], task.part)

    def _alive(self, steps: Iterable[bytes]) -> Iterator[bytes]:
        for step in steps:
            self._attempt.pulse.tick(Activity.INPUT_OUTPUT)
            yield step

    def _spill(self, content: Iterable[bytes]) -> str:
        with self._attempt.new_spill() as stream:
            stream.writelines(self._alive(content))
        return str(stream.name)

    def _download(self, url: str) -> str:
        with filesystem(url, self._plan.conf).open(url) as stream:
            return self._spill(transfer.blocks(stream))

    def _send(self, number: int, runs: Iterable[str], shuffle: BinaryIO) -> None:
        reduces = self._plan.reduces
        for run_number, run in enumerate(runs):
            for owner, tasks in groupby(reduces, self._segment_of):
                whole = read_segment(run, owner)
                for task in tasks:
                    if (segment := whole.between(task.low, task.high)).sizes:
                        key = wire.Key(wire.prefix(task.part, len(reduces)), number, run_number)
                        shuffle.writelines(self._alive(wire.records(key, segment, owner)))
            os.unlink(run)
        if number == 0:
            shuffle.writelines(wire.greetings(len(reduces)))
        shuffle.flush()

    def _upload(self, pieces: Sequence[str], url: str, formats: bool = False) -> int:
        return run_publish(self._attempt, PublishTask(pieces, formats, url)).size

    def _publish(self, outcome: Outcome, part: int) -> Outcome:
        plan = self._plan
        url = f"{plan.parts_folder or self._output}/{plan.parts[part]}"
        size = self._upload(outcome.files, url, plan.formats_parts)
        return outcome._replace(files=[plan.parts[part]], size=size, counts=self._attempt.counts)

    def _keep_runs(self, number: int, outcome: Outcome) -> Outcome:
        names = [f"run-{number:05}-{n}" for n in range(len(outcome.files))]
        for run, name in zip(outcome.files, names, strict=True):
            self._upload([run], f"{self._output}/{name}")
        per_run = max(16, _SAMPLES // len(self._plan.maps) // max(1, len(names)))
        samples = sample_keys(outcome.files, 0, b"", None, per_run)
        return outcome._replace(files=names, found=samples, counts=self._attempt.counts)

    def _name_skips(self, task: MapTask, outcome: Outcome) -> None:
        for number, group in groupby(outcome.skips, lambda skip: skip.split):
            split, skips = task.splits[number], list(group)
            positions = sorted({skip.position for skip in skips})
            places = self._attempt.locate(task.stage, split, positions)
            named = dict(zip(positions, places, strict=True))
            self.skipped += [(split.name, named[skip.position], skip.reason) for skip in skips]
