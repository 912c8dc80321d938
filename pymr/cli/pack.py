"""`pymr pack`."""

import os
import sys
from collections.abc import Sequence

import click

from pymr.cli.builtin_jobs import BUILT_IN_JOBS
from pymr.cli.loading import load_job, split_reference
from pymr.errors import UsageError
from pymr.packing import Recipe, build, read_label


def _inside(folder: str, path: str) -> str:
    if (relative := os.path.relpath(path, folder)).split(os.sep)[0] in (os.pardir, os.curdir):
        raise UsageError(f"--data takes files and folders inside {folder}, not {path}")
    return relative


def _recipe_for(job: str, data: Sequence[str]) -> Recipe:
    if not job or job in BUILT_IN_JOBS:
        if data:
            raise UsageError("--data needs a JOB of your own to read it")
        return Recipe(job)
    source, name, is_file = split_reference(job)
    folder, script = os.path.split(os.path.abspath(source)) if is_file else (os.getcwd(), "")
    if is_file:
        job = os.path.join(os.curdir, script) + (f":{name}" if name else "")
    recipe = Recipe(job, folder, script, [_inside(folder, path) for path in data])
    # Loading refuses a wrong job now, and shows the imports that no statement names.
    before = set(sys.modules)
    load_job(os.path.join(folder, job) if is_file else job, {})
    return recipe._replace(modules=sorted(sys.modules.keys() - before))


def _check_output(output: str) -> None:
    """A slip such as `-o job.py` must not cost a file."""
    if os.path.lexists(output):
        try:
            read_label(output)
        except UsageError:
            raise UsageError(f"{output} exists and is not a pack, so it is left alone") from None


@click.command()
@click.argument("job", default="")
@click.option("-o", "--output", metavar="FILE", required=True, help="The executable to write.")
@click.option("--include", metavar="MODULE", multiple=True, help="Add a module or a package.")
@click.option("--exclude", metavar="MODULE", multiple=True, help="Leave a library out.")
@click.option(
    "--data",
    metavar="PATH",
    multiple=True,
    type=click.Path(exists=True),
    help="Add a file or a folder that the job finds through __file__.",
)
def pack(
    job: str, output: str, include: Sequence[str], exclude: Sequence[str], data: Sequence[str]
) -> None:
    """Make one executable that needs no Python.

    It holds JOB, its modules and libraries, pymr and the interpreter, and takes the flags of
    `pymr run`. With no JOB it is pymr itself, and runs job files that use the standard library.

    \b
      pymr pack sessions.py -o sessions
      ./sessions logs/ -o out
    """
    output = os.path.abspath(output)
    _check_output(output)
    build(output, _recipe_for(job, data)._replace(packages=include, excluded=exclude))
    size = os.path.getsize(output) / 1e6
    click.echo(f"Wrote {output} ({size:.1f} MB): {read_label(output)}", err=True)
