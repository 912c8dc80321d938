from math import nan

import numpy
import pandas
import pytest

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
