"""The stated limits, the least memory, and the defaults that follow a cgroup."""

import functools
import os

import pytest

import pymr
from pymr.engine import machine
from tests.faults.support import linux_only

MIB = 1 << 20


def emitting(make):
    return pymr.Job(mapper=lambda key, value: [make()])


def nested(depth, wrap):
    return functools.reduce(lambda inner, _: wrap(inner), range(depth), 0)


def refusal(run, job, items=(0,)):
    with pytest.raises(pymr.Error) as caught:
        run(job, pymr.Items(items))
    assert "its worker" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("depth", [201, 100_000])
def test_a_key_that_is_too_deep(run, depth):
    job = emitting(lambda: (nested(depth, lambda inner: (inner,)), 1))
    assert "limit of 200 levels" in refusal(run, job)


@pytest.mark.parametrize("wrap", [lambda x: (x,), lambda x: [x], lambda x: {0: x}])
def test_a_value_that_is_too_deep(run, wrap):
    assert "limit of 200 levels" in refusal(run, emitting(lambda: (1, nested(100_000, wrap))))


def test_the_deepest_pair_that_is_allowed(run):
    deep = nested(200, lambda inner: (inner,))
    assert run(pymr.Job(), pymr.Pairs([(deep, deep)])).pairs == [(deep, deep)]


@pytest.mark.parametrize("make", [lambda: ("x" * 9 * MIB, 1), lambda: (1, b"x" * 9 * MIB)])
def test_a_record_that_is_too_large(run_cramped, make):
    assert "limit of 8 MiB; a larger memory=" in refusal(run_cramped, emitting(make))


@pytest.mark.parametrize("split_size", [MIB, 7 * MIB, 128 * MIB])
def test_a_line_that_is_too_long(run_cramped, tmp_path, split_size):
    (tmp_path / "in").write_bytes(b"short\n" + b"x" * 20 * MIB)
    with pytest.raises(pymr.JobFailed, match=r"(?s)line 2.*limit of 8 MiB"):
        run_cramped(pymr.Job(reducers=0), tmp_path / "in", split_size=split_size)


@pytest.mark.parametrize("sizes", [[10**9], [6000, 6000]], ids=["in one task", "in two"])
def test_too_many_counters(run, sizes):
    def mapper(position, size, context):
        for number in range(size):
            context.count(f"{position}-{number}")

    assert "limit of 10,000 counters" in refusal(run, pymr.Job(mapper=mapper), sizes)


def test_too_little_memory_is_refused_with_the_least_that_works():
    with pytest.raises(pymr.UsageError, match="workers=2 is '2MB'"):
        pymr.Engine(workers=2, memory=2 * MIB - 1)
    assert pymr.run_sync(pymr.Job(), pymr.Items([1]), workers=2, memory="2MB").pairs == [(0, 1)]


V1 = "4:memory:/job/step\n2:cpu,cpuacct:/job/step\n"
CGROUPS = {
    "v2": ("0::/job\n", {"job/memory.max": 256 * MIB, "job/cpu.max": "150000 100000"}),
    "v2, set above": (
        "0::/job/step\n",
        {
            "job/memory.high": 256 * MIB,
            "job/cpu.max": "200000 100000",
            "job/step/memory.max": "max",
            "job/step/cpu.max": "max 100000",
        },
    ),
    "v1": (
        V1,
        {
            "memory/job/step/memory.limit_in_bytes": 256 * MIB,
            "memory/memory.limit_in_bytes": 2**63 - 4096,
            "cpu/job/cpu.cfs_quota_us": 200000,
            "cpu/job/cpu.cfs_period_us": 100000,
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100000,
        },
    ),
    "v1, in a container": (
        V1,
        {
            "memory/memory.limit_in_bytes": 256 * MIB,
            "cpu/cpu.cfs_quota_us": 200000,
            "cpu/cpu.cfs_period_us": 100000,
        },
    ),
}


@pytest.mark.parametrize("layout", CGROUPS)
def test_defaults_follow_a_small_cgroup_on_a_big_host(tmp_path, monkeypatch, layout):
    membership, limits = CGROUPS[layout]
    files = {f"sys/fs/cgroup/{name}": f"{limit}\n" for name, limit in limits.items()}
    for name, text in {"proc/self/cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    for name in ("usable_cores", "usable_memory"):
        monkeypatch.setattr(machine, name, functools.partial(getattr(machine, name), str(tmp_path)))
    engine = pymr.Engine()
    assert (machine.usable_cores(), engine.workers, engine.memory) == (2, 2, 64 * MIB)


@linux_only
def test_defaults_follow_cpu_affinity(place):
    code = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); print(pymr.Engine().workers)"
    assert place.run(code) == "1\n"
