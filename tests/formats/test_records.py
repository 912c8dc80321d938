import pickle
import struct
import zlib
from collections import Counter, namedtuple
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import msgpack
import pytest

import pymr
from pymr.formats import Records
from tests.formats.helpers import contents, failure

#: Users keep such files. Neither the sample nor these pairs may ever change.
VERSION_1 = Path(__file__).parent / "samples" / "version-1.records"
VERSION_1_PAIRS = [
    (None, (True, False)),
    ("small integers", (0, 127, 128, 255, 256, 65535, 65536, 2**32, 2**63 - 1)),
    ("negative integers", (-1, -32, -33, -128, -129, -32769, -(2**31) - 1, -(2**63))),
    ("large integers", (2**63, 2**64, -(2**63) - 1, 10**40)),
    ("floats", (1.0, -0.0, 0.1, 5e-324, float("inf"), float("-inf"), float("nan"))),
    ("text", ("", "é漢😀\x00\n", "\ud800", "x" * 32, "y" * 256)),
    (b"bytes", (b"", b"\x00\xff", b"z" * 256)),
    (("a", 1, (2.5, None)), [(), [], [1, [2, (3,)]], tuple(range(16))]),
    ("dicts", ({}, {"b": 1, "a": {(1, 2): [None]}}, dict.fromkeys(range(16)))),
    ("sets", (set(), {1, 2}, frozenset({(1, "a")}))),
    (date(2024, 2, 29), (date.min, date.max)),
    (datetime(2024, 2, 29, 12, 30), datetime(1, 1, 1, 0, 0, 0, 1, fold=1)),
    (
        datetime(2024, 2, 29, 12, 30, tzinfo=UTC),
        (
            datetime(2024, 1, 1, tzinfo=timezone(-timedelta(hours=3, minutes=30))),
            datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=1), "CET")),
            datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
        ),
    ),
    (time(23, 59, 59, 999999), (time(1, tzinfo=UTC), time(1, tzinfo=ZoneInfo("Asia/Tokyo")))),
    (timedelta(days=-1, seconds=1, microseconds=2), (timedelta.min, timedelta.max)),
    ("decimals", (Decimal("1.10"), Decimal("-0"), Decimal("1E+30"), Decimal("NaN"))),
    ("uuid", UUID("12345678-1234-5678-1234-567812345678")),
]
HEADER, FOOTER = b"\x89PYMR\r\n\x01", b"\0\0\0\0END\n"


def block(body):
    return struct.pack("<II", len(body), zlib.crc32(body)) + body


@pytest.mark.parametrize("split_size", [None, 50])
def test_version_1_can_always_be_read(read, split_size):
    assert repr(read(VERSION_1, Records(), split_size=split_size)) == repr(VERSION_1_PAIRS)


def test_every_type_comes_back_as_it_was(write, read):
    assert repr(read(write(VERSION_1_PAIRS, Records()), Records())) == repr(VERSION_1_PAIRS)


def test_the_bytes_are_those_of_the_specification(run, tmp_path):
    pairs = [("a", (1, -200, 2.5)), ("b", [None]), ("c", date(1, 1, 2)), ("d", 2**64)]
    pymr.run_sync(pymr.Job(output_format=Records()), pymr.Pairs(pairs), tmp_path / "o", workers=0)
    body = bytes.fromhex(
        "a161 93 01 d1ff38 cb4004000000000000"
        "a162 c9 00000002 00 91c0"
        "a163 c7 01 04 02"
        "a164 c7 09 03 010000000000000000"
    )
    assert contents(tmp_path / "o") == HEADER + block(body) + FOOTER


def test_another_writers_messagepack_is_read(saved, read):
    items = ["a", msgpack.ExtType(9, bytes(16)), 2**64 - 1, msgpack.ExtType(0, b"\x91\x01")]
    path = saved(HEADER + block(b"".join(map(msgpack.packb, items))) + FOOTER)
    assert read(path, Records()) == [("a", UUID(int=0)), (2**64 - 1, [1])]


def test_many_blocks_and_a_pair_larger_than_one(saved, write, read):
    pairs = [(n, "x" * (200_000 if n == 900 else 200)) for n in range(2000)]
    path = saved(contents(write(pairs, Records())))
    assert read(path, Records(), split_size=30_001) == pairs


Point = namedtuple("Point", "x y")


@pytest.mark.parametrize("reducers", [0, None])
@pytest.mark.parametrize("value", [Point(1, 2), Counter("a"), Fraction(1, 3), bytearray(b"a")])
def test_other_types_are_refused_by_name(run, tmp_path, value, reducers):
    job = pymr.Job(reducers=reducers, output_format=Records())
    message = failure(run, job, pymr.Pairs([("a", [value])]), tmp_path / "out")
    assert f"cannot hold this {type(value).__name__}" in message


def test_a_pickle_in_a_file_is_never_loaded(saved, read):
    body = msgpack.packb("a") + msgpack.packb(msgpack.ExtType(100, pickle.dumps("harmless")))
    assert "unknown extension 100" in failure(read, saved(HEADER + block(body) + FOOTER), Records())


def test_a_later_version_is_refused(saved, read):
    message = failure(read, saved(HEADER[:-1] + b"\x02" + FOOTER), Records())
    assert "version 2" in message and "upgrade" in message


@pytest.mark.parametrize("data", [b"", b"a\t1\nb\t2\nc\t3\n"])
def test_another_kind_of_file_is_refused(saved, read, data):
    assert "not a Records file" in failure(read, saved(data), Records())


@pytest.mark.parametrize("split_size", [None, 16])
def test_any_damage_or_cut_fails_with_the_files_name(saved, read, split_size):
    whole = HEADER + block(b"\xa1a\x01\xa1b\x02") + block(b"\xa1c\x03") + FOOTER
    assert read(saved(whole), Records()) == [("a", 1), ("b", 2), ("c", 3)]
    for at in range(len(whole)):
        flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        for data in (whole[:at], flipped):
            message = failure(
                read, saved(data, "kept"), Records(), split_size=split_size, max_bad_records=9
            )
            assert "kept" in message and "Records file" in message
