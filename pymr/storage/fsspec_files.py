"""S3, and every other store that fsspec knows."""

import contextlib
import errno
import os
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any, BinaryIO, cast
from urllib.parse import unquote

from pymr.errors import UsageError, require
from pymr.storage import hadoop_conf, shown
from pymr.storage.base import Entry, base_name
from pymr.storage.network import Fetch, NetworkFiles, Upload, child_of

S3_SCHEMES = ("s3", "s3a")
#: For how many seconds a broken connection is tried again.
RETRY_WAIT = "pymr.remote.retry.seconds"

_S3_OPTIONS = {
    "fs.s3a.access.key": "key",
    "fs.s3a.secret.key": "secret",
    "fs.s3a.session.token": "token",
    "fs.s3a.endpoint": "endpoint_url",
}
_SECRET_NAME = re.compile(r"access.key|secret|token|password", re.IGNORECASE)
_URL = re.compile(r"\w+://[^\s'\"]+")
_CODES: dict[type, int] = {FileNotFoundError: errno.ENOENT, FileExistsError: errno.EEXIST}
#: The libraries under fsspec share no base class for a broken connection, only such names.
_BROKEN = re.compile("Connect|Timeout|Payload|IncompleteRead|ResponseStreaming")


def _s3_options(properties: Mapping[str, str]) -> dict[str, Any]:
    """Hadoop's S3A properties, where they are set. The AWS library finds the rest as usual."""
    options: dict[str, Any] = {
        option: properties[name] for name, option in _S3_OPTIONS.items() if properties.get(name)
    }
    if "://" not in options.get("endpoint_url", "://"):
        secure = properties.get("fs.s3a.connection.ssl.enabled") != "false"
        options["endpoint_url"] = f"http{'s' * secure}://{options['endpoint_url']}"
    if region := properties.get("fs.s3a.endpoint.region"):
        options["client_kwargs"] = {"region_name": region}
    # Only the library can send a piece of an upload again. More tries would multiply ours.
    return {**options, "config_kwargs": {"retries": {"total_max_attempts": 3, "mode": "standard"}}}


def _first(info: Mapping[str, Any], *names: str) -> Any:
    return next((info[name] for name in names if info.get(name)), None)


class FsspecFiles(NetworkFiles):
    renames = False

    def __init__(self, root: str, properties: Mapping[str, str]) -> None:
        scheme, _, authority = root.partition("://")
        self.scheme = scheme.upper()
        self._patience = hadoop_conf.number(properties, RETRY_WAIT, 10.0)
        password = authority.rpartition("@")[0].partition(":")[2]
        settings = [*properties.items(), *os.environ.items()]
        secrets = [value for name, value in settings if _SECRET_NAME.search(name) and value[5:]]
        self._secrets = sorted({password, unquote(password), *secrets} - {""}, key=len)[::-1]
        options: dict[str, Any] = {"use_listings_cache": False, "skip_instance_cache": True}
        if scheme in S3_SCHEMES:
            require("s3fs", "s3")
            if re.search("[:@]", authority):
                raise UsageError(
                    "an S3 URL takes no credentials. Set AWS_ACCESS_KEY_ID and "
                    "AWS_SECRET_ACCESS_KEY, or fs.s3a.access.key and fs.s3a.secret.key"
                )
            options |= _s3_options(properties)
        fsspec = require("fsspec", "remote")
        try:
            fsspec.get_filesystem_class(scheme)
        except (ImportError, ValueError) as error:
            raise UsageError(f"cannot open {scheme}:// URLs: {error}") from None
        self._store = self.once(root, lambda: fsspec.core.url_to_fs(f"{root}/", **options)[0])
        self.libraries = ["fsspec", type(self._store).__module__]
        if scheme in S3_SCHEMES:
            self._store.retries = 2

    def diagnose(self, error: Exception) -> tuple[int, str]:
        # fsspec's HTTP store reports every failure as a missing file, with the true one as cause.
        if isinstance(error, FileNotFoundError) and _is_broken(error.__cause__):
            error = cast(Exception, error.__cause__)
        if code := _CODES.get(type(error)):
            return code, os.strerror(code)
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        cause = _URL.sub(lambda url: shown(url[0]), cause)
        for secret in self._secrets:
            cause = cause.replace(secret, "***")
        if _is_broken(error):
            return errno.ECONNRESET, cause
        if isinstance(error, PermissionError):
            return errno.EACCES, cause
        return getattr(error, "errno", None) or errno.EIO, cause

    def patience(self) -> float:
        return self._patience

    def _name(self, url: str) -> str:
        name: str = self._store._strip_protocol(url)
        return name

    def real_path(self, path: str) -> str:
        return re.sub("^s3a:", "s3:", path)

    @staticmethod
    def _describe(url: str, info: Mapping[str, Any]) -> Entry:
        modified = _first(info, "LastModified", "mtime", "last_modified", "created")
        if isinstance(modified, datetime):
            modified = modified.timestamp()
        seconds = float(modified) if isinstance(modified, int | float) else 0.0
        identity = str(_first(info, "ETag", "etag", "generation") or int(seconds)).strip('"')
        is_folder = info["type"] == "directory"
        if info.get("size") is None and not is_folder:
            raise UsageError(f"{shown(url)} does not tell its size, so it cannot be split")
        return Entry(url, info.get("size") or 0, is_folder, seconds, identity)

    def entry(self, path: str) -> Entry | None:
        try:
            info = self.retried(path, lambda: self._store.info(self._name(path)))
        except (FileNotFoundError, NotADirectoryError):
            return None
        return self._describe(path, info)

    def children(self, path: str) -> list[Entry]:
        name = self._name(path)
        found = self.retried(path, lambda: self._store.ls(name, detail=True))
        return [
            self._describe(child_of(path, base_name(info["name"])), info)
            for info in found
            # Some tools mark a folder with an empty object of its own name.
            if info["name"].strip("/") != name.strip("/")
        ]

    def fetcher(self, entry: Entry) -> Fetch:
        stream = self._store.open(self._name(entry.path), "rb", cache_type="none")

        def fetch(offset: int, size: int) -> bytes:
            stream.seek(offset)
            data: bytes = stream.read(size)
            return data

        return fetch

    def create(self, path: str) -> BinaryIO:
        self.make_folder(path.rpartition("/")[0])
        stream = self.retried(path, lambda: self._store.open(self._name(path), "wb"))

        def discard() -> None:
            if hasattr(stream, "forced"):  # It is buffered, and nothing shows until it is closed.
                stream.discard()
                stream.closed = True
            else:
                stream.close()
                self._store.rm(self._name(path))

        return cast(BinaryIO, Upload(self, path, stream, discard))

    def make_folder(self, path: str) -> None:
        # S3 has no folders, and fsspec would take this as a wish for a new bucket.
        if self.scheme.lower() not in S3_SCHEMES:
            self.retried(path, lambda: self._store.makedirs(self._name(path), exist_ok=True))

    def copy(self, source: str, target: str) -> None:
        """Copy a file inside the store, replacing `target`."""
        self.retried(target, lambda: self._store.cp_file(self._name(source), self._name(target)))

    def rename(self, source: str, target: str) -> None:
        raise OSError(errno.ENOTSUP, "this store cannot rename in one step", shown(source))

    def remove(self, path: str) -> None:
        # File by file, because fsspec's own `rm` reads a name with * or [ as a pattern.
        if not (entry := self.entry(path)):
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), shown(path))
        self._remove(entry)

    def _remove(self, entry: Entry) -> None:
        name = self._name(entry.path)
        if not entry.is_folder:
            self.retried(entry.path, lambda: self._store.rm_file(name))
            return
        for child in self.children(entry.path):
            self._remove(child)
        if self.scheme.lower() not in S3_SCHEMES:
            with contextlib.suppress(FileNotFoundError):
                self.retried(entry.path, lambda: self._store.rmdir(name))
        elif "/" in name:
            bucket, _, key = name.partition("/")
            marker = {"Bucket": bucket, "Key": f"{key}/"}
            self.retried(entry.path, lambda: self._store.call_s3("delete_object", **marker))


def _is_broken(error: BaseException | None) -> bool:
    """Whether the connection failed or the server is overloaded, so that a retry may succeed."""
    status = getattr(error, "status", None)
    busy = getattr(error, "errno", None) in (errno.EBUSY, getattr(errno, "EREMOTEIO", errno.EBUSY))
    if busy or status in (429, 500, 502, 503, 504):
        return True
    return any(_BROKEN.search(kind.__name__) for kind in type(error).__mro__)
