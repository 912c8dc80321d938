import json
import math
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import numpy
import pandas
import pytest

import pymr
from pymr.formats import JsonLines
from tests.formats.helpers import contents, failure


@pytest.mark.parametrize(
    "text",
    [
        '{"a": "é"}\n[1]\n',
        '\ufeff{"a":"é"}\r\n[1]',
        '\n {"a": "\\u00e9"}\t\n   \n\n[1]\n\n',
    ],
)
def test_the_same_values_however_they_were_saved(saved, values, text):
    assert values(saved(text), JsonLines()) == [{"a": "é"}, [1]]


def test_what_pythons_json_writes_is_read_exactly(saved, values):
    items = [None, 2**64, -(10**30), 0.1, 1e300, -math.inf, math.nan, "\ud800", "\u2028\n", 1.0]
    path = saved("".join(json.dumps({"x": item}) + "\n" for item in items))
    assert repr([each["x"] for each in values(path, JsonLines())]) == repr(items)


@pytest.mark.parametrize(
    "line", ["[", '{"a": 1},', '{"a": 1', '{"a": 1}{"a": 2}', "{'a': 1}", "// note", "\ufeff1"]
)
def test_a_line_that_is_not_json_is_refused_or_skipped_on_request(saved, values, line):
    path = saved(f"1\n{line}\n3\n", "events.jsonl")
    message = failure(values, path, JsonLines())
    assert "events.jsonl, line 2:" in message and "one whole value on each line" in message
    assert values(path, JsonLines(), max_bad_records=1) == [1, 3]


@pytest.mark.parametrize(
    ("line", "cause"), [("1" * 5000, "digits"), ("[" * 100_000, "recursion")], ids=["long", "deep"]
)
def test_json_past_pythons_limits_is_refused(saved, values, line, cause):
    assert cause in failure(values, saved(line), JsonLines()).lower()


@dataclass
class Point:
    x: int


def test_what_json_output_looks_like(write):
    pairs = [
        (("a", 1), {"é": "x\ny"}),
        (None, [math.inf, None]),
        (date(2024, 2, 29), Decimal("1.10")),
        (pymr.desc(2**70), Point(1)),
        (b"ab", {1: {2}}),
    ]
    assert contents(write(pairs, JsonLines())).decode().splitlines() == [
        '{"key":["a",1],"value":{"é":"x\\ny"}}',
        '{"key":null,"value":[Infinity,null]}',
        '{"key":"2024-02-29","value":"1.10"}',
        '{"key":1180591620717411303424,"value":{"x":1}}',
        '{"key":"YWI=","value":{"1":[2]}}',
    ]


@pytest.mark.parametrize(
    "hide",
    [lambda x: x, lambda x: [None, (x,)], lambda x: {"null": {"a": x}}, lambda x: {x}, Point],
)
def test_nan_is_never_written_as_null(write, hide):
    assert b"NaN" in contents(write([(None, hide(math.nan))], JsonLines()))


def test_a_byte_outside_the_encoding_is_named_inside_a_string(saved, values):
    message = failure(values, saved(b'1\n{"a": "caf\xe9"}\n'), JsonLines())
    assert "line 2" in message and "0xe9" in message and "encoding=" in message


@pytest.mark.parametrize("value", [1j, {(1, 2): "x"}, "\ud800"], ids=["complex", "key", "str"])
def test_what_json_cannot_hold_is_refused(write, value):
    assert "cannot write this as JSON" in failure(write, [("a", value)], JsonLines())


def test_lines_of_8_mib_need_memory_for_few_of_them(tmp_path, cli):
    with (tmp_path / "large.jsonl").open("w") as file:
        file.writelines(f'{{"n": {n}, "text": "{"x" * (8 << 20)}"}}\n' for n in range(24))
    (tmp_path / "job.py").write_text(
        "import psutil, pymr\n"
        "def sizes(offset, item):\n"
        "    yield item['n'], (len(item['text']), psutil.Process().memory_info().rss)\n"
        "job = pymr.Job(mapper=sizes, input_format=pymr.formats.JsonLines())\n"
    )
    done = cli("run", "job.py", "large.jsonl", "--workers", "1", "--memory", "32MB")
    (tmp_path / "large.jsonl").unlink()
    numbers, sizes, used = zip(
        *(map(int, line.split()) for line in done.stdout.splitlines()), strict=True
    )
    assert numbers == tuple(range(24)) and set(sizes) == {8 << 20}
    assert max(used) - used[0] < 64 << 20


def test_a_line_past_the_limit_names_the_setting(saved, run_cramped):
    path = saved(f'1\n"{"x" * (12 << 20)}"\n')
    message = failure(run_cramped, pymr.Job(reducers=0, input_format=JsonLines()), path)
    assert "line 2" in message and "memory=" in message


@pytest.mark.parametrize("count", [1, math.nan])
def test_a_dicts_keys_are_spelled_as_pythons_json_spells_them(write, count):
    value = {True: count, False: 2, None: 3, 4: 4}
    line = json.dumps({"key": None, "value": value}, separators=(",", ":"))
    assert contents(write([(None, value)], JsonLines())).decode() == line + "\n"


@pytest.mark.parametrize(
    ("value", "remedy"),
    [(pandas.Series({"a": 1}), "to_dict"), (numpy.array(["2024-05-01"], "M8[ns]"), "astype")],
)
def test_an_array_that_would_lose_its_meaning_is_refused(write, value, remedy):
    assert remedy in failure(write, [(1, value)], JsonLines())
