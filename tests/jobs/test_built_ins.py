import time
from collections import Counter
from functools import reduce
from math import nan
from operator import add

import numpy
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pymr

NUMBERS = [5.0, 4.0, nan, 1.0, 9.0, nan, 2.0, 3.0]


def reduced(run, reducer, values, **options):
    pairs = pymr.Pairs((None, value) for value in values)
    return run(pymr.Job(reducer=reducer), pairs, **options).pairs[0][1]


@pytest.mark.parametrize("split_size", [25, 100, 300, 10**6])
@pytest.mark.parametrize("convert", [float, numpy.float32, pandas.Timestamp])
def test_every_kind_of_nan_is_the_greatest(run, convert, split_size):
    values = list(map(convert, NUMBERS))
    assert pandas.isna(reduced(run, pymr.max, values, split_size=split_size))
    assert reduced(run, pymr.min, values[2:], split_size=split_size) == convert(1)
    least = reduced(run, pymr.top(2, key=pymr.desc), values, split_size=split_size)
    assert least == [convert(1), convert(2)]


COLLECTIONS = [
    st.lists(st.integers()),
    st.tuples(st.integers()),
    st.dictionaries(st.sampled_from("abc"), st.integers(-2, 2)).map(Counter),
]


@given(st.one_of(st.lists(each, min_size=1) for each in COLLECTIONS))
def test_collections_add_as_in_python(values):
    before = repr(values)
    assert repr(pymr.sum(None, values)) == repr([(None, reduce(add, values))])
    assert repr(values) == before


@pytest.mark.parametrize("cls", [list, tuple, Counter])
def test_collections_add_in_linear_time(run, cls):
    count = 20_000 if cls is Counter else 200_000
    values = (cls([number]) for number in range(count))
    started = time.monotonic()
    assert reduced(run, pymr.sum, values) == cls(range(count))
    assert time.monotonic() - started < 10
