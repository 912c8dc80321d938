"""A run's private folder on HDFS."""

import re
import secrets
import threading
from collections.abc import Mapping, Sequence
from typing import BinaryIO

from pymr.errors import UsageError
from pymr.storage import LOCAL, FileSystem, filesystem, hadoop_conf, is_url, transfer
from pymr.storage.hdfs import Hdfs, default_root

#: The folder on HDFS in which each run makes its own.
STAGING_DIR = "pymr.staging.dir"


class Staging:
    """Its path is the only one that Hadoop sees. The user's paths travel inside its files."""

    def __init__(self, properties: Mapping[str, str], job_id: str) -> None:
        parent = properties.get(STAGING_DIR, "/tmp")
        parent = parent if is_url(parent) else f"{default_root(properties)}/{parent.lstrip('/')}"
        # Nobody else may be able to make it first: what it holds is run, in this user's name.
        self.url = f"{parent.rstrip('/')}/pymr-{job_id}-{secrets.token_hex(8)}"
        files = filesystem(self.url, properties)
        # Hadoop reads a comma, a bracket or a percent sign in a path as syntax.
        if not isinstance(files, Hdfs) or not re.fullmatch(r"[\w:/.@=+-]+", self.url, re.ASCII):
            raise UsageError(f"{STAGING_DIR} must be on HDFS, in letters, digits and / . _ -")
        self.files = files
        #: Once it is set, copying stops.
        self.closing = threading.Event()

    def make(self) -> None:
        self.files.make_folder(self.url.rpartition("/")[0] + "/")
        self.files.make_folder(self.url, mode=0o700)

    def write(self, name: str, content: bytes) -> str:
        with self.files.create(url := f"{self.url}/{name}") as stream:
            stream.write(content)
        return url

    def upload(self, name: str, path: str) -> str:
        self._copy(LOCAL, path, self.files, url := f"{self.url}/{name}")
        return url

    def download(self, url: str, path: str) -> None:
        self._copy(self.files, url, LOCAL, path)

    def _copy(self, source: FileSystem, path: str, target: FileSystem, new_path: str) -> None:
        self._check_open()
        with target.create(new_path) as new:
            self._append(source, path, new)

    def join(self, urls: Sequence[str], url: str) -> None:
        with self.files.create(url) as new:
            for each in urls:
                self._append(self.files, each, new)

    def _append(self, source: FileSystem, path: str, new: BinaryIO) -> None:
        with source.open(path) as old:
            for block in transfer.blocks(old):
                self._check_open()
                new.write(block)

    def _check_open(self) -> None:
        if self.closing.is_set():
            raise InterruptedError("the run was cancelled")

    def read(self, url: str) -> bytes:
        with self.files.open(url) as stream:
            return stream.read()

    def remove(self, url: str = "") -> None:
        if self.files.entry(url := url or self.url):
            self.files.remove(url)

    def hadoop_folder(self, properties: Mapping[str, str], application: str) -> str:
        """Hadoop's own staging folder for a job, which a killed job leaves behind."""
        parent = properties.get("yarn.app.mapreduce.am.staging-dir", "/tmp/hadoop-yarn/staging")
        job = application.replace("application", "job")
        return f"{self.files.root}{parent}/{hadoop_conf.user_name()}/.staging/{job}"
