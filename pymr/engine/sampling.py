"""Looking at a run several times a second, for the charts of its page."""

import asyncio
import contextlib
import os
from collections.abc import Sequence

from pymr.engine.tracker import AttemptRecord, Sample, Tracker
from pymr.engine.workers import Worker
from pymr.tasks.places import describe_key

_INTERVAL = 0.2
_MOST_SAMPLES = 240


def _resident_bytes(pid: int | None) -> int:
    """0 for a worker that is not running, and where there is no /proc."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/statm", "rb", buffering=0) as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return 0


class Sampler:
    def __init__(self, tracker: Tracker, workers: Sequence[Worker]) -> None:
        self._tracker, self._workers = tracker, workers
        self._spacing = _INTERVAL / 2
        #: The key that each reduce task was last seen at, and since when.
        self._keys: dict[AttemptRecord, tuple[bytes, float]] = {}

    async def run(self) -> None:
        while True:
            self.sample()
            await asyncio.sleep(_INTERVAL)

    def sample(self) -> None:
        now, samples = self._tracker.progress(), self._tracker.samples
        self._look_at_tasks(now.elapsed)
        memory = sum(_resident_bytes(worker.pid) for worker in self._workers)
        # A long job gets coarser samples, not more. Those that are merged keep their peak.
        if len(samples) > 1 and samples[-1].time - samples[-2].time < self._spacing:
            memory = max(memory, samples.pop().memory)
        samples.append(Sample(now.elapsed, now.stage, now.map, now.reduce, memory))
        if len(samples) > _MOST_SAMPLES:
            pairs = zip(samples[1::2], samples[2::2], strict=True)
            samples[1:] = [b._replace(memory=max(a.memory, b.memory)) for a, b in pairs]
            self._spacing = 2 * now.elapsed / _MOST_SAMPLES

    def _look_at_tasks(self, now: float) -> None:
        before, self._keys = self._keys, {}
        for attempt, worker in self._tracker.running.items():
            attempt.fraction = worker.pulse.fraction
            if attempt.kind == "reduce" and (key := worker.pulse.key):
                last, since = before.get(attempt, (b"", now))
                self._keys[attempt] = key, since if key == last else now
                if key == last and now - since > attempt.slowest_key[0]:
                    attempt.slowest_key = now - since, describe_key(key)
