"""`pymr streaming` against the real streaming jar."""

import json
import subprocess
from urllib.parse import urlsplit

import pytest

from tests.cluster.streaming_jar import on_local_runner
from tests.streaming.cases import BY_FIELDS, CASES, PARTS, RECORDED, Case, outcome
from tests.streaming.material import write_material

#: With two maps, which is a cluster's default, Hadoop cuts even small files.
ON_YARN = [
    Case("-D mapreduce.job.maps=2 -files bin/where -input books -mapper where -reducer NONE"),
    Case(
        f"{PARTS}=-k1.1,1.1 -files bin/report -archives side/tools.tgz#tools,side/more.zip "
        "-D mapreduce.job.maps=1 -input books -mapper tools/deep/words -combiner more.zip/add "
        f"-reducer \"sh -c 'more.zip/add | ./report'\" {BY_FIELDS} -numReduceTasks 2"
    ),
]


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_the_local_runner(cli, tmp_path, monkeypatch, name):
    case = CASES[name]
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    hadoops = on_local_runner(case, tmp_path / "hadoop")
    write_material(tmp_path)
    process = cli("streaming", *case.arguments)
    assert outcome(case, process, tmp_path / "out") == hadoops, process.stderr
    assert json.loads(RECORDED.read_text())[name] == hadoops


@pytest.mark.parametrize("case", ON_YARN, ids=["splits", "shuffle"])
def test_agrees_with_yarn_on_hdfs(cli, folder, tmp_path, case):
    write_material(tmp_path)
    cli("fs", "put", "books", f"{folder}/books", check=True)
    line = [f"{folder}/books" if word == "books" else word for word in case.arguments[:-1]]
    jar = subprocess.run(
        ["mapred", "streaming", *line, f"{folder}/hadoop"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    ours = cli("streaming", *line, f"{folder}/pymr")
    assert jar.returncode == ours.returncode == 0, jar.stderr + ours.stderr
    for name in ("hadoop", "pymr"):
        cli("fs", "get", f"{folder}/{name}", name, check=True)
    assert outcome(case, ours, tmp_path / "pymr") == outcome(case, jar, tmp_path / "hadoop")


def test_ships_from_hdfs_and_takes_it_as_the_default(cli, folder, tmp_path):
    write_material(tmp_path / "material")
    cli("fs", "put", "material", f"{folder}/m", check=True)
    home = urlsplit(folder).path
    case = Case(
        f"-fs {folder.removesuffix(home)} -files {folder}/m/bin#tools "
        f"-input {home}/m/books/{{a,b,c}}* "
        f"-cacheArchive {home}/m/side/more.zip#more -mapper 'sh tools/words' -reducer more/add "
        "-numReduceTasks 5"
    )
    process = cli("streaming", *case.arguments[:-1], f"{home}/out")
    assert process.returncode == 0, process.stderr
    cli("fs", "get", f"{folder}/out", "out", check=True)
    expected = json.loads(RECORDED.read_text())["several reducers"]
    assert outcome(case, process, tmp_path / "out") == expected
