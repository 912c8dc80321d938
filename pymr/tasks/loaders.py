"""The tables of `context.cached`, and telling when two calls ask for the same one.

A loader is often a lambda made anew for each record, or a method of a `Mapper` made anew for each
split. So loaders are compared by their code, by the values that the code can reach, and by the
facts that they read from the context as they ran, such as `input_path`.
"""

import dis
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from pymr._loop import Context, fact, variable_in, watch_facts
from pymr.job.classes import Step

# A larger container is known by its identity, as comparing it would cost too much for each record.
_LONGEST_COMPARED = 64
_DEEPEST = 16


def _function_in(thing: Any) -> FunctionType | None:
    """What runs when a partial, a method or a class is called, or a property is read."""
    thing = thing.__init__ if isinstance(thing, type) else thing  # type: ignore[misc]
    if isinstance(thing, functools.partial | functools.cached_property):
        thing = thing.func
    if isinstance(thing, MethodType | staticmethod | classmethod):
        thing = thing.__func__
    thing = thing.fget if isinstance(thing, property) else thing
    if not isinstance(thing, FunctionType) and callable(thing):
        thing = inspect.getattr_static(thing, "__wrapped__", None)
    return thing if isinstance(thing, FunctionType) else None


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _attributes_read(codes: list[CodeType]) -> set[str]:
    """Neither `max(...)` nor `context.count(...)` reads one, though a mapper may have both."""
    steps = chain(*map(dis.get_instructions, codes))
    return {op.argval for op in steps if op.opname == "LOAD_ATTR" and op.argrepr == op.argval}


def _attributes_of_self(codes: list[CodeType]) -> set[str] | None:
    """None if `self` is also used whole, so that other code may read it."""
    names = set()
    for op, following in pairwise(chain(*map(dis.get_instructions, codes))):
        if ("FAST" in op.opname or "DEREF" in op.opname) and "self" in op.argrepr.split(", "):
            if op.argrepr.startswith("self,") or not following.opname.endswith(("ATTR", "METHOD")):
                return None
            if following.opname.startswith("LOAD"):
                names.add(following.argval)
    return names


def _state_of(step: Step) -> dict[str, Any]:
    state: Any = object.__getstate__(step)  # A pair, if the class has slots.
    return (state[0] or {}) | state[1] if isinstance(state, tuple) else state or {}


def _names_reached(roots: Iterable[Any], step: Step) -> set[str]:
    """The attributes of `step` that `roots` may read, however indirectly."""
    names: set[str] = set()
    state = _state_of(step)
    members = [state, *map(vars, type(step).__mro__)]
    methods = {_function_in(each) for owner in members[1:] for each in owner.values()}
    pending = list(seen := set(filter(None, map(_function_in, roots))))
    while pending:
        function = pending.pop()
        code, owners = function.__code__, members
        codes = list(_codes_in(code))
        own = {name for each in codes for name in each.co_names}
        named = list(map(variable_in, function.__closure__ or ()))
        has_self = code.co_varnames[:1] == ("self",) and function in methods
        has_self |= any(isinstance(each, Step) for each in named) and "self" in code.co_freevars
        if not has_self or (read := _attributes_of_self(codes)) is None:
            read = _attributes_read(codes) | {name for name in own if callable(state.get(name))}
            if own & {"getattr", "vars"}:
                spelled = state.keys() & chain(*(each.co_consts for each in codes))
                read |= spelled or (set(state) if has_self else set())
            named += map(function.__globals__.get, own)
            owners = members + [vars(each) for each in named if isinstance(each, ModuleType)]
        names |= set(state) if has_self and "__dict__" in read else read
        named += [owner.get(name) for owner in owners for name in own | read]
        pending += (found := set(filter(None, map(_function_in, named))) - seen)
        seen |= found
    return names


def _is_local(thing: Any) -> bool:
    """Whether it is a function that may have been made for this one call."""
    return isinstance(thing, FunctionType) and "<locals>" in thing.__qualname__


def _contents(thing: Any) -> Any:
    """What stands for `thing`, or None if it stands for itself."""
    if isinstance(thing, Context):
        return ()
    if isinstance(thing, MethodType):
        return thing.__func__, thing.__self__
    if isinstance(thing, functools.partial):
        return thing.func, thing.args, thing.keywords
    if _is_local(thing):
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


def _essence(thing: Any, within: tuple[int, ...], met: list[Any]) -> object:
    """A dict key that like things share. Steps and callables also go to `met`."""
    if isinstance(thing, Step):
        met.append(thing)
        return type(thing)
    if (contents := _contents(thing)) is not None:
        if id(thing) in within:
            return within.index(id(thing))
        if len(within) < _DEEPEST:
            if _is_local(thing):
                met.append(thing)
            within = *within, id(thing)
            return type(thing), *[_essence(each, within, met) for each in contents]
    try:
        hash(thing)
    except TypeError:
        return _Identity(thing)
    if callable(thing):
        met.append(thing)
    return type(thing), thing


class Tables:
    def __init__(self) -> None:
        #: By loader, then by the names of the facts that it read, then by their values.
        self._loaded: dict[object, dict[tuple[str, ...], dict[object, Any]]] = {}
        self._names: dict[object, set[str]] = {}

    def get(self, context: Context, load: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        loaded = self._loaded.setdefault(self._key(load, arguments), {})
        for names, tables in loaded.items():
            if (facts := tuple([fact(context, name) for name in names])) in tables:
                return tables[facts]
        table, names = watch_facts(context, load, arguments)
        # A loader may change what it reads, as by counting its calls.
        for each in loaded, self._loaded.setdefault(self._key(load, arguments), {}):
            each.setdefault(names, {})[tuple([fact(context, name) for name in names])] = table
        return table

    def _key(self, load: Callable[..., Any], arguments: tuple[Any, ...]) -> object:
        met: list[Any] = []
        key, steps = [_essence((load, *arguments), (), met)], set()
        for each in met:  # It grows, as attributes lead to more.
            if isinstance(each, Step) and id(each) not in steps:
                steps.add(id(each))
                key.append(_essence(self._attributes(each, load, met), (), met))
        return tuple(key)

    def _attributes(self, step: Step, load: Any, met: list[Any]) -> tuple[tuple[str, Any], ...]:
        """Those that the loader may read. The others may change with every record."""
        state = _state_of(step)
        if not _function_in(load):
            return tuple(state.items())
        roots = [each for each in met if not isinstance(each, Step)]
        key = type(step), *[each.__code__ if _is_local(each) else each for each in roots]
        if (names := self._names.get(key)) is None:
            names = self._names[key] = _names_reached(roots, step)
        return tuple([item for item in state.items() if item[0] in names])
