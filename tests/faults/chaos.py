"""python -m tests.faults.chaos: kill workers, or their caller, at random moments of a job.

Every run must give the undisturbed output and counters, or fail clearly and leave the earlier
output as it was. The seed fixes the jobs, the victims and the delays.
"""

import asyncio
import contextlib
import os
import random
import signal
import tempfile
from collections import Counter
from pathlib import Path

import click
import psutil

import pymr
from pymr.storage.scratch import sweep
from tests.faults.support import Place, contents

#: The moments at which a strike can come, each by the file whose appearance announces it.
SIGNS = {
    "map": "scratch/*/program",
    "spill": "scratch/*/map-*.2",
    "merge": "scratch/*/reduce-*",
    "reduce": "results/.pymr-*/*.piece",
    "join": "results/.pymr-*/new/part-*",
    "commit": "results/.pymr-*/new/_SUCCESS",
}


def make_jobs():
    def words(offset, line, context):
        context.count("lines")
        return [(word, offset) for word in line.split()]

    def digest(word, offsets):
        yield word, hash(tuple(offsets))  # It depends on their order.

    return [
        pymr.Job(mapper=words, reducer=digest),
        pymr.Job(mapper=words, reducer=digest, reducers=3),
        pymr.Job(mapper=words, reducer=pymr.sum).then(pymr.Job(sort_values=True)),
    ]


def write_input(path):
    chance = random.Random(0)
    lines = (" ".join(f"w{chance.randrange(20_000)}" for _ in range(10)) for _ in range(20_000))
    path.write_text("\n".join(lines))


async def reach(place, moment, has_ended):
    """Whether the moment came before the end."""
    while not has_ended():
        with contextlib.suppress(OSError):
            if any(place.root.glob(SIGNS[moment])):
                return True
        await asyncio.sleep(0.001)
    return False


class Chaos:
    def __init__(self, place, engine):
        self.place, self.engine, self.tally = place, engine, Counter()
        self.jobs, self.expected = make_jobs(), {}

    def submit(self, job, **options):
        place = self.place
        return self.engine.submit(job, place.root / "in", place.output, overwrite=True, **options)

    def essence(self, result):
        framework = result.counters["Map-Reduce Framework"]
        names = ("Map input records", "Map output records", "Reduce output records")
        return contents(self.place.output), result.counters["User"], [framework[n] for n in names]

    async def kill_workers(self, chance):
        job, before = chance.choice(self.jobs), contents(self.place.output)
        moments = sorted(chance.choices(list(SIGNS), k=chance.randint(1, 3)), key=list(SIGNS).index)
        strikes = [(moment, chance.random() / 100, chance.randint(1, 3)) for moment in moments]
        running = self.submit(job, attempts=chance.choice([1, 2, 4, 4]))
        for moment, delay, victims in strikes:
            if await reach(self.place, moment, running.done):
                await asyncio.sleep(0 if moment in ("join", "commit") else delay)
                self.tally[f"workers struck in {moment}"] += not running.done()
                for number, worker in enumerate(self.engine._pool.workers):
                    if worker.pid and victims >> number & 1:
                        with contextlib.suppress(ProcessLookupError):
                            os.kill(worker.pid, signal.SIGKILL)
        try:
            result = await running
        except pymr.JobFailed as error:
            assert "killed by SIGKILL" in str(error), error
            assert contents(self.place.output) == before
            self.tally["failed clearly"] += 1
        else:
            assert self.essence(result) == self.expected[job]
            self.tally["identical"] += 1
            retried = result.counters["Job Counters"].keys() & _FAILED_TASKS
            self.tally["identical, after a task was tried again"] += bool(retried)

    async def kill_caller(self, chance):
        number, before = chance.randrange(len(self.jobs)), contents(self.place.output)
        moment = chance.choice([*SIGNS, "commit", "commit"])
        caller = self.place.start(_CALLER, number)
        if await reach(self.place, moment, lambda: caller.poll() is not None):
            self.tally[f"caller struck in {moment}"] += 1
            caller.kill()
        await asyncio.to_thread(caller.communicate)  # Its workers hold its stderr until they die.
        assert caller.returncode in (0, -signal.SIGKILL)
        assert contents(self.place.output) in (before, self.expected[self.jobs[number]][0])
        self.tally["old or new output, whole"] += 1
        sweep(str(self.place.scratch))
        sweep(str(self.place.results))


_FAILED_TASKS = {"Failed map tasks", "Failed reduce tasks"}
_CALLER = """
    from tests.faults.chaos import make_jobs
    options = {"workers": 2, "memory": "2MB", "scratch": "scratch", "overwrite": True}
    pymr.run_sync(make_jobs()[int(sys.argv[1])], "in", "results/out", **options)
"""


async def play(place, seeds):
    """Returns a tally of the strikes and of how the runs ended."""
    write_input(place.root / "in")
    async with pymr.Engine(workers=2, memory="2MB", scratch=place.scratch) as engine:
        chaos = Chaos(place, engine)
        for job in chaos.jobs:
            chaos.expected[job] = chaos.essence(await chaos.submit(job))
        for seed in seeds:
            try:
                strike = chaos.kill_caller if seed % 10 == 9 else chaos.kill_workers
                await strike(random.Random(seed))
                assert place.leftovers() == []
            except BaseException as error:
                error.add_note(f"To try it again: --seed {seed} --runs 1")
                raise
    return chaos.tally


@click.command()
@click.option("--runs", default=200)
@click.option("--seed", default=0, help="Of the first run. Each run has the next.")
def main(runs, seed):
    """Kill workers, or their caller, at random moments, and check every output."""
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Place(Path(folder))) as place:
        tally = asyncio.run(play(place, range(seed, seed + runs)))
    assert not psutil.Process().children()
    for name, count in sorted(tally.items()):
        print(f"{count:5} {name}")


if __name__ == "__main__":
    main()
