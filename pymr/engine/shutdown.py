"""Leaving no worker and no scratch behind when the program exits or is terminated."""

import atexit
import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Iterator

from pymr.storage import scratch

_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)
processes: set[subprocess.Popen[bytes]] = set()
os.register_at_fork(after_in_child=processes.clear)
terminating = threading.Event()


def kill(process: subprocess.Popen[bytes]) -> None:
    """Kill a worker and the children that it started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


@atexit.register
def _leave_nothing() -> None:
    for process in list(processes):
        kill(process)
    for process in list(processes):
        with contextlib.suppress(ChildProcessError):
            os.waitpid(process.pid, 0)
    scratch.remove_all()


def _terminate(number: int, _frame: object) -> None:
    if terminating.is_set():  # The clearing up that this interrupts holds the folders' locks.
        return
    terminating.set()
    _leave_nothing()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # A container's first process outlives its own signal.


_guards = 0


@contextlib.contextmanager
def cleaning_up_on_sigterm() -> Iterator[None]:
    """Where SIGTERM or SIGHUP would end the program at once, clear away workers and files first."""
    global _guards
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    for number in _ENDING_SIGNALS:
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _terminate)
    _guards += 1
    try:
        yield
    finally:
        _guards -= 1
        for number in _ENDING_SIGNALS:
            if not _guards and signal.getsignal(number) is _terminate:
                signal.signal(number, signal.SIG_DFL)
