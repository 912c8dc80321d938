import secrets

import pytest

from tests.remote.seaweed import Seaweed, weed


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Seaweed(weed(), tmp_path_factory.mktemp("seaweed")) as running:
        yield running


@pytest.fixture
def bucket(server, monkeypatch):
    """The URL of an empty bucket, which the environment gives access to."""
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    monkeypatch.delenv("AWS_SESSION_TOKEN", raising=False)
    monkeypatch.delenv("HADOOP_CONF_DIR", raising=False)
    name = f"test-{secrets.token_hex(4)}"
    server.client().mkdir(name)
    return f"s3://{name}"
