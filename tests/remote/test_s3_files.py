import pytest

from tests.remote.contract import StoreContract


@pytest.fixture
def folder(bucket):
    return f"{bucket}/folder"


class TestS3(StoreContract):
    pass
