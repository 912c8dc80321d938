"""`pymr pack` with no job."""

import contextlib
import os
import pty
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.faults.support import PATIENCE, is_alive, wait_until


@pytest.fixture
def job(whole_pymr, tmp_path):
    """Writes a job file, and gives the command that runs it."""

    def write(source):
        (tmp_path / "job.py").write_text(f"import os, sys, time, pymr\n{source}\n", "utf-8")
        return whole_pymr, "run", "job.py", "in.txt"

    return write


def test_every_command_is_there(whole_pymr, call, tmp_path):
    (tmp_path / "词.txt").write_text("词 é 词\n", "utf-8")
    assert call(whole_pymr, "run", "wordcount", "词.txt")[0] == "é\t1\n词\t2\n"
    assert "mkdir" in call(whole_pymr, "fs", "--help")[0]
    assert "streaming" in call(whole_pymr, "--help")[0]
    assert "a pack cannot make packs" in call(whole_pymr, "pack", "-o", "x", status=2)[1]


IMPORT_ALL = """
import importlib
def importable(offset, name):
    try:
        importlib.import_module(name)
    except ImportError:
        return
    yield name, None
job = pymr.Job(mapper=importable)
"""


def test_has_the_standard_library_and_hdfs(job, call, cli, tmp_path):
    left_out = "antigravity distutils ensurepip idlelib lib2to3 pydoc_data this venv"
    desktop = "_tkinter tkinter turtle turtledemo"
    names = sys.stdlib_module_names - {*left_out.split(), *desktop.split()}
    names |= {"xml.dom.minidom", "email.mime.text", "encodings.gbk", "hdfs_native"}
    (tmp_path / "in.txt").write_text("\n".join(sorted(names)))
    packed = call(*job(IMPORT_ALL))[0].split()
    assert packed == cli("run", "job.py", "in.txt").stdout.split()
    assert {"sqlite3", "hdfs_native"} <= set(packed)


FORMATS = """
import datetime, decimal, uuid
from pymr.formats import *
def rich_values(key, value):
    yield (key, datetime.date.max), [decimal.Decimal(1), uuid.UUID(int=1), 2**70]
def shown(key, value):
    yield repr(key), repr(value)
def same(key, value):
    yield key, value
def reading(format):
    return pymr.Job(mapper=shown, input_format=format)
for kind in ("gz", "bz2", "xz", "zst"):
    globals()[kind] = pymr.Job(mapper=same, output_format=JsonLines(compression=kind))
records = pymr.Job(mapper=rich_values, output_format=Records())
from_records, from_json, from_csv = map(reading, (Records(), JsonLines(), Csv()))
from_gbk, from_bytes, from_files = map(reading, (Text("gbk"), Bytes(), WholeFiles()))
from_pairs = reading(KeyValueText(" "))
"""


@pytest.mark.parametrize(
    ("writer", "reader"),
    [
        *((kind, "from_json") for kind in ("gz", "bz2", "xz", "zst")),
        ("records", "from_records"),
        *(("", f"from_{kind}") for kind in ("csv", "gbk", "bytes", "files", "pairs")),
    ],
)
def test_formats_and_compressions_work_as_unpacked(job, call, cli, writer, reader):
    packed, *_ = job(FORMATS)
    if writer:
        call(packed, "run", f"job.py:{writer}", "in.txt", "-o", "out")
    arguments = "run", f"job.py:{reader}", "out" if writer else "in.txt"
    assert call(packed, *arguments)[0] == cli(*arguments).stdout != ""


def test_a_job_file_imports_its_neighbours(job, call, tmp_path):
    (tmp_path / "helper.py").write_text("def first(offset, line):\n    yield line[:3], 1\n")
    command = job("import helper\njob = pymr.Job(mapper=helper.first, reducer=pymr.sum)")
    assert call(*command)[0] == "the\t2\n"


@pytest.mark.parametrize(
    ("source", "status", "module"),
    [
        ("import numpy", 2, "numpy"),
        ("job = pymr.Job(mapper=lambda k, v: __import__('numpy'))", 1, "numpy"),
        ("pymr.formats.Parquet()", 2, "pyarrow"),
    ],
)
def test_says_how_to_add_what_it_lacks(job, call, source, status, module):
    assert f"pymr pack --include {module}" in call(*job(source), status=status)[1]


def test_draws_progress_bars(job, start, tmp_path):
    command = job(
        "def slow(key, value, context):\n"
        "    context.status('词')\n"
        "    while not os.path.exists('seen'): time.sleep(0.01)\n"
        "job = pymr.Job(mapper=slow)"
    )
    screen, terminal = pty.openpty()
    process = start(*command, "-o", "out", stderr=terminal, variables={"TERM": "xterm"})
    os.close(terminal)
    shown, deadline = b"", time.monotonic() + PATIENCE
    with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as reader:
        while chunk := reader.read(4096):
            shown += chunk
            if "词".encode() in shown or time.monotonic() > deadline:
                (tmp_path / "seen").touch()
    process.communicate()
    assert process.returncode == 0
    assert "━" in shown.decode()
    assert "词" in shown.decode()


def test_workers_share_the_unpacked_files_and_a_hash_seed(job, call):
    source = "home = sys._MEIPASS\nmain = os.getpid()\n"
    facts = "(home == sys._MEIPASS, main != os.getpid(), hash('a'))"
    stdout, _ = call(*job(f"{source}job = pymr.Job(mapper=lambda k, v: [(repr({facts}), None)])"))
    seeded = call(sys.executable, "-c", "print(hash('a'))", variables={"PYTHONHASHSEED": "0"})[0]
    assert stdout == f"(True, True, {int(seeded)})\n" * 2


@pytest.mark.parametrize("workers", ["0", "1"])
@pytest.mark.parametrize("given", [{}, {"LD_LIBRARY_PATH": "/opt/mine"}])
def test_a_jobs_programs_get_the_callers_environment(job, call, workers, given, tmp_path):
    mapper = "lambda k, v: [(line, None) for line in os.popen('/usr/bin/env').read().split()]"
    stdout, _ = call(
        *job(f"job = pymr.Job(mapper={mapper})"), "--workers", workers, variables=given
    )
    seen = dict(line.split("=", 1) for line in stdout.split())
    assert {name: seen[name] for name in seen if name.startswith(("LD_", "_PYI"))} == given
    assert "_MEI" not in stdout


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGINT, 130),
        (os.killpg, signal.SIGTERM, -signal.SIGTERM),
        (os.kill, signal.SIGTERM, -signal.SIGTERM),
        (os.kill, signal.SIGKILL, -signal.SIGKILL),
        (os.killpg, signal.SIGKILL, -signal.SIGKILL),
    ],
)
def test_a_signal_leaves_no_worker(job, start, send, number, status, tmp_path):
    command = job("job = pymr.Job(mapper=lambda k, v: os.system('echo >began; /bin/sleep 600'))")
    options = "-o", "out", "--scratch", "tmp", "--quiet"
    process = start(*command, *options, start_new_session=True, stdin=subprocess.DEVNULL)
    wait_until((tmp_path / "began").exists)
    family = psutil.Process(process.pid).children(recursive=True)
    send(process.pid, number)
    assert "Traceback" not in process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == status
    wait_until(lambda: not any(is_alive(each.pid) for each in family))
    assert not (tmp_path / "out").exists()
    if (send, number) != (os.killpg, signal.SIGKILL):  # Then nobody is left to clear up.
        assert not [*(tmp_path / "tmp").iterdir(), *tmp_path.glob(".*")]
