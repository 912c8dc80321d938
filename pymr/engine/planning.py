"""Turning a stage's files into the splits of its first map tasks."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import takewhile

from pymr.formats.base import AnchoredFormat, PlanningFormat
from pymr.formats.source import Split
from pymr.limits import MIB
from pymr.tasks.program import Program
from pymr.tasks.splits import (
    can_cut_anywhere,
    can_share_compressed,
    cut_every,
    is_splittable,
    share,
    size_of,
)

# A smaller share is not worth a task. Spooled pairs are cut finer: each may be a URL to fetch.
_LEAST_SHARE = 64
_LEAST_SHARE_OF_PAIRS = 12
_MOST_SPLITS_IN_A_TASK = 2500
#: Larger files of an `AnchoredFormat` are walked once first, so that no task walks far.
ANCHOR_STEP = 64 * MIB


def input_root(splits: Sequence[Split]) -> str:
    names = [split.name for split in splits]
    first, last = min(names).split("/")[:-1], max(names).split("/")[:-1]
    shared = takewhile(lambda steps: steps[0] == steps[1], zip(first, last, strict=False))
    return "".join(f"{step}/" for step, _ in shared)


def needs_anchors(program: Program, stage: int, split: Split) -> bool:
    return (
        split.size > 4 * ANCHOR_STEP
        and isinstance(program.format_of(stage, split), AnchoredFormat)
        and is_splittable(program, stage, split)
    )


def plan_shares(
    program: Program,
    stage: int,
    files: Sequence[Split],
    *,
    workers: int,
    split_size: int,
    cut_finely: bool,
    anchors: Mapping[str, Sequence[int]],
) -> list[list[Split]]:
    """The splits of each map task. Without `cut_finely`, files are cut only at `split_size`."""
    if isinstance(planner := program.stages[stage].input_format, PlanningFormat):
        return [[split] for split in planner.plan(files, workers, program.conf)]

    def can_cut(split: Split) -> bool:
        return cut_finely and can_cut_anywhere(program, stage, split)

    def must_cut_at_split_size(file: Split) -> bool:
        # Not in a chain's later jobs, where the place of such a cut in a spool is chance.
        is_large = stage == 0 and file.size > split_size
        return is_large and is_splittable(program, stage, file) and not can_cut(file)

    splits: list[Split] = []
    size = size_of(files)
    for file in files:
        # A compressed file is cut only if it would keep one worker busy after the rest are done.
        ways = round(file.size * workers / max(1, size))
        if ways > 1 and cut_finely and can_share_compressed(program, stage, file):
            splits += cut_every(file, max(_LEAST_SHARE, -(-file.size // ways)))
        elif must_cut_at_split_size(file):
            splits += cut_every(file, split_size)
        else:
            splits.append(file)

    least = _LEAST_SHARE_OF_PAIRS if splits[0].holds_pairs else _LEAST_SHARE
    needed = max(-(-size // split_size), -(-len(splits) // _MOST_SPLITS_IN_A_TASK))
    worthwhile = max(1, len(splits), size // least)
    ways = max(needed, min(worthwhile, workers * -(-needed // workers)))
    shares = share(splits, ways, can_cut)
    for splits in shares if anchors else ():
        for number, split in enumerate(splits):
            places = [0, *anchors.get(split.path, ())]
            splits[number] = split._replace(anchor=places[bisect_right(places, split.start) - 1])
    return shares
