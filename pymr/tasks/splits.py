"""Cutting files into splits, and sharing splits among map tasks."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from pymr.formats.lines import LineFormat
from pymr.formats.source import Split
from pymr.job.filters import Filter
from pymr.storage.streams import compression_of
from pymr.tasks.messages import Handover, MapTask
from pymr.tasks.program import Program

# Opening a file costs about as much as mapping this many bytes.
_FILE_COST = 512


def size_of(splits: Iterable[Split]) -> int:
    return sum(split.end - split.start for split in splits)


def is_splittable(program: Program, stage: int, split: Split) -> bool:
    return program.format_of(stage, split).splittable and not compression_of(split.path)


def _has_stateless_mapper(program: Program, stage: int, split: Split) -> bool:
    """A `Mapper` class has state, so where its splits end must not depend on the machine."""
    return not isinstance(program.stages[stage].mapper_for(split.input_name), type | Filter)


def can_cut_anywhere(program: Program, stage: int, split: Split) -> bool:
    return _has_stateless_mapper(program, stage, split) and is_splittable(program, stage, split)


def task_can_cut(program: Program, task: MapTask, split: Split) -> bool:
    return task.may_cut_splits and can_cut_anywhere(program, task.stage.number, split)


def can_share_compressed(program: Program, stage: int, split: Split) -> bool:
    """Each split decompresses all that lies before it, which only the quick codecs make pay."""
    return (
        compression_of(split.path) in ("gz", "zst")
        and isinstance(input_format := program.format_of(stage, split), LineFormat)
        and input_format.splittable
        and _has_stateless_mapper(program, stage, split)
    )


def cut_every(split: Split, size: int) -> Iterator[Split]:
    for start in range(0, split.size, size):
        yield split._replace(start=start, end=min(start + size, split.size))


def share(
    splits: Sequence[Split], ways: int, can_cut: Callable[[Split], bool]
) -> list[list[Split]]:
    """Up to `ways` lists of about equal work, which keep the splits' order."""
    file_cost = _FILE_COST if len(splits) > ways else 0
    work_left = size_of(splits) + file_cost * len(splits)
    shares: list[list[Split]] = [[]]
    quota = room = -(-work_left // ways)

    def start_share() -> None:
        nonlocal quota, room
        quota = room = -(-work_left // (ways - len(shares)))
        shares.append([])

    for split in splits:
        length = split.end - split.start
        cuttable = 8 * length > quota and can_cut(split)
        if shares[-1] and len(shares) < ways and room <= (0 if cuttable else length // 2):
            start_share()
        while cuttable and 0 < room < length and len(shares) < ways:
            shares[-1].append(split._replace(end=split.start + room))
            split = split._replace(start=split.start + room)
            work_left, length = work_left - room, length - room
            start_share()
        shares[-1].append(split)
        work_left, room = work_left - length - file_cost, room - length - file_cost
    return shares


def plan_handover(
    splits: Sequence[Split], number: int, position: int, ways: int, can_cut: Callable[[Split], bool]
) -> Handover | None:
    """What a task that has reached `position` gives away. Of several shares, it keeps the first."""
    here = Handover(number, position, 1)
    if ways == 1:
        return here
    kept, *given = share(divide(splits, here)[1], ways, can_cut)
    if not given:
        return None
    last = number + len(kept) - 1
    return Handover(last + (kept[-1].end == splits[last].end), given[0][0].start, ways - 1)


def divide(splits: Sequence[Split], handover: Handover) -> tuple[list[Split], list[Split]]:
    """The splits that a task keeps, and those that it hands over."""
    number, position, _ = handover
    split = splits[number]
    before = [split._replace(end=position)] if position > split.start else []
    return [*splits[:number], *before], [split._replace(start=position), *splits[number + 1 :]]
