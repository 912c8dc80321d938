"""Sharing workers among jobs, and keeping them all busy.

Three rules:
- A free worker goes to the waiting job that holds the fewest, and there to its earliest task.
- When a worker is idle, the task with the most time left is asked to share it.
- When a job waits with less than its share, a task of the job with the most is asked to stop.

Tasks can therefore be large, which keeps runs few, without any core waiting for a straggler.
"""

import asyncio
import contextlib
import heapq
import itertools
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

from pymr._stream import Activity
from pymr.engine.concurrency import uninterrupted
from pymr.engine.inline import InlineWorker
from pymr.engine.workers import ProcessWorker, Worker

_TICK = 0.02
# Cutting a task has a cost, which short work would not repay.
_LEAST_AGE = 0.035
_LEAST_TIME_LEFT = 0.08

Order = tuple[int, ...]


@dataclass(eq=False)
class Lease:
    """A worker's time on one task."""

    worker: Worker
    owner: object
    timeout: float | None = None
    can_share: bool = False
    #: Told each tick what the task is doing, and for how long that stands.
    observe: Callable[[int, float], None] | None = None
    is_asked: bool = False
    working_since: float | None = None
    #: The time and the fraction done at the last few ticks, since slow records may come last.
    recent: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=10))
    ticks: int = -1
    silence: float = 0.0

    def start_afresh(self) -> None:
        """The task has shared its work, and can be asked again if it kept some."""
        self.is_asked = self.worker.pulse.fraction == 1
        self.working_since = None
        self.recent.clear()

    def time_left(self, now: float) -> float:
        if not self.can_share or self.is_asked or self.working_since is None:
            return 0
        age, fraction = now - self.working_since, self.worker.pulse.fraction
        then, earlier = self.recent[0]
        left = (1 - fraction) * (now - then) / max(fraction - earlier, 1e-9)
        return left if age >= _LEAST_AGE and left >= min(0.3, max(_LEAST_TIME_LEFT, age / 6)) else 0


class Pool:
    def __init__(self, size: int) -> None:
        self.workers: list[Worker] = [ProcessWorker(n) for n in range(size)] or [InlineWorker()]
        self._idle = list(self.workers)
        self._leases: set[Lease] = set()
        self._waiting: dict[object, list[tuple[Order, int, asyncio.Future[Lease]]]] = {}
        self._arrivals = itertools.count()
        self._timer: asyncio.TimerHandle | None = None
        self._last_tick = 0.0

    def warm(self, count: int) -> None:
        for worker in self.workers[:count]:
            worker.start()

    @contextlib.asynccontextmanager
    async def lease(self, owner: object, order: Order) -> AsyncIterator[Lease]:
        granted: asyncio.Future[Lease] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting.setdefault(owner, []), (order, next(self._arrivals), granted))
        self._grant()
        try:
            yield await granted
        finally:
            if granted.done() and not granted.cancelled():
                self._leases.discard(granted.result())
                self._idle.append(granted.result().worker)
                self._grant()

    def _grant(self) -> None:
        while self._idle and self._waiting:
            held = Counter(lease.owner for lease in self._leases)
            owner = min(self._waiting, key=held.__getitem__)
            queue = self._waiting.pop(owner)
            *_, granted = heapq.heappop(queue)
            if queue:
                self._waiting[owner] = queue  # At the back, so that equals take turns.
            if not granted.cancelled():
                worker = max(self._idle, key=lambda worker: worker.is_started)
                self._idle.remove(worker)
                self._leases.add(lease := Lease(worker, owner))
                granted.set_result(lease)
        if self._leases and self._timer is None:
            self._last_tick = time.monotonic()
            self._timer = asyncio.get_running_loop().call_later(_TICK, self._tick)

    def _tick(self) -> None:
        now, self._timer = time.monotonic(), None
        for lease in self._leases:
            # A caller that was suspended, as on a laptop, has not seen its tasks fall silent.
            self._watch(lease, now, min(now - self._last_tick, 1.0))
        self._rebalance(now)
        self._grant()

    def _watch(self, lease: Lease, now: float, elapsed: float) -> None:
        pulse = lease.worker.pulse
        lease.worker.check()
        if pulse.activity != Activity.IDLE:
            lease.working_since = lease.working_since or now
            lease.recent.append((now, pulse.fraction))
            if lease.observe:
                lease.observe(pulse.activity, elapsed)
        lease.silence = lease.silence + elapsed if pulse.ticks == lease.ticks else 0
        lease.ticks = pulse.ticks
        if lease.timeout and lease.silence > lease.timeout:
            lease.worker.give_up(
                f"it showed no sign of life for {lease.timeout:g} s, so it is stuck or its worker "
                "was stopped; if one record can take that long, call context.status() meanwhile "
                "or raise task_timeout="
            )

    def _rebalance(self, now: float) -> None:
        candidates = list(self._leases)
        # A task that has read all its input is sorting it, and will soon be free.
        free = len(self._idle) + sum(lease.worker.pulse.fraction == 1 for lease in candidates)
        if self._waiting:
            held = Counter(lease.owner for lease in candidates if not lease.is_asked)
            fewest = min(held[owner] for owner in self._waiting)
            # A job that holds just one more gives way only to one that holds none.
            candidates = [
                lease
                for lease in candidates
                if held[lease.owner] > fewest + 1
                or (not fewest and now - (lease.working_since or now) > 1)
            ]
        elif not free:
            return
        longest = max(candidates, key=lambda lease: lease.time_left(now), default=None)
        if longest and longest.time_left(now):
            longest.is_asked = True
            longest.worker.pulse.ask_to_share(1 + free)

    def forget(self, program: str) -> None:
        for worker in self.workers:
            worker.forget(program)

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        await uninterrupted(asyncio.gather(*(worker.close() for worker in self.workers)))
