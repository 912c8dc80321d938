"""This machine's files."""

import errno
import os
import stat
from typing import BinaryIO

from pymr.storage.base import Entry, FileSystem


def describe(path: str, status: os.stat_result) -> Entry:
    """The entry for a file. Pipes and devices have no length, which a size of -1 stands for."""
    is_folder = stat.S_ISDIR(status.st_mode)
    size = status.st_size if is_folder or stat.S_ISREG(status.st_mode) else -1
    return Entry(path, size, is_folder, status.st_mtime, f"{status.st_dev}:{status.st_ino}")


class LocalFiles(FileSystem):
    scheme = "FILE"
    renames = True

    def entry(self, path: str) -> Entry | None:
        try:
            return describe(path, os.stat(path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def real_path(self, path: str) -> str:
        return os.path.realpath(path)

    def children(self, path: str) -> list[Entry]:
        with os.scandir(path) as found:
            # A hidden link may dangle, as an editor's lock does, without spoiling the listing.
            return [
                describe(child.path, child.stat(follow_symlinks=child.name[0] not in "._"))
                for child in found
            ]

    def glob(self, pattern: str) -> list[Entry]:
        import glob

        return [describe(path, os.stat(path)) for path in glob.glob(pattern, recursive=True)]

    def open(self, path: str) -> BinaryIO:
        return open(path, "rb", buffering=0)

    def create(self, path: str) -> BinaryIO:
        return open(path, "wb")

    def make_folder(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def rename(self, source: str, target: str) -> None:
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target)
        os.rename(source, target)

    def remove(self, path: str) -> None:
        if os.path.isdir(path) and not os.path.islink(path):
            import shutil  # Like glob, it would slow the start of every worker.

            shutil.rmtree(path)
        else:
            os.unlink(path)
