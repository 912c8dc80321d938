"""Files that change while a job runs, many small files, and formats of the user's own."""

import gzip
import os

import pytest

import pymr
from pymr.formats import Csv, InputFormat, OutputFormat, Text, WholeFiles
from tests.formats.helpers import FixedWidth, contents, failure, map_tasks

LINES = b"n\n" + b"1\n" * 50


def read_after(change, first, second, input_format):
    """What is read from `second`, if `change` happens to it while `first` is being mapped."""

    def mapper(key, value, context):
        if context.input_path == str(first):
            change(second)
        else:
            yield None, value

    job = pymr.Job(mapper=mapper, reducers=0, input_format=input_format)
    return [value for _, value in pymr.run_sync(job, [first, second], workers=0).pairs]


def append(path):
    with path.open("ab") as file:
        file.write(gzip.compress(b"2\n") if path.suffix == ".gz" else b"2\n")


def replace(path):
    path.with_name("new").write_bytes(path.read_bytes() * 2)
    path.with_name("new").replace(path)


def rewrite(path):
    modified = path.stat().st_mtime
    path.write_bytes(path.read_bytes())
    os.utime(path, (modified + 1, modified + 1))


@pytest.fixture(params=["log", "log.gz"])
def log(request, saved):
    return saved(LINES if request.param == "log" else gzip.compress(LINES), request.param)


@pytest.mark.parametrize(
    ("input_format", "expected"),
    [(Text(), ["n"] + ["1"] * 50), (Csv(), [{"n": "1"}] * 50), (WholeFiles(), [LINES])],
)
def test_a_growing_file_is_read_to_the_length_it_had(saved, log, input_format, expected):
    assert read_after(append, saved("n\n0\n"), log, input_format) == expected


@pytest.mark.parametrize("input_format", [Text(), Csv(), WholeFiles()])
@pytest.mark.parametrize(
    "change",
    [lambda path: os.truncate(path, 10), lambda path: path.unlink(), replace, rewrite],
    ids=["shrinks", "vanishes", "replaced", "rewritten"],
)
def test_any_other_change_fails_the_job(saved, log, input_format, change):
    first = saved("n\n0" if isinstance(input_format, Csv) else "0")
    message = failure(read_after, change, first, log, input_format)
    assert f"{log} shrank or was replaced" in message


def test_20_000_small_files_make_few_tasks(tmp_path, run):
    for number in range(20_000):
        (tmp_path / f"{number:05}").write_text(f"{number:05}\n")

    def names(offset, line, context):
        yield os.path.basename(context.input_path), line

    result = run(pymr.Job(mapper=names, reducers=0), tmp_path)
    assert result.pairs == [(f"{number:05}",) * 2 for number in range(20_000)]
    assert map_tasks(result) < 100


class Paragraphs(InputFormat):
    def read(self, source):
        return enumerate(source.open().read().decode().split("\n\n"))


class Counted(OutputFormat):
    suffix = ".txt"
    compression = "gz"

    def write(self, pairs, stream):
        stream.write(b"%d pairs\n" % sum(1 for _ in pairs))
        stream.writelines(f"{pair}\n".encode() for pair in pairs)


def test_the_simplest_formats_of_a_users_own(saved, run, tmp_path):
    job = pymr.Job(input_format=Paragraphs(), output_format=Counted())
    result = run(job, saved("a\nb\n\nc"), tmp_path / "out", split_size=2)
    assert result.parts == [str(tmp_path / "out" / "part-r-00000.txt.gz")]
    assert gzip.decompress(contents(tmp_path / "out")) == b"2 pairs\n(0, 'a\\nb')\n(1, 'c')\n"


def test_a_users_format_reports_bad_records(saved, run):
    path = saved(b"0000100002" + b"?" * 10 + b"0000300004")
    job = pymr.Job(input_format=FixedWidth())
    with pytest.raises(pymr.JobFailed, match="input, byte 10"):
        run(job, path)
    result = run(job, path, max_bad_records=1)
    assert result.pairs == [(1, 2), (3, 4)]
    assert [each.place for each in result.skipped] == ["byte 10"]


class ReadsFromTheTop(InputFormat):
    splittable = True

    def read(self, source):
        return [(at, byte) for at, byte in enumerate(source.open().read()) if source.owns(at)]


def test_a_format_that_ignores_its_start_fails_instead_of_repeating_records(saved, read):
    with pytest.raises(pymr.JobFailed, match=r"before source\.start"):
        read(saved("abcdef"), ReadsFromTheTop(), split_size=3)
