"""Where a pack starts. Workers start here too, so each way on imports only what it needs."""

import _thread
import os
import re
import signal
import sys
import time
from typing import TYPE_CHECKING

from pymr import frozen

if TYPE_CHECKING:
    import click

_SECONDS_BETWEEN_CHECKS = 0.05
_SECONDS_OF_ECHO = 0.5


def _end_with_launcher(launcher: int, unpacked: str) -> None:
    """The launcher passes on every signal but SIGKILL, after which it cannot clear up either."""
    while os.getppid() == launcher:
        time.sleep(_SECONDS_BETWEEN_CHECKS)
    import shutil

    shutil.rmtree(unpacked, ignore_errors=True)
    os.kill(os.getpid(), signal.SIGTERM)


def _ignore_echoed_interrupts() -> None:
    """Ctrl-C comes from the terminal and again from the launcher, which would cut cleanup short."""
    quiet_until = 0.0

    def interrupt(_number: int, _frame: object) -> None:
        nonlocal quiet_until
        if time.monotonic() >= quiet_until:
            quiet_until = time.monotonic() + _SECONDS_OF_ECHO
            raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)


def _job_command(job: str, unpacked: str) -> "click.Command":
    """`pymr run` with its JOB filled in."""
    import functools

    import click

    from pymr.cli.loading import split_reference
    from pymr.cli.run import run

    assert run.callback
    is_file = split_reference(job).is_file
    return click.Command(
        None,
        context_settings={"help_option_names": ["-h", "--help"]},
        callback=functools.partial(run.callback, os.path.join(unpacked, job) if is_file else job),
        params=[parameter for parameter in run.params if parameter.name != "job"],
        help=f"Run the MapReduce job {job}.\n\nAn INPUT is a file, a folder, a glob, a URL, or - "
        "for stdin; write name=INPUT for an input that the job names.",
        no_args_is_help=True,
    )


def main(job: str, label: str) -> None:
    """`job` is empty in the pack that is pymr's whole command line."""
    frozen.hide_launcher_variables()
    arguments = sys.argv[1:]
    if arguments[:1] == [frozen.PACKED_WORKER]:
        from pymr.tasks import worker

        return worker.main(arguments[1:])
    import multiprocessing

    multiprocessing.freeze_support()
    unpacked: str = sys._MEIPASS  # type: ignore[attr-defined]
    # A one-file pack runs as the child of a launcher, which names the folder by its process id.
    if launcher := re.match("_MEI([0-9a-f]{8})", os.path.basename(unpacked)):
        _thread.start_new_thread(_end_with_launcher, (int(launcher[1], 16), unpacked))
        _ignore_echoed_interrupts()
    match arguments:
        case ["--version"]:
            print(label)
        case ["--pymr-module", module, *rest]:
            import runpy

            sys.argv[1:] = rest
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case _:
            from pymr import cli

            command = _job_command(job, unpacked) if job else cli.commands
            cli.main(arguments, command, os.path.basename(sys.argv[0]))
