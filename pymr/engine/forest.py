"""A phase's tasks as a forest.

A task that hands over work leaves branches that do the rest. Walking them depth first gives
the pieces of a part in order, however the work was cut.
"""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from pymr.engine.delivery import FinishedPiece, Part
from pymr.tasks.messages import Outcome, Target


class Node(NamedTuple):
    """A finished task, if the node had one, and the branches that carry on its work."""

    outcome: Outcome | None
    branches: Sequence["Branch"]


Branch = asyncio.Task[Node]


async def pieces_of(root: Branch) -> Part:
    stack = [root]
    while stack:
        outcome, branches = await stack.pop()
        stack += reversed(branches)
        if outcome:
            yield FinishedPiece(outcome.files[0], outcome.size)


def targets_within(whole: Target, count: int, starts: bool = False) -> list[Target]:
    """Targets for `count` pieces that end `whole`. With `starts`, they are all of it."""
    return [
        whole._replace(first=starts and n == 0, last=whole.last and n == count - 1)
        for n in range(count)
    ]
