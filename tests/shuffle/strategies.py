"""Random keys and values, and the plain-Python order that the codec must match."""

import datetime as dt
import math
from collections import namedtuple

from hypothesis import strategies as st

Point = namedtuple("Point", "x y")

_edges = [
    sign * 2**bits + step
    for bits in (7, 8, 16, 32, 53, 56, 63, 64, 80)
    for sign in (1, -1)
    for step in (-1, 0, 1)
]
integers = st.integers(-3, 3) | st.sampled_from(_edges) | st.integers()
numbers = integers | st.floats() | st.booleans() | st.sampled_from(_edges).map(float)
texts = (
    st.text("ab\0\1\2é\ud800😀", max_size=20)
    | st.text(max_size=40)
    | st.text("ab", max_size=3).map("http://example.com/a/long/prefix/".__add__)
)
zones = st.none() | st.sampled_from([dt.UTC, dt.timezone(dt.timedelta(hours=5.5), "IST")])
moments = st.dates() | st.datetimes(timezones=zones) | st.times(timezones=zones) | st.timedeltas()
scalar_keys = st.none() | numbers | texts | st.binary(max_size=20) | moments
keys = st.recursive(
    scalar_keys,
    lambda inner: st.lists(inner, max_size=3).map(tuple) | st.builds(Point, inner, inner),
    max_leaves=5,
)
values = st.recursive(
    scalar_keys | st.decimals(allow_nan=False) | st.uuids() | st.binary().map(bytearray),
    lambda inner: (
        st.lists(inner, max_size=20)
        | st.lists(inner, max_size=20).map(tuple)
        | st.dictionaries(keys, inner, max_size=3)
        | st.frozensets(st.integers(0, 7))
        | st.sets(st.integers(0, 7))
        | st.builds(Point, inner, inner)
    ),
    max_leaves=8,
)


def rank(key):
    """A value that Python compares as pymr's rules say `key` compares."""
    if key is None:
        return (0,)
    if isinstance(key, int | float):
        return (1, 1) if isinstance(key, float) and math.isnan(key) else (1, 0, key)
    if isinstance(key, tuple):
        return (7, tuple(map(rank, key)))
    if isinstance(key, dt.datetime | dt.time):
        return (5, isinstance(key, dt.time), key.tzinfo is not None, key)
    return ({str: 2, bytes: 3, dt.date: 4, dt.timedelta: 6}[type(key)], key)
