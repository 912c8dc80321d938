import pytest

import pymr
from pymr.formats import Csv
from tests.formats.helpers import failure

ROWS = [{"id": "1", "name": "Zoë, Jr", "paid": "2.50"}, {"id": "2", "name": "Bob", "paid": ""}]
SAME_TABLE = {
    "plain": 'id,name,paid\n1,"Zoë, Jr",2.50\n2,Bob,\n',
    "excel": '\ufeffid,name,paid\r\n1,"Zoë, Jr",2.50\r\n2,Bob,\r\n',
    "old mac": 'id,name,paid\r1,"Zoë, Jr",2.50\r2,Bob,',
    "semicolons": "id;name;paid\n1;Zoë, Jr;2.50\n2;Bob;\n",
    "tabs": "id\tname\tpaid\n1\tZoë, Jr\t2.50\n2\tBob\t\n",
    "all quoted": '\ufeff"id";"name";"paid"\n"1";"Zoë, Jr";"2.50"\n"2";"Bob";""\n',
    "sep line": "sep=|\nid|name|paid\n1|Zoë, Jr|2.50\n2|Bob|\n",
    "empty rows": '\n,,\nid,name,paid\n\n1,"Zoë, Jr",2.50\n,,\n  \n2,Bob,\n"","",""\n\n',
    "empty rows with pipes": "sep=|\n||\nid|name|paid\n1|Zoë, Jr|2.50\n||\n2|Bob|\n",
    "unused columns": 'id,name,paid,,\n1,"Zoë, Jr",2.50,,\n2,Bob,,,\n',
    "delimiter after the header": 'id,name,paid,\n1,"Zoë, Jr",2.50\n2,Bob,\n',
    "other order": 'paid,id,name\n2.50,1,"Zoë, Jr"\n,2,Bob\n',
    "padded names": ' id ,name\xa0,paid \n1,"Zoë, Jr",2.50\n2,Bob,\n',
    "spaces after commas": 'id, name, paid\n1, "Zoë, Jr", 2.50\n2, Bob, \n',
    "spaces and quotes": '"id", "name", "paid"\n"1", "Zoë, Jr", "2.50"\n"2","Bob", ""\n',
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_one_table_however_it_was_saved(saved, values, text):
    assert values(saved(text), Csv()) == ROWS
    assert values(saved(text), Csv(), split_size=7) == ROWS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("a,b\n", []),
        ("a,b\n007, x \n", [{"a": "007", "b": " x "}]),
        ('a,b\n5" nail,6"\n7,8\n', [{"a": '5" nail', "b": '6"'}, {"a": "7", "b": "8"}]),
        (
            'a, b\n1, "x\n2, y"\n3, say "hi\n',
            [{"a": "1", "b": "x\n2, y"}, {"a": "3", "b": 'say "hi'}],
        ),
        ('"a\nb",c\n1,2\n', [{"a\nb": "1", "c": "2"}]),
        (",a\n0,x\n", [{"": "0", "a": "x"}]),
        (
            "a;b, net;c\n1;2,5;3\n4;5;6\n",
            [{"a": "1", "b, net": "2,5", "c": "3"}, {"a": "4", "b, net": "5", "c": "6"}],
        ),
        ('word\nword\n"a,b"\n', [{"word": "word"}, {"word": "a,b"}]),
        ("a,b\nx,b\n", [{"a": "x", "b": "b"}]),
    ],
)
def test_cells_arrive_as_they_were_typed(saved, values, text, expected):
    assert values(saved(text), Csv(), split_size=4) == expected


def test_each_file_has_its_own_header(saved, values):
    paths = [saved(text, str(number)) for number, text in enumerate(SAME_TABLE.values())]
    assert values(paths, Csv()) == ROWS * len(paths)


def test_a_long_cell(saved, values):
    cell = "line\n" * 400_000
    assert values(saved(f'a,b\n"{cell}",1\n'), Csv()) == [{"a": cell, "b": "1"}]


AB = [{"a": "1", "b": "2"}]
REFUSED = {
    "title": ("Sales\na,b\n1,2\n", 1, "skip=", Csv(skip=1), AB),
    "padded title": ("Sales,\n,\na,b\n1,2\n", 3, "skip=", Csv(skip=2), AB),
    "title with a comma": ("Sales, May\na;b\n1;2\n", 2, "skip=", Csv(skip=1), AB),
    "title with a quote": ('"Sales\na,b\n1,2\n', 1, "quote", Csv(skip=1), AB),
    "meaningless quotes": (
        'a\tb\n"1" x\t"2\n3\t4"\n',
        2,
        "quoted=False",
        Csv(quoted=False),
        [{"a": '"1" x', "b": '"2'}, {"a": "3", "b": '4"'}],
    ),
    "comments": ("# by: x\n# on: y\n\na\tb\n1\t2\n", 1, "skip=", Csv(skip=2), AB),
    "repeated name": ("a,a\n1,2\n", 1, "header=", Csv(header=["a", "b"], skip=1), AB),
    "repeated but for a space": ("a ,a\n1,2\n", 1, "header=", Csv(header=["a", "b"], skip=1), AB),
    "pipes": ("a|b\n1|2\n", 1, "delimiter='|'", Csv("|"), AB),
    "two delimiters": ("a;b,c\n1;2,5\n", 1, "delimiter=", Csv(";"), [{"a": "1", "b,c": "2,5"}]),
    "decimal comma": ("a\n1,5\n", 1, "delimiter=", Csv(";"), [{"a": "1,5"}]),
}


@pytest.mark.parametrize(
    ("text", "line", "setting", "mended", "rows"), REFUSED.values(), ids=REFUSED
)
def test_a_doubtful_file_names_the_setting_that_mends_it(
    saved, values, text, line, setting, mended, rows
):
    path = saved(text, "sales.csv")
    message = failure(values, path, Csv())
    assert f"sales.csv, line {line}:" in message and setting in message
    assert values(path, mended, split_size=5) == rows


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("3", "1 cells"),
        ("3,4,5", "3 cells"),
        ("3,4,", "3 cells"),
        ('"3"x,4', "quote"),
        ('"a \\"b\\" c",4', "quote"),
        ("a,b", "repeats the header"),
        ('\ufeff"a","b"', "repeats the header"),
    ],
)
def test_a_bad_row_is_refused_or_skipped_on_request(saved, run, row, cause):
    path = saved(f'a,b\n"x\ny",2\n{row}\n5,6\n', "sales.csv")
    job = pymr.Job(reducers=0, input_format=Csv())
    message = failure(run, job, path, split_size=6)
    assert "sales.csv, line 4:" in message and cause in message and "max_bad_records" in message
    result = run(job, path, split_size=6, max_bad_records=1)
    assert [row["a"] for _, row in result.pairs] == ["x\ny", "5"]
    assert [(each.path, each.place) for each in result.skipped] == [(str(path), "line 4")]


def test_a_quote_that_never_closes(saved, values):
    message = failure(values, saved('a,b\n1,"x\n2,y\n'), Csv())
    assert "line 2:" in message and "never closed" in message


def test_a_file_with_no_header(saved, values):
    path = saved("\ufeff1;2\n3;4\n")
    assert values(path, Csv(header=False), split_size=2) == [["1", "2"], ["3", "4"]]
    assert values(path, Csv(header=["a", "b"]), split_size=2) == [*AB, {"a": "3", "b": "4"}]
    assert "line 1:" in failure(values, path, Csv(header=["a", "b", "c"]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(("last", "kept"), [("4,w", []), ('4,"w"\n5,v', ["5"])])
def test_every_line_that_a_stray_quote_takes_is_a_bad_record(saved, run, encoding, last, kept):
    path = saved(f'a,b\n1,"x\r\n2,é\n3,z\n{last}\n'.encode(encoding))
    job = pymr.Job(reducers=0, input_format=Csv(encoding=encoding))
    assert '1,"x' in failure(run, job, path, max_bad_records=3)
    result = run(job, path, split_size=6, max_bad_records=4)
    assert [row["a"] for _, row in result.pairs] == kept
    assert [each.place for each in result.skipped] == [f"line {n}" for n in (2, 3, 4, 5)]


def test_a_spaced_header_can_quote_its_delimiter(saved, values):
    assert values(saved('a, "b,c", d\n1, "2,3", 4\n'), Csv()) == [
        {"a": "1", "b,c": "2,3", "d": "4"}
    ]


def test_quotes_that_mean_nothing_do_not_hide_the_delimiter(saved, values):
    path = saved('"net" price\titem\n"1"\ttea\n')
    assert values(path, Csv(quoted=False)) == [{'"net" price': '"1"', "item": "tea"}]
