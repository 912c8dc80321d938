"""Where bytes live: this machine's disks, HDFS and object stores."""

import re
from collections.abc import Mapping

from pymr.storage.base import Entry, FileSystem
from pymr.storage.local import LocalFiles

__all__ = ["LOCAL", "Entry", "FileSystem", "filesystem", "is_url", "shown", "without_file_scheme"]

LOCAL = LocalFiles()
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


def is_url(path: str) -> bool:
    return "://" in path and _URL.match(path) is not None


def without_file_scheme(path: str) -> str:
    return path.removeprefix("file://")


def shown(path: str) -> str:
    """A path as messages may show it: a URL loses its credentials and its query."""
    query = "" if path.startswith(("hdfs:", "viewfs:")) else r"|\?[^/]*=.*"  # There ? is a letter.
    return re.sub(r"(?<=://)[^/]*@" + query, "", path) if is_url(path) else path


def filesystem(path: str, conf: Mapping[str, str]) -> FileSystem:
    """The store that holds `path`. `conf` has Hadoop properties that override its files."""
    if not is_url(path):
        return LOCAL
    from pymr.storage.remote import connect

    return connect(path, conf)
