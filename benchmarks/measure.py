"""Times one whole process, from launch until its output is on disk, and watches its memory."""

import contextlib
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.data import ROOT

CORES = 2
Command = Sequence[str | Path]


class Failed(Exception):
    """A timed program failed, or gave a wrong answer."""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int
    processes: int
    printed: str


def pin() -> None:
    """Keeps this process, and so all that it starts, on the same two cores (Linux only)."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])


def files(path: Path) -> list[Path]:
    """The data files of an input or an output, in order."""
    return [path] if path.is_file() else sorted(path.glob("[!._]*"))


def stopwatch(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    work()
    return clock() - start


def cpu_seconds(work: Callable[[], object]) -> float:
    """For floors, which must not rise, and flatter pymr, when the machine is busy."""
    return stopwatch(work, time.process_time)


def measure(command: Command, output: Path) -> Measurement:
    os.sync()  # An earlier program's writes are not this one's to pay for.
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=ROOT, stdout=stdout, stderr=stderr) as process:
            watch = _MemoryWatch(process.pid)
            watch.start()
        for path in files(output):
            with path.open("rb") as part:
                os.fsync(part)
        seconds = time.perf_counter() - start
        watch.stop()
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            raise Failed(f"exit status {process.returncode}\n{stderr.read()[-3000:]}")
        return Measurement(seconds, watch.peak_bytes, watch.processes, stdout.read())


class _MemoryWatch(threading.Thread):
    """Samples the summed resident memory of a process and its descendants."""

    def __init__(self, pid: int) -> None:
        super().__init__(daemon=True)
        self.peak_bytes = self.processes = 0
        self._root = psutil.Process(pid)
        self._stopped = threading.Event()

    def run(self) -> None:
        tree, samples = [self._root], 0
        while not self._stopped.wait(0.025):
            total = 0
            for process in tree:
                with contextlib.suppress(psutil.Error):
                    total += process.memory_info().rss
            if total > self.peak_bytes:
                self.peak_bytes, self.processes = total, len(tree)
            # Listing the tree costs far more than reading its sizes. It comes second, because a
            # child that is just being launched still shows all of its parent's memory.
            if samples % (2 if samples < 32 else 8) == 0:
                with contextlib.suppress(psutil.Error):
                    tree = [self._root, *self._root.children(recursive=True)]
            samples += 1

    def stop(self) -> None:
        self._stopped.set()
        self.join()
