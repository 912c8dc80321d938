import dataclasses
import datetime as dt
import enum
import pickle
import zoneinfo
from collections import Counter, OrderedDict

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pymr
from pymr._keys import encode_key
from pymr._values import Codec
from tests.shuffle.strategies import Point, keys, numbers, rank, texts, values

CODEC = Codec(pickle.dumps)


def compare(a, b):
    return (a > b) - (a < b)


@settings(max_examples=600)
@given(st.tuples(keys, keys) | st.tuples(numbers, numbers) | st.tuples(texts, texts))
def test_key_bytes_order_as_the_keys_do(pair):
    a, b = pair
    expected = compare(rank(a), rank(b))
    assert compare(encode_key(a), encode_key(b)) == expected
    assert compare(encode_key(pymr.desc(a)), encode_key(pymr.desc(b))) == -expected
    assert compare(encode_key((pymr.desc(a), 0)), encode_key((pymr.desc(b), 1))) == (
        -expected or -1
    )


@settings(max_examples=300)
@given(values)
def test_values_keep_their_types(value):
    assert repr(CODEC.decode(CODEC.encode(value))) == repr(value)


plain_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats()
    | st.text(max_size=300)
    | st.binary(max_size=300),
    lambda inner: st.lists(inner, max_size=20).map(tuple) | st.dictionaries(st.text(), inner),
    max_leaves=20,
)


@settings(max_examples=200)
@given(plain_values)
def test_the_inline_encoder_writes_what_msgpack_writes(value):
    assert CODEC.encode(value) == msgpack.packb(value)


@pytest.mark.parametrize(
    ("key", "hash_code"),
    [
        ("", 1),
        ("a", 128),
        ("hello", 127791473),
        ("é", -1017),
        ("\0\1", 962),
        (b"a", 128),
        (7, 7),
        (7.0, 7),
        (-1, -1),
        (2**32 + 5, 5),
    ],
)
def test_hash_is_hadoops(key, hash_code):
    assert pymr.hash(key) == hash_code & 0x7FFFFFFF


class Colour(enum.IntEnum):
    RED = 1


@dataclasses.dataclass(frozen=True)
class Frozen:
    name: str
    tags: list


@dataclasses.dataclass(slots=True)
class Slotted:
    name: str


@pytest.mark.parametrize(
    "value",
    [
        Colour.RED,
        Counter("aab"),
        OrderedDict(b=1, a=2),
        [bytearray(b"a"), Point(1, (2,))],
        Frozen("a", [1]),
        Slotted("a"),
        1 + 2j,
        range(3),
        dt.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")),
        "x" * 70_000,
    ],
    ids=lambda value: type(value).__name__,
)
def test_rarer_values_keep_their_types(value):
    assert repr(CODEC.decode(CODEC.encode(value))) == repr(value)


def test_a_value_may_hold_itself():
    value = [1]
    value.append(value)
    copy = CODEC.decode(CODEC.encode(value))
    assert copy[1] is copy
