"""Runs the cases on the real streaming jar. As a program, it records what the jar gave."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import hadoop_jars
from tests.streaming.cases import CASES, RECORDED, outcome
from tests.streaming.material import write_material

_LOGGING = """
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
log4j.logger.org.apache.hadoop.mapred=WARN
"""


def on_local_runner(case, home):
    """The outcome of a case in Hadoop's local runner, which has the real tasks and shuffle."""
    write_material(home / "job")
    (home / "log4j.properties").write_text(_LOGGING)
    java = ["java", *hadoop_jars.JVM_FLAGS, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    java += [f"-Dlog4j.configuration=file:{home}/log4j.properties", "-cp", hadoop_jars.classpath()]
    settings = [
        f"-Dhadoop.tmp.dir={home}",
        f"-Dmapreduce.jobtracker.staging.root.dir={home}",
        "-Dmapreduce.task.io.sort.mb=4",
        "-Dmapreduce.client.completion.pollinterval=20",
        "-Dmapreduce.client.progressmonitor.pollinterval=20",
    ]
    process = subprocess.run(
        [*java, "org.apache.hadoop.streaming.HadoopStreaming", *settings, *case.arguments],
        cwd=home / "job",
        env={**os.environ, "LC_ALL": "C.UTF-8"},
        capture_output=True,
        text=True,
    )
    return outcome(case, process, home / "job" / "out")


def record(names):
    recorded = json.loads(RECORDED.read_text()) if RECORDED.exists() else {}
    for name in names:
        with tempfile.TemporaryDirectory() as home:
            recorded[name] = on_local_runner(CASES[name], Path(home))
    rows = [f"{json.dumps(name)}: {json.dumps(recorded[name], sort_keys=True)}" for name in CASES]
    RECORDED.write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    record(sys.argv[1:] or CASES)
