"""What jobs do to their workers in these tests. Workers import it, so it stays light."""

import ctypes
import os
import signal
import time
from pathlib import Path


def first_time(mark):
    """True for one caller only, among all processes."""
    try:
        os.close(os.open(mark, os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True


def send(name):
    os.kill(os.getpid(), getattr(signal, name))
    time.sleep(600)


def segfault():
    ctypes.string_at(0)


def spin_in_c():
    """Never returns, frees the GIL or lets a signal handler run."""
    sum(range(1 << 62))


def note_pid(folder, pid=None):
    Path(folder, str(pid or os.getpid())).touch()


def stick(folder):
    """Start a child, note both process ids in `folder`, and never come back."""
    note_pid(folder, os.posix_spawnp("sleep", ["sleep", "600"], os.environ))
    note_pid(folder)
    spin_in_c()
