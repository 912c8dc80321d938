import gzip
import io
import random
import tarfile
from pathlib import Path

import pytest

import pymr
from pymr.formats import Csv, JsonLines, Parquet, Records, Text, WholeFiles
from tests.formats.helpers import MODULES, FixedWidth, failure, zstd

each_compression = pytest.mark.parametrize("suffix", MODULES)
FIRST, SECOND = b"one\ntwo\n" * 9 + b"thr", b"ee\nfour\n"


def member(suffix, data):
    if suffix == "zst":  # As the zstd command writes it.
        return zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})
    return gzip.compress(data, mtime=0) if suffix == "gz" else MODULES[suffix].compress(data)


@each_compression
def test_every_member_is_read(saved, values, suffix):
    data = b"".join(member(suffix, part) for part in (FIRST, b"", SECOND)) + bytes(512)
    path = saved(data, f"logs.{suffix.upper()}")
    assert values(path, split_size=5) == (FIRST + SECOND).decode().splitlines()
    assert values(path, WholeFiles()) == [FIRST + SECOND]


@each_compression
def test_members_larger_than_a_buffer(saved, values, suffix):
    parts = [random.Random(1).randbytes(300_000), bytes(3_000_000), b"end"]
    path = saved(b"".join(member(suffix, part) for part in parts), f"input.{suffix}")
    assert values(path, WholeFiles()) == [b"".join(parts)]


@each_compression
def test_formats_read_through_compression(saved, read, values, suffix):
    table = saved(member(suffix, 'a;b, c\n1;"x\ny"\n'.encode("utf-16")), f"table.{suffix}")
    assert values(table, Csv(encoding="utf-16")) == [{"a": "1", "b, c": "x\ny"}]
    assert read(saved(member(suffix, b"0000100002"), f"own.{suffix}"), FixedWidth()) == [(1, 2)]


@each_compression
def test_a_file_cut_anywhere_fails_with_its_name(saved, values, suffix):
    first = member(suffix, FIRST)
    whole = first + member(suffix, SECOND)
    for size in set(range(len(whole))) - {len(first)}:
        message = failure(values, saved(whole[:size], f"logs.{suffix}"), max_bad_records=100)
        assert f"logs.{suffix}" in message and "cut short" in message


@each_compression
def test_damage_anywhere_fails_with_its_name_or_changes_nothing(saved, values, suffix):
    """Headers have bytes that mean nothing to the data, such as gzip's time."""
    whole, harmless = member(suffix, FIRST) + member(suffix, SECOND), 0
    for at in range(len(whole)):
        path = saved(whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :], f"logs.{suffix}")
        try:
            assert values(path, WholeFiles()) == [FIRST + SECOND]
            harmless += 1
        except pymr.JobFailed as error:
            assert f"logs.{suffix}" in error.where and f".{suffix} file" in error.reason
    assert harmless <= 14


@each_compression
def test_plain_text_under_a_compressed_name_or_after_a_member(saved, values, suffix):
    for data in (FIRST, member(suffix, FIRST) + FIRST):
        assert f"not a valid .{suffix} file" in failure(values, saved(data, f"logs.{suffix}"))


@each_compression
def test_what_pymr_compresses_is_guarded_by_a_checksum(saved, write, values, suffix):
    noise = random.Random(1).randbytes(4000)
    part = min(write([(None, noise)], Text(compression=suffix, raw=True)).glob("part-*"))
    data = bytearray(part.read_bytes())
    data[2000] ^= 1
    assert f"logs.{suffix}" in failure(values, saved(data, f"logs.{suffix}"), WholeFiles())


@pytest.mark.parametrize(
    ("name", "mode"), [("a.tar", "w"), ("a.tar.gz", "w:gz"), ("A.TGZ", "w:gz")]
)
def test_an_archive_is_not_read_as_lines(tmp_path, saved, values, name, mode):
    with tarfile.open(tmp_path / name, mode) as archive:
        archive.add(saved("one\n"), "notes.txt")
    message = failure(values, tmp_path / name)
    assert name in message and "unpack" in message
    (data,) = values(tmp_path / name, WholeFiles())
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        assert archive.getnames() == ["notes.txt"]


PAIRS = [(n * 7919 % 3000, n) for n in range(6000)]
PAIR_FROM = {
    Text: lambda offset, line: tuple(map(int, line.split("\t"))),
    JsonLines: lambda offset, item: (item["key"], item["value"]),
    Parquet: lambda number, row: (row["key"], row["value"]),
    Records: lambda key, value: (key, value),
    FixedWidth: lambda key, value: (key, value),
}
OUTPUTS = [
    kind(compression=compression)
    for kind in PAIR_FROM
    for compression in (None, *(("gz", "zst", "none") if kind is Parquet else MODULES))
]
each_output = pytest.mark.parametrize(
    "output_format", OUTPUTS, ids=lambda each: f"{type(each).__name__}-{each.compression}"
)


@each_output
def test_output_is_the_same_whatever_the_workers(run, run_cramped, read, tmp_path, output_format):
    job, kind = pymr.Job(output_format=output_format), type(output_format)
    results = [
        pymr.run_sync(job, pymr.Pairs(PAIRS), tmp_path / "0", workers=0),
        run(job, pymr.Pairs(PAIRS), tmp_path / "2"),
        run_cramped(job, pymr.Pairs(PAIRS), tmp_path / "3", split_size=5000),
    ]
    stored = set()
    for result in results:
        pairs = [PAIR_FROM[kind](*pair) for pair in read(result.parts, output_format)]
        assert pairs == sorted(PAIRS)
        data = Path(*result.parts).read_bytes()
        if suffix := output_format.outer_compression:
            assert result.parts[0].endswith(f"part-r-00000.{suffix}")
            data = MODULES[suffix].decompress(data)
        stored.add(data)
    assert len(stored) == 1 or kind is Records  # Its blocks end where a worker's share does.


@each_output
def test_an_empty_part_can_be_read(run, read, tmp_path, output_format):
    job = pymr.Job(reducers=3, output_format=output_format)
    assert len(run(job, pymr.Pairs([(1, 2)]), tmp_path / "out").parts) == 3
    pairs = read(tmp_path / "out", output_format)
    assert [PAIR_FROM[type(output_format)](*pair) for pair in pairs] == [(1, 2)]
