"""Watching processes and folders from outside."""

import contextlib
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
#: Long enough for a loaded machine. What it guards against is a hang.
PATIENCE = 120
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


def is_alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        # It is a zombie once its first thread has ended, while the others still hold its files.
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    return False


def names(folder):
    return sorted(os.listdir(folder))


def contents(folder):
    return {name: Path(folder, name).read_bytes() for name in names(folder)}


def can_run(*command):
    with contextlib.suppress(FileNotFoundError):
        return subprocess.run(command, capture_output=True).returncode == 0
    return False


class Place:
    """A test's folders, and scripts that run in them."""

    def __init__(self, root):
        self.root = root
        self.scratch, self.results, self.pids = (root / n for n in ("scratch", "results", "pids"))
        self.output = self.results / "out"
        for folder in (self.scratch, self.results, self.pids):
            folder.mkdir()
        self._scripts = []

    def leftovers(self):
        return names(self.scratch) + [name for name in names(self.results) if name != "out"]

    def noted_pids(self):
        return [int(name) for name in names(self.pids)]

    def assert_nothing_remains(self):
        assert names(self.scratch) == names(self.results) == []
        wait_until(lambda: not any(map(is_alive, self.noted_pids())))

    def start(self, code, *arguments, through=()):
        """`through` is a command that runs the script in turn."""
        path = self.root / f"script_{len(self._scripts)}.py"
        imports = "import asyncio, os, sys, time, pymr\nfrom tests.faults import mischief\n"
        path.write_text(imports + textwrap.dedent(code))
        script = subprocess.Popen(
            [*through, sys.executable, path, *map(str, arguments)],
            cwd=self.root,
            env={**os.environ, "PYTHONPATH": str(ROOT)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._scripts.append(script)
        return script

    def run(self, code, *arguments, through=()):
        """What a script that must succeed prints."""
        script = self.start(code, *arguments, through=through)
        printed, errors = script.communicate()
        assert script.returncode == 0, errors[-3000:]
        return printed

    def close(self):
        for script in self._scripts:
            with script:
                script.kill()
