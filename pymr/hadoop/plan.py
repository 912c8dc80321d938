"""What the containers of one Hadoop job are told, and what they answer."""

from collections.abc import Sequence
from typing import NamedTuple

from pymr.packing.label import Label
from pymr.tasks.messages import AnchorTask, MapTask, Outcome, ReduceTask

#: The names of a job's files in a container's working folder.
PLAN, PROGRAM, MODULES = "plan", "program", "modules.zip"
#: Among the modules: the source lines of the code that travels by value.
LINES = "lines.json"


def versions(label: Label | None = None) -> str:
    """What both sides must share, as the job travels as bytecode."""
    return str((label or Label.here())._replace(platform="", libc=""))


class ForwardTask(NamedTuple):
    """Sends runs that an earlier Hadoop job left on HDFS to the reducers of their key ranges."""

    runs: Sequence[str]


MapperTask = MapTask | AnchorTask | ForwardTask


class Plan(NamedTuple):
    """A map task with neither a target nor reducers leaves its runs on HDFS, and samples them."""

    maps: Sequence[MapperTask]
    reduces: Sequence[ReduceTask] = ()
    #: The file name of each part that the job makes.
    parts: Sequence[str] = ()
    #: Whether spooled pieces are to be put into the job's output format.
    formats_parts: bool = False
    #: Where parts are written. By default it is with the reports, which Hadoop commits.
    parts_folder: str = ""
    #: Where an attempt that fails says why.
    failures_folder: str = ""
    conf: dict[str, str] = {}  # noqa: RUF012
    #: Bytes for a task's buffers.
    memory: int = 0


class Report(NamedTuple):
    """A finished task. The outcome's files are named as they are beside the report."""

    outcome: Outcome
    #: How many attempts came before this one.
    retries: int
    seconds: float
    #: The file, the place and the reason of each bad record.
    skipped: Sequence[tuple[str, str, str]] = ()


def report_name(kind: str, number: int) -> str:
    return f"{kind}-{number:05}.report"
