import secrets
import sys

import pytest

import pymr
from pymr.storage import filesystem
from tests.cluster.cluster import Cluster
from tests.cluster.settings import NAMESERVICE
from tests.remote import seaweed
from tests.remote.contract import names


@pytest.fixture(scope="session")
def cluster():
    seaweed.weed()  # It may have to be fetched, and the cluster's network leads nowhere.
    with Cluster().running() as running:
        yield running


@pytest.fixture
def folder(cluster):
    """The URL of an empty folder on HDFS."""
    url = f"hdfs://{NAMESERVICE}/tests/{secrets.token_hex(4)}"
    filesystem(url, {}).make_folder(url)
    return url


@pytest.fixture
def yarn(cluster):
    """The cluster with this Python on its node. No run may leave its staging folder behind."""
    before = names("hdfs:///tmp")
    yield pymr.Yarn(python=sys.executable)
    assert names("hdfs:///tmp") == before
