"""What surrounds a script: its pipes, its PATH, what is shipped to it, and the job's page."""

import io
import os
import subprocess
import sys
import tarfile
import time

import pytest
from click.testing import CliRunner

from pymr.cli.streaming import streaming as command
from tests.ui.pages import state_in

# It stops its task, so that it has exited before any of its output is read.
EXITS_WITH_FULL_PIPES = f"""\
#!{sys.executable}
import fcntl, os, signal, subprocess, sys
sys.stdin.read()
os.kill(os.getppid(), signal.SIGSTOP)
fcntl.fcntl(2, fcntl.F_SETPIPE_SZ, 1 << 20)
os.write(1, b"123456789\\n" * 100_000)
os.write(2, b"a warning\\n" * 50_000)
subprocess.Popen(["sh", "-c", f"sleep 0.3; kill -CONT {{os.getppid()}}"])
"""


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture(autouse=True)
def one_line(tmp_path):
    (tmp_path / "in").write_text("a\n")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has pipes of 1 MiB")
def test_a_slow_reader_of_stderr_costs_no_output(tmp_path):
    write_script(tmp_path / "s", EXITS_WITH_FULL_PIPES)
    line = "-m pymr streaming -input in -output out -mapper s -reducer NONE --quiet"
    arguments = [sys.executable, *line.split()]
    with subprocess.Popen(arguments, cwd=tmp_path, stderr=subprocess.PIPE) as job:
        while job.stderr.read(1 << 18):
            time.sleep(1.2)
    assert job.returncode == 0
    assert (tmp_path / "out" / "part-00000").read_text().count("123456789\t\n") == 100_000


def test_a_relative_path_starts_at_the_working_folder(streaming, tmp_path):
    write_script(tmp_path / "tools" / "cat", "#!/bin/sh\necho shipped\n")
    done = streaming("-input in -files tools#bin -cmdenv PATH=bin:/bin -mapper cat")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out" / "part-00000").read_text() == "shipped\t\n"


def test_an_archives_read_only_folder_can_be_cleared_away(streaming, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        folder = tarfile.TarInfo("locked")
        folder.type, folder.mode = tarfile.DIRTYPE, 0o555
        archive.addfile(folder)
        archive.addfile(tarfile.TarInfo("locked/file"), io.BytesIO())
    done = streaming("-input in -archives a.tar#a -mapper 'ls -ld a/locked' --scratch scratch")
    assert done.returncode == 0, done.stderr
    # Root can remove anything, so the mode is checked too.
    assert (tmp_path / "out" / "part-00000").read_text().startswith("drwx")
    assert os.listdir(tmp_path / "scratch") == []


def test_an_objects_name_cannot_lead_out_of_a_shipped_folder(tmp_path, monkeypatch):
    store = pytest.importorskip("fsspec").filesystem("memory")
    store.pipe("/shipped/../../../astray", b"text")
    monkeypatch.chdir(tmp_path)
    line = "-input in -output out -mapper cat -files memory:///shipped --scratch scratch"
    try:
        refused = CliRunner().invoke(command, line)
    finally:
        store.rm_file("/shipped/../../../astray")
    assert os.listdir(tmp_path / "scratch") == []
    assert refused.exit_code == 1
    assert "cannot ship memory:///shipped" in refused.stderr


def test_a_wrong_size_is_a_wrong_argument(streaming):
    refused = streaming("-input in -mapper cat --memory lots")
    assert refused.returncode == 1
    assert "'lots' is not a size" in refused.stderr


@pytest.mark.parametrize(("mapper", "phase"), [("cat", "done"), ("false", "failed")])
def test_a_job_has_a_page_and_a_report(streaming, tmp_path, mapper, phase):
    ended = streaming(f"-input in -mapper {mapper} -D mapred.job.name=mine --ui --report r.html")
    assert ended.stderr.startswith("Tracking URL: http://127.0.0.1:")
    state = state_in((tmp_path / "r.html").read_text())
    assert (state["name"], state["phase"]) == ("mine", phase)
