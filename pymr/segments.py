"""The layout of a run: one self-contained segment for each part, then a directory.

run        segment 0 ... segment n-1, then each segment's end as a u64, the last one first
segment    blocks, index, the index's size and CRC-32 as two u32
index      MessagePack: [part, each block's first key, each block's size, each block's CRC-32]
"""

import os
import struct
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import msgpack
from isal.isal_zlib import crc32 as checksum

from pymr.errors import StorageError
from pymr.ownership import check_own

__all__ = ["checksum"]

BLOCK_SIZE = 64 << 10
#: An index keeps this much of a key. A cut-off key is still a valid place to seek or split.
INDEX_KEY_SIZE = 4096
_END = struct.Struct("<Q")
_TRAILER = struct.Struct("<II")


class DamagedRun(StorageError):
    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"the spill {path} is damaged: {reason}")
        self.path = path


class Segment(NamedTuple):
    """One part's share of a run."""

    path: str
    start: int
    end: int
    keys: list[bytes]
    sizes: list[int]
    checksums: list[int]

    def between(self, low: bytes, high: bytes | None) -> "Segment":
        """Just the blocks that may hold keys from `low` up to `high`."""
        first = max(0, bisect_left(self.keys, low[:INDEX_KEY_SIZE]) - 1)
        kept = slice(first, None if high is None else bisect_left(self.keys, high))
        return self._replace(
            start=self.start + sum(self.sizes[:first]),
            keys=self.keys[kept],
            sizes=self.sizes[kept],
            checksums=self.checksums[kept],
        )

    @property
    def footprint(self) -> int:
        """The memory that a cursor over it takes: its buffer, and this index."""
        buffer = min(sum(self.sizes), max(BLOCK_SIZE, *self.sizes, 0))
        return buffer + sum(map(len, self.keys)) + 128 * len(self.keys)


def pack_index(part: int, keys: list[bytes], sizes: list[int], checksums: list[int]) -> bytes:
    index: bytes = msgpack.packb([part, keys, sizes, checksums])
    return index + _TRAILER.pack(len(index), checksum(index))


def pack_directory(segment_ends: Sequence[int]) -> bytes:
    return b"".join(map(_END.pack, reversed(segment_ends)))


def read_into(path: str, offset: int, target: memoryview | bytearray) -> None:
    """Fill `target` from a spill. A negative offset counts from the end."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        raise DamagedRun(path, "it is gone") from None
    try:
        check_own(descriptor, path)
        start = offset if offset >= 0 else offset + os.fstat(descriptor).st_size
        if not 0 <= start < 1 << 56 or os.preadv(descriptor, [target], start) != len(target):
            raise DamagedRun(path, "it is cut short")
    except OSError as error:
        raise DamagedRun(path, str(error.strerror)) from None
    finally:
        os.close(descriptor)


def _read(path: str, offset: int, size: int) -> bytearray:
    data = bytearray(size)
    read_into(path, offset, data)
    return data


def read_segment(path: str, part: int) -> Segment:
    (end,) = _END.unpack(_read(path, -_END.size * (part + 1), _END.size))
    size, expected = _TRAILER.unpack(_read(path, end - _TRAILER.size, _TRAILER.size))
    index_start = end - _TRAILER.size - size
    if not size or index_start < 0 or checksum(index := _read(path, index_start, size)) != expected:
        raise DamagedRun(path, "its index's checksum is wrong")
    owner, keys, sizes, checksums = msgpack.unpackb(index)
    if owner != part:
        raise DamagedRun(path, "its directory is wrong")
    return Segment(path, index_start - sum(sizes), end, keys, sizes, checksums)
