"""Each native decoder as a function of any bytes, with well-formed inputs to start from.

A target may refuse its input. It must not crash, hang, or raise what its callers do not expect.
Checksums are recomputed, so that damage reaches the code behind them. Pickles are left out: they
are Python's to decode, and only a run's private files can hold one.
"""

import contextlib
import datetime as dt
import decimal
import functools
import io
import itertools
import os
import struct
import tempfile
import uuid
import zoneinfo

import pymr
from pymr._groups import MergedGroups
from pymr._keys import decode_key, encode_key
from pymr._loop import Context, finish_groups, reduce_groups
from pymr._runs import Cursor, RunWriter
from pymr._sort import Merger, Sorter
from pymr._stream import Pulse, Span
from pymr._values import Codec
from pymr.formats._records import FOOTER, HEADER, RecordReader, RecordSink
from pymr.limits import MIB
from pymr.segments import DamagedRun, checksum, pack_directory, pack_index, read_segment

CODEC = Codec()
REFUSALS = (ValueError, TypeError, ArithmeticError, LookupError, OSError, pymr.Error)
#: Cuts an input into blocks.
SEPARATOR = b"\xc1\xc1"
NOON = dt.datetime(2024, 10, 27, 12, 30)
KEYS = [
    *(None, True, 0, -1, 300, -(2**40), 2**64, -(2**80), 1.0, -2.5, float("inf"), float("nan")),
    *("", "word", "a\0\1é😀\ud800", b"\0\xff" * 9, "http://example.com/" * 3),
    *(NOON, NOON.date(), NOON.time(), dt.timedelta(-3, 5), (), (1, ("a", None), 2.5)),
]
VALUES = [
    *KEYS,
    *(list(range(20)), {"a": [1], (1, 2): {}}, {1, 2}, frozenset("a"), "x" * 300),
    *(decimal.Decimal("1.50"), uuid.UUID(int=7), NOON.replace(tzinfo=dt.UTC, fold=1)),
    NOON.replace(tzinfo=zoneinfo.ZoneInfo("Europe/Paris")),
]


def key(data):
    try:
        decoded = decode_key(data)
    except REFUSALS:
        return False
    with contextlib.suppress(pymr.DataError):  # The decoder allows one level more.
        encoded = encode_key(decoded)
        assert encode_key(decode_key(encoded)) == encoded
        assert encode_key(decode_key(encode_key(pymr.desc(decoded)))) == encoded
    return True


def value(data):
    try:
        decoded = CODEC.decode(data)
    except REFUSALS:
        return False
    try:
        encoded = CODEC.encode(decoded)
    except pymr.DataError:  # Too deep, or a time zone that has no stored form.
        return True
    again = CODEC.decode(encoded)
    assert type(again) is type(decoded)
    assert len(CODEC.encode(again)) == len(encoded)  # A set's order may differ.
    return True


class _Split(Span):
    record_limit = MIB

    def __init__(self, start, end):
        self.pulse = Pulse()
        super().__init__(self.pulse, 0, start, end, 0)


def records(data):
    """The first byte says where to cut the file in two splits. Zero means to add no frames."""
    cut, data = data[0] if data else 0, data[1:]
    if cut:
        blocks = data.split(SEPARATOR)
        frames = (struct.pack("<II", len(block), checksum(block)) + block for block in blocks)
        data = HEADER + b"".join(frames) + FOOTER

    def reader(start, end):
        return RecordReader(io.BytesIO(data), _Split(start, end), CODEC)

    def count(start, end):
        return sum(1 for _ in reader(start, end))

    with contextlib.suppress(pymr.DataError):
        blocks = reader(0, 0)
        while blocks.skip_block():
            pass
    with contextlib.suppress(pymr.DataError):
        count(cut, len(data))
    try:
        whole = count(0, len(data) + 1)
    except pymr.DataError:
        return False
    assert count(0, cut) + count(cut, len(data)) == whole
    return True


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="pymr-fuzz-")


def _store(number, data):
    path = os.path.join(_folder().name, str(number))
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT)
    os.write(descriptor, data)
    os.ftruncate(descriptor, len(data))
    os.close(descriptor)
    return path


def _as_run(block):
    segment = block + pack_index(0, [block[2:4]], [len(block)], [checksum(block)])
    return segment + pack_directory([len(segment)])


def _count(key, values):
    yield key, sum(1 for _ in values)


def run(data):
    """The first byte picks the range of keys, what reads them, and whether to add the indexes."""
    choice, blocks = data[0] if data else 0, data[1:].split(SEPARATOR)[:4]
    files = blocks if choice & 16 else map(_as_run, blocks)
    low, high = encode_key(1) if choice & 4 else b"", encode_key(b"") if choice & 8 else None
    pulse, sink = Pulse(), RecordSink(CODEC, io.BytesIO(), CODEC, MIB)
    context = Context(
        sink, pulse, params={}, counters={}, cache=None, task_id="", partition=0, input_root=""
    )
    try:
        segments = [read_segment(_store(*file), 0) for file in enumerate(files)]
        merger = Merger([Cursor(each.between(low, high), low, high) for each in segments])
    except DamagedRun:
        return False
    groups = MergedGroups(merger, CODEC, pulse, io.BytesIO, 64 * MIB, False)
    try:
        if choice & 3 == 0:
            merger.drain_into(RunWriter(io.BytesIO(), 64), pulse)
        elif choice & 3 == 1:
            finish_groups(context, groups, pymr.sum, True)
        else:
            reduce_groups(context, groups, _count if choice & 1 else None, False)
    except (*REFUSALS, StopIteration):
        return False
    return True


def _sorted_run(pairs, sort_key):
    """A real run, whole and as its blocks alone."""
    path = os.path.join(_folder().name, "seed")
    limits = {"memory": MIB, "record_limit": MIB, "parts": 1, "samples": 2}
    sorter = Sorter(CODEC, Pulse(), lambda: io.FileIO(path, "w"), **limits, sort_key=sort_key)
    for pair in pairs:
        sorter.add(*pair)
    sorter.finish()
    with open(path, "rb") as stream:
        whole = stream.read()
    return whole, whole[: sum(read_segment(path, 0).sizes)]


def _run_seeds():
    for choice, sort_key in itertools.product(range(16), (None, True)):
        chosen = KEYS[choice::5]
        whole, blocks = _sorted_run(itertools.product(chosen, (2.5, 1, 2**70)), sort_key)
        yield bytes([choice]) + SEPARATOR.join([blocks] * (1 + choice % 3))
        yield bytes([choice | 16]) + whole


def _records_seeds():
    pairs = [CODEC.encode(a) + CODEC.encode(b) for a, b in itertools.pairwise(VALUES)]
    for number, (first, second) in enumerate(itertools.pairwise(pairs)):
        yield bytes([1 + number]) + first + second + SEPARATOR + first
        file = HEADER + struct.pack("<II", len(first), checksum(first)) + first + FOOTER
        yield b"\0" + file * (1 + number % 2)


#: By name: the target, which returns whether it accepted its input, and a maker of its seeds.
TARGETS = {
    "key": (key, lambda: [encode_key(each) for each in [*KEYS, *map(pymr.desc, KEYS)]]),
    "value": (value, lambda: list(map(CODEC.encode, VALUES))),
    "run": (run, lambda: list(_run_seeds())),
    "records": (records, lambda: list(_records_seeds())),
}
