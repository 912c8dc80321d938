"""A run's program: its jobs and settings, as each worker holds them."""

import functools
from collections.abc import Callable, Hashable, Mapping
from types import FunctionType, MappingProxyType, MethodType
from typing import Any, NamedTuple

from pymr._loop import Context
from pymr._values import Codec
from pymr.errors import UsageError
from pymr.formats import InputFormat
from pymr.formats.records import Spool
from pymr.formats.source import Split
from pymr.job.classes import Step
from pymr.job.spec import Job
from pymr.limits import record_limit
from pymr.tasks.pickling import pickle_code, unpickle_code, value_pickler

_SPOOL = Spool()


class Program(NamedTuple):
    stages: tuple[Job, ...]
    params: dict[str, Any]
    #: Bytes for one worker's buffers.
    memory: int
    max_bad_records: int
    #: Hadoop's properties, for files on HDFS.
    conf: dict[str, str]

    def format_of(self, stage: int, split: Split) -> InputFormat:
        return _SPOOL if split.holds_pairs else self.stages[stage].format_for(split.input_name)


def _essence(thing: Any) -> object:
    """What makes two loaders the same, though one may be a lambda made anew for each record."""
    if isinstance(thing, Context | Step):
        return type(thing)
    if isinstance(thing, MethodType):
        return thing.__func__, _essence(thing.__self__)
    if isinstance(thing, functools.partial):
        return _essence((thing.func, thing.args, tuple(thing.keywords.items())))
    if isinstance(thing, FunctionType) and "<locals>" in thing.__qualname__:
        cells = tuple(cell.cell_contents for cell in thing.__closure__ or ())
        held = tuple(_essence(each) for each in cells if each is not thing)
        return thing.__code__, held, _essence(thing.__defaults__)
    if type(thing) is tuple:
        return tuple(map(_essence, thing))
    return (type(thing), thing) if isinstance(thing, Hashable) else id(thing)


class Runtime:
    """A program, with the state that its tasks share within one process."""

    def __init__(self, program: Program, tokens: dict[type, str]) -> None:
        self.program = program
        self.params: Mapping[str, Any] = MappingProxyType(program.params)
        self.codec = Codec(value_pickler(tokens))
        self.record_limit = record_limit(program.memory)
        self._tables: dict[object, tuple[Any, object]] = {}

    @classmethod
    def load(cls, code: bytes) -> "Runtime":
        return cls(*unpickle_code(code))

    def cached(self, load: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        key = _essence((load, arguments))
        if key not in self._tables:
            # Holding the loader keeps the ids in its key from being used again.
            self._tables[key] = load(*arguments), (load, arguments)
        return self._tables[key][0]


def freeze(program: Program) -> tuple[bytes, Runtime]:
    """The program as workers load it, and its runtime in this process."""
    try:
        code, tokens = pickle_code(program)
    except Exception as error:
        raise UsageError(
            f"the job or its params cannot be sent to a worker: {error}. Open files, locks and "
            "connections must be made there, in setup() or with context.cached()"
        ) from None
    return code, Runtime(program, tokens)
