"""What the job page costs a word count: `python -m benchmarks.job_page`.

All of the page's work is done in the caller's process, so its cost is the growth of that process's
CPU time, set against the CPU time of the whole job. Each run is a fresh process. The loop's
longest pause is found in runs of its own, since looking for it takes CPU time too.
"""

import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pymr

MODES = ("plain", "report", "unwatched", "watched")
ROUNDS = 5
_VIEWER = """
import http.client, sys
_, _, host, token, _ = input().split("/")
for name in ("", "events"):
    connection = http.client.HTTPConnection(host)
    connection.request("GET", f"/{token}/{name}")
    connection.getresponse().read()
"""


def words(offset: int, line: str) -> Iterator[tuple[str, int]]:
    for word in line.split():
        yield word, 1


async def measure(what: str, mode: str, folder: str) -> dict[str, float]:
    viewer = None
    if mode == "watched":
        viewer = subprocess.Popen([sys.executable, "-c", _VIEWER], stdin=subprocess.PIPE, bufsize=0)
    job, pause = pymr.Job(mapper=words, reducer=pymr.sum), 0.0
    async with pymr.Engine() as engine:
        await engine.run(job, pymr.Items(["warm up"]))
        started = time.process_time()
        running = engine.submit(
            job,
            f"{folder}/in" if what == "cpu" else f"{folder}/in/[0-5]",
            f"{folder}/out",
            overwrite=True,
            ui=mode in ("unwatched", "watched"),
            report=f"{folder}/report.html" if mode == "report" else None,
        )
        if viewer and viewer.stdin:
            viewer.stdin.write(f"{running.url}\n".encode())
        while what == "pause" and not running.done():
            wall, cpu = time.monotonic(), time.process_time()
            await asyncio.sleep(0.001)
            # Lateness beyond the CPU time that this process used is the work of other programs.
            pause = max(pause, min(time.monotonic() - wall - 0.001, time.process_time() - cpu))
        result = await running
        caller = time.process_time() - started
    if viewer and viewer.wait():
        raise RuntimeError("the viewer did not get the page")
    workers = result.counters["Map-Reduce Framework"]["CPU time spent (ms)"] / 1000
    return {"caller": caller, "workers": workers, "pause": pause}


def write_input(folder: Path) -> None:
    choose = random.Random(1).choices
    vocabulary = [f"word{n}" for n in range(50_000)]
    text = "".join(" ".join(choose(vocabulary, k=10)) + "\n" for _ in range(200_000))
    folder.mkdir()
    (folder / "0").write_text(text)
    for number in range(1, 75):
        os.link(folder / "0", folder / str(number))


def runs_of(what: str, folder: str) -> dict[str, list[dict[str, float]]]:
    runs: dict[str, list[dict[str, float]]] = {mode: [] for mode in MODES}
    for mode in MODES * ROUNDS:
        command = [sys.executable, "-m", "benchmarks.job_page", what, mode, folder]
        runs[mode].append(json.loads(subprocess.check_output(command)))
    return runs


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_input(Path(folder, "in"))
        runs = runs_of("cpu", folder)
        caller = {mode: statistics.median(run["caller"] for run in runs[mode]) for mode in MODES}
        whole = statistics.median(run["caller"] + run["workers"] for run in runs["plain"])
        print(f"The job takes {whole:.1f} s of CPU.")
        for mode in MODES[1:]:
            added = caller[mode] - caller["plain"]
            print(f"{mode:10} adds {1000 * added:.0f} ms, {added / whole:.1%}", flush=True)
        for mode, each in runs_of("pause", folder).items():
            print(f"{mode:10} pauses {sorted(round(1000 * run['pause']) for run in each)} ms")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(asyncio.run(measure(*sys.argv[1:]))))
    else:
        main()
