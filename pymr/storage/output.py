"""An output folder, which appears whole and flushed or not at all."""

import contextlib
import errno
import fcntl
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from pymr._system import exchange
from pymr.errors import StorageError, UsageError
from pymr.storage import filesystem, shown
from pymr.storage.base import base_name
from pymr.storage.scratch import OwnedFolder, sweep
from pymr.storage.streams import OUTPUT_SETTING, write_failure

SUCCESS = "_SUCCESS"
# Hadoop keeps a hidden checksum file beside each of its own.
_JOB_FILE = re.compile(r"\.?(_SUCCESS|part-([mr]-)?\d{5,}(?P<suffix>(\.[a-z0-9]+)*?))(\.crc)?")

_LOST_THE_RACE = (errno.EAGAIN, errno.EEXIST, errno.ENOTEMPTY, errno.ENOENT)


class Output(ABC):
    """The steps are `begin`, `flush` and `commit`; `abort` ends any run that began."""

    def __init__(self, path: str, conf: Mapping[str, str], overwrite: bool) -> None:
        self.path, self.overwrite = path, overwrite
        self.files = filesystem(path, conf)

    def check(self) -> None:
        """Refuse a place that holds something, unless it is a job's output to overwrite."""
        found, name = self.files.entry(self.path), shown(self.path)
        if found is None:
            return
        if not self.overwrite:
            raise UsageError(
                f"the output {name} already exists: choose another, "
                "or replace it with overwrite=True (--overwrite)"
            )
        if not found.is_folder:
            raise UsageError(f"will not overwrite {name}: it is a file, not a job's output")
        names, by_suffix = [], {}
        for child in self.files.children(self.path):
            names.append(base_name(child.path))
            match = _JOB_FILE.fullmatch(names[-1])
            if child.is_folder or os.path.islink(child.path) or not match:
                raise UsageError(f"will not overwrite {name}: no job wrote its {names[-1]!r}")
            if match["suffix"] is not None:
                by_suffix[match["suffix"]] = names[-1]
        # Where nothing can be renamed, an overwrite that died may have left two kinds of part.
        if len(by_suffix) > 1 and self.files.renames:
            both = " and ".join(map(repr, sorted(by_suffix.values())))
            raise UsageError(f"will not overwrite {name}: no one job wrote {both}")
        if names and SUCCESS not in names and self.files.renames:
            raise UsageError(f"will not overwrite {name}: with no {SUCCESS}, no job finished it")

    @abstractmethod
    def begin(self, job_id: str) -> str:
        """Check the place, and return the folder into which the parts are written."""

    def flush(self, part_names: Sequence[str]) -> None:  # noqa: B027
        """Wait until the parts are durable, where closing them did not."""

    @abstractmethod
    def commit(self, part_names: Sequence[str]) -> None: ...

    @abstractmethod
    def abort(self) -> None:
        """Remove whatever is not committed."""


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _restore(staging: str) -> None:
    """Put back an output that was moved aside by a run that then died."""
    aside = os.path.join(staging, "old")
    is_half_done = os.path.isdir(aside) and os.path.isdir(os.path.join(staging, "new"))
    for name in os.listdir(aside) if is_half_done else ():
        if not os.path.lexists(place := os.path.join(os.path.dirname(staging), name)):
            os.rename(os.path.join(aside, name), place)


class LocalOutput(Output):
    """Parts are staged in a hidden folder beside the output, and renamed into place."""

    def __init__(self, path: str, conf: Mapping[str, str], overwrite: bool) -> None:
        super().__init__(os.path.realpath(path), conf, overwrite)
        self._parent = os.path.dirname(self.path)
        self._staging: OwnedFolder | None = None

    def _version(self) -> tuple[int, int] | None:
        with contextlib.suppress(FileNotFoundError):
            status = os.lstat(self.path)
            return status.st_ino, status.st_mtime_ns
        return None

    def begin(self, job_id: str) -> str:
        self._base = self._parent
        while not os.path.exists(self._base):  # Missing parents are made only on success.
            self._base = os.path.dirname(self._base)
        try:
            sweep(self._base, _restore)
            self._replaces = self._version()
            self.check()
            if os.path.ismount(self.path):
                raise UsageError(f"{self.path} is a mount point: name a folder inside it")
            if self._replaces and not os.access(self.path, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            self._staging = OwnedFolder(self._base)
            self._new = os.path.join(self._staging.path, "new")
            os.mkdir(self._new)
        except OSError as error:
            self.abort()
            raise UsageError(str(write_failure(error, self.path, OUTPUT_SETTING))) from None
        return self._new

    def flush(self, part_names: Sequence[str]) -> None:
        try:
            open(os.path.join(self._new, SUCCESS), "w").close()
            for name in (*part_names, SUCCESS, ""):
                _sync(os.path.join(self._new, name))
        except OSError as error:
            raise write_failure(error, self.path, OUTPUT_SETTING) from None

    def commit(self, part_names: Sequence[str]) -> None:
        assert self._staging
        try:
            os.makedirs(self._parent, exist_ok=True)
            with self._staging.in_use:
                if not self._take_place(self._staging.path):
                    raise StorageError(
                        f"the output {self.path} was written by something else while this job "
                        "ran; that is kept, and this job's output is dropped"
                    )
            folder = self.path
            while folder != self._base:
                _sync(folder := os.path.dirname(folder))
        except OSError as error:
            raise write_failure(error, self.path, OUTPUT_SETTING) from None

    def _take_place(self, staging: str) -> bool:
        """Returns False if a rival came first. It waits for nobody, so it cannot hang."""
        try:
            if self._version() is None:
                os.rename(self._new, self.path)  # Fails on a rival's, which is never empty.
                return True
            old = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                fcntl.flock(old, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if self._version() != self._replaces:
                    return False
                self._replace(staging)
                return True
            finally:
                os.close(old)
        except OSError as error:
            if error.errno in _LOST_THE_RACE and os.path.isdir(self._new):
                return False
            raise

    def _replace(self, staging: str) -> None:
        os.chmod(self._new, os.stat(self.path).st_mode)  # A private output stays private.
        try:
            exchange(self._new, self.path)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
                raise
            # Network file systems cannot swap. A crash between the renames is mended by `sweep`.
            os.mkdir(aside := os.path.join(staging, "old"))
            try:
                os.rename(self.path, os.path.join(aside, os.path.basename(self.path)))
                os.rename(self._new, self.path)
            finally:
                _restore(staging)

    def abort(self) -> None:
        if self._staging:
            self._staging.remove()
