"""Hadoop's configuration, and what can be refused without a cluster."""

import pytest

import pymr
from pymr.hadoop.resource_manager import web_addresses
from pymr.storage import filesystem, hadoop_conf


def site(path, body):
    namespace = 'xmlns:xi="http://www.w3.org/2001/XInclude"'
    path.write_text(f"<configuration {namespace}>{body}</configuration>")


def entry(name, value, more=""):
    return f"<property><name>{name}</name><value>{value}</value>{more}</property>"


@pytest.fixture(autouse=True)
def conf_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    monkeypatch.setenv("HADOOP_USER_NAME", "ann")
    return tmp_path


def test_later_files_win_unless_final_and_code_wins_over_all(conf_dir):
    final = "<final>true</final>"
    site(conf_dir / "core-site.xml", entry("a", 1) + entry("b", 1, final) + entry(" c ", "\n 1 "))
    site(conf_dir / "yarn-site.xml", entry("a", 2) + entry("b", 2) + entry("d", 2))
    assert hadoop_conf.load({"d": "3"}) == {"a": "2", "b": "1", "c": "1", "d": "3"}


def test_included_files_are_read(conf_dir):
    site(conf_dir / "more.xml", entry("a", "&lt;é&gt;"))
    site(conf_dir / "hdfs-site.xml", '<xi:include href="more.xml"/>')
    assert hadoop_conf.load({}) == {"a": "<é>"}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("${host}:8020", "nn.example:8020"),
        ("${address.${site}}", "east.nn.example"),
        ("/user/${user.name}", "/user/ann"),
        ("${env.SET}/${env.UNSET:-x}/${env.EMPTY:-y}/${env.EMPTY-z}", "set/x/y/"),
        ("${unknown} ${env.UNSET} ${it} $host ${", "${unknown} ${env.UNSET} ${it} $host ${"),
    ],
)
def test_variables(monkeypatch, written, meant):
    monkeypatch.setenv("SET", "set")
    monkeypatch.setenv("EMPTY", "")
    known = {"host": "nn.example", "site": "east", "address.east": "east.${host}"}
    assert hadoop_conf.load({**known, "it": written})["it"] == meant


def test_conf_dir_replaces_the_environments(conf_dir):
    site(conf_dir / "core-site.xml", entry("a", 1))
    (other := conf_dir / "other").mkdir()
    site(other / "core-site.xml", entry("b", 2))
    loaded = hadoop_conf.load(pymr.Yarn(conf_dir=other, conf={"c": True}).properties)
    assert (loaded.get("a"), loaded["b"], loaded["c"]) == (None, "2", "true")


def test_a_broken_file_or_a_missing_folder_is_named(conf_dir):
    (conf_dir / "core-site.xml").write_text("<configuration>")
    with pytest.raises(pymr.UsageError, match=r"core-site\.xml"):
        hadoop_conf.load({})
    with pytest.raises(pymr.UsageError, match="typo does not exist"):
        hadoop_conf.load(pymr.Yarn(conf_dir=conf_dir / "typo").properties)


@pytest.mark.parametrize(
    ("properties", "urls"),
    [
        ({"hostname": "rm"}, ["http://rm:8088"]),
        ({"address": "rm:8032"}, ["http://rm:8088"]),
        ({"hostname": "rm", "webapp.address": "web:80"}, ["http://web:80"]),
        (
            {"ha.rm-ids": "a, b", "hostname.a": "one", "webapp.address.b": "two:1"},
            ["http://one:8088", "http://two:1"],
        ),
    ],
)
def test_the_resource_managers_address(properties, urls):
    named = {f"yarn.resourcemanager.{name}": value for name, value in properties.items()}
    assert web_addresses(named) == urls


def test_missing_addresses_are_named():
    with pytest.raises(pymr.UsageError, match=r"yarn\.resourcemanager\.hostname"):
        web_addresses({})
    with pytest.raises(pymr.UsageError, match=r"fs\.defaultFS"):
        filesystem("hdfs:///data", {})
    with pytest.raises(pymr.UsageError, match=r"dfs\.namenode\.rpc-address\.ns\.one"):
        filesystem("hdfs://ns/data", {"dfs.ha.namenodes.ns": "one"})


def test_yarn_shows_no_properties_and_takes_one_way_of_shipping():
    assert "hunter2" not in repr(pymr.Yarn(conf={"fs.s3a.secret.key": "hunter2"}))
    with pytest.raises(pymr.UsageError, match="not both"):
        pymr.Yarn(pack="job", python="python3")


def test_a_property_can_be_a_number_and_one_that_must_be_is_named():
    job, name = pymr.Job(reducers=0), "pymr.remote.retry.seconds"
    with pytest.raises(pymr.UsageError, match="does not exist"):
        pymr.run_sync(job, "memory://missing", conf={name: 2}, workers=0)
    with pytest.raises(pymr.UsageError, match=f"{name} must be a number, not 'ten'"):
        pymr.run_sync(job, "memory://missing", conf={name: "ten"}, workers=0)
