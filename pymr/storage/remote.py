"""Finds the store behind a URL."""

import functools
import os
from collections.abc import Mapping

from pymr.storage import hadoop_conf
from pymr.storage.network import NetworkFiles, split_url

HDFS_SCHEMES = ("hdfs", "viewfs")


def connect(path: str, conf: Mapping[str, str]) -> NetworkFiles:
    """The store that holds the URL `path`. Connections are kept, and shared between threads."""
    # A warm worker may serve runs whose environments name different clusters or users.
    environment = [item for item in os.environ.items() if item[0].startswith(("HADOOP_", "AWS_"))]
    return _connect(split_url(path)[0], frozenset(conf.items()), frozenset(environment))


@functools.lru_cache(maxsize=32)
def _connect(root: str, conf: frozenset[tuple[str, str]], _environment: object) -> NetworkFiles:
    properties = hadoop_conf.load(dict(conf))
    if root.partition("://")[0] in HDFS_SCHEMES:
        from pymr.storage.hdfs import Hdfs

        return Hdfs(root, properties)
    from pymr.storage.fsspec_files import FsspecFiles

    return FsspecFiles(root, properties)
