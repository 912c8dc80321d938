"""Where bytes live: this machine's disks, HDFS and object stores."""

import os
import re
from collections.abc import Mapping

from pymr.storage.base import Entry, FileSystem
from pymr.storage.local import LocalFiles

__all__ = ["LOCAL", "Entry", "FileSystem", "filesystem", "is_url", "plain_path", "shown"]

LOCAL = LocalFiles()
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


def is_url(path: str) -> bool:
    return "://" in path and _URL.match(path) is not None


def plain_path(given: str | os.PathLike[str]) -> str:
    """A path with no `file://`, and with the home folder for `~/`, which no shell has seen."""
    path = os.fspath(given)
    return os.path.expanduser(path) if path.startswith("~/") else path.removeprefix("file://")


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
