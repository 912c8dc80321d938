"""Private folders that are removed when their run ends, or by the next run if it was killed."""

import contextlib
import fcntl
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator

_NAME = re.compile(r"\.pymr-[0-9a-f]{24}")
_live: set["OwnedFolder"] = set()


def _lock(path: str, flags: int) -> int:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


@contextlib.contextmanager
def locked(folder: str, flags: int = 0) -> Iterator[int]:
    descriptor = _lock(folder, flags)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def sweep(parent: str, rescue: Callable[[str], None] | None = None) -> None:
    """Remove this user's folders whose lock has died with their process."""
    for name in filter(_NAME.fullmatch, os.listdir(parent)):
        path = os.path.join(parent, name)
        with contextlib.suppress(OSError), locked(path, fcntl.LOCK_NB) as descriptor:
            if os.fstat(descriptor).st_uid == os.geteuid():
                if rescue:
                    rescue(path)
                shutil.rmtree(path)


class OwnedFolder:
    """A new folder in `parent` that only this user can enter. A lock marks it as in use."""

    def __init__(self, parent: str) -> None:
        #: Held while the folder's contents must not be removed.
        self.in_use = threading.Lock()
        self._owner = os.getpid()
        while True:
            self.path = os.path.join(parent, f".pymr-{os.urandom(12).hex()}")
            os.mkdir(self.path, 0o700)
            # Another run's sweep can take the folder before it is locked.
            with contextlib.suppress(FileNotFoundError):
                self._descriptor = _lock(self.path, 0)
                if os.path.isdir(self.path):
                    break
                os.close(self._descriptor)
        _live.add(self)

    def remove(self) -> None:
        with self.in_use:
            if self in _live and self._owner == os.getpid():
                shutil.rmtree(self.path, ignore_errors=True)
                os.close(self._descriptor)
                _live.discard(self)


def remove_all() -> None:
    """For a process that is about to die."""
    for folder in list(_live):
        folder.remove()
