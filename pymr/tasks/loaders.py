"""The tables of `context.cached`, and telling when two calls ask for the same one.

A loader is often a lambda made anew for each record, or a method of a `Mapper` made anew for each
split. So loaders are compared by their code and the values that it holds, and by what they read as
they ran: the context's facts, such as `input_path`, and the attributes of a mapper or a reducer.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from pymr._loop import Context, fact, variable_in, watch_facts
from pymr.job.classes import Step

# A larger container is known by its identity, as comparing it would cost too much for each record.
_LONGEST_COMPARED = 64
_DEEPEST = 16

#: For each load that is under way, the names of the attributes that have been read.
_watchers: dict[object, set[str]] = {}
_changing = threading.Lock()


def _note(*names: str) -> None:
    for read in list(_watchers.values()):
        read.update(names)


def _noting(step: Step, name: str) -> Any:
    _note(name)
    return object.__getattribute__(step, name)


@contextlib.contextmanager
def _watching_attributes() -> Iterator[set[str]]:
    """The hook is there only meanwhile, as it would slow every call of `map`."""
    with _changing:
        _watchers[token := object()] = set()
        Step.__getattribute__ = _noting  # type: ignore[method-assign, assignment]
    try:
        yield _watchers[token]
    finally:
        with _changing:
            del _watchers[token]
            if not _watchers:
                del Step.__getattribute__


def _state_of(step: Step) -> dict[str, Any]:
    state: Any = object.__getstate__(step)  # A pair, if the class has slots.
    return (state[0] or {}) | state[1] if isinstance(state, tuple) else dict(state or {})


def _contents(thing: Any) -> Any:
    """What stands for `thing`, or None if it stands for itself."""
    if isinstance(thing, Context):
        return ()
    if isinstance(thing, MethodType):
        return thing.__func__, thing.__self__
    if isinstance(thing, functools.partial):
        return thing.func, thing.args, thing.keywords
    if isinstance(thing, FunctionType) and "<locals>" in thing.__qualname__:
        cells = map(variable_in, thing.__closure__ or ())
        return thing.__code__, thing.__defaults__, thing.__kwdefaults__, *cells
    if type(thing) is tuple or (type(thing) in (list, set) and len(thing) <= _LONGEST_COMPARED):
        return thing
    if type(thing) is dict and len(thing) <= _LONGEST_COMPARED:
        return thing.items()
    return None


class _Identity:
    """Stands for what has no hash, and keeps its id from being used again."""

    def __init__(self, thing: object) -> None:
        self.thing = thing

    def __hash__(self) -> int:
        return id(self.thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.thing is self.thing


#: The mappers and reducers that a loader holds, each with its attributes.
_Steps = list[tuple[Step, dict[str, Any]]]


def _essence(thing: Any, steps: _Steps, within: tuple[int, ...] = ()) -> object:
    """A dict key that like things share. A step's attributes are left to `steps`."""
    if isinstance(thing, Step):
        if not any(thing is step for step, _ in steps):
            steps.append((thing, _state_of(thing)))
        return type(thing)
    if (contents := _contents(thing)) is not None:
        if id(thing) in within:
            return within.index(id(thing))
        if len(within) < _DEEPEST:
            within = *within, id(thing)
            return type(thing), *[_essence(each, steps, within) for each in contents]
    try:
        hash(thing)
    except TypeError:
        return _Identity(thing)
    return type(thing), thing


class _Reads(NamedTuple):
    """The names that one load read."""

    facts: tuple[str, ...]
    attributes: frozenset[str]

    def values(self, context: Context, steps: _Steps) -> object:
        _note(*self.attributes)  # A loader that asks for this table depends on them too.
        found = [fact(context, name) for name in self.facts]
        reads_all = "__dict__" in self.attributes
        for _, state in steps:  # It grows, if an attribute holds another step.
            read = [item for item in state.items() if reads_all or item[0] in self.attributes]
            found.append(_essence(tuple(read), steps))
        return tuple(found)


class Tables:
    def __init__(self) -> None:
        #: By loader, then by the names that it read, then by their values.
        self._loaded: dict[object, dict[_Reads, dict[object, Any]]] = {}

    def get(self, context: Context, load: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        before = loaded, steps = self._loads_like(load, arguments)
        for reads, tables in loaded.items():
            if (values := reads.values(context, steps)) in tables:
                return tables[values]
        with contextlib.ExitStack() as stack:
            attributes = stack.enter_context(_watching_attributes()) if steps else set()
            table, facts = watch_facts(context, load, arguments)
        reads = _Reads(facts, frozenset(attributes))
        # A loader may change what it reads, as by counting its calls.
        for loaded, steps in before, self._loads_like(load, arguments):
            loaded.setdefault(reads, {})[reads.values(context, steps)] = table
        return table

    def _loads_like(
        self, load: Callable[..., Any], arguments: tuple[Any, ...]
    ) -> tuple[dict[_Reads, dict[object, Any]], _Steps]:
        steps: _Steps = []
        return self._loaded.setdefault(_essence((load, *arguments), steps), {}), steps
