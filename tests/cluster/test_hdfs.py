"""HDFS from this machine: files, `pymr fs`, and jobs run by the local engine."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import pymr
from pymr.storage import filesystem
from tests.cluster.settings import ADDRESSES
from tests.remote.commands import FsCommands, LocalJobs, command, count_words
from tests.remote.contract import StoreContract, get, put


class TestHdfs(StoreContract, FsCommands, LocalJobs):
    pass


def test_hadoop_reads_what_pymr_wrote_at_a_path_with_no_scheme(cluster):
    command("fs", "-mkdir", "-p", "home-test")
    command("fs", "-put", "-f", "-", "home-test/file", input=b"data")
    assert subprocess.check_output(["hdfs", "dfs", "-cat", "home-test/file"]) == b"data"
    theirs = subprocess.check_output(["hdfs", "dfs", "-ls", "/user/*/home-test/file"])
    assert command("fs", "-ls", "/user/*/home-test/file").stdout.split() == theirs.split()


def test_properties_alone_are_enough(folder, monkeypatch):
    put(f"{folder}/file", b"data")
    monkeypatch.delenv("HADOOP_CONF_DIR")
    flags = [f"-D{name}={value}" for name, value in ADDRESSES.items()]
    path = folder.removeprefix("hdfs://pymr")
    assert command("fs", *flags, "-cat", f"{path}/file").stdout == b"data"


def test_rm_uses_the_trash_where_there_is_one(folder):
    for name, flags in {"kept": [], "gone": ["-skipTrash"]}.items():
        put(f"{folder}/{name}", name.encode())
        command("fs", "-Dfs.trash.interval=60", "-rm", *flags, f"{folder}/{name}")
    trash = f".Trash/Current{folder.removeprefix('hdfs://pymr')}"
    assert command("fs", "-cat", f"{trash}/*").stdout == b"kept"
    assert filesystem(folder, {}).children(folder) == []


def test_the_root_is_never_removed(folder):
    assert b"root" in command("fs", "-rm", "-r", f"{folder}/../..", status=1).stderr
    assert filesystem(folder, {}).entry(folder)


def test_a_local_job_reads_through_a_failover(cluster, folder):
    for number in range(20):
        put(f"{folder}/in/{number:02}", f"all {number:02}\n".encode())

    def words(_, line):
        if line.endswith("10"):
            failover = "from tests.cluster.cluster import Cluster; Cluster().fail_over()"
            subprocess.run([sys.executable, "-c", failover], check=True)
        return [(word, 1) for word in line.split()]

    before = cluster.active_namenode()
    result = pymr.run_sync(
        pymr.Job(mapper=words, reducer=pymr.sum), f"{folder}/in", f"{folder}/out"
    )
    assert cluster.active_namenode() != before
    assert "Failed map tasks" not in result.counters["Job Counters"]
    expected = "".join(f"{number:02}\t1\n" for number in range(20)) + "all\t20\n"
    assert get(f"{folder}/out/part-r-00000").decode() == expected


def test_a_file_is_written_through_a_failover(cluster, folder):
    with ThreadPoolExecutor() as pool, filesystem(folder, {}).create(f"{folder}/file") as stream:
        stream.write(b"before ")
        active = cluster.processes(f"-Ddaemon={cluster.active_namenode()}")
        failover = pool.submit(cluster.fail_over)
        psutil.wait_procs(active)
        stream.write(b"and after")
    failover.result()
    assert get(f"{folder}/file") == b"before and after"


def test_an_input_and_an_output_overlap_however_they_are_spelled(folder):
    put(f"{folder}/in/file", b"a")
    with pytest.raises(pymr.UsageError, match="overlap"):
        pymr.run_sync(count_words(), f"{folder}/in", folder.replace("pymr", "") + "//in/out")


def test_a_denied_input_or_output_is_named(folder, monkeypatch):
    filesystem(folder, {}).make_folder(f"{folder}/private", mode=0o700)
    put(f"{folder}/private/in", b"a")
    monkeypatch.setenv("HADOOP_USER_NAME", "guest")
    with pytest.raises(pymr.Error, match=r"private/in.*Permission denied: user=guest"):
        pymr.run_sync(count_words(), f"{folder}/private/in")
    with pytest.raises(pymr.UsageError, match=r"output .*/out: Permission denied: user=guest"):
        pymr.run_sync(count_words(), pymr.Items(["a"]), f"{folder}/out")


@pytest.mark.timeout(60, func_only=True)
def test_a_namenode_that_is_not_there_is_named(cluster):
    with pytest.raises(pymr.Error, match="cannot reach a NameNode at localhost:1 "):
        pymr.run_sync(count_words(), "hdfs://localhost:1/in")
