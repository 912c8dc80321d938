"""Resident memory stays under `memory` plus 50 MiB a process, and flat from job to job."""

import json

import pytest

from tests.faults.support import linux_only

pytestmark = linux_only
# The kernel's high-water mark misses no peak, and the sum of the peaks bounds the peak of the sum.
PEAKS = """
    def peak(pid):
        status = open(f"/proc/{pid}/status").read()
        return int(status.partition("VmHWM:")[2].split()[0]) >> 10

    def total(key, values):
        yield key, sum(1 for _ in values)

    def first(key, values):
        yield key, next(iter(values))

    def spread(make, count):
        return lambda half, _: map(make, range(half, count, 2))

    HUGE = 8 << 20  # Just under the limit.
    job = eval(sys.argv[1])

    async def main():
        async with pymr.Engine(workers=2, memory=int(sys.argv[2]) << 20) as engine:
            result = await engine.run(job, pymr.Items(["x" * 99] * 2), "results/out")
            import psutil
            pids = [os.getpid(), *(child.pid for child in psutil.Process().children())]
            print([result.counters["Map-Reduce Framework"]["Map output records"], *map(peak, pids)])

    asyncio.run(main())
"""
#: The pairs for each number, how many there are, the job's other fields, and memory in MiB.
SHAPES = {
    "one hot key": ("(0, 'x' * 200)", 1_000_000, "reducer=total", 32),
    "distinct keys": ("(f'{n * 7919 % 10**6:0200}', 1)", 1_000_000, "reducer=pymr.sum", 32),
    "a combiner": ("(n, 'x' * 400)", 500_000, "combiner=first, reducer=total", 32),
    "huge values": ("(n % 3, 'x' * HUGE)", 30, "reducer=total", 66),
    "huge values, combined": ("(n % 3, 'x' * HUGE)", 20, "combiner=first", 66),
    "huge keys": ("(f'{n}' + 'x' * HUGE, 1)", 24, "reducer=lambda key, _: [(len(key), 1)]", 66),
    "thousands of runs": ("(n * 7919 % 1000, 'x' * 270_000)", 2000, "reducer=total", 2),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_memory_is_bounded(place, shape):
    pair, count, fields, memory = SHAPES[shape]
    job = f"pymr.Job(mapper=spread(lambda n: {pair}, {count}), {fields})"
    records, *peaks = json.loads(place.run(PEAKS, job, memory))
    assert (records, len(peaks)) == (count, 3)
    assert sum(peaks) < memory + 50 * len(peaks)


MANY_JOBS = """
    import gc, json, psutil

    def mapper(position, fate, context):
        context.cached(lambda: bytearray(b"x" * 100_000))
        context.status("begun")
        time.sleep(600 * (fate == "stuck"))
        yield fate, 1 / (fate != "fails")

    def use():
        gc.collect()
        processes = psutil.Process(), *psutil.Process().children()
        return [(each.memory_info().rss >> 10, each.num_fds()) for each in processes]

    async def one(engine, number):
        # The last half keeps one worker, so that a leak in it has time to show.
        fate = "stuck" if number in range(7, 500, 100) else "ends"
        fate = "fails" if number % 10 == 3 else fate
        job = pymr.Job(mapper=mapper, reducer=pymr.sum)
        running = engine.submit(job, pymr.Items([fate]))
        if fate == "stuck":
            async for progress in running.progress(0.005):
                if progress.status:
                    running.cancel()
        elif number % 10 == 5:
            await asyncio.sleep(0)
            running.cancel()
        (ending,) = await asyncio.gather(running, return_exceptions=True)
        return type(ending).__name__

    async def main(count):
        async with pymr.Engine(workers=1, scratch="scratch") as engine:
            endings, uses = [], []
            for number in range(count):
                endings.append(await one(engine, number))
                if number in (count // 5, count * 3 // 5, count - 1):
                    await asyncio.sleep(0.2)
                    uses.append(use())
            print(json.dumps([endings, uses]))

    asyncio.run(main(1000))
"""


def test_a_thousand_jobs_leave_memory_and_descriptors_flat(place):
    endings, uses = json.loads(place.run(MANY_JOBS))
    counts = [endings.count(name) for name in ("Result", "JobFailed", "CancelledError")]
    assert counts == [795, 100, 105]
    for (kib, descriptors), *later in zip(*uses, strict=True):
        assert all(size < kib + 2048 and count == descriptors for size, count in later)
    place.assert_nothing_remains()
