"""The process that Hadoop Streaming starts for each task, by way of `shipping.TASK_SCRIPT`."""

import faulthandler
import gc
import json
import linecache
import os
import pickle
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from typing import BinaryIO

from pymr._stream import Pulse
from pymr.errors import UsageError, require
from pymr.hadoop.container import Container
from pymr.hadoop.plan import LINES, MODULES, PLAN, PROGRAM, Plan, Report, report_name, versions
from pymr.storage import filesystem
from pymr.tasks.attempt import Attempt
from pymr.tasks.failures import describe_failure
from pymr.tasks.pickling import unpickle_code
from pymr.tasks.program import Runtime

_HEARTBEAT_SECONDS = 1


def _take_streams() -> tuple[BinaryIO, BinaryIO]:
    """Keep Hadoop's pipes from the user's code, whose output goes to the container's log."""
    pipes = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    # Until now stderr was the script's record of a failed start, and Hadoop's was number 3.
    os.dup2(3, 1)
    os.dup2(3, 2)
    sys.stdout = sys.stderr
    return pipes


def _heartbeat(pulse: Pulse) -> None:
    """Tell Hadoop of each sign of life, so that it times out only a task that shows none."""
    ticks = pulse.ticks
    while True:
        time.sleep(_HEARTBEAT_SECONDS)
        if ticks != (ticks := pulse.ticks):
            status = " ".join(pulse.status.split()) or f"{pulse.fraction:.0%}"
            os.write(2, f"reporter:status:{status}\n".encode())


def _load_runtime(plan: Plan) -> Runtime:
    sys.path.insert(0, os.path.abspath(MODULES))
    with open(os.path.join(MODULES, LINES)) as text:
        for name, lines in json.load(text).items():
            linecache.cache[name] = 0, None, lines, name
    with open(PROGRAM, "rb") as stream:
        program, tokens = unpickle_code(stream.read())
    program = program._replace(conf=plan.conf, memory=plan.memory)
    return Runtime(program, tokens, in_caller=False)


def _task_property(name: str) -> str:
    return os.environ[f"mapreduce_task_{name}"]


def _run(kind: str, plan: Plan, source: BinaryIO, sink: BinaryIO) -> int:
    started = time.monotonic()
    # A mapper's one line of input is its number.
    number = int(source.read() if kind == "map" else _task_property("partition"))
    # Under a second application master, attempts count from 1000.
    retries = int(_task_property("attempt_id").rpartition("_")[2]) % 1000
    output = _task_property("output_dir")
    attempt_id = f"{kind}-{number:05}-{retries}"
    files = filesystem(plan.failures_folder, plan.conf)
    if retries and any(e.path.endswith(".fatal") for e in files.children(plan.failures_folder)):
        return 1  # The caller is about to end the job.

    pulse, attempt = Pulse(), None
    threading.Thread(target=_heartbeat, args=(pulse,), daemon=True).start()
    try:
        with tempfile.TemporaryDirectory(dir=".", ignore_cleanup_errors=True) as scratch:
            attempt = Attempt(_load_runtime(plan), pulse, os.path.abspath(scratch), attempt_id)
            container = Container(attempt, plan, output)
            gc.freeze()
            gc.set_threshold(20_000)
            if kind == "map":
                outcome = container.map(number, sink)
            else:
                outcome = container.reduce(number, source)
        report = Report(outcome, retries, time.monotonic() - started, container.skipped)
        with files.create(f"{output}/{report_name(kind, number)}") as stream:
            stream.write(pickle.dumps(report))
    except BaseException as error:
        failure = describe_failure(error, attempt.where if attempt else "its start")
        print(failure.traceback or failure.reason, file=sys.stderr)
        # Written under another name first, so that the caller never reads half of it.
        path = f"{plan.failures_folder}/{attempt_id}"
        with files.create(path) as stream:
            stream.write(json.dumps(failure).encode())
        files.rename(path, path + (".transient" if failure.transient else ".fatal"))
        return 1
    return 0


def main(arguments: Sequence[str]) -> None:
    """The arguments are "map" or "reduce", the caller's `versions()`, and the start's log."""
    kind, expected, start_log = arguments
    try:
        if versions() != expected:
            raise UsageError(f"the job needs {expected}, and the node has {versions()}")
        require("hdfs_native", "hdfs")
    except UsageError as error:
        sys.exit(str(error))
    with open(PLAN, "rb") as stream:
        plan = pickle.load(stream)
    source, sink = _take_streams()
    os.unlink(start_log)
    faulthandler.enable()
    status = _run(kind, plan, source, sink)
    sys.stderr.flush()
    os._exit(status)  # A thread that the user's code left running must not hold up the job.


if __name__ == "__main__":
    main(sys.argv[1:])
