"""A run's program: its jobs and settings, as each worker holds them."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from pymr._reducers import BuiltIn
from pymr._values import Codec
from pymr.errors import UsageError
from pymr.formats import InputFormat
from pymr.formats.records import Spool
from pymr.formats.source import Split
from pymr.job.spec import Job, by_range
from pymr.limits import record_limit
from pymr.tasks.loaders import Tables
from pymr.tasks.pickling import IMPORT_IT, pickle_code, unpickle_code, value_pickler
from pymr.tasks.preferences import Preferences, adopt

_SPOOL = Spool()


class Program(NamedTuple):
    stages: tuple[Job, ...]
    params: dict[str, Any]
    #: Bytes for one worker's buffers.
    memory: int
    max_bad_records: int
    #: Hadoop's properties, for files on HDFS.
    conf: dict[str, str]
    preferences: Preferences

    def format_of(self, stage: int, split: Split) -> InputFormat:
        return _SPOOL if split.holds_pairs else self.stages[stage].format_for(split.input_name)

    def needs_one_file(self, stage: int) -> bool:
        """Whether a job of a chain could tell where the parts before it happened to end."""
        before, job = self.stages[stage - 1], self.stages[stage]
        sees_files = isinstance(job.mapper, type) or not isinstance(job.combiner, BuiltIn | None)
        return sees_files and (before.is_map_only or before.partitioner is by_range)


class Runtime:
    """A program, with the state that its tasks share within one process."""

    def __init__(self, program: Program, tokens: dict[type, str], *, in_caller: bool) -> None:
        self.program, self.in_caller = program, in_caller
        self.params: Mapping[str, Any] = MappingProxyType(program.params)
        self.codec = Codec(value_pickler(tokens))
        self.record_limit = record_limit(program.memory)
        self.tables = Tables()
        if not in_caller:
            adopt(program.preferences)

    @classmethod
    def load(cls, code: bytes) -> "Runtime":
        return cls(*unpickle_code(code), in_caller=False)


def freeze(program: Program) -> tuple[bytes, Runtime]:
    """The program as workers load it, and its runtime in this process."""
    try:
        code, tokens = pickle_code(program)
    except Exception as error:
        raise UsageError(
            f"the job or its params cannot be sent to a worker: {error}. Open files, locks and "
            f"connections must be made there, in setup() or with context.cached(). {IMPORT_IT}"
        ) from None
    return code, Runtime(program, tokens, in_caller=True)
