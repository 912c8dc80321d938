"""The tables of `context.cached`, and telling when two calls ask for the same one.

A loader is often a lambda made anew for each record, or a method of a `Mapper` made anew for each
split. So loaders are compared by their code, by the values that the code can reach, and by the
facts that they read from the context as they ran, such as `input_path`.
"""

import functools
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from pymr._loop import Context, fact, watch_facts
from pymr.job.classes import Step

# A larger container is known by its identity, as comparing it would cost too much for each record.
_LONGEST_COMPARED = 64
_DEEPEST = 8


def _function_in(thing: Any) -> FunctionType | None:
    """What runs when a partial, a method or a class is called, or a property is read."""
    thing = thing.__init__ if isinstance(thing, type) else thing  # type: ignore[misc]
    if isinstance(thing, functools.partial | functools.cached_property):
        thing = thing.func
    if isinstance(thing, MethodType):
        thing = thing.__func__
    thing = thing.fget if isinstance(thing, property) else thing
    return thing if isinstance(thing, FunctionType) else None


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _names_reached(load: FunctionType, cls: type) -> set[str]:
    """The names in a loader, and in the functions and the methods of `cls` that it leads to."""
    names: set[str] = set()
    pending, seen = [load], {load}
    while pending:
        function = pending.pop()
        names.update(own := set(_names_in(function.__code__)))
        named = [function.__globals__.get(name) for name in own]
        for owner in [*cls.__mro__, *(each for each in named if isinstance(each, ModuleType))]:
            named += map(vars(owner).get, own)
        pending += (found := set(filter(None, map(_function_in, named))) - seen)
        seen |= found
    return names


def _contents(thing: Any) -> Any:
    """What stands for `thing`, or None if it stands for itself."""
    if isinstance(thing, Context):
        return ()
    if isinstance(thing, MethodType):
        return thing.__func__, thing.__self__
    if isinstance(thing, functools.partial):
        return thing.func, thing.args, thing.keywords
    if isinstance(thing, FunctionType) and "<locals>" in thing.__qualname__:
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        return thing.__code__, thing.__defaults__, thing.__kwdefaults__, *cells
    if type(thing) is tuple or (type(thing) in (list, set) and len(thing) <= _LONGEST_COMPARED):
        return thing
    if type(thing) is dict and len(thing) <= _LONGEST_COMPARED:
        return thing.items()
    return None


class Tables:
    def __init__(self) -> None:
        #: By loader, then by the names of the facts that it read, then by their values.
        self._loaded: dict[object, dict[tuple[str, ...], dict[object, Any]]] = {}
        self._names: dict[tuple[CodeType, type], set[str]] = {}
        # Holding the loaders keeps the ids in their keys from being used again.
        self._held: list[object] = []

    def get(self, context: Context, load: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        loaded = self._loaded.setdefault(self._essence((load, *arguments), load, 0), {})
        for names, tables in loaded.items():
            if (facts := tuple([fact(context, name) for name in names])) in tables:
                return tables[facts]
        self._held.append((load, arguments))
        table, names = watch_facts(context, load, arguments)
        loaded.setdefault(names, {})[tuple([fact(context, name) for name in names])] = table
        return table

    def _attributes(self, step: Step, load: Any) -> list[tuple[str, Any]]:
        """Those that the loader may read. The others may change with every record."""
        if not (function := _function_in(load)):
            return list(vars(step).items())
        if (key := (function.__code__, type(step))) not in self._names:
            self._names[key] = _names_reached(function, type(step))
        return [item for item in vars(step).items() if item[0] in self._names[key]]

    def _essence(self, thing: Any, load: Any, depth: int) -> object:
        """A dict key that things share if they are the same to `load`."""
        contents = self._attributes(thing, load) if isinstance(thing, Step) else _contents(thing)
        if depth < _DEEPEST and contents is not None:
            return type(thing), *[self._essence(each, load, depth + 1) for each in contents]
        try:
            hash(thing)
        except TypeError:
            return id(thing)
        return type(thing), thing
