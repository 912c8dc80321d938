"""How runs cross Hadoop's shuffle.

A mapper has sorted and combined its pairs already, so it sends each part's segment of each run as
a few large records, and Hadoop sorts those rather than every key. The records are Streaming's
`rawbytes`: a length and a key, then a length and a value.

key     the part's prefix, then the numbers of the map task, its run and the chunk, each a u32
value   a chunk of the segment
"""

import itertools
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from pymr.segments import Segment, pack_directory, pack_index, read_into

CHUNK_SIZE = 1 << 20
#: The bytes of the key that `BinaryPartitioner` is told to hash.
PREFIX_SIZE = 4
_HEADER = struct.Struct(f">I{PREFIX_SIZE}sIIII")
_KEY_SIZE = _HEADER.size - 8


def prefix(part: int, parts: int) -> bytes:
    """Bytes that Hadoop's hash, `h = 31 * h + byte` from 1, sends to `part`."""
    value = (part - 31**PREFIX_SIZE) % parts
    return bytes(value // 31**power % 31 for power in reversed(range(PREFIX_SIZE)))


class Key(NamedTuple):
    prefix: bytes
    task: int
    run: int


def _chunks(segment: Segment, owner: int) -> Iterator[bytes]:
    end = segment.start + sum(segment.sizes)
    for offset in range(segment.start, end, CHUNK_SIZE):
        chunk = bytearray(min(CHUNK_SIZE, end - offset))
        read_into(segment.path, offset, chunk)
        yield bytes(chunk)
    yield pack_index(owner, segment.keys, segment.sizes, segment.checksums)


def records(key: Key, segment: Segment, owner: int) -> Iterator[bytes]:
    """What a mapper writes to send some blocks of a run's segment number `owner`."""
    for number, chunk in enumerate(_chunks(segment, owner)):
        yield _HEADER.pack(_KEY_SIZE, *key, number, len(chunk))
        yield chunk


def greetings(parts: int) -> Iterator[bytes]:
    """An empty record for each part: Streaming does not listen to a reducer that got none."""
    for part in range(parts):
        yield _HEADER.pack(_KEY_SIZE, prefix(part, parts), 0, 0, 0, 0)


def _received(stream: BinaryIO) -> Iterator[tuple[tuple[int, int], bytes]]:
    while header := stream.read(_HEADER.size):
        _, _, task, run, _, size = _HEADER.unpack(header)
        if len(chunk := stream.read(size)) != size:
            raise ConnectionError("Hadoop's shuffle ended inside a record")
        if chunk:
            yield (task, run), chunk


def receive(stream: BinaryIO, owner: int) -> Iterator[Iterable[bytes]]:
    """The content of each run, in input order. It holds only segment number `owner`."""

    def run(chunks: Iterable[tuple[object, bytes]]) -> Iterator[bytes]:
        size = 0
        for _, chunk in chunks:
            size += len(chunk)
            yield chunk
        yield pack_directory([size] * (owner + 1))

    for _, chunks in itertools.groupby(_received(stream), key=lambda record: record[0]):
        yield run(chunks)
