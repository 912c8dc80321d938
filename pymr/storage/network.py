"""What all stores across a network share: retries, errors without secrets, ranged reads, globs."""

import contextlib
import errno
import fnmatch
import glob
import io
import os
import random
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO, TypeVar, cast

from pymr.errors import Error
from pymr.storage import shown
from pymr.storage.base import Entry, FileSystem, base_name

T = TypeVar("T")
#: Reads `size` bytes from an offset.
Fetch = Callable[[int, int], bytes]


def split_url(url: str) -> tuple[str, str]:
    """`scheme://authority`, and the path. As in Hadoop, a path is taken as written: no escapes."""
    scheme, _, rest = url.partition("://")
    authority, _, path = rest.partition("/")
    return f"{scheme}://{authority}", f"/{path}"


def child_of(folder: str, name: str) -> str:
    root, path = split_url(folder)
    return f"{root}{path.rstrip('/')}/{name}"


class NetworkFiles(FileSystem):
    #: The modules that another machine needs to reach this store.
    libraries: Sequence[str]

    @abstractmethod
    def diagnose(self, error: Exception) -> tuple[int, str]:
        """The `errno` that a client library's error amounts to, and its cause in a line."""

    @abstractmethod
    def patience(self) -> float:
        """For how many seconds a broken connection is worth trying again."""

    @abstractmethod
    def fetcher(self, entry: Entry) -> Fetch:
        """Open a file for ranged reads."""

    def once(self, path: str, action: Callable[[], T]) -> T:
        """Do something that cannot be repeated, and fail as the `FileSystem` interface does."""
        try:
            return action()
        except Error:
            raise
        except Exception as error:
            code, cause = self.diagnose(error)
        # Raised out here, so that the library's error, which may hold credentials, is not chained.
        raise OSError(code, cause, shown(path))

    def retried(self, path: str, action: Callable[[], T]) -> T:
        first_failure = None
        pause = 0.1
        while True:
            try:
                return self.once(path, action)
            except ConnectionError:
                first_failure = first_failure or time.monotonic()
                if time.monotonic() - first_failure >= self.patience():
                    raise
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, 2)

    def open(self, path: str) -> BinaryIO:
        entry = self.entry(path)
        if entry is None or entry.is_folder:
            code = errno.EISDIR if entry else errno.ENOENT
            raise OSError(code, os.strerror(code), shown(path))
        return cast(BinaryIO, RangeReader(self, entry))

    def glob(self, pattern: str) -> list[Entry]:
        root, path = split_url(pattern)
        matches = self._matches(root + "/", [name for name in path.split("/") if name])
        return list({entry.path: entry for entry in matches}.values())

    def _matches(self, folder: str, names: list[str]) -> Iterator[Entry]:
        """Match as `glob` does on a local disk, listing only the folders that could match."""
        while names and not glob.has_magic(names[0]):
            folder, names = child_of(folder, names[0]), names[1:]
        if not (entry := self.entry(folder)):
            return
        if not names:
            yield entry
        elif entry.is_folder:
            wanted, rest = names[0], names[1:]
            if wanted == "**":
                yield from self._matches(folder, rest)
            for child in self.children(folder):
                name = base_name(child.path)
                if name.startswith(".") > wanted.startswith("."):
                    continue
                if wanted == "**" and child.is_folder:
                    yield from self._matches(child.path, names)
                elif fnmatch.fnmatchcase(name, wanted):
                    if not rest:
                        yield child
                    elif child.is_folder:
                        yield from self._matches(child.path, rest)


class RangeReader(io.RawIOBase):
    """Reads one version of a file, across broken connections."""

    def __init__(self, files: NetworkFiles, entry: Entry) -> None:
        self._files = files
        self._entry = entry
        self._position = 0
        self._fetch: Fetch | None = files.retried(entry.path, lambda: files.fetcher(entry))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._entry.size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "cannot seek before the start", shown(self._entry.path))
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        left = self._entry.size - self._position
        size = left if size is None or size < 0 else min(size, left)
        if size <= 0:
            return b""
        data = self._files.retried(self._entry.path, lambda: self._read(size))
        self._position += size
        return data

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        data = self.read(len(target))
        target[: len(data)] = data
        return len(data)

    def _read(self, size: int) -> bytes:
        fetch, self._fetch = self._fetch, None
        if fetch is None:
            now = self._files.entry(self._entry.path)
            if now is None or now.identity != self._entry.identity:
                raise OSError(errno.ESTALE, "the file was replaced while it was being read")
            fetch = self._files.fetcher(self._entry)
        data = fetch(self._position, size)
        if len(data) != size:
            raise OSError(errno.EIO, f"asked for {size} bytes and got {len(data)}")
        self._fetch = fetch
        return data


class Upload(io.RawIOBase):
    """Writes a file. Only `close` completes it: one left by an exception, or dropped, is not."""

    def __init__(self, files: NetworkFiles, path: str, stream: Any, discard: Callable[[], object]):
        self._files = files
        self._path = path
        self._stream = stream
        self._discard = discard
        self._written = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._written

    def write(self, data: Any) -> int:
        # hdfs-native takes anything but `bytes` one byte at a time.
        block = bytes(data)
        self._files.once(self._path, lambda: self._stream.write(block))
        self._written += len(block)
        return len(block)

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._files.once(self._path, self._stream.close)

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self._abandon()

    def __del__(self) -> None:
        self._abandon()

    def _abandon(self) -> None:
        if not self.closed:
            super().close()
            with contextlib.suppress(OSError):
                self._files.once(self._path, self._discard)
