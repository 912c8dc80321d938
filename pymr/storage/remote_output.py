"""An output folder on HDFS or in an object store."""

import contextlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from pymr.errors import StorageError, UsageError
from pymr.storage import Entry, filesystem, shown
from pymr.storage.base import base_name
from pymr.storage.fsspec_files import FsspecFiles
from pymr.storage.network import child_of, split_url
from pymr.storage.output import SUCCESS, Output


def remote_output(path: str, conf: Mapping[str, str], overwrite: bool) -> Output:
    kind = RenamedOutput if filesystem(path, conf).renames else CopiedOutput
    return kind(path, conf, overwrite)


class _StagedOutput(Output):
    """Parts are written to a hidden folder beside the output."""

    def __init__(self, path: str, conf: Mapping[str, str], overwrite: bool) -> None:
        if base_name(split_url(path)[1]) in ("", ".", ".."):
            raise UsageError(f"{shown(path)} cannot be an output: name a folder inside it")
        super().__init__(path.rstrip("/"), conf, overwrite)
        #: What `abort` removes. It is empty while the only copy of a whole output is in there.
        self._staging = ""

    def _content(self) -> set[Entry] | None:
        found = self.files.entry(self.path)
        return found and (set(self.files.children(self.path)) if found.is_folder else {found})

    def begin(self, job_id: str) -> str:
        staging = f"{self.path.rpartition('/')[0]}/.pymr-{job_id}"
        self._new = f"{staging}/new"
        try:
            self._replaces = self._content()
            self.check()
            # Written first, it shows at once whether we may write here.
            self.files.create(f"{self._new}/{SUCCESS}").close()
        except OSError as error:
            raise UsageError(self._describe(error)) from None
        self._staging = staging
        return self._new

    def commit(self, part_names: Sequence[str]) -> None:
        try:
            current = self._content()
            if current not in (None, self._replaces):
                raise StorageError(
                    f"the output {shown(self.path)} was written by something else while this job "
                    "ran; that is kept, and this job's output is dropped"
                )
            for entry in self.files.children(self._new):
                if base_name(entry.path) not in (*part_names, SUCCESS):  # A lost attempt left it.
                    self.files.remove(entry.path)
            self._publish(part_names, current)
        except OSError as error:
            kept = "" if self._staging else f". The new one is whole in {shown(self._new)}"
            raise StorageError(self._describe(error) + kept) from None

    @abstractmethod
    def _publish(self, part_names: Sequence[str], old: set[Entry] | None) -> None: ...

    def _describe(self, error: OSError) -> str:
        return f"cannot write the output {shown(self.path)}: {error.strerror}"

    def abort(self) -> None:
        if staging := self._staging:
            self._staging = ""
            with contextlib.suppress(OSError):
                self.files.remove(staging)


class RenamedOutput(_StagedOutput):
    """On HDFS, a rename is the commit."""

    def _publish(self, part_names: Sequence[str], old: set[Entry] | None) -> None:
        if old is None:
            return self.files.rename(self._new, self.path)
        staging, self._staging = self._staging, ""
        self.files.rename(self.path, aside := f"{staging}/old")
        try:
            self.files.rename(self._new, self.path)
        except BaseException:
            self.files.rename(aside, self.path)
            raise
        self._staging = staging


class CopiedOutput(_StagedOutput):
    """In an object store the parts are copied by the server, and `_SUCCESS` is the commit."""

    files: FsspecFiles

    def _publish(self, part_names: Sequence[str], old: set[Entry] | None) -> None:
        def copy(name: str) -> None:
            self.files.copy(child_of(self._new, name), child_of(self.path, name))

        stale = {base_name(entry.path) for entry in old or ()} - set(part_names)
        staging, self._staging = self._staging, ""
        # No reader may take a mixture of two outputs for a whole one.
        for name in sorted(stale, key=lambda name: name != SUCCESS):
            self.files.remove(child_of(self.path, name))
        self.files.make_folder(self.path)
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(copy, part_names))
        copy(SUCCESS)
        self._staging = staging
