import contextlib
import logging
import random
import time
import traceback

import pytest

import pymr
from pymr.storage import filesystem
from pymr.storage.fsspec_files import FsspecFiles
from tests.remote import seaweed
from tests.remote.commands import FsCommands, LocalJobs, command, count_words, parts
from tests.remote.contract import StoreContract, get, names, put
from tests.remote.relay import Relay


@pytest.fixture
def folder(bucket):
    return f"{bucket}/folder"


class TestS3(StoreContract, FsCommands, LocalJobs):
    pass


def test_a_read_fetches_only_its_range_and_survives_broken_connections(server, folder):
    put(f"{folder}/data", data := random.Random(3).randbytes(16 << 20))
    with contextlib.closing(Relay(server.port, cuts=4, after=100_000)) as relay:
        files = filesystem(folder, {"fs.s3a.endpoint": relay.url})
        with files.open(f"{folder}/data") as stream:
            stream.seek(5 << 20)
            assert stream.read(1 << 20) == data[5 << 20 : 6 << 20]
    assert relay.cuts == 0
    assert relay.bytes_back < 2 << 20


def test_a_file_of_several_upload_pieces(folder):
    put(f"{folder}/data", data := random.Random(4).randbytes(1 << 20) * 120)
    assert get(f"{folder}/data") == data


def test_a_commit_cut_short_has_no_success_and_keeps_the_new_output(folder, monkeypatch):
    out = f"{folder}/out"
    pymr.run_sync(count_words(reducers=3), pymr.Items(["old"]), out)

    def refuse(*_):
        raise OSError(5, "the store is down")

    monkeypatch.setattr(FsspecFiles, "copy", refuse)
    with pytest.raises(pymr.StorageError, match="whole in") as failure:
        pymr.run_sync(count_words(), pymr.Items(["new"]), out, overwrite=True)
    assert "_SUCCESS" not in names(out)
    kept = str(failure.value).split()[-1]
    assert names(kept) == parts(1)
    assert get(f"{kept}/part-r-00000") == b"new\t1\n"


def test_hadoops_properties_give_the_endpoint_and_the_keys(server, folder, monkeypatch):
    put(f"{folder}/file", b"data")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-this-one")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{seaweed.free_ports(1)[0]}")
    properties = {
        "endpoint": f"127.0.0.1:{server.port}",
        "connection.ssl.enabled": "false",
        "access.key": seaweed.KEY,
        "secret.key": seaweed.SECRET,
    }
    flags = [f"-Dfs.s3a.{name}={value}" for name, value in properties.items()]
    assert command("fs", *flags, "-cat", f"s3a{folder[2:]}/file").stdout == b"data"


def failure_of(caplog, source, output):
    """All that a failing run lets anyone see."""
    with caplog.at_level(logging.INFO), pytest.raises(pymr.Error) as failure:
        pymr.run_sync(count_words(), source, output)
    return "".join(traceback.format_exception(failure.value)) + caplog.text


def test_a_wrong_secret_is_refused_and_not_shown(folder, monkeypatch, caplog):
    put(f"{folder}/in", b"a")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret := "wrong" + "-secret")
    shown = failure_of(caplog, f"{folder}/in", None)
    assert f"{folder}/in" in shown
    assert secret not in shown and seaweed.KEY not in shown


def test_a_denied_output_is_refused_before_any_work(folder, monkeypatch, caplog):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", seaweed.READER_KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", seaweed.READER_SECRET)
    shown = failure_of(caplog, pymr.Items(["a"]), f"{folder}/out")
    assert f"UsageError: cannot write the output {folder}/out: Access Denied" in shown
    assert seaweed.READER_SECRET not in shown


def test_credentials_in_a_url_are_not_shown(server, bucket, caplog):
    password = "hunter" + "2"
    assert "takes no credentials" in failure_of(caplog, f"s3://key:{password}@b/in", None)
    url = f"http://ann:{password}@127.0.0.1:{server.port}/{bucket[5:]}/in?token={password}"
    for source in (f"s3://key:{password}@b/in", url):
        assert password not in failure_of(caplog, source, None)


def test_a_presigned_url_is_an_input(server, folder):
    put(f"{folder}/in.txt", b"a b a\n")
    url = server.client().url(f"{folder}/in.txt")
    assert pymr.run_sync(count_words(), url).pairs == [("a", 2), ("b", 1)]


def putting_again(url, data):
    def mapper(offset, line):
        time.sleep(1.1)  # S3 tells times in whole seconds.
        put(url, data)
        yield line, 1

    return pymr.Job(mapper=mapper, reducer=pymr.sum)


def test_an_object_whose_time_alone_moves_is_the_same_input(folder):
    put(url := f"{folder}/in.txt", b"old\n")
    assert pymr.run_sync(putting_again(url, b"old\n"), url, workers=0).pairs == [("old", 1)]


def test_an_object_replaced_by_one_of_its_size_fails_the_job(folder):
    put(url := f"{folder}/in.txt", b"old\n")
    with pytest.raises(pymr.Error, match="was replaced after the job began"):
        pymr.run_sync(putting_again(url, b"new\n"), url, workers=0)
