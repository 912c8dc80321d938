"""Holding a job's own partitioner to its promises."""

import operator
from collections.abc import Callable
from typing import Any

from pymr._sort import KeyHash
from pymr.errors import DataError
from pymr.job.spec import Job, by_range
from pymr.tasks.attempt import Attempt
from pymr.tasks.messages import ReduceTask


def checked_partitioner(job: Job) -> Callable[[Any], int] | None:
    """The job's own partitioner, as a function of the key alone."""
    partitioner, parts = job.partitioner, job.parts
    if (
        partitioner is None
        or partitioner is by_range
        or isinstance(partitioner, KeyHash)
        or parts == 1
    ):
        return None

    def part_of(key: Any) -> int:
        answer = partitioner(key, parts)
        if not hasattr(answer, "__index__") or not 0 <= answer < parts:
            raise DataError(
                f"the partitioner answered {answer!r:.40} for the key {key!r:.80}, "
                f"which is not in range({parts})"
            )
        return operator.index(answer)

    return part_of


def partition_check(attempt: Attempt, task: ReduceTask, job: Job) -> Callable[[Any], None] | None:
    """Asks the partitioner again, since one that wavers would split a key between parts."""
    if (part_of := checked_partitioner(job)) is None:
        return None

    def check(key: Any, expected: int = task.part) -> None:
        if (part := part_of(key)) != expected:
            raise DataError(
                f"the partitioner put the key {key!r:.80} in part {expected}, and then in part "
                f"{part}. It must depend on the key alone; pymr.hash(key) is the same everywhere"
            )

    for key, part in task.probes:
        check(attempt.runtime.codec.decode(key), part)
    return check
