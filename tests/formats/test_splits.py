"""A file gives the same records, once each and in order, however it is cut."""

import csv
import gzip
import io
import json
import time

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pymr
from pymr.engine import map_phase, planning
from pymr.formats import Bytes, Csv, JsonLines, KeyValueText, Parquet, Records, Text, WholeFiles
from tests.formats.helpers import FixedWidth, contents, map_tasks

BOM = b"\xef\xbb\xbf"
few = settings(max_examples=25)
split_sizes = st.integers(1, 40)
line_ends = st.sampled_from(["\n", "\r\n", "\r"])
texts = st.text("ab\té漢 \r\n\u2028\x00", max_size=40)
cells = st.text('ab,;\t"\r\né ', max_size=5)
json_values = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


def lines_of(data):
    """Each line with its offset. Unlike a str's, bytes.splitlines cuts only at LF, CRLF and CR."""
    lines, offset = [], 0
    for line in data.splitlines(keepends=True):
        lines.append((offset, line.rstrip(b"\r\n")))
        offset += len(line)
    return lines


@few
@given(texts, st.booleans(), split_sizes)
def test_lines(saved, read, text, has_bom, split_size):
    path = saved(BOM * has_bom + text.encode())
    expected = [(at and at + 3 * has_bom, line) for at, line in lines_of(text.encode())]
    decoded = [(at, line.decode()) for at, line in expected]
    assert read(path, Bytes(), split_size=split_size) == expected
    assert read(path, Text(), split_size=split_size) == decoded
    halves = [line.partition("\t")[::2] for _, line in decoded]
    assert read(path, KeyValueText(), split_size=split_size) == halves


#: Each encoding as it is named, as it is saved, and the BOM that the file starts with.
WIDE = [
    ("gb18030", "gb18030", ""),
    ("gb18030", "gb18030", "\ufeff"),
    ("utf-16", "utf-16-le", "\ufeff"),
    ("utf-16", "utf-16-be", "\ufeff"),
    ("utf-16-le", "utf-16-le", "\ufeff"),
    ("utf-16-be", "utf-16-be", ""),
    ("utf-32", "utf-32-be", "\ufeff"),
    ("utf-32-le", "utf-32-le", ""),
]


@pytest.mark.parametrize(("named", "encoding", "bom"), WIDE)
@settings(max_examples=10)
@given(st.text("ab漢上\u0a0d😀\r\n\x00", max_size=20), st.integers(1, 20), st.booleans())
def test_lines_in_other_encodings(saved, read, named, encoding, bom, text, split_size, packed):
    data = (bom + text).encode(encoding)
    path = saved(gzip.compress(data), "input.gz") if packed else saved(data)
    expected = [
        (at and len((bom + text.encode()[:at].decode()).encode(encoding)), line.decode())
        for at, line in lines_of(text.encode())
    ]
    assert read(path, Text(named), split_size=split_size) == expected


@pytest.mark.parametrize("name", ["input", "input.gz"])
def test_one_utf16_file_is_read_on_all_cores(saved, run, name):
    lines = [f"{n}😀" + "上" * (n % 90) for n in range(20_000)]
    data = "\r\n".join(lines).encode("utf-16")
    path = saved(gzip.compress(data) if name.endswith(".gz") else data, name)
    result = run(pymr.Job(reducers=0, input_format=Text("utf-16")), path)
    assert [line for _, line in result.pairs] == lines
    assert all(data.startswith(line.encode("utf-16-le"), at or 2) for at, line in result.pairs)
    assert map_tasks(result) >= 2


def test_crlf_is_one_line_end_at_every_split_size(saved, read):
    data = b"a\r\n\r\nbc\r\r\nd\n\re\r\n"
    for split_size in range(1, len(data) + 1):
        assert read(saved(data), Bytes(), split_size=split_size) == lines_of(data)


@pytest.mark.parametrize("shift", range(3))
def test_crlf_is_one_line_end_at_every_buffer_edge(saved, run, shift):
    job = pymr.Job(mapper=pymr.mappers.lines, reducer=pymr.count)
    path = saved(b"\n" * shift + b"a\r\n" * 600_000)
    assert dict(run(job, path).pairs) == {"a": 600_000} | ({"": shift} if shift else {})


@settings(max_examples=50)
@given(
    st.lists(st.tuples(cells, cells, cells), max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_ends,
    st.booleans(),
    split_sizes,
)
def test_csv(saved, read, rows, delimiter, quoting, line_end, has_bom, split_size):
    data, expected = BOM * has_bom, []
    for number, row in enumerate([("x", "y", "z"), *rows]):
        if number and "".join(row).strip():
            expected.append((len(data), dict(zip("xyz", row, strict=True))))
        csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting).writerow(row)
        data += (text.getvalue().removesuffix("\r\n") + line_end).encode()
    assert read(saved(data), Csv(), split_size=split_size) == expected


def test_csv_rows_are_whole_at_every_split_size(saved, values):
    path = saved(BOM + b'id,note\r\n1,"a\r\n2,b\r\n"\r\n3,5" nail\r\n4,"""\n"\r\n')
    notes = {"1": "a\r\n2,b\r\n", "3": '5" nail', "4": '"\n'}
    for split_size in range(1, path.stat().st_size + 1):
        rows = values(path, Csv(), split_size=split_size)
        assert rows == [{"id": number, "note": note} for number, note in notes.items()]


@few
@given(st.lists(json_values, max_size=5), line_ends, split_sizes)
def test_json_lines(saved, values, items, line_end, split_size):
    path = saved(line_end.join(json.dumps(item, ensure_ascii=False) for item in items))
    assert values(path, JsonLines(), split_size=split_size) == items


@few
@given(st.lists(st.tuples(st.integers(), json_values), max_size=8), st.integers(4, 60))
def test_records(saved, write, read, pairs, split_size):
    joined = saved(contents(write(pairs, Records(), split_size=40)))
    assert read(joined, Records(), split_size=split_size) == pairs


@few
@given(st.sampled_from([0, 1, 7, 300, 5000]), st.integers(1, 20), st.integers(1, 12))
def test_parquet(tmp_path, read, rows, groups, splits):
    """With 5,000 rows in few groups, the file has more rows than bytes."""
    path, table = tmp_path / "input", pyarrow.table({"n": [n // 100 for n in range(rows)]})
    pyarrow.parquet.write_table(table, path, row_group_size=1 + rows // groups)
    pairs = read(path, Parquet(), split_size=path.stat().st_size // splits)
    assert pairs == list(enumerate(table.to_pylist()))


@few
@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 999)), max_size=8), split_sizes)
def test_a_users_format(saved, read, pairs, split_size):
    path = saved(b"".join(b"%05d%05d" % pair for pair in pairs))
    assert read(path, FixedWidth(), split_size=split_size) == pairs


def test_whole_files_are_never_cut(saved, read):
    paths = [saved(b"a\nb\xff" * 20, "first"), saved(b"", "second")]
    expected = [(str(path), path.read_bytes()) for path in paths]
    assert read(paths, WholeFiles(), split_size=3) == expected


def csv_of(notes):
    return "n,note\n" + "".join(f'{n},"{note}"\n' for n, note in enumerate(notes))


def numbered(input_format, count, saved, write):
    """One file of `count` records, and a function from each to its number."""
    pairs = [(n, n) for n in range(count)]
    match input_format:
        case Csv():
            text = csv_of(["a\n0,b"] * count)
            return saved(text.encode(input_format.encoding)), lambda key, row: int(row["n"])
        case Text() | Bytes() | JsonLines():
            return saved("".join(f"{n}\r\n" for n in range(count))), lambda key, line: int(line)
        case Parquet():
            (path,) = write(pairs, input_format, split_size=None).glob("part-m-00000*")
            pyarrow.parquet.write_table(pyarrow.table({"n": range(count)}), path, row_group_size=70)
            return path, lambda key, row: row["n"]
        case KeyValueText():
            return saved(contents(write(pairs))), lambda key, value: int(key)
    return saved(contents(write(pairs, input_format))), lambda key, value: key


@pytest.mark.parametrize(
    "input_format",
    [Text(), Bytes(), KeyValueText(), Csv(), JsonLines(), Records(), Parquet(), FixedWidth()],
    ids=lambda each: type(each).__name__,
)
def test_a_slow_task_shares_its_work_without_loss(saved, write, run, tmp_path, input_format):
    path, number_of = numbered(input_format, 600, saved, write)
    shared = tmp_path / "shared"

    def crawls_until_shared(key, value, context):
        if context.task_id.startswith("map-00002"):
            shared.touch()
        elif context.split_start == 0 and not shared.exists():
            time.sleep(0.1)
        yield number_of(key, value), None

    result = run(pymr.Job(mapper=crawls_until_shared, reducers=0, input_format=input_format), path)
    assert [number for number, _ in result.pairs] == list(range(600))
    assert map_tasks(result) > 2


@pytest.mark.parametrize("step", [1, 37, 500])
@pytest.mark.parametrize("input_format", [Csv(), Csv(encoding="utf-16"), Records()], ids=repr)
def test_splits_start_from_anchors(monkeypatch, saved, write, read, input_format, step):
    path, number_of = numbered(input_format, 600, saved, write)
    monkeypatch.setattr(planning, "ANCHOR_STEP", step)
    monkeypatch.setattr(map_phase, "ANCHOR_STEP", step)
    for split_size in (97, 1000):
        pairs = read(path, input_format, split_size=split_size)
        assert [number_of(*pair) for pair in pairs] == list(range(600))


def test_a_csv_large_enough_to_need_anchors(tmp_path, run):
    note, path = "0,looks like a row\n" * 3500, tmp_path / "large.csv"
    count = 4 * planning.ANCHOR_STEP // len(note) + 100
    with path.open("w") as file:
        file.write("n,note\n")
        file.writelines(f'{n},"{note}"\n' for n in range(count))

    def sizes(offset, row):
        yield int(row["n"]), len(row["note"])

    pairs = run(
        pymr.Job(mapper=sizes, reducers=0, input_format=Csv()), path, split_size="50MB"
    ).pairs
    path.unlink()
    assert pairs == [(n, len(note)) for n in range(count)]
