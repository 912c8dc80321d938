"""Hadoop's text input formats with their splits, and its text output."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import BinaryIO

from pymr._stream import Pulse, Sink
from pymr._values import Codec
from pymr.formats.base import Pair, PlanningFormat, StreamFormat
from pymr.formats.lines import LineFormat
from pymr.formats.source import Source, Split, Surroundings
from pymr.limits import MAX_RECORD, MIB
from pymr.storage.streams import compression_of
from pymr.streaming._pairs import InputPairs, LineWriter
from pymr.streaming.flags import unsupported
from pymr.tasks.splits import size_of

# Less than this is not worth starting another command for.
_LEAST_SHARE = MIB
_LAST_SPLIT_MAY_GROW = 1.1


def hadoops_range(split: Split) -> tuple[int, int]:
    """A split's start and length. Hadoop's owns the line that starts at its end, not its start."""
    start = max(0, split.start - 1)
    return start, split.end - (split.end < split.size) - start


@dataclass(frozen=True, kw_only=True)
class TextInput(LineFormat, PlanningFormat):
    #: Cuts a line into its key and its value. Without it, the key is the line's offset.
    separator: bytes | None
    #: If given, it overrules the sizes.
    lines_per_split: int | None
    #: How many splits to aim for. With 0, as many as keep every worker busy.
    maps: int
    least_size: int
    block_size: int
    #: Hadoop numbers its map tasks so, which shows in the parts of a map-only job.
    largest_first: bool
    encoding = None
    keyed_by_position = False

    def read(self, source: Source) -> Iterable[Pair]:
        return InputPairs(self.split_lines(source), source.around.pulse, self.separator)

    def plan(self, files: Sequence[Split], workers: int, conf: Mapping[str, str]) -> list[Split]:
        size = max(self.least_size, self._even_size(size_of(files), workers))
        splits = []
        for file in files:
            starts = [0, *self._cuts(file, size, conf)]
            # A file of no lines has no split of lines, but a job needs one split.
            if file.size or not self.lines_per_split:
                ends = [*starts[1:], file.size]
                splits += [file._replace(start=a, end=b) for a, b in zip(starts, ends, strict=True)]
        if self.largest_first:
            splits.sort(key=self._length, reverse=True)
        return splits or [files[0]]

    def _length(self, split: Split) -> int:
        if self.lines_per_split:
            return split.end - max(1, split.start)
        return hadoops_range(split)[1]

    def _even_size(self, total: int, workers: int) -> int:
        if self.maps:
            return min(total // self.maps, self.block_size)
        rounds = total // (workers * self.block_size) + 1
        return min(max(total // (workers * rounds) + 1, _LEAST_SHARE), self.block_size)

    def _cuts(self, file: Split, size: int, conf: Mapping[str, str]) -> Iterator[int]:
        if self.lines_per_split:
            yield from self._cuts_by_lines(file, self.lines_per_split, conf)
        elif not compression_of(file.path):
            for cut in range(size, file.size, size):
                if file.size - cut + size > _LAST_SPLIT_MAY_GROW * size:
                    yield cut + 1

    def _cuts_by_lines(self, file: Split, count: int, conf: Mapping[str, str]) -> Iterator[int]:
        if compression_of(file.path):
            raise unsupported(f"NLineInputFormat on the compressed file {file.name}")
        with Source(file, Surroundings(Pulse(), Codec(), conf, MAX_RECORD)) as source:
            lines = self.open_lines(source)
            lines.skip(count)
            while 0 < lines.position < file.size:
                yield lines.position
                lines.skip(count)


@dataclass(frozen=True)
class TextOutput(StreamFormat):
    separator: bytes
    compression: str | None

    def part_name(self, kind: str, number: int) -> str:
        return super().part_name(kind, number).replace(f"-{kind}-", "-")

    def sink(self, stream: BinaryIO, codec: Codec) -> Sink:
        return LineWriter(codec, stream.write, self.separator)
