"""The stated limits. Past them pymr refuses, and names the limit."""

from pymr.errors import DataError

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

MAX_RECORD = GIB
MAX_DEPTH = 200
MAX_COUNTERS = 10_000
MAX_PARTS = 65_535
LEAST_WORKER_MEMORY = MIB


def record_limit(worker_memory: int) -> int:
    """The largest record that fits, given that a task holds several copies of one."""
    return min(MAX_RECORD, max(worker_memory, 66 * MIB) // 16 + 4 * MIB)


def record_too_large(limit: int) -> DataError:
    remedy = "" if limit >= MAX_RECORD else "; a larger memory= raises it, up to 1 GiB"
    return DataError(f"a record is larger than the limit of {limit / MIB:.0f} MiB{remedy}")


def too_many_counters() -> DataError:
    return DataError(
        f"the job has more than the limit of {MAX_COUNTERS:,} counters: "
        "to count by data, emit pairs and reduce them with pymr.sum"
    )
