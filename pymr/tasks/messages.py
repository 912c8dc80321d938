"""The tasks and their outcomes, and how they cross a channel."""

from collections.abc import Callable, Sequence
from functools import cache
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin

import msgpack

from pymr.formats.source import Split

#: A counter's group, name and amount.
Count = tuple[str, str, int]
SPARE_PIECES = 4


class Stage(NamedTuple):
    """What all the tasks of one job of a chain share."""

    number: int
    #: The totals of the chain's earlier jobs.
    earlier_counts: Sequence[Count] = ()
    #: The deepest folder that holds every input file, as a prefix of their paths.
    input_root: str = ""
    input_bytes: int = 0


class Target(NamedTuple):
    """Where a task writes its piece of a part."""

    folder: str
    #: Whether to write spooled pairs, rather than the job's output format.
    spooled: bool
    #: Whether the folder is beside the output, rather than in scratch.
    is_output: bool = False
    first: bool = True
    last: bool = True

    def spare(self, number: int) -> str:
        """A place where a piece that has been copied waits to be used again."""
        return f"{self.folder}/spare-{number % SPARE_PIECES}"


class MapTask(NamedTuple):
    stage: Stage
    splits: Sequence[Split]
    #: For a map-only job.
    target: Target | None = None
    part: int = 0
    #: Whether it may hand over part of a split when asked to. It may always hand over whole ones.
    may_cut_splits: bool = False


class ReduceTask(NamedTuple):
    """Reduces the keys of a part from `low` up to `high`."""

    stage: Stage
    runs: Sequence[str]
    target: Target
    part: int
    low: bytes = b""
    high: bytes | None = None
    #: Encoded keys with the parts that other workers gave them.
    probes: Sequence[tuple[bytes, int]] = ()


class SurveyTask(NamedTuple):
    """Finds the keys that cut a range of a part into `ways` even ranges."""

    stage: Stage
    runs: Sequence[str]
    part: int
    ways: int
    low: bytes = b""
    high: bytes | None = None


class AppendTask(NamedTuple):
    """Copies a piece into its place in a local part."""

    piece: str
    part_path: str
    offset: int
    durable: bool


class PublishTask(NamedTuple):
    """Makes a whole part from its pieces, on any file system."""

    pieces: Sequence[str]
    spooled: bool
    part_path: str


class AnchorTask(NamedTuple):
    """Finds places in a large file from which its splits can be read."""

    stage: Stage
    split: Split
    step: int


class LocateTask(NamedTuple):
    """Names positions in a file, as by their lines."""

    stage: Stage
    split: Split
    positions: Sequence[int]


Task = MapTask | ReduceTask | SurveyTask | AppendTask | PublishTask | AnchorTask | LocateTask


class Request(NamedTuple):
    #: The file that holds the run's program. Its folder is the run's scratch.
    program: str
    #: Unique to the attempt, and the start of its files' names.
    attempt_id: str


#: Tells a worker to exit. A channel that closes without it has lost its caller.
GOODBYE = Request("", "")


class Handover(NamedTuple):
    """From a running map task: it will end at `position` in the split of this number."""

    split: int
    position: int
    #: Into how many tasks the rest should be cut.
    ways: int


class Skip(NamedTuple):
    """A bad record: the number of its split in the task, its position, and what it raised."""

    split: int
    position: int
    reason: str


class Failure(NamedTuple):
    reason: str
    where: str = ""
    traceback: str = ""
    transient: bool = False
    #: The run that must be made again.
    damaged_run: str | None = None
    #: Whether a combiner changed a key, which whole files would have allowed.
    changed_key: bool = False


class Outcome(NamedTuple):
    failure: Failure | None = None
    counts: Sequence[Count] = ()
    #: A map task's runs in input order, or the one piece that a task wrote.
    files: Sequence[str] = ()
    size: int = 0
    #: The answer of a survey, an anchor task or a locate task. For a reduce task that stopped
    #: early, the keys that start the ranges that it left.
    found: Sequence[Any] = ()
    #: How much of its range a reduce task did.
    fraction: float = 1
    skips: Sequence[Skip] = ()
    probes: Sequence[tuple[bytes, int]] = ()
    #: The keys with the most values, as (count, text).
    heavy_keys: Sequence[tuple[int, str]] = ()


_MESSAGES: dict[str, Any] = {
    cls.__name__: cls for cls in (*get_args(Task), Request, Handover, Outcome)
}


@cache
def _reviver(annotation: Any) -> Callable[[Any], Any] | None:
    """Rebuilds the named tuples that MessagePack flattened. None if there are none to rebuild."""
    if hasattr(annotation, "_fields"):
        fields = [_reviver(each) for each in annotation.__annotations__.values()]
        if not any(fields):
            return annotation._make  # type: ignore[no-any-return]
        return lambda data: annotation._make(
            revive(item) if revive else item for revive, item in zip(fields, data, strict=True)
        )
    if annotation == Count:
        return lambda data: (data[0], data[1], int(data[2]))
    origin = get_origin(annotation)
    if origin in (Sequence, UnionType) and (inner := _reviver(get_args(annotation)[0])):
        return lambda data: list(map(inner, data)) if origin is Sequence else data and inner(data)
    return None


def pack(*messages: Any) -> bytes:
    """Integers too large for MessagePack, which only a counter can hold, go as text."""
    tagged = [(type(message).__name__, message) for message in messages]
    packed: bytes = msgpack.packb(tagged, unicode_errors="surrogatepass", default=str)
    return packed


def unpacker() -> Any:
    """Feed it bytes, and pass each item that it yields to `revive`."""
    return msgpack.Unpacker(use_list=False, unicode_errors="surrogatepass", max_buffer_size=0)


def revive(tagged: Any) -> list[Any]:
    return [(_reviver(_MESSAGES[name]) or tuple)(data) for name, data in tagged]
