"""Scripts that fail or misbehave."""

import asyncio
import contextlib
import signal
import subprocess
import sys
import time

import psutil
import pytest

import pymr
from pymr.streaming.flags import Flags
from pymr.streaming.translation import Translation
from tests.streaming.cases import counters_in


@pytest.fixture
def script(tmp_path):
    """Writes the script `s`, beside an input `large` that no pipe can hold."""
    (tmp_path / "large").write_bytes(b"".join(b"%07d\tvalue\n" % n for n in range(400_000)))

    def write(body):
        (tmp_path / "s").write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "s").chmod(0o755)

    return write


def assert_ends(pid_file):
    with contextlib.suppress(psutil.NoSuchProcess):
        process, deadline = psutil.Process(int(pid_file.read_text())), time.monotonic() + 30
        while process.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ("-mapper s", "bytes 0 to 2800002 of large"),
        ("-mapper cat -combiner s", "sorted pairs of map task 0"),
        ("-mapper cat -reducer s", "sorted pairs of part 0"),
    ],
)
def test_a_failure_shows_status_stderr_and_input(streaming, script, tmp_path, steps, named):
    script('read line; case $line in 0000000*) seq 100 >&2; printf "last words" >&2; exit 3; esac')
    process = streaming(f"-input large {steps} --workers 2")
    message = process.stderr.partition("pymr: ")[2]
    assert process.returncode == 1
    assert "`s` exited with status 3" in message
    assert named in message
    assert r"'0000000\tvalue'" in message
    assert message.endswith("    99\n    100\n    last words\n")
    assert "    50\n" not in message
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("body", "more", "named"),
    [
        ("kill -SEGV $$", "", "killed by signal 11"),
        ('touch "${mapreduce_task_output_dir#file:}/side"', "", "side files are not supported"),
        ("echo Sum:a", "-reducer aggregate", "keys of the form Type:id"),
        ("cat /dev/zero", "--memory 8MB --workers 1", "a record is larger than the limit"),
        ("sleep 600", "-D mapred.task.timeout=500 -D mapred.map.max.attempts=1", "task_timeout"),
    ],
)
def test_other_failures_are_named(streaming, script, body, more, named):
    script(body)
    process = streaming(f"-input odd -mapper s {more}")
    assert process.returncode == 1
    assert named in process.stderr


def test_scripts_may_stop_reading_early(streaming, script, tmp_path):
    process = streaming("-input large -mapper 'head -n 150000' -reducer 'head -n 2' --workers 2")
    assert counters_in(process.stderr)["Map-Reduce Framework: Map output records"] == 300_000
    assert (tmp_path / "out/part-00000").read_text() == "0000000\tvalue\n0000001\tvalue\n"


def test_a_flood_of_stderr_hangs_nothing(streaming, script, tmp_path):
    script(
        "yes reporter:counter:Flood,Lines,1 | head -n 200000 >&2\n"
        "head -c 3000000 /dev/zero >&2; echo >&2; tee /dev/stderr"
    )
    process = streaming("-input large -mapper s -reducer NONE --workers 1")
    assert counters_in(process.stderr)["Flood: Lines"] == 200_000
    assert process.stderr.count("\0") == 3_000_000
    assert (tmp_path / "out/part-00000").read_bytes() == (tmp_path / "large").read_bytes()


def test_a_child_that_holds_the_pipes_ends_with_the_job(streaming, script, tmp_path):
    script("exec 3<&0; sleep 600 <&3 & echo $! >pid; echo done")
    process = streaming("-input large -mapper s --workers 1")
    assert process.returncode == 0
    assert (tmp_path / "out/part-00000").read_text() == "done\t\n"
    assert_ends(tmp_path / "pid")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_children_end_with_a_job_that_is_stopped(script, tmp_path, number):
    script(f"sleep 600 & echo $! >draft; mv draft {tmp_path}/pid; wait")
    line = "streaming -files s -input large -output out -mapper s --workers 1 --scratch scratch"
    with subprocess.Popen(
        [sys.executable, "-m", "pymr", *line.split()],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as job:
        while not (tmp_path / "pid").exists():
            assert job.poll() is None
            time.sleep(0.02)
        job.send_signal(number)
    assert_ends(tmp_path / "pid")
    assert not (tmp_path / "out").exists()
    assert number == signal.SIGKILL or not list((tmp_path / "scratch").iterdir())


def test_a_status_line_shows_in_the_progress(script, tmp_path, monkeypatch):
    script("echo 'reporter:status: half way ' >&2; until [ -e seen ]; do sleep 0.05; done")
    monkeypatch.chdir(tmp_path)
    job = Translation(Flags(["-input", "s", "-output", "out", "-mapper", "s"])).job(str(tmp_path))

    async def watch():
        async with pymr.Engine(workers=1) as engine:
            running = engine.submit(job, "s", "out", task_timeout=30, attempts=1)
            async for progress in running.progress():
                if progress.status == "half way":
                    (tmp_path / "seen").touch()
            await running

    asyncio.run(watch())
    assert (tmp_path / "seen").exists()


def test_a_task_can_have_variables_of_its_own(streaming, tmp_path):
    streaming(
        "-D mapred.child.env=A=all,B=b -D mapreduce.reduce.env=A=last -D mapreduce.map.env.C=c "
        "-cmdenv 'D=d d' -input odd -mapper \"sh -c 'echo $A$B$C$D'\" "
        "-reducer \"sh -c 'cut -f1; echo $A$B$C$D'\"",
        check=True,
    )
    assert (tmp_path / "out/part-00000").read_text() == "allbcd d\t\nlastd d\t\n"


def test_a_shipped_script_needs_no_run_bit_and_finds_its_modules(streaming, tmp_path):
    (tmp_path / "main.py").write_text(f"#!{sys.executable}\nimport helper\n")
    (tmp_path / "side/helper.py").write_text("print('imported')\n")
    streaming("-files main.py,side/helper.py -input odd -mapper main.py", check=True)
    assert (tmp_path / "out/part-00000").read_text() == "imported\t\n"
    assert not (tmp_path / "main.py").stat().st_mode & 0o111
