import os
import pty
import random
import re
import subprocess
import sys
import time
from collections import Counter

import pytest

from tests.faults.support import PATIENCE


def java_text_hash(word):
    """`Text.hashCode`, from Hadoop's definition."""
    code = 1
    for byte in word.encode():
        code = 31 * code + (byte - 256 if byte > 127 else byte)
    return code & 0x7FFFFFFF


def test_wordcount_makes_hadoops_parts(cli, tmp_path):
    text = "\ufeffone two\r\ntwo\tthree\rfour\fone  één\n\n"
    text += "东 京\u3000都 a\xa0b v\vt \x01 😀 longer-than-sixteen-bytes"
    (tmp_path / "in").write_bytes(text.encode())
    done = cli("run", "wordcount", "in", "-o", "out", "--reducers", "3")
    counts = Counter(re.findall(r"[^ \t\r\n\f]+", text[1:]))
    for part in range(3):
        words = sorted(word for word in counts if java_text_hash(word) % 3 == part)
        expected = "".join(f"{word}\t{counts[word]}\n" for word in words)
        assert (tmp_path / f"out/part-r-0000{part}").read_bytes() == expected.encode()
    assert (tmp_path / "out/_SUCCESS").read_bytes() == b""
    assert "map 100% reduce 100%\n" in done.stderr
    assert "\t\tMap input records=5\n" in done.stderr
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("flags", [[], ["--reducers", "3", "--memory", "2MB", "--workers", "2"]])
def test_sort_gives_the_bytes_of_c_sort(cli, flags):
    chance = random.Random(1)
    data = b"\xef\xbb\xbf" + bytes(chance.choices(b"\n\n\r\t\0\1ab\xff", k=1_000_000)) + b"end"
    options = {"input": data, "env": {**os.environ, "LC_ALL": "C"}}
    expected = subprocess.run(["sort"], capture_output=True, **options).stdout
    assert cli("run", "sort", "-", *flags, text=False, **options).stdout == expected


def test_grep_puts_the_most_frequent_first(cli):
    done = cli("run", "grep", "-", "--param", r"pattern=[a-c]\d", input="c1 b2 x3\nb2 a1\n")
    assert done.stdout == "2\tb2\n1\ta1\n1\tc1\n"


@pytest.mark.parametrize("flags", [[], ["--split-size", "4"]])
def test_index_is_right_however_files_are_split(cli, tmp_path, flags):
    for name, text in {"a/x": "tea cup\ntea\n", "b/x": "tea\tpot\n"}.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        (tmp_path / "in" / name).write_text(text)
    done = cli("run", "index", "in", *flags)
    assert done.stdout == "cup\ta/x:1\npot\tb/x:1\ntea\ta/x:2;b/x:1\n"


JOBS = """
import pymr
print("loading")

def tagged(offset, line, context):
    print("mapping")
    yield line, context.input_name + context.params["mark"]

def broken(offset, line):
    yield line, 1 / len(line)

join = pymr.Job(mapper={"left": tagged, "right": tagged})
failing = pymr.Job(mapper=broken)
"""


@pytest.fixture
def jobs(tmp_path):
    (tmp_path / "jobs.py").write_text(JOBS)
    (tmp_path / "wrong.py").write_text("import pymr\npymr.Job(reducer=sum)\n")
    (tmp_path / "in").write_text("a\n\n")
    (tmp_path / "x=y").write_text("a\n")


@pytest.mark.parametrize("reference", ["jobs.py:join", "jobs:join"])
@pytest.mark.parametrize("workers", ["0", "1"])
def test_named_inputs_and_prints(cli, jobs, reference, workers):
    done = cli("run", reference, "right=x=y", "left=x=y", "--param", "mark=!", "--workers", workers)
    assert done.stdout == "a\tleft!\na\tright!\n"
    assert done.stderr.count("mapping") == 2


def test_a_failure_shows_the_users_frames_and_line(cli, jobs, tmp_path):
    done = cli("run", "jobs.py:failing", "in", "-o", "new/out")
    assert done.returncode == 1
    assert "failed at in, line 2\n" in done.stderr
    assert re.findall(r'File ".*/(.*)"', done.stderr) == ["jobs.py"]
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("wordcount nowhere", "nowhere does not exist"),
        ("wordcount in -o jobs.py", "already exists"),
        ("wordcuont in", "wordcount, sort"),
        ("missing.py in", "does not exist"),
        ("missing:job in", "No module named"),
        ("wrong.py in", "wrong.py, line 2: reducer=sum"),
        ("jobs.py in", "jobs.py:join or jobs.py:failing"),
        ("jobs.py:join in", "left=PATH right=PATH"),
        ("grep in", "pattern=REGEX"),
        ("grep in --param pattern=(", "unterminated"),
        ("wordcount in --memory 2XB", "not a size"),
        ("wordcount in --workers many", "--workers"),
        ("wordcount in --reducers 0", "map only"),
    ],
)
def test_a_wrong_call_is_one_line(cli, jobs, arguments, cause):
    done = cli("run", *arguments.split())
    (line,) = done.stderr.removeprefix("loading\n").splitlines()
    assert cause in line
    assert done.returncode == 2


def test_a_closed_pipe_ends_it_quietly(tmp_path):
    command = f"seq 300000 | {sys.executable} -m pymr run sort - -q | head -1"
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1\n", "")


def test_a_terminal_gets_bars(cli, tmp_path):
    (tmp_path / "in").write_text("a\n")
    (tmp_path / "slow.py").write_text(
        "import os, pymr, time\n"
        "def slow(key, value, context):\n"
        "    context.status('[bold]x')\n"
        "    while not os.path.exists('seen'): time.sleep(0.01)\n"
        "job = pymr.Job(mapper=slow)\n"
    )
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "pymr", "run", "slow.py", "in", "-o", "out"]
    environment = {**os.environ, "TERM": "xterm", "PYTHONUTF8": "1"}
    with subprocess.Popen(command, cwd=tmp_path, stderr=terminal, env=environment):
        os.close(terminal)
        shown, deadline = b"", time.monotonic() + PATIENCE
        try:
            while b"[bold]x" not in shown and time.monotonic() < deadline:
                shown += os.read(screen, 65536)
        finally:
            (tmp_path / "seen").touch()
        while b"finished in" not in shown:
            shown += os.read(screen, 65536)
    os.close(screen)
    assert "━" in shown.decode()
    assert "[bold]x" in shown.decode()
