import pytest

from tests.cluster.cluster import Cluster


@pytest.fixture(scope="session")
def cluster():
    with Cluster().running() as running:
        yield running
