"""The test cluster's configuration files and client commands."""

import os
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.hadoop_jars import JVM_FLAGS, classpath, jar_folder

NAMESERVICE = "pymr"
#: Each NameNode's RPC and web ports. The cluster has its own network, so they never clash.
NAMENODES = {"nn1": (8020, 9870), "nn2": (8021, 9871)}
RESOURCE_MANAGER = "localhost:8088"

#: For every JVM. Tasks keep the optimizing compiler, which Java jobs need.
LIGHT = ["-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:-PrintWarnings", "-Xverify:none"]
#: For JVMs that only coordinate.
QUICK = [*LIGHT, "-XX:TieredStopAtLevel=1"]

#: All that a client must know of the cluster.
ADDRESSES = {
    "dfs.nameservices": NAMESERVICE,
    f"dfs.ha.namenodes.{NAMESERVICE}": ",".join(NAMENODES),
    **{
        f"dfs.namenode.rpc-address.{NAMESERVICE}.{name}": f"localhost:{rpc}"
        for name, (rpc, _) in NAMENODES.items()
    },
    "yarn.resourcemanager.hostname": "localhost",
}

LOG4J = """\
hadoop.root.logger=INFO,console
log4j.rootLogger=${hadoop.root.logger}
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
"""


def java_home() -> Path:
    return Path(os.environ.get("JAVA_HOME") or Path(shutil.which("java")).resolve().parents[1])


def java(home: Path, flags: list[str]) -> list[str]:
    """The command line of a JVM that sees the cluster, up to its main class."""
    path = f"{home / 'conf'}:{classpath()}"
    return [str(java_home() / "bin" / "java"), *JVM_FLAGS, *flags, "-cp", path]


def site_files(home: Path) -> dict[str, dict[str, object]]:
    jars = f"{home / 'conf'},{classpath()}"
    scheduler = "yarn.scheduler.capacity"
    return {
        "core-site.xml": {
            "fs.defaultFS": f"hdfs://{NAMESERVICE}",
            "hadoop.tmp.dir": home / "data",
        },
        "hdfs-site.xml": {
            **{name: value for name, value in ADDRESSES.items() if name.startswith("dfs.")},
            **{
                f"dfs.namenode.http-address.{NAMESERVICE}.{name}": f"localhost:{web}"
                for name, (_, web) in NAMENODES.items()
            },
            f"dfs.client.failover.proxy.provider.{NAMESERVICE}": (
                "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
            ),
            "dfs.namenode.shared.edits.dir": "file://${hadoop.tmp.dir}/edits",
            "dfs.namenode.safemode.extension": 0,
            "dfs.namenode.safemode.threshold-pct": 0,
            "dfs.replication": 1,
            "dfs.namenode.file.close.num-committed-allowed": 1,
            "dfs.heartbeat.interval": 1,
            "dfs.datanode.hostname": "localhost",
            "dfs.client.failover.sleep.base.millis": 50,
            "dfs.client.failover.sleep.max.millis": 2000,
            "dfs.client.failover.max.attempts": 60,
            "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 20,
            "dfs.client.block.write.locateFollowingBlock.retries": 12,
        },
        "yarn-site.xml": {
            "yarn.resourcemanager.hostname": "localhost",
            "yarn.nodemanager.hostname": "localhost",
            "yarn.application.classpath": jars,
            "yarn.nodemanager.aux-services": "mapreduce_shuffle",
            "yarn.nodemanager.log-dirs": home / "logs" / "containers",
            "yarn.nodemanager.resource.memory-mb": 12288,
            "yarn.nodemanager.pmem-check-enabled": "false",
            "yarn.nodemanager.vmem-check-enabled": "false",
            "yarn.nodemanager.container-monitor.enabled": "false",
            "yarn.nodemanager.disk-health-checker.enable": "false",
            "yarn.scheduler.minimum-allocation-mb": 128,
            "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 100,
        },
        "mapred-site.xml": {
            "mapreduce.framework.name": "yarn",
            "mapreduce.application.classpath": jars,
            "mapreduce.jobhistory.address": "localhost:10020",
            "mapreduce.jobhistory.webapp.address": "localhost:19888",
            "mapreduce.map.speculative": "false",
            "mapreduce.reduce.speculative": "false",
            "mapreduce.admin.map.child.java.opts": " ".join(LIGHT),
            "mapreduce.admin.reduce.child.java.opts": " ".join(LIGHT),
            "mapreduce.client.completion.pollinterval": 100,
            "mapreduce.client.progressmonitor.pollinterval": 100,
            "mapreduce.client.submit.file.replication": 1,
            "yarn.app.mapreduce.am.resource.mb": 640,
            "yarn.app.mapreduce.am.command-opts": " ".join(["-Xmx512m", *QUICK]),
            "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 100,
        },
        "capacity-scheduler.xml": {
            f"{scheduler}.root.queues": "default,reports",
            f"{scheduler}.root.default.capacity": 90,
            f"{scheduler}.root.default.user-limit-factor": 2,
            f"{scheduler}.root.reports.capacity": 10,
            f"{scheduler}.root.reports.user-limit-factor": 10,
            f"{scheduler}.maximum-am-resource-percent": 0.5,
            f"{scheduler}.node-locality-delay": -1,
        },
    }


def write_site_file(path: Path, properties: dict[str, object]) -> None:
    root = ElementTree.Element("configuration")
    for name, value in properties.items():
        element = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(element, "name").text = name
        ElementTree.SubElement(element, "value").text = str(value)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path)


def write_commands(home: Path) -> None:
    """Hadoop's shell scripts are not published with its jars. These start the same classes."""
    (streaming,) = jar_folder().glob("hadoop-streaming-*.jar")
    commands = {
        "hadoop": {"fs": ["fs.FsShell"], "jar": ["util.RunJar"]},
        "hdfs": {"dfs": ["fs.FsShell"], "haadmin": ["hdfs.tools.DFSHAAdmin"]},
        "mapred": {"streaming": ["util.RunJar", str(streaming)], "job": ["mapred.JobClient"]},
        "yarn": {"application": ["yarn.client.cli.ApplicationCLI"]},
    }
    for program, classes in commands.items():
        lines = ["#!/bin/sh", 'case "$1" in']
        for name, (main, *arguments) in classes.items():
            # The file shell moves data, so it keeps the optimizing compiler.
            jvm = java(home, LIGHT if main == "fs.FsShell" else QUICK)
            line = shlex.join([*jvm, f"org.apache.hadoop.{main}", *arguments])
            lines.append(f'{name}) shift; exec {line} "$@" ;;')
        lines += ["esac", f'echo "usage: {program} {"|".join(classes)} ..." >&2', "exit 2", ""]
        (home / "bin" / program).write_text("\n".join(lines))
        (home / "bin" / program).chmod(0o755)


def write_home(home: Path) -> None:
    # HDFS's jars lack its web pages, and its daemons insist on folders for them.
    pages = [f"conf/webapps/{name}" for name in ("hdfs", "datanode", "static")]
    for folder in ("bin", "logs", "data/edits", *pages):
        (home / folder).mkdir(parents=True)
    for name, properties in site_files(home).items():
        write_site_file(home / "conf" / name, properties)
    (home / "conf" / "log4j.properties").write_text(LOG4J)
    write_commands(home)
