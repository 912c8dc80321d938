"""The reference jobs as docs/cluster.md walks through them: put, submit, cat."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.cluster.settings import ADDRESSES
from tests.remote.commands import command

JOBS = Path(__file__).with_name("reference_jobs.py")


class Case(NamedTuple):
    files: dict[str, str]
    #: A line for each word, in which the first = stands for the tab.
    answer: str
    counters: dict[str, int]


CASES = {
    "word_count": Case(
        {"a.txt": "When I am down\nYou raise me up\nI believe I can fly\n"},
        "I=3 When=1 You=1 am=1 believe=1 can=1 down=1 fly=1 me=1 raise=1 up=1",
        {
            "Map input records": 3,
            "Map output records": 13,
            "Combine input records": 0,
            "Reduce input groups": 11,
            "Reduce input records": 13,
            "Reduce output records": 11,
            "Bytes Read": 51,
            "Bytes Written": 69,
        },
    ),
    "combined_count": Case(
        {"a.txt": "hello world\nbye world\nthis is a test txt\n"},
        "a=1 bye=1 hello=1 is=1 test=1 this=1 txt=1 world=2",
        {"Combine input records": 9, "Combine output records": 8, "Reduce input records": 8},
    ),
    "average": Case(
        {"a.txt": "L_1\t393\t430\t276\nL_2\t388\t560\t333\nL_3\t450\t600\t321\n"},
        "生产线=平均值 L_1=366.33 L_2=427.0 L_3=457.0",
        {"Reduce output records": 4},
    ),
    "index": Case(
        {
            "1.html": "hadoop hadoop hadoop is better",
            "2.html": "hadoop hbase hbase hbase is nice",
            "3.html": "hadoop hbase spark spark spark is better",
        },
        "better=1.html:1;3.html:1 hadoop=1.html:3;2.html:1;3.html:1 hbase=2.html:3;3.html:1 "
        "is=1.html:1;2.html:1;3.html:1 nice=2.html:1 spark=3.html:3",
        {"Map input records": 3},
    ),
}


def walk_through(cluster, folder, tmp_path, submit, properties=(), **options):
    """Run every case at once. `submit(name, arguments)` returns what the submission printed."""

    def walk(name):
        case, path = CASES[name], f"{folder}/{name}"
        (tmp_path / name).mkdir()
        for file, text in case.files.items():
            (tmp_path / name / file).write_text(text)
        command("fs", *properties, "-mkdir", "-p", f"{path}/in", **options)
        command("fs", *properties, "-put", tmp_path / name / "*", f"{path}/in", **options)
        said = submit(name, [f"{path}/in", "-o", f"{path}/out", "--cluster", "yarn"]).decode()
        part = command("fs", *properties, "-cat", f"{path}/out/part-r-00000", **options).stdout
        assert part.decode().splitlines() == case.answer.replace("=", "\t").split(" ")
        assert all(f"\t{name}={amount}\n" in said for name, amount in case.counters.items()), said
        assert "map 100% reduce 100%" in said
        return re.search(r"Submitted (application\w+), tracked at http://.*/proxy/\1/", said)[1]

    before = {app["id"] for app in cluster.applications()}
    with ThreadPoolExecutor(2) as pool:
        submitted = set(pool.map(walk, CASES))
    new = [app for app in cluster.applications() if app["id"] not in before]
    assert {app["id"] for app in new if app["applicationType"] == "MAPREDUCE"} == submitted
    return [app for app in new if app["id"] not in submitted]


def test_by_the_hadoop_client_with_a_pack_made_on_the_way(cluster, folder, tmp_path):
    def submit(name, arguments):
        return command("run", f"{JOBS}:{name}", *arguments).stderr

    assert walk_through(cluster, folder, tmp_path, submit) == []


def test_by_rest_with_no_java_and_no_site_files(cluster, folder, tmp_path):
    bare = {"env": {"PATH": str(tmp_path), "PYTHONPATH": os.getcwd()}}
    properties = [f"-D{name}={value}" for name, value in ADDRESSES.items()]

    def submit(name, arguments):
        flags = [*properties, "--python", sys.executable]
        return command("run", f"{JOBS}:{name}", *arguments, *flags, **bare).stderr

    launchers = walk_through(cluster, folder, tmp_path, submit, properties, **bare)
    assert [app["state"] for app in launchers] == ["KILLED"] * len(CASES)


@pytest.fixture(scope="module")
def pack(cluster, tmp_path_factory):
    command("pack", "-o", path := tmp_path_factory.mktemp("pack") / "pymr")
    return path


def test_from_a_pack_which_ships_itself(cluster, folder, tmp_path, pack):
    def submit(name, arguments):
        done = subprocess.run([pack, "run", f"{JOBS}:{name}", *arguments], capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stderr

    walk_through(cluster, folder, tmp_path, submit)


def test_with_a_pack_that_is_given(cluster, pack):
    flags = ["--cluster", "yarn", "--pack", pack, "--queue", "reports"]
    done = command("run", "wordcount", "-", *flags, input=b"b a b\n")
    assert done.stdout == b"a\t1\nb\t2\n"
    (app,) = [app for app in cluster.applications() if app["id"] in done.stderr.decode()]
    assert app["queue"].endswith("reports")


def test_from_a_jobs_own_pack(cluster, folder, tmp_path):
    command("pack", f"{JOBS}:average", "-o", tmp_path / "average")
    command("fs", "-put", "-", f"{folder}/in", input=b"a\t1\t2\n")
    line = [tmp_path / "average", f"{folder}/in", "-o", f"{folder}/out", "--cluster", "yarn"]
    subprocess.run(line, check=True, cwd=tmp_path)
    assert command("fs", "-cat", f"{folder}/out/part-r-00000").stdout.endswith(b"\na\t1.5\n")
