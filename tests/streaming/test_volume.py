"""Inputs of many blocks, splits and spills, against Python's own sorting."""

import random
import shlex
import sys
import zlib
from collections import Counter
from decimal import Decimal

import pymr
from pymr.streaming.flags import Flags
from pymr.streaming.translation import Translation
from tests.streaming.cases import BY_FIELDS, COMPRESS, KEY_FIELDS, ORDER, PARTS, counters_in


def parts(folder):
    return [path.read_bytes() for path in sorted(folder.glob("out/part-*"))]


def test_values_keep_their_order_through_splits_and_spills(streaming, tmp_path):
    chance = random.Random(1)
    pairs = [(bytes(chance.choices(b"\0\1\2a\xff", k=3)), b"%d" % n) for n in range(200_000)]
    pairs[999] = b"long", b"x" * 900_000
    (tmp_path / "in").write_bytes(b"".join(b"%s\t%s\n" % pair for pair in pairs))
    streaming("-input in -mapper cat -reducer cat --workers 2 --memory 2MB", check=True)
    pairs.sort(key=lambda pair: pair[0])
    assert parts(tmp_path) == [b"".join(b"%s\t%s\n" % pair for pair in pairs)]


def test_line_ends_may_straddle_blocks(streaming, tmp_path):
    (tmp_path / "printed").write_bytes(b"k\tv\r\n\r" * 300_000 + b"k\tvv\r\n" * 300_000)
    streaming("-input empty -mapper 'dd if=printed bs=4099' -reducer NONE", check=True)
    assert parts(tmp_path) == [b"k\tv\n\t\n" * 300_000 + b"k\tvv\n" * 300_000]


def test_one_large_file_keeps_every_worker_busy(streaming, tmp_path):
    content = b"".join(b"%d\tvalue\n" % n for n in range(300_000))
    (tmp_path / "in").write_bytes(content)
    streaming("-input in -mapper cat -reducer NONE --workers 3", check=True)
    assert len(parts(tmp_path)) == 3
    assert b"".join(parts(tmp_path)) == content


def test_a_deflated_part_is_one_member(streaming, tmp_path):
    content = b"".join(b"%06d\tvalue\n" % n for n in range(100_000))
    (tmp_path / "in").write_bytes(content)
    streaming(f"{COMPRESS}=true -input in -mapper cat --workers 2", check=True)
    assert list(map(zlib.decompress, parts(tmp_path))) == [content]


def test_a_combiner_sees_all_of_a_tasks_spills(streaming, tmp_path):
    words = random.Random(2).choices([f"w{n}" for n in range(500)], k=200_000)
    (tmp_path / "in").write_text("\n".join(words))
    process = streaming(
        "-input in -mapper bin/words -combiner bin/add -numReduceTasks 2 --workers 1 --memory 1MB"
    )
    assert counters_in(process.stderr)["Map-Reduce Framework: Reduce output records"] == 500
    found = b"".join(parts(tmp_path)).decode().splitlines()
    assert sorted(found) == sorted(f"{word}\t{n}" for word, n in Counter(words).items())


def test_numbers_sort_by_value_at_any_length(streaming, tmp_path):
    chance = random.Random(3)

    def number():
        sizes = chance.choice([1, 1, 2, 3, 20, 237, 238, 300]), chance.randrange(4)
        whole, fraction = ("".join(chance.choices("0019", k=size)) for size in sizes)
        return chance.choice(["", "-"]) + whole + (fraction and f".{fraction}")

    rows = [(chance.choice("abc"), number(), number()) for _ in range(3000)]
    (tmp_path / "in").write_text("".join("\t".join(row) + "\tv\n" for row in rows))
    streaming(
        f"{KEY_FIELDS}=3 {PARTS}=-k1,1 {ORDER}='-k2,2n -k3,3nr' {BY_FIELDS} -numReduceTasks 3 "
        "-input in -mapper cat",
        check=True,
    )
    rows.sort(key=lambda row: (Decimal(row[1]), Decimal(row[2]).copy_negate(), "\t".join(row)))
    assert parts(tmp_path) == [
        "".join("\t".join(row) + "\tv\n" for row in rows if ord(row[0]) % 3 == part).encode()
        for part in range(3)
    ]


def test_no_python_runs_for_each_line(tmp_path):
    lines = 500_000
    (tmp_path / "in").write_bytes(b"".join(b"%d\tvalue\n" % n for n in range(lines)))
    line = (
        f"{PARTS}=-k1.2 {ORDER}=-n {BY_FIELDS} -numReduceTasks 2 -input {tmp_path}/in "
        f"-output {tmp_path}/out -mapper cat -combiner cat -reducer cat"
    )
    translation = Translation(Flags(shlex.split(line)))
    job, calls = translation.job(str(tmp_path)), Counter()
    sys.setprofile(lambda frame, event, _: calls.update([frame.f_code.co_name] * (event == "call")))
    try:
        pymr.run_sync(job, translation.inputs(), translation.output, workers=0)
    finally:
        sys.setprofile(None)
    assert sum(part.count(b"\n") for part in parts(tmp_path)) == lines
    assert calls["run_map"] and calls["run_reduce"]
    assert calls.total() < lines / 10
