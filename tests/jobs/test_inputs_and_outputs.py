import asyncio
import gzip
import io
import os
import subprocess
import sys

import pytest

import pymr

COPY = pymr.Job(reducers=0)


@pytest.mark.parametrize("name", ["part-m-00000.bak", "part-m-00000.sorted.csv"])
def test_overwrite_keeps_a_file_that_is_named_after_a_part(run, tmp_path, name):
    run(COPY, pymr.Items([1]), tmp_path / "out")
    (tmp_path / "out" / name).write_text("mine")
    with pytest.raises(pymr.UsageError, match=name):
        run(COPY, pymr.Items([1]), tmp_path / "out", overwrite=True)
    (tmp_path / "out" / name).rename(tmp_path / "out" / ".part-m-00000.crc")
    run(COPY, pymr.Items([1]), tmp_path / "out", overwrite=True)


@pytest.fixture
def days(tmp_path):
    for day in ("mon", "tue", "_tmp"):
        (tmp_path / "days" / day).mkdir(parents=True)
        (tmp_path / "days" / day / "a.log").write_text(day)
    return tmp_path / "days"


@pytest.mark.parametrize("pattern", ["", "**", "**/*.log"])
def test_a_loop_of_links_is_refused(run, days, pattern):
    for day in ("mon", "tue"):
        (days / day / "all").symlink_to("..")
    with pytest.raises(pymr.UsageError, match="links to a folder that holds it"):
        run(COPY, f"{days}/{pattern}")


@pytest.mark.parametrize(
    ("pattern", "closed", "mode", "is_refused"),
    [
        ("*/*.log", "tue", 0o100, True),
        ("**/a.log", "tue", 0, True),
        ("*/a.log", "tue", 0, True),
        ("*/a.log", "tue", 0o100, False),
        ("**/a.log", "_tmp", 0, False),
    ],
)
def test_a_glob_does_not_pass_over_a_closed_folder(days, pattern, closed, mode, is_refused):
    command = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    command += [sys.executable, "-m", "pymr", "run", "sort", f"{days}/{pattern}", "--workers=0"]
    (days / closed).chmod(mode)
    done = subprocess.run(command, capture_output=True, text=True)
    (days / closed).chmod(0o700)
    assert ("tue/: Permission denied" in done.stderr) == is_refused
    assert done.stdout == ("" if is_refused else "mon\ntue\n")


async def one_item():
    yield "a"


@pytest.mark.parametrize("make", [lambda: iter(["a"]), one_item])
def test_a_spent_iterator_does_not_pass_for_an_empty_input(run, make):
    once, again = pymr.Items(make()), pymr.Items(["a"])
    assert run(COPY, [once, again, again]).pairs == [(0, "a")] * 3
    with pytest.raises(pymr.UsageError, match="read already"):
        run(COPY, once)


@pytest.mark.parametrize("opener", [open, gzip.open])
def test_an_open_file_is_decompressed_once(run, tmp_path, opener):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"text\n"))
    with opener(tmp_path / "a.gz", "rb") as stream:
        assert run(COPY, stream).pairs == [(0, "text")]


def test_a_raw_stream_that_takes_little_at_a_time_gets_everything(run):
    class Trickle(io.RawIOBase):
        taken = b""

        def writable(self):
            return True

        def write(self, data):
            self.taken += bytes(data[:1000])
            return min(1000, len(data))

    run(pymr.Job(), pymr.Items(["x" * 99] * 500), stream := Trickle())
    assert stream.taken == b"".join(b"%d\t%s\n" % (n, b"x" * 99) for n in range(500))
    assert not stream.closed


def test_scratch_can_start_at_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert pymr.Engine(scratch="~/spills").scratch == str(tmp_path / "spills")


def test_a_stream_that_is_read_after_its_block_says_so():
    async def main():
        async with pymr.Engine(workers=1) as engine:
            async with engine.stream(pymr.Job(), pymr.Items([1])) as pairs:
                pass
            return [pair async for pair in pairs]

    with pytest.raises(pymr.UsageError, match="inside its async with"):
        asyncio.run(main())
