"""Finding the job that a command line names."""

import dataclasses
import importlib
import os
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any, NamedTuple

from pymr import frozen
from pymr.cli.builtin_jobs import BUILT_IN_JOBS
from pymr.errors import JobFailed, UsageError
from pymr.job.spec import Chain, Job


class Reference(NamedTuple):
    source: str
    name: str
    is_file: bool


def split_reference(reference: str) -> Reference:
    source, _, name = reference.rpartition(":")
    if not source or not name.isidentifier():
        source, name = reference, ""
    return Reference(source, name, source.endswith(".py") or os.sep in source)


def _run_file(path: str) -> ModuleType:
    """Like a script's, the file's code reaches workers by value, so it runs only once."""
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    module = sys.modules["__pymr_job__"] = ModuleType("__pymr_job__")
    module.__file__ = os.path.abspath(path)
    try:
        with open(path, "rb") as file:
            exec(compile(file.read(), module.__file__, "exec"), vars(module))
    except JobFailed as error:
        if module.__name__ not in error.reason:
            raise
        raise UsageError(
            f"{path} runs a job as it is loaded. Start it with python, "
            'or put that call under if __name__ == "__main__":'
        ) from None
    finally:
        del sys.modules[module.__name__]
    return module


def _load_module(source: str, has_name: bool, is_file: bool) -> ModuleType:
    if is_file and not os.path.isfile(source):
        raise UsageError(f"the job file {source} does not exist")
    if not is_file and not has_name:
        raise UsageError(
            f"{source!r} is not a job: give {', '.join(BUILT_IN_JOBS)}, file.py[:name] "
            "or module:name"
        )
    try:
        if is_file:
            return _run_file(source)
        sys.path.insert(0, os.getcwd())
        return importlib.import_module(source)
    except (Exception, SystemExit) as error:  # An exit with 0 would pass for a finished job.
        from pymr.tasks.failures import user_frames

        frames = [frame for frame in user_frames(error) if os.path.isfile(frame[0])]
        place = f"{frames[-1][0]}, line {frames[-1][1]}" if frames else source
        cause = error if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
        raise UsageError(f"{place}: {frozen.remedy(error) or cause}") from None


def load_job(reference: str, params: Mapping[str, Any]) -> Job | Chain:
    """A built-in's name, `file.py[:name]` or `module:name`."""
    if reference in BUILT_IN_JOBS:
        return BUILT_IN_JOBS[reference](params)
    source, name, is_file = split_reference(reference)
    folder = os.getcwd()
    found = vars(_load_module(source, bool(name), is_file))
    if os.getcwd() != folder:
        raise UsageError(
            f"{source} changes the working folder, which would move the command line's paths. "
            "Build its own paths from __file__ instead"
        )
    jobs = {name: job for name, job in found.items() if isinstance(job, Job | Chain)}
    name = name or (next(iter(jobs)) if len(jobs) == 1 else "job")
    if name not in jobs:
        choices = " or ".join(f"{source}:{name}" for name in jobs)
        remedy = f"choose {choices}" if jobs else "write job = pymr.Job(...) at its top level"
        raise UsageError(f"{source} has no job named {name!r}: {remedy}")
    return jobs[name]


def with_reducers(job: Job | Chain, reducers: int | None) -> Job | Chain:
    """The job, or the last of a chain, with another number of parts."""
    if reducers is None:
        return job
    return Chain((*job.stages[:-1], dataclasses.replace(job.stages[-1], reducers=reducers)))
