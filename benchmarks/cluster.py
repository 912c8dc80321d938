"""Times pymr against Hadoop's own programs on the test cluster: python -m benchmarks.cluster"""

import hashlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from benchmarks import data
from benchmarks.hadoop_jars import jar_folder
from benchmarks.measure import Command, Failed, pin, stopwatch
from pymr.storage import filesystem
from tests.cluster.cluster import Cluster

FOLDER = "hdfs:///benchmark"
INPUT, OUTPUT = f"{FOLDER}/text", f"{FOLDER}/output"
PYMR = [sys.executable, "-m", "pymr"]


def word_counts() -> dict[str, Command]:
    (examples,) = jar_folder().glob("hadoop-mapreduce-examples-*.jar")
    job = "benchmarks.programs.with_pymr:wordcount"
    on_yarn = [*PYMR, "run", job, INPUT, "-o", OUTPUT, "--cluster", "yarn"]
    return {
        "Hadoop's example": ["hadoop", "jar", examples, "wordcount", INPUT, OUTPUT],
        "pymr, client, cached pack": on_yarn,
        "pymr, client, --python": [*on_yarn, "--python", sys.executable],
        "pymr, REST, cached pack": [*on_yarn, "-Dpymr.submit=rest"],
    }


def copies(verb: str, source: str | Path, target: str | Path) -> dict[str, Command]:
    return {
        f"hdfs dfs {verb}": ["hdfs", "dfs", verb, source, target],
        f"pymr fs {verb}": [*PYMR, "fs", verb, source, target],
        "pymr run": [*PYMR, "run", "benchmarks/programs/copy_lines.py", source, "-o", target],
    }


def run(command: Command) -> None:
    done = subprocess.run(command, cwd=data.ROOT, capture_output=True, text=True)
    if done.returncode:
        raise Failed(done.stderr)


def take(output: str) -> str:
    """The digest of an output, which is then removed."""
    store, digest = filesystem(output, {}), hashlib.sha256()
    entry = store.entry(output)
    assert entry
    for part in sorted(store.children(output)) if entry.is_folder else [entry]:
        with store.open(part.path) as stream:
            digest.update(stream.read())
    store.remove(output)
    return digest.hexdigest()


def compare(
    title: str, commands: dict[str, Command], output: str, repeats: int, idle: Callable[[], None]
) -> None:
    """Take turns, after a round that is not counted, and check that all wrote the same bytes."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    digests = set()
    for _ in range(1 + repeats):
        for name, command in commands.items():
            idle()
            times[name].append(stopwatch(partial(run, command)))
            digests.add(take(output))
    if len(digests) != 1:
        raise Failed(f"{title}: the outputs differ")
    medians = {name: statistics.median(seconds[1:]) for name, seconds in times.items()}
    hadoops = next(iter(medians.values()))
    print(f"\n| {title} | Median (s) | Runs (s) | Speed |\n|---|--:|---|--:|")
    for name, median in medians.items():
        runs = ", ".join(f"{seconds:.1f}" for seconds in times[name][1:])
        print(f"| {name} | {median:.1f} | {runs} | {hadoops / median:.2f}x |", flush=True)


@click.command()
@click.option("--scale", default=1.0, help="Of the 230 MB input.")
@click.option("--repeats", default=3)
@click.argument("cases", nargs=-1, type=click.Choice(["wordcount", "write", "read"]))
def main(scale: float, repeats: int, cases: tuple[str, ...]) -> None:
    pin()
    text = data.text(scale)
    with Cluster().running() as cluster, tempfile.TemporaryDirectory(dir=data.CACHE) as local:

        def idle() -> None:
            while cluster.processes("org.apache.hadoop.mapreduce.v2.app.MRAppMaster"):
                time.sleep(0.2)

        run([*PYMR, "fs", "-rm", "-r", "-f", FOLDER])
        run([*PYMR, "fs", "-mkdir", FOLDER])
        run([*PYMR, "fs", "-put", text, INPUT])
        comparisons = {
            "wordcount": (word_counts(), OUTPUT),
            "write": (copies("-put", text, OUTPUT), OUTPUT),
            "read": (copies("-get", INPUT, f"{local}/output"), f"{local}/output"),
        }
        for name in cases or comparisons:
            compare(name, *comparisons[name], repeats, idle)


if __name__ == "__main__":
    main()
