"""The command line with which each engine runs a task."""

import importlib.metadata
import math
import shlex
import shutil
import subprocess
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks import data, hadoop_jars
from benchmarks.measure import CORES, Command, files

PROGRAMS = Path(__file__).with_name("programs")
PYMR = [sys.executable, "-m", "pymr"]

#: The mapper and the reducer of each streaming task.
SCRIPTS = {
    "streaming": [
        shlex.join([sys.executable, str(PROGRAMS / f"streaming_{role}.py")])
        for role in ("mapper", "reducer")
    ],
    "cat": ["cat", "cat"],
}


@dataclass(frozen=True)
class Engine:
    title: str
    command: Callable[[str, Path, Path], Command]
    packages: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()

    def versions(self) -> dict[str, str]:
        """The versions of the packages it uses. Raises `Unavailable` if something is missing."""
        if missing := [tool for tool in self.tools if not shutil.which(tool)]:
            raise data.Unavailable(f"{missing[0]} is not installed")
        try:
            return {name: importlib.metadata.version(name) for name in self.packages}
        except importlib.metadata.PackageNotFoundError as error:
            raise data.Unavailable(f"{error.name} is not installed") from None


def _streaming_arguments(task: str, source: Path, output: Path) -> Command:
    mapper, reducer = SCRIPTS[task]
    paths = ["-input", str(source), "-output", str(output)]
    return [*paths, "-mapper", mapper, "-reducer", reducer, "-numReduceTasks", str(CORES)]


def _pymr(job: str) -> Callable[[str, Path, Path], Command]:
    def command(task: str, source: Path, output: Path) -> Command:
        if task in SCRIPTS:
            return [*PYMR, "streaming", *_streaming_arguments(task, source, output)]
        inputs = (
            [f"{table.name}={table}" for table in files(source)] if task == "join" else [source]
        )
        return [*PYMR, "run", job.format(task), *inputs, "-o", output]

    return command


def _module(name: str) -> Callable[[str, Path, Path], Command]:
    return lambda *arguments: [sys.executable, "-m", f"benchmarks.{name}", *arguments]


def _hadoop(task: str, source: Path, output: Path) -> Command:
    size = sum(path.stat().st_size for path in files(source))
    # As few splits as keep the cores even, and each small enough to sort in one buffer.
    split = max(size // (CORES * math.ceil(size / CORES / (128 << 20))) + 1, 1 << 20)
    settings = {
        "hadoop.tmp.dir": output.parent,
        "mapreduce.jobtracker.staging.root.dir": output.parent,
        "mapreduce.local.map.tasks.maximum": CORES,
        "mapreduce.local.reduce.tasks.maximum": CORES,
        "mapreduce.job.reduces": CORES if size > 1 << 20 else 1,
        "mapreduce.client.completion.pollinterval": 10,
        "mapreduce.client.progressmonitor.pollinterval": 10,
        "mapreduce.input.fileinputformat.split.minsize": split,
        "mapreduce.input.fileinputformat.split.maxsize": split,
        "mapreduce.task.io.sort.mb": min(256, 16 + (split >> 17)),
        "mapreduce.task.io.sort.factor": 100,
        "mapreduce.reduce.memory.totalbytes": 400 << 20,
        "io.file.buffer.size": 1 << 17,
    }
    options = [part for name, value in settings.items() for part in ("-D", f"{name}={value}")]
    jars = hadoop_jars.classpath()
    java = ["java", *hadoop_jars.JVM_FLAGS, "-Xmx1g", "-XX:+UseParallelGC", "-cp"]
    if task in SCRIPTS:
        main = "org.apache.hadoop.streaming.HadoopStreaming"
        return [*java, jars, main, *options, *_streaming_arguments(task, source, output)]
    program = PROGRAMS / "Tasks.java"
    classes = data.cached(
        f"classes-{zlib.crc32(program.read_bytes()):x}",
        lambda folder: subprocess.run(["javac", "-cp", jars, "-d", folder, program], check=True),
    )
    return [*java, f"{classes}:{jars}", "Tasks", *options, task, source, output]


def _mrjob(task: str, source: Path, output: Path) -> Command:
    options = ["--no-conf", "--no-bootstrap-mrjob", "--runner=local", f"--num-cores={CORES}"]
    return [sys.executable, PROGRAMS / "with_mrjob.py", *options, source, "--output-dir", output]


def _gnu(task: str, source: Path, output: Path) -> Command:
    return ["bash", PROGRAMS / "gnu.sh", task, source, output, *SCRIPTS.get(task, [])]


ENGINES = {
    "pymr": Engine("pymr", _pymr("benchmarks.programs.with_pymr:{}")),
    "pymr-combiner": Engine("Python combiner", _pymr("benchmarks.programs.with_pymr:{}_combiner")),
    "pymr-builtin": Engine("built-in", _pymr("{}")),
    "floor": Engine("Floor", _module("floor")),
    "hadoop": Engine("Hadoop", _hadoop, tools=("java", "javac", "mvn")),
    "spark": Engine("Spark", _module("programs.with_spark"), ("pyspark",), ("java",)),
    "dask": Engine("Dask", _module("programs.with_dask"), ("dask",)),
    "mrjob": Engine("mrjob", _mrjob, ("mrjob",)),
    "by-hand": Engine("By hand", _module("programs.by_hand")),
    "gnu": Engine("GNU", _gnu, tools=("bash", "sort", "join", "awk")),
    "duckdb": Engine("DuckDB", _module("programs.with_duckdb"), ("duckdb",)),
}
