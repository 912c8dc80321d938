"""Inputs that come from the caller's own objects."""

import sys

import pytest

import pymr


def test_the_callers_strings_do_not_grow(run):
    lines = [f"{n} é中文" for n in range(100)]
    before = list(map(sys.getsizeof, lines))
    assert run(pymr.Job(), pymr.Items(lines)).pairs == list(enumerate(lines))
    assert list(map(sys.getsizeof, lines)) == before


@pytest.mark.parametrize(("reducer", "answer"), [(pymr.sum, 8), (pymr.mean, 2)])
def test_a_record_that_emits_no_number_to_a_sum_can_be_skipped(run, reducer, answer):
    job = pymr.Job(mapper=lambda _, item: [("all", 1), ("all", item)], reducer=reducer)
    result = run(job, pymr.Items([2, "3", None, 4]), max_bad_records=2)
    assert result.pairs == [("all", answer)]
    assert ["cannot add up" in each.reason for each in result.skipped] == [True, True]
