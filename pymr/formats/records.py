"""Pairs with their types: `Records` for users' files, and `Spool` within a run."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

from pymr._stream import Activity, Sink
from pymr._values import Codec
from pymr.formats._records import FOOTER, HEADER, RecordReader, RecordSink
from pymr.formats.base import AnchoredFormat, Pair, StreamFormat
from pymr.formats.source import Source, Split, Surroundings
from pymr.limits import MAX_RECORD


@dataclass(frozen=True, kw_only=True)
class Records(AnchoredFormat, StreamFormat):
    """Reads and writes pairs of a listed set of types. It holds no pickles, so is safe to read."""

    compression: str | None = None
    splittable = True
    header = HEADER
    footer = FOOTER

    def _decoder(self, source: Source) -> Codec:
        return Codec()

    def read(self, source: Source) -> Iterable[Pair]:
        return RecordReader(source.open_raw(), source, self._decoder(source), source.split.anchor)

    def anchors(self, source: Source, step: int) -> list[int]:
        blocks, found = RecordReader(source.open_raw(), source, Codec()), [0]
        while blocks.skip_block():
            if blocks.position >= found[-1] + step:
                found.append(blocks.position)
        return found

    def sink(self, stream: BinaryIO, codec: Codec) -> Sink:
        return RecordSink(codec, stream, Codec(), MAX_RECORD)


@dataclass(frozen=True, kw_only=True)
class Spool(Records):
    """Records that may hold pickles. Only files in a run's private folder are read this way."""

    #: For a next job with no mapper, whose shuffle must still see `desc`.
    keeps_desc: bool = False

    def _decoder(self, source: Source) -> Codec:
        return source.around.codec

    def sink(self, stream: BinaryIO, codec: Codec) -> Sink:
        return RecordSink(codec, stream, Codec(codec.dumps, self.keeps_desc), MAX_RECORD, True)

    def locate(self, source: Source, positions: Sequence[int]) -> list[str]:
        wanted, names = set(positions), []
        for key, value in self.read(source):
            if source.position in wanted:
                names.append(f"the pair {(key, value)!r:.100}")
                if len(names) == len(wanted):
                    break
        return names


class SpooledPairs:
    """The pairs of some spool files, which can be iterated any number of times."""

    def __init__(self, paths: Sequence[str], around: Surroundings) -> None:
        self._paths, self._around = paths, around._replace(record_limit=MAX_RECORD)

    def batches(self) -> Iterator[tuple[list[Pair], int]]:
        """Each batch of pairs, with its stored size."""
        for path in self._paths:
            size, start = os.path.getsize(path), 0
            with Source(
                Split(path, 0, size, size, "", 0, holds_pairs=True), self._around
            ) as source:
                reader = RecordReader(source.open_raw(), source, self._around.codec)
                while batch := reader.take_batch():
                    self._around.pulse.tick(Activity.INPUT_OUTPUT)
                    yield batch, reader.position - start
                    start = reader.position

    def __iter__(self) -> Iterator[Pair]:
        return chain.from_iterable(batch for batch, _ in self.batches())
