from collections import namedtuple
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pandas
import pyarrow
import pyarrow.parquet
import pytest

import pymr
from pymr.formats import Parquet
from tests.formats.helpers import failure

Sale = namedtuple("Sale", "item price")
DAY, NOON = date(2024, 2, 29), datetime(2024, 2, 29, 12)


@pytest.fixture
def part(run, tmp_path):
    def write_part(pairs):
        job = pymr.Job(output_format=Parquet())
        return run(job, pymr.Pairs(pairs), tmp_path / "out", overwrite=True).parts[0]

    return write_part


@pytest.mark.parametrize(
    ("pairs", "rows"),
    [
        ([("a", 1)], [{"key": "a", "value": 1}]),
        ([("a", None)], [{"key": "a"}]),
        ([(None, None)], [{"key": None}]),
        ([(("a", DAY), [1, 2])], [{"key_0": "a", "key_1": DAY, "value": [1, 2]}]),
        (
            [(1, Sale("tea", Decimal("2.50")))],
            [{"key": 1, "item": "tea", "price": Decimal("2.50")}],
        ),
        ([(None, {"a": {"b": NOON}})], [{"a": {"b": NOON}}]),
        ([], []),
    ],
)
def test_pairs_become_columns(part, pairs, rows):
    assert pyarrow.parquet.read_table(part(pairs)).to_pylist() == rows


def test_a_late_float_or_field_shapes_the_whole_file(part):
    pairs = [*((n, {"a": n}) for n in range(100)), (100, {"a": 0.5, "b": "x"})]
    rows = pyarrow.parquet.read_table(part(pairs)).to_pylist()
    assert repr(rows[1]) == "{'key': 1, 'a': 1.0, 'b': None}"
    assert rows[100] == {"key": 100, "a": 0.5, "b": "x"}


@pytest.mark.parametrize(
    "mixed",
    [
        [1, "a"],
        [1.5, True],
        ["a", b"b"],
        [DAY, NOON],
        [NOON, 5],
        [NOON, NOON.replace(tzinfo=UTC)],
        [[DAY], [NOON]],
        [{"a": {"b": "x"}}, {"a": {"b": b"x"}}],
        [time(1), time(1, tzinfo=UTC)],
        [0.5, 2**60 + 1],
        [1, 2**70],
        [{"key": 1}] * 2,
        [{1: 1}] * 2,
    ],
    ids=repr,
)
@pytest.mark.parametrize("repeats", [1, 2])
def test_values_that_a_column_would_change_are_refused(part, mixed, repeats):
    assert "Parquet" in failure(part, list(enumerate(mixed[:1] * repeats + mixed[1:])))


def test_only_the_columns_asked_for_are_read(run, values, tmp_path):
    job = pymr.Job(reducers=3, output_format=Parquet())
    run(job, pymr.Pairs([(1, {"a": 2, "b": 3})]), tmp_path / "out")
    assert values(tmp_path / "out", Parquet(columns=["b"])) == [{"b": 3}]
    assert "no column 'c'" in failure(values, tmp_path / "out", Parquet(columns=["c"]))
    with pytest.raises(pymr.UsageError, match="list"):
        Parquet(columns="b")


def test_a_damaged_file_fails_with_its_name(part, saved, values):
    with open(part([(n, str(n)) for n in range(2000)]), "rb") as file:
        data = file.read()
    for damaged in (b"", b"a,b\n1,2\n", data[:-9], data[:999] + b"\xff\xfe" + data[1001:]):
        message = failure(values, saved(damaged, "table.parquet"), Parquet())
        assert "table.parquet" in message and "cannot be read as Parquet" in message


def test_parquet_is_not_read_as_lines(part, values):
    assert "input_format" in failure(values, part([("a", 1)]))


def test_a_failing_mapper_names_the_row(part, run):
    job = pymr.Job(mapper=lambda n, row: [(1 // row["value"], 1)], input_format=Parquet())
    with pytest.raises(pymr.JobFailed, match="row 7\n"):
        run(job, part([(n, n - 7) for n in range(20)]))


@pytest.mark.parametrize("moment", [pandas.Timestamp(1500), pandas.Timedelta(1500)])
def test_nanoseconds_are_never_dropped(part, values, moment):
    assert "to_numpy" in failure(part, [(1, moment)])
    assert "None for NaT" in failure(part, [(1, moment.floor("us")), (2, pandas.NaT)])
    assert values(part([(1, moment.to_numpy())]), Parquet()) == [{"key": 1, "value": moment}]
