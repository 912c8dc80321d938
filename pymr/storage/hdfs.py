"""HDFS, through hdfs-native: no JVM."""

import errno
import functools
import os
import posixpath
import re
import socket
import time
from collections.abc import Mapping
from typing import Any, BinaryIO, cast
from urllib.parse import urlsplit

from pymr.errors import UsageError, require
from pymr.storage import hadoop_conf, shown
from pymr.storage.base import Entry, base_name
from pymr.storage.network import Fetch, NetworkFiles, Upload, child_of, split_url

#: For how many seconds to wait for a NameNode to become active.
FAILOVER_WAIT = "pymr.hdfs.failover.seconds"
DEFAULT_PORT = 8020
CONNECT_SECONDS = 3

_JAVA_ERROR = re.compile(r'\w*RPCError\("[\w.]*?([\w$]+)", "(.*?)(?:\\n|"\)$)')
_CODES = {
    "AccessControlException": errno.EACCES,
    "AuthorizationException": errno.EACCES,
    "ParentNotDirectoryException": errno.ENOTDIR,
    "InvalidPathException": errno.EINVAL,
    "DSQuotaExceededException": errno.EDQUOT,
    "NSQuotaExceededException": errno.EDQUOT,
    "StandbyException": errno.ECONNREFUSED,
    "RetriableException": errno.ECONNREFUSED,
    "FileNotFoundError": errno.ENOENT,
    "FileExistsError": errno.EEXIST,
    "IsADirectoryError": errno.EISDIR,
    "OSError": errno.ECONNRESET,
    "DataTransferError": errno.ECONNRESET,
}


def default_root(properties: Mapping[str, str]) -> str:
    """What `hdfs:///` stands for: `fs.defaultFS`, or else the only nameservice."""
    default = properties.get("fs.defaultFS", "")
    if re.match(r"(hdfs|viewfs)://[^/]", default):
        return split_url(default)[0]
    services = hadoop_conf.names(properties, "dfs.nameservices")
    if len(services) != 1:
        raise UsageError(
            "no default HDFS is configured. Set HADOOP_CONF_DIR or the property fs.defaultFS, "
            "or name the NameNode, as in hdfs://host:8020/path"
        )
    return f"hdfs://{services[0]}"


def _namenodes(root: str, properties: Mapping[str, str]) -> list[str]:
    """The `host:port` of each NameNode that `root` may mean."""
    name = root.partition("://")[2]
    key = f"dfs.namenode.rpc-address.{name}"
    keys = [f"{key}.{id_}" for id_ in hadoop_conf.names(properties, f"dfs.ha.namenodes.{name}")]
    if missing := [key for key in keys if key not in properties]:
        raise UsageError(f"the nameservice {name} needs the property {missing[0]}")
    addresses = [properties[key] for key in keys] or [properties.get(key, name)]
    return [each if re.search(r":\d+$", each) else f"{each}:{DEFAULT_PORT}" for each in addresses]


def _inner(url: str) -> str:
    return posixpath.normpath("/" + split_url(url)[1].lstrip("/"))


class Hdfs(NetworkFiles):
    scheme = "HDFS"
    renames = True
    libraries = ("hdfs_native",)

    def __init__(self, root: str, properties: Mapping[str, str]) -> None:
        self._native = require("hdfs_native", "hdfs")
        if "@" in root:
            raise UsageError(f"{shown(root)} takes no user name: set HADOOP_USER_NAME")
        self.root = default_root(properties) if root.endswith("://") else root
        self._properties = properties
        self._namenodes = [] if "viewfs:" in self.root else _namenodes(self.root, properties)
        self._has_answered = False
        url = f"hdfs://{self._namenodes[0]}" if len(self._namenodes) == 1 else self.root
        self._wait = hadoop_conf.number(properties, FAILOVER_WAIT, 60.0)

        def client(tries: int, pause_millis: int) -> Any:
            retries = {
                "dfs.client.failover.max.attempts": str(tries * max(len(self._namenodes), 2)),
                "dfs.client.failover.sleep.base.millis": str(pause_millis),
                "dfs.client.failover.sleep.max.millis": str(pause_millis),
            }
            conf = {**properties, **retries}
            return self.once(root, lambda: self._native.Client(url, conf, os.devnull))

        # Retries are ours, except in the middle of a file, where only the library can go on.
        self._client = client(1, 1)
        self._writer = functools.cache(lambda: client(1 + int(self._wait), 500))

    def diagnose(self, error: Exception) -> tuple[int, str]:
        text = str(error)
        if isinstance(error, OSError) and error.errno:
            return error.errno, error.strerror or text
        if java := _JAVA_ERROR.match(text):
            kind, text = java[1], java[2].replace('\\"', '"')
        elif isinstance(error, RuntimeError):
            kind = text.partition("(")[0]
        else:
            kind = type(error).__name__
        code = _CODES.get(kind, errno.EIO)
        if kind == "StandbyException":
            return code, f"no NameNode is active at {', '.join(self._namenodes)}"
        known = code in (errno.ENOENT, errno.EEXIST)
        return code, os.strerror(code) if known else text.partition("\n")[0]

    def patience(self) -> float:
        # Where nothing has ever listened, the address is wrong, and no failover will mend that.
        return self._wait if self._has_answered else 0

    def _name(self, url: str) -> str:
        """The path inside HDFS, once a NameNode is known to be there."""
        if not self._has_answered:
            self._reach_namenode()
        return _inner(url)

    def _reach_namenode(self) -> None:
        failures = []
        for address in self._namenodes:
            try:
                parts = urlsplit(f"//{address}")
                socket.create_connection((parts.hostname, parts.port or 0), CONNECT_SECONDS).close()
                break
            except OSError as error:
                failures.append(f"{address} ({error.strerror or error})")
        if failures and len(failures) == len(self._namenodes):
            raise OSError(errno.ECONNREFUSED, f"cannot reach a NameNode at {', '.join(failures)}")
        self._has_answered = True

    def real_path(self, path: str) -> str:
        return self.root + _inner(path)

    @staticmethod
    def _describe(url: str, status: Any) -> Entry:
        modified = status.modification_time
        return Entry(url, status.length, status.isdir, modified / 1000, str(modified))

    def status(self, path: str) -> Any:
        """All that HDFS knows of a file, its owner and permissions too."""
        return self.retried(path, lambda: self._client.get_file_info(self._name(path)))

    def entry(self, path: str) -> Entry | None:
        try:
            return self._describe(path, self.status(path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def children(self, path: str) -> list[Entry]:
        found = self.retried(path, lambda: list(self._client.list_status(self._name(path))))
        return [self._describe(child_of(path, base_name(each.path)), each) for each in found]

    def fetcher(self, entry: Entry) -> Fetch:
        reader = self._client.read(self._name(entry.path))
        # A read past the end would panic, and the file may have been cut since it was listed.
        return lambda offset, size: (
            reader.read_range(offset, size) if offset + size <= len(reader) else b""
        )

    def create(self, path: str) -> BinaryIO:
        options = self._native.WriteOptions(overwrite=True, permission=self._masked(0o666))
        if replication := hadoop_conf.number(self._properties, "dfs.replication", 0):
            options.replication = replication
        stream = self.retried(path, lambda: self._writer().create(self._name(path), options))
        upload = Upload(self, path, stream, lambda: self._client.delete(self._name(path)))
        return cast(BinaryIO, upload)

    def _masked(self, mode: int) -> int:
        umask = self._properties.get("fs.permissions.umask-mode", "022")
        if not re.fullmatch("[0-7]+", umask):
            raise UsageError(f"fs.permissions.umask-mode must be octal, such as 022, not {umask}")
        return mode & ~int(umask, 8)

    def make_folder(self, path: str, mode: int = 0o777) -> None:
        self.retried(path, lambda: self._client.mkdirs(self._name(path), self._masked(mode), True))

    def rename(self, source: str, target: str) -> None:
        tries = 0

        def rename() -> None:
            nonlocal tries
            tries += 1
            # A NameNode may have done it, and died before it could answer.
            if tries == 1 or self.entry(source) or not self.entry(target):
                self._client.rename(self._name(source), self._name(target))

        self.retried(target, rename)

    def remove(self, path: str) -> None:
        self.status(path)
        self.retried(path, lambda: self._client.delete(self._name(path), True))

    def move_to_trash(self, path: str) -> bool:
        """False if no trash is kept, or the file is in it already."""

        def move() -> bool:
            try:
                return self._client.trash(self._name(path)) is not None
            except self._native.TrashNotEnabledError:
                return self._move_to_own_trash(path)

        return self.retried(path, move)

    def _move_to_own_trash(self, path: str) -> bool:
        """Hadoop lets a client keep a trash where the NameNode has none. The library does not."""
        trash = f"{self.root}/user/{hadoop_conf.user_name()}/.Trash"
        is_kept = hadoop_conf.number(self._properties, "fs.trash.interval", 0.0) > 0
        if not is_kept or f"{self.real_path(path)}/".startswith(f"{trash}/"):
            return False
        target = f"{trash}/Current{_inner(path)}"
        self.make_folder(target.rpartition("/")[0], mode=0o700)
        self.rename(path, f"{target}{time.time_ns() // 10**6}" if self.entry(target) else target)
        return True
