"""A run's working folder, `sys.path` and variables, as a shared worker takes them on."""

import importlib
import importlib.machinery
import os
import sys
import time
from typing import NamedTuple

_LIBRARY_FOLDERS = (
    os.path.dirname(os.__file__) + os.sep,
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
)


class Environment(NamedTuple):
    folder: str
    path: list[str]
    variables: dict[str, str]

    @classmethod
    def current(cls) -> "Environment":
        path = [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]
        return cls(os.getcwd(), path, {**os.environ, "PYTHONHASHSEED": "0"})

    def enter(self) -> None:
        os.chdir(self.folder)
        sys.path[:] = self.path
        importlib.invalidate_caches()
        if os.environ != self.variables:
            os.environ.clear()
            os.environ.update(self.variables)
            time.tzset()


def _version(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


class UserModules:
    """The user's own modules in a worker. An earlier run's must not stand in for a later one's."""

    def __init__(self) -> None:
        self._seen = set(sys.modules)
        self._files: dict[str, tuple[str, tuple[int, int] | None]] = {}

    def note_new(self, since: int) -> None:
        """Note what was imported after the time `since`, in nanoseconds."""
        for name in sys.modules.keys() - self._seen:
            self._seen.add(name)
            file = getattr(getattr(sys.modules[name], "__spec__", None), "origin", None) or ""
            installed = file.startswith(_LIBRARY_FOLDERS) or "-packages/" in file
            if file.endswith(".py") and not installed:
                version = _version(file)  # One saved meanwhile may not be the one that was read.
                self._files[name] = file, version if version and version[0] < since else None

    def _is_stale(self, name: str) -> bool:
        file, version = self._files[name]
        if _version(file) != version:
            return True
        package = name.rpartition(".")[0]
        folders = getattr(sys.modules.get(package), "__path__", []) if package else None
        found = importlib.machinery.PathFinder.find_spec(name, folders)
        if found is None:  # A finder such as an editable install's gave it.
            return False
        return found.origin != file

    def drop_if_stale(self) -> bool:
        """Forget them all if one has changed, or if `sys.path` now leads to another."""
        if not any(map(self._is_stale, self._files)):
            return False
        packages = {name.partition(".")[0] for name in self._files}
        for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
            del sys.modules[name]
            self._seen.discard(name)
        self._files.clear()
        return True
