"""A run's settings, checked before any work."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypedDict

from pymr.engine import machine
from pymr.errors import UsageError
from pymr.job.spec import Job
from pymr.limits import LEAST_WORKER_MEMORY, MIB
from pymr.storage import plain_path

if TYPE_CHECKING:
    from pymr.engine.run import Run
    from pymr.formats.source import Split

Size = int | str
_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?\s*", re.IGNORECASE)
# With its interpreter and the user's own data, a worker needs about this much to be of use.
_MEMORY_TO_EARN_A_WORKER = 128 * MIB
_MOST_WORKERS = 4096


class Cluster(Protocol):
    """Runs a job's stages somewhere else."""

    @property
    def properties(self) -> Mapping[str, str]:
        """Hadoop's properties, with which remote files are opened."""

    async def run(self, run: "Run", splits: Sequence["Split"]) -> None: ...


class RunOptions(TypedDict, total=False):
    split_size: Size | None
    overwrite: bool
    attempts: int
    task_timeout: float | None
    max_bad_records: int
    params: Mapping[str, Any] | None
    conf: Mapping[str, object] | None
    cluster: Cluster | None
    ui: bool | Callable[[str], object]
    report: str | os.PathLike[str] | None


class Options(RunOptions, total=False):
    workers: int | None
    memory: Size | None
    scratch: str | os.PathLike[str] | None


def parse_size(name: str, size: Size) -> int:
    if isinstance(size, str) and (match := _SIZE.fullmatch(size)):
        size = int(float(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower()))
    if type(size) is not int or size < 1:
        raise UsageError(f"{name}={size!r} is not a size: give bytes, or text such as '512MB'")
    return size


def _whole(name: str, number: Any, least: int, most: int = 1 << 62) -> int:
    if type(number) is not int or not least <= number <= most:
        bounds = f"from {least} to {most}" if most < 1 << 62 else f"of {least} or more"
        raise UsageError(f"{name}={number!r} must be a whole number {bounds}")
    return number


def _mapping(name: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise UsageError(f"{name}= must be a mapping, not a {type(given).__name__}")
    return dict(given or {})


def as_properties(conf: Mapping[str, object] | None) -> dict[str, str]:
    """Hadoop's properties, with numbers and truth values spelled as Hadoop spells them."""
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in _mapping("conf", conf).items()
    }


class EngineSettings(NamedTuple):
    workers: int
    memory: int
    scratch: str

    @classmethod
    def parse(
        cls, workers: int | None, memory: Size | None, scratch: str | os.PathLike[str] | None
    ) -> "EngineSettings":
        usable = machine.usable_memory()
        budget = usable // 4 if memory is None else parse_size("memory", memory)
        if workers is None:
            affordable = min(usable // _MEMORY_TO_EARN_A_WORKER, budget // LEAST_WORKER_MEMORY)
            workers = max(1, min(machine.usable_cores(), affordable))
        least = max(1, _whole("workers", workers, 0, _MOST_WORKERS)) * LEAST_WORKER_MEMORY
        if budget < least:
            raise UsageError(
                f"memory={memory or budget!r} is too small: the least that works with "
                f"workers={workers} is '{least // MIB}MB'"
            )
        folder = machine.default_scratch() if scratch is None else plain_path(scratch)
        return cls(workers, budget, os.path.abspath(folder))

    @property
    def worker_memory(self) -> int:
        return self.memory // max(1, self.workers)


class RunSettings(NamedTuple):
    split_size: int
    overwrite: bool
    attempts: int
    task_timeout: float | None
    max_bad_records: int
    params: dict[str, Any]
    conf: dict[str, str]
    cluster: Cluster | None
    ui: bool | Callable[[str], object]
    report: str | None

    @classmethod
    def parse(cls, options: RunOptions) -> "RunSettings":
        for name in options.keys() - set(cls._fields):
            if name in EngineSettings._fields:
                raise UsageError(f"{name}= belongs to the engine: pymr.Engine({name}=...)")
            if name in Job.__dataclass_fields__:
                raise UsageError(f"{name}= belongs to the job: pymr.Job({name}=...)")
            known = ", ".join(EngineSettings._fields + cls._fields)
            raise UsageError(f"{name}= is not a setting of a run. They are: {known}")
        timeout, cluster = options.get("task_timeout", 600), options.get("cluster")
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise UsageError(f"task_timeout={timeout!r} must be a number of seconds, or None")
        if cluster is not None and (isinstance(cluster, type) or not hasattr(cluster, "run")):
            raise UsageError(f"cluster={cluster!r} must be a pymr.Yarn(...)")
        if not isinstance(overwrite := options.get("overwrite", False), bool):
            raise UsageError(f"overwrite={overwrite!r} must be True or False")
        if not (isinstance(ui := options.get("ui", False), bool) or callable(ui)):
            raise UsageError(f"ui={ui!r} must be True, or a function to call with the page's URL")
        if not isinstance(report := options.get("report"), str | os.PathLike | None):
            raise UsageError(f"report={report!r} must be a file's path, such as 'report.html'")
        split_size = options.get("split_size")
        return cls(
            128 * MIB if split_size is None else parse_size("split_size", split_size),
            overwrite,
            _whole("attempts", options.get("attempts", 4), 1),
            timeout,
            _whole("max_bad_records", options.get("max_bad_records", 0), 0),
            _mapping("params", options.get("params")),
            {**(cluster.properties if cluster else {}), **as_properties(options.get("conf"))},
            cluster,
            ui,
            None if report is None else os.path.abspath(plain_path(report)),
        )
