"""`pymr run`."""

import logging
import os
import sys
from collections.abc import Sequence
from typing import Any, BinaryIO, cast

import click

from pymr.cli import PIPE_CLOSED, display, json_output
from pymr.cli.loading import load_job, with_reducers
from pymr.engine.calls import block_on, submitted
from pymr.engine.inputs import Input, Inputs
from pymr.engine.result import Result
from pymr.engine.run import Destination
from pymr.engine.settings import Cluster, Options
from pymr.errors import Error, UsageError
from pymr.job.spec import Chain, Job


def assignments(flag: str, given: Sequence[str]) -> dict[str, str]:
    for text in given:
        if "=" not in text:
            raise UsageError(f"{flag} takes NAME=VALUE, not {text!r}")
    return dict(text.split("=", 1) for text in given)


def _input(path: str) -> Input:
    if path != "-":
        return path
    stdin = open(0, "rb", buffering=0, closefd=False)  # noqa: SIM115
    stdin.name = "<stdin>"
    return stdin


def _inputs(job: Job | Chain, given: Sequence[str]) -> Inputs:
    """`name=path` names an input only for a job that has names, as paths can hold `=` too."""
    if not (names := job.stages[0].input_names):
        return [_input(path) for path in given]
    named: dict[str, list[Input]] = {}
    for text in given:
        name, equals, path = text.partition("=")
        if not equals or name not in names:
            raise UsageError(f"this job takes {' '.join(f'{n}=PATH' for n in names)}, not {text!r}")
        named.setdefault(name, []).append(_input(path))
    return named


def _cluster(flags: dict[str, Any]) -> Cluster | None:
    """Takes the cluster's own flags out of `flags`."""
    own = {name: flags.pop(name) for name in ("conf_dir", "queue", "pack", "python")}
    if flags["cluster"]:
        from pymr.hadoop.yarn import Yarn

        return Yarn(**own)
    for name in filter(own.get, own):
        raise UsageError(f"--{name.replace('_', '-')} needs --cluster yarn")
    return None


def run_and_show(
    job: Job | Chain, inputs: Inputs, output: Destination, options: Options, quiet: bool = False
) -> Result:
    """Run a job with its progress, its warnings and then its counters on stderr."""

    async def watch() -> Result:
        async with submitted(job, inputs, output, options) as running:
            if not quiet:
                # Bars would be drawn over pairs that go to the same terminal.
                await display.show_progress(running, isinstance(output, str) or not os.isatty(1))
            return await running

    if options.get("ui"):
        options = {**options, "ui": lambda url: display.say(f"Tracking URL: {url}")}
    if not quiet:
        handler = logging.StreamHandler(sys.stderr)
        handler.setLevel(logging.WARNING)
        logging.getLogger("pymr").addHandler(handler)
    result = block_on(watch())
    if not quiet:
        display.show_result(result)
    return result


@click.command()
@click.argument("job")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="FOLDER", help="Where the parts go. Default: stdout.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier job's output.")
@click.option("--reducers", type=int, metavar="N", help="Parts to write; 0 is map only.")
@click.option(
    "--param", "--params", "params", metavar="K=V", multiple=True, help="Sets context.params[K]."
)
@click.option("--workers", type=int, metavar="N", help="Processes. Default: the usable cores.")
@click.option("--memory", metavar="SIZE", help="For all buffers, as 2GB. Default: 1/4 of RAM.")
@click.option("--scratch", metavar="FOLDER", help="Where spills go.")
@click.option("--split-size", metavar="SIZE", help="Input for one split. Default: 128MB.")
@click.option("--attempts", type=int, metavar="N", help="Tries for a lost task. Default: 4.")
@click.option(
    "--task-timeout", type=float, metavar="SECONDS", help="End a task stuck so long. Default: 600."
)
@click.option("--max-bad-records", type=int, metavar="N", help="Records to skip. Default: 0.")
@click.option("-D", "--conf", metavar="NAME=VALUE", multiple=True, help="A Hadoop property.")
@click.option("--cluster", type=click.Choice(["yarn"]), help="Run there, not on this machine.")
@click.option("--conf-dir", metavar="FOLDER", help="Hadoop's files. Default: $HADOOP_CONF_DIR.")
@click.option("--queue", metavar="NAME", help="The cluster's queue.")
@click.option("--pack", metavar="FILE", help="The pack for the nodes. Default: one is made.")
@click.option("--python", metavar="PATH", help="A Python with pymr on the nodes, for no pack.")
@click.option("--ui", is_flag=True, help="Serve a live page of the job, and print its URL.")
@click.option("--report", metavar="FILE", help="Save that page as HTML, even if the job fails.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON. Needs -o.")
@click.option("-q", "--quiet", is_flag=True, help="Show no progress and no counters.")
def run(
    job: str,
    inputs: Sequence[str],
    output: str | None,
    reducers: int | None,
    params: Sequence[str],
    conf: Sequence[str],
    as_json: bool,
    quiet: bool,
    **flags: Any,
) -> None:
    """Run a job.

    JOB is a built-in (wordcount, sort, grep, index), file.py[:name] or module:name. An INPUT is a
    file, a folder, a glob, a URL, or - for stdin; write name=INPUT for an input that the job names.

    \b
      pymr run wordcount books/ -o counts
      pymr run grep 'logs/*.gz' --param 'pattern=ERROR \\w+'
      pymr run join.py users=users.csv orders=orders/ -o joined
    """
    if as_json and output is None:
        raise UsageError("--json and the job's pairs would both go to stdout: add -o FOLDER")
    flags["cluster"] = _cluster(flags)
    options = cast(Options, {name: value for name, value in flags.items() if value is not None})
    options["params"] = values = assignments("--param", params)
    options["conf"] = assignments("-D", conf)
    stdout = cast(BinaryIO, open(os.dup(1), "wb"))  # noqa: SIM115
    sys.stdout = sys.stderr  # What the job prints must not mix with its pairs.
    try:
        loaded = with_reducers(load_job(job, values), reducers)
        result = run_and_show(
            loaded, _inputs(loaded, inputs), stdout if output is None else output, options, quiet
        )
        if as_json:
            json_output.write_result(result, stdout)
    except Error as error:
        if as_json:
            json_output.write_error(error, stdout)
        raise
    except BrokenPipeError:  # The reader has seen enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
        sys.exit(PIPE_CLOSED)
