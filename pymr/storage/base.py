"""What pymr asks of a file system."""

from abc import ABC, abstractmethod
from typing import BinaryIO, NamedTuple


def base_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


class Entry(NamedTuple):
    """A file or a folder. `path` is a local path or a whole URL."""

    path: str
    size: int
    is_folder: bool
    #: Seconds since the epoch.
    modified: float
    #: Changes when the file is replaced and, where the store can tell, not when it is appended to.
    identity: str


class FileSystem(ABC):
    """A store of files. Failures are `OSError`s; ones worth retrying are `ConnectionError`s."""

    #: Hadoop's name for it in the File System Counters, such as FILE or HDFS.
    scheme: str
    #: False for an object store, which has no real folders and cannot rename in one step.
    renames: bool

    @abstractmethod
    def entry(self, path: str) -> Entry | None:
        """What is at `path`, or None."""

    @abstractmethod
    def real_path(self, path: str) -> str:
        """The one spelling that all the names of a place share."""

    @abstractmethod
    def children(self, path: str) -> list[Entry]:
        """The entries directly inside a folder, in any order."""

    @abstractmethod
    def glob(self, pattern: str) -> list[Entry]:
        """The entries that match, in any order."""

    @abstractmethod
    def open(self, path: str) -> BinaryIO:
        """A seekable stream whose `readinto` fetches only the range asked for."""

    @abstractmethod
    def create(self, path: str) -> BinaryIO:
        """A stream that writes the file anew. The file is complete once it is closed."""

    @abstractmethod
    def make_folder(self, path: str) -> None:
        """Make a folder and its parents, unless they exist."""

    @abstractmethod
    def rename(self, source: str, target: str) -> None:
        """Move in one step, or raise `FileExistsError` if `target` exists."""

    @abstractmethod
    def remove(self, path: str) -> None:
        """Delete a file, or a folder with all that it holds."""
