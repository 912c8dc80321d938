import secrets

import pytest

from pymr.storage import filesystem
from tests.cluster.cluster import Cluster
from tests.cluster.settings import NAMESERVICE


@pytest.fixture(scope="session")
def cluster():
    with Cluster().running() as running:
        yield running


@pytest.fixture
def folder(cluster):
    """The URL of an empty folder on HDFS."""
    url = f"hdfs://{NAMESERVICE}/tests/{secrets.token_hex(4)}"
    filesystem(url, {}).make_folder(url)
    return url
