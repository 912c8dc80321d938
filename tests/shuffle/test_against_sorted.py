"""Whole jobs against `sorted` and `groupby`."""

import math
import random
from fractions import Fraction
from itertools import groupby
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pymr
from tests.shuffle.strategies import keys, rank, values

FRAMEWORK = "Map-Reduce Framework"


def grouped(pairs):
    ordered = sorted(pairs, key=lambda pair: rank(pair[0]))
    groups = (list(group) for _, group in groupby(ordered, lambda pair: rank(pair[0])))
    return [(group[0][0], [value for _, value in group]) for group in groups]


def listed(key, values):
    yield key, list(values)


def batches(key, values):
    yield key, list(values)


def flattened(key, lists):
    yield key, [value for batch in lists for value in batch]


@st.composite
def pair_lists(draw, value_strategy=values):
    pool = draw(st.lists(keys, min_size=1, max_size=8))
    return draw(st.lists(st.tuples(st.sampled_from(pool), value_strategy), max_size=40))


split_sizes = st.sampled_from([None, 20, 300])


@settings(max_examples=60)
@given(pair_lists(), split_sizes, st.booleans(), st.sampled_from([None, 1, 3]))
def test_any_keys_and_values(run, pairs, split_size, combines, reducers):
    steps = {"combiner": batches, "reducer": flattened} if combines else {"reducer": listed}
    job = pymr.Job(**steps, reducers=reducers, partitioner=pymr.by_range)
    assert repr(run(job, pymr.Pairs(pairs), split_size=split_size).pairs) == repr(grouped(pairs))


@settings(max_examples=30)
@given(pair_lists(keys), split_sizes, st.booleans())
def test_sort_values(run, pairs, split_size, descending):
    job = pymr.Job(reducer=listed, sort_values=pymr.desc if descending else True)
    expected = [(rank(k), sorted(vs, key=rank, reverse=descending)) for k, vs in grouped(pairs)]
    got = run(job, pymr.Pairs(pairs), split_size=split_size).pairs
    assert repr([vs for _, vs in got]) == repr([vs for _, vs in expected])
    assert [rank(k) for k, _ in got] == [k for k, _ in expected]


def exact_sum(numbers):
    total = sum(map(Fraction, numbers))
    if not any(isinstance(number, float) for number in numbers):
        return int(total)
    try:
        return float(total)
    except OverflowError:
        return math.inf if total > 0 else -math.inf


addends = (
    st.integers() | st.integers(2**62, 2**63) | st.floats(allow_nan=False, allow_infinity=False)
)
BUILT_INS = [
    (pymr.sum, exact_sum),
    (pymr.count, len),
    (pymr.mean, lambda numbers: exact_sum(numbers) / len(numbers)),
    (pymr.min, min),
    (pymr.max, max),
    (pymr.top(2), lambda numbers: sorted(numbers, reverse=True)[:2]),
    (pymr.top(3, key=abs), lambda numbers: sorted(numbers, key=abs, reverse=True)[:3]),
]


@pytest.mark.parametrize(("reducer", "oracle"), BUILT_INS, ids=[repr(r) for r, _ in BUILT_INS])
@settings(max_examples=20)
@given(pair_lists(addends), split_sizes)
def test_built_in_reducers(run, reducer, oracle, pairs, split_size):
    got = run(pymr.Job(reducer=reducer), pymr.Pairs(pairs), split_size=split_size).pairs
    assert repr(got) == repr([(key, oracle(numbers)) for key, numbers in grouped(pairs)])


def many_pairs(seed, count):
    chance = random.Random(seed)
    shapes = [
        lambda: chance.randrange(-50, 50),
        lambda: chance.random(),
        lambda: float(chance.randrange(9)),
        lambda: "w" + str(int(chance.paretovariate(0.3))),
        lambda: "http://example.com/" + "a" * chance.randrange(40) + str(chance.randrange(500)),
        lambda: (chance.randrange(30), chance.randbytes(chance.randrange(3))),
    ]
    return [
        (chance.choice(shapes)(), chance.uniform(-1, 1) * 10 ** chance.randrange(20))
        for _ in range(count)
    ]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("style", ["plain", "combiner", "fold"])
def test_with_spills(run_cramped, tmp_path, seed, style):
    pairs = many_pairs(seed, 60_000)
    expected = grouped(pairs)
    steps = {"reducer": listed} if style == "plain" else {"combiner": batches, "reducer": flattened}
    if style == "fold":
        steps = {"reducer": pymr.sum}
        expected = [(key, math.fsum(numbers)) for key, numbers in expected]
    job = pymr.Job(**steps, reducers=1 + seed, output_format=pymr.formats.Records())
    result = run_cramped(job, pymr.Pairs(pairs), tmp_path / "out")
    expected.sort(key=lambda pair: pymr.hash(pair[0]) % job.reducers)
    assert repr(stored(result)) == repr(expected)
    assert len(result.parts) == job.reducers


def stored(result):
    reader = pymr.Job(input_format=pymr.formats.Records(), reducers=0)
    return pymr.run_sync(reader, result.parts, workers=0).pairs


def test_more_runs_than_one_merge_takes(run_cramped, tmp_path):
    pairs = many_pairs(7, 20_000)
    job = pymr.Job(reducer=listed, output_format=pymr.formats.Records())
    result = run_cramped(job, pymr.Pairs(pairs), tmp_path / "out", split_size=1200)
    assert repr(stored(result)) == repr(grouped(pairs))
    assert result.counters["Job Counters"]["Launched map tasks"] > 300
    assert result.counters[FRAMEWORK]["Spilled Records"] > 1.5 * len(pairs)


def test_a_hot_key_streams_from_disk_and_can_be_read_twice(run_cramped):
    def burst(position, count):
        for number in range(count):
            yield "hot", (position, number)

    def check(key, values):
        expected = ((position, number) for position in range(3) for number in range(150_000))
        in_order = all(a == b for a, b in zip(values, expected, strict=True))
        yield key, (len(values), in_order, sum(1 for _ in values))

    result = run_cramped(pymr.Job(mapper=burst, reducer=check), pymr.Items([150_000] * 3))
    assert result.pairs == [("hot", (450_000, True, 450_000))]


@pytest.mark.parametrize("shape", ["sorted", "reversed", "shared prefix"])
@pytest.mark.parametrize("parts", [4, 25])
def test_by_range_gives_even_parts_in_one_order(run, tmp_path, shape, parts):
    lines = [f"{number:07}" for number in range(40_000)]
    if shape == "shared prefix":
        lines = ["http://example.com/" + "deep/" * 60 + line for line in lines]
    given = lines if shape == "sorted" else lines[::-1]
    (tmp_path / "in").write_text("\n".join(given))
    job = pymr.Job(mapper=pymr.mappers.lines, reducers=parts, partitioner=pymr.by_range)
    result = run(job, tmp_path / "in", tmp_path / "out")
    contents = [Path(part).read_text().split() for part in result.parts]
    assert [line for part in contents for line in part] == lines
    assert all(abs(len(part) * parts / len(lines) - 1) < 0.25 for part in contents)
