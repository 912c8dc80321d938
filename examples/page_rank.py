"""PageRank of `page TAB target` lines: one job, run on warm workers until the ranks settle.

python examples/page_rank.py examples/data/links.tsv
"""

import asyncio
import sys
import tempfile

import pymr
from pymr.formats import KeyValueText, Records

DAMPING = 0.85
TOLERANCE = 1e-6


def both_ends(page, target):
    yield page, target
    yield target, None  # A page that links nowhere has a rank too.


def first_rank(page, targets):
    yield page, (1.0, [target for target in targets if target is not None])


def share_rank(page, state):
    rank, targets = state
    yield page, state
    for target in targets:
        yield target, rank / len(targets)


def next_rank(page, values, context):
    before, targets = next(value for value in values if isinstance(value, tuple))
    rank = 1 - DAMPING + DAMPING * sum(value for value in values if isinstance(value, float))
    context.count("unsettled", int(abs(rank - before) > TOLERANCE))
    yield page, (rank, targets)


def by_rank(page, state):
    yield pymr.desc(state[0]), page


start = pymr.Job(
    mapper=both_ends, reducer=first_rank, input_format=KeyValueText(), output_format=Records()
)
step = pymr.Job(
    mapper=share_rank, reducer=next_rank, input_format=Records(), output_format=Records()
)
best_first = pymr.Job(mapper=by_rank, input_format=Records())


async def main(links, folder):
    current, spare = f"{folder}/a", f"{folder}/b"
    async with pymr.Engine() as engine:
        await engine.run(start, links, current)
        unsettled = True
        while unsettled:
            result = await engine.run(step, current, spare, overwrite=True)
            unsettled = result.counters["User"]["unsettled"]
            current, spare = spare, current
        async with engine.stream(best_first, current) as pairs:
            async for rank, page in pairs:
                print(f"{page}\t{rank:.4f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(sys.argv[1:], folder))
