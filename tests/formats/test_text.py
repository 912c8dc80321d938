import json
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pymr
from pymr.formats import Bytes, Csv, JsonLines, KeyValueText, Text
from tests.formats.helpers import contents, failure

WRITTEN = [
    ("a", 1, b"a\t1\n"),
    ("a", None, b"a\n"),
    (None, "b", b"b\n"),
    (None, None, b""),
    ("", "", b"\t\n"),
    ("é", "x\ty", "é\tx\ty\n".encode()),
    (("a", None, 2), (1.5, ("b", "c")), b"a\t\t2\t1.5\tb\tc\n"),
    ("a", [1, "x\ny", None], b'a\t[1,"x\\ny",null]\n'),
    ("a", {"é": (1, 2)}, 'a\t{"é":[1,2]}\n'.encode()),
    ("a", [float("nan")], b"a\t[NaN]\n"),
    (b"\xff\x00", b"\x80", b"\xff\x00\t\x80\n"),
    (-(2**63), 2**80, b"-9223372036854775808\t1208925819614629174706176\n"),
    (True, 427.0, b"True\t427.0\n"),
    (date(2024, 2, 29), Decimal("1.10"), b"2024-02-29\t1.10\n"),
    ((pymr.desc(3), "a"), 1, b"3\ta\t1\n"),
]


@pytest.mark.parametrize("reducers", [0, None])
@pytest.mark.parametrize(("key", "value", "expected"), WRITTEN)
def test_what_text_output_looks_like(run, tmp_path, key, value, expected, reducers):
    run(pymr.Job(reducers=reducers), pymr.Pairs([(key, value)]), tmp_path / "out")
    assert contents(tmp_path / "out") == expected


@settings(max_examples=20)
@given(st.lists(st.floats() | st.floats(1e-6, 1e-3) | st.floats(1e14, 1e17) | st.integers()))
def test_numbers_are_written_as_python_prints_them(write, numbers):
    written = contents(write([(None, number) for number in numbers]))
    assert written.decode().split() == list(map(repr, numbers))


@pytest.mark.parametrize("reducers", [0, None])
@pytest.mark.parametrize(
    "pair", [("a\nb", 1), ("a", "b\r"), ("a", b"b\nc"), (("a\tb", 1), 1), ("a", (1, "b\tc"))]
)
def test_text_that_would_forge_a_record_is_refused(run, tmp_path, pair, reducers):
    message = failure(run, pymr.Job(reducers=reducers), pymr.Pairs([pair]), tmp_path / "out")
    assert "JsonLines" in message and "Text(raw=True)" in message
    assert not (tmp_path / "out").exists()


def test_raw_text_goes_out_as_it_is(write):
    assert contents(write([("a\nb", ("c\td", 1))], Text(raw=True))) == b"a\nb\tc\td\t1\n"


def test_key_value_text_cuts_at_the_first_separator(saved, read):
    pairs = read(saved("a::b::c\nalone\n::x\n"), KeyValueText("::"))
    assert pairs == [("a", "b::c"), ("alone", ""), ("", "x")]


def test_raw_bytes_keep_cr_and_the_bom(saved, values):
    assert values(saved(b"\xef\xbb\xbfa\r\nb\rc"), Bytes(raw=True)) == [b"\xef\xbb\xbfa\r", b"b\rc"]


def test_lines_keep_their_spaces_and_odd_characters(saved, values):
    lines = [" a ", "", "   ", "b\xa0c\x00", "\x1b[32md\x0c\x85\u2028e", ""]
    assert values(saved("\n".join(lines) + "\n")) == lines


ENCODED = {
    "cp1252": "café",
    "gbk": "平均值",
    "shift_jis": "表示",
    "iso2022_jp": "表示",
    "utf-8-sig": "café",
    "utf-16": "上\u0a0d😀",
    "utf-16-be": "上\u0a0d😀",
    "utf-32": "😀",
    "cp037": "café",
}


@pytest.mark.parametrize(("encoding", "word"), ENCODED.items())
def test_any_encoding_is_read_and_written(saved, values, run, tmp_path, encoding, word):
    table = saved(f'n;{word}\r\n1;"{word}\n"\r\n'.encode(encoding))
    assert values(table, Csv(encoding=encoding), split_size=5) == [{"n": "1", word: word + "\n"}]

    pairs = [(n, word) for n in range(50)]
    for output_format, expected in [
        (Text(encoding), [f"{n}\t{word}" for n in range(50)]),
        (JsonLines(encoding), [{"key": n, "value": word} for n in range(50)]),
    ]:
        job, out = pymr.Job(output_format=output_format), tmp_path / "out"
        run(job, pymr.Pairs(pairs), out, overwrite=True)
        lines = contents(out).decode(encoding).splitlines()
        assert (lines if type(output_format) is Text else list(map(json.loads, lines))) == expected
        assert values(out, output_format, split_size=200) == expected


def test_offsets_count_the_files_own_bytes(saved, read):
    path = saved("ab\r\n😀\nc".encode("utf-16"))
    assert read(path, Text("utf-16")) == [(0, "ab"), (10, "😀"), (16, "c")]


@pytest.mark.parametrize("mapper", [pymr.mappers.words, lambda offset, line: [(line, 1)]])
def test_a_byte_outside_the_encoding_names_its_line(saved, run, values, mapper):
    path, job = saved(b"one\r\ntwo\rbad \x80\nfour\n", "notes.txt"), pymr.Job(mapper=mapper)
    message = failure(run, job, path, split_size=6)
    assert "notes.txt, line 3" in message and "0x80" in message and "encoding=" in message
    assert [each.place for each in run(job, path, max_bad_records=1).skipped] == ["line 3"]
    assert values(path, Bytes())[2] == b"bad \x80"


@pytest.mark.parametrize("input_format", [Text(), Csv(), JsonLines()])
def test_utf16_read_as_utf8_names_the_setting(saved, values, input_format):
    message = failure(values, saved("1\n2\n".encode("utf-16")), input_format)
    assert "line 1" in message and "encoding='utf-16'" in message


def test_utf16_with_no_bom_needs_its_byte_order(saved, values):
    path = saved("a\n".encode("utf-16-le"))
    assert "'utf-16-le'" in failure(values, path, Text("utf-16"))
    assert values(path, Text("utf-16-le")) == ["a"]


def test_damage_in_utf16_names_its_line(saved, values):
    path = saved("a\nb".encode("utf-16") + b"\x00\xd8" + "c\n".encode("utf-16-le"))
    message = failure(values, path, Text("utf-16"))
    assert "line 2" in message and "encoding=" in message and "0xed" not in message


def test_a_character_outside_the_outputs_encoding_is_named(write):
    message = failure(write, [("a", "5 €")], Text("latin-1"))
    assert "'€'" in message and "encoding='latin-1'" in message


@pytest.mark.parametrize(
    "make",
    [
        lambda: Text("utf-9"),
        lambda: Text("hex"),
        lambda: Text(compression="gzip"),
        lambda: JsonLines(compression="zip"),
        lambda: KeyValueText(""),
        lambda: Csv("||"),
        lambda: Csv(b","),
        lambda: Csv(skip=-1),
        lambda: Csv(header="a,b"),
        lambda: Csv(header=["a", "a"]),
    ],
)
def test_a_wrong_setting_is_refused_at_once(make):
    with pytest.raises(pymr.UsageError):
        make()


@pytest.mark.parametrize(
    ("encoding", "line"),
    [
        ("iso2022_jp", b"\x1b$BCM\x1b(J\\100 \\200\x1b(B"),
        ("utf-7", b"~a ~b"),
        ("unicode_escape", b"a"),
    ],
)
def test_no_line_is_lost_if_python_would_spell_it_longer(saved, values, encoding, line):
    assert values(saved((line + b"\n") * 100), Text(encoding)) == [line.decode(encoding)] * 100
