"""Hadoop's counter groups, and adding counts up."""

from collections.abc import Iterable

from pymr.tasks.messages import Count

FRAMEWORK = "Map-Reduce Framework"
JOB = "Job Counters"
FILE_SYSTEM = "File System Counters"
FILE_INPUT = "File Input Format Counters"
FILE_OUTPUT = "File Output Format Counters"
BUILT_IN_GROUPS = (FILE_SYSTEM, JOB, FRAMEWORK, FILE_INPUT, FILE_OUTPUT)

Counters = dict[str, dict[str, int]]


def framework(amounts: dict[str, int]) -> list[Count]:
    return [(FRAMEWORK, name, amount) for name, amount in amounts.items()]


def traffic(scheme: str, verb: str, size: int) -> Count:
    """The count of bytes "read" from or "written" to a file system."""
    return FILE_SYSTEM, f"{scheme}: Number of bytes {verb}", size


def add_up(counts: Iterable[Count], totals: Counters | None = None) -> Counters:
    totals = {} if totals is None else totals
    for group, name, amount in counts:
        names = totals.setdefault(group, {})
        names[name] = names.get(name, 0) + amount
    return totals


def flatten(counters: Counters) -> list[Count]:
    return [(group, *item) for group, names in counters.items() for item in names.items()]
