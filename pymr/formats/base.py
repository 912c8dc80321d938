"""The protocol that every format follows, a user's own too."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO

from pymr._stream import EncodingSink, Sink
from pymr._values import Codec
from pymr.errors import UsageError
from pymr.formats.source import Source, Split
from pymr.storage.streams import COMPRESSIONS

Pair = tuple[Any, Any]


class InputFormat:
    """Turns a file into the pairs that a mapper gets."""

    #: Whether `read` can start anywhere in a file, and asks `source.owns` before each record.
    splittable = False
    #: Whether keys only say where a record is, so that shuffling by them would be a mistake.
    keyed_by_position = False

    def read(self, source: Source) -> Iterable[Pair]:
        raise NotImplementedError

    def locate(self, source: Source, positions: Sequence[int]) -> list[str]:
        """Names for ascending positions, as messages show them."""
        return [f"byte {position}" for position in positions]


class AnchoredFormat(InputFormat):
    """A format that finds a split's first record by walking from `source.split.anchor`."""

    def anchors(self, source: Source, step: int) -> list[int]:
        """Places about `step` bytes apart from which such a walk can start."""
        raise NotImplementedError


class PlanningFormat(InputFormat):
    """A format that cuts the files itself. Each of its splits is a map task."""

    def plan(self, files: Sequence[Split], workers: int, conf: Mapping[str, str]) -> list[Split]:
        raise NotImplementedError


class OutputFormat:
    """Turns pairs into a part, one whole part at a time."""

    #: Ends each part's name.
    suffix = ""
    #: "gz", "bz2", "xz" or "zst", which pymr applies to what the format writes.
    compression: str | None = None

    def write(self, pairs: Iterable[Pair], stream: BinaryIO) -> None:
        """Write a part. `pairs` can be iterated more than once."""
        raise NotImplementedError

    @property
    def outer_compression(self) -> str | None:
        return self.compression

    @property
    def needs_one_piece(self) -> bool:
        """zlib's readers stop after a file's first member, and drop the others without a word."""
        return self.outer_compression == "deflate"

    def part_name(self, kind: str, number: int) -> str:
        """`kind` is "m" for a map-only job, and otherwise "r"."""
        packed = f".{self.outer_compression}" if self.outer_compression else ""
        return f"part-{kind}-{number:05}{self.suffix}{packed}"

    def __post_init__(self) -> None:
        if self.outer_compression not in (None, *COMPRESSIONS):
            choices = ", ".join(map(repr, COMPRESSIONS))
            raise UsageError(f"compression={self.compression!r} is not one of {choices}")


class StreamFormat(OutputFormat):
    """An output format whose records stand alone, so that all cores can write one part."""

    @property
    def header(self) -> bytes:
        return b""

    @property
    def footer(self) -> bytes:
        return b""

    def encode(self, key: Any, value: Any) -> bytes:
        raise NotImplementedError

    def write(self, pairs: Iterable[Pair], stream: BinaryIO) -> None:
        stream.write(self.header)
        sink = self.sink(stream, Codec())
        for key, value in pairs:
            sink.add(key, value)
        sink.finish()
        stream.write(self.footer)

    def sink(self, stream: BinaryIO, codec: Codec) -> Sink:
        return EncodingSink(codec, self.encode, stream)
