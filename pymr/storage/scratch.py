"""Private folders that are removed when their run ends, or by the next run if it was killed."""

import contextlib
import fcntl
import os
import re
import shutil
import stat
import threading
from collections.abc import Callable

_NAME = re.compile(r"\.pymr-[0-9a-f]{20}")
# A file, because NFS shares a lock on a folder with no other machine.
_LOCK = "lock"
_live: set["OwnedFolder"] = set()
os.register_at_fork(after_in_child=_live.clear)


def _new_path(parent: str) -> str:
    return os.path.join(parent, f".pymr-{os.urandom(10).hex()}")


def _lock(folder: str, flags: int) -> int:
    descriptor = os.open(f"{folder}/{_LOCK}", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _discard(folder: str, lock: int | None) -> None:
    """Renaming it first keeps out a thread that was left to finish, and may yet write there."""
    with contextlib.suppress(OSError):
        os.rename(folder, renamed := _new_path(os.path.dirname(folder)))
        folder = renamed
    if lock is not None:
        os.close(lock)
    for _ in range(2):  # A file that was being made just then can outlast the first pass.
        shutil.rmtree(folder, ignore_errors=True)


def sweep(parent: str, rescue: Callable[[str], None] | None = None) -> None:
    """Remove this user's folders whose lock has died with their process."""
    try:
        names = os.listdir(parent)
    except PermissionError:
        return
    for name in filter(_NAME.fullmatch, names):
        with contextlib.suppress(OSError):
            status = os.lstat(path := os.path.join(parent, name))
            if stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid():
                lock = _lock(path, fcntl.LOCK_NB)
                try:
                    if rescue:
                        rescue(path)
                    _discard(path, None)
                finally:
                    os.close(lock)


class OwnedFolder:
    """A new folder in `parent` that only this user can enter. A lock marks it as in use."""

    def __init__(self, parent: str) -> None:
        #: Held while the folder's contents must not be removed.
        self.in_use = threading.Lock()
        while True:
            self.path = _new_path(parent)
            os.mkdir(self.path, 0o700)
            try:
                self._lock = _lock(self.path, 0)
            except FileNotFoundError:  # Another run's sweep took the folder before it was locked.
                continue
            except OSError:
                _discard(self.path, None)
                raise
            if os.path.exists(f"{self.path}/{_LOCK}"):
                break
            os.close(self._lock)
        _live.add(self)

    def remove(self) -> None:
        with self.in_use:
            if self in _live:
                _discard(self.path, self._lock)
                _live.discard(self)


def remove_all() -> None:
    """For a process that is about to die."""
    for folder in list(_live):
        folder.remove()
