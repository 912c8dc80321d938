"""Pickle reductions for the objects of a script that cloudpickle would refuse or change."""

import functools
import linecache
import marshal
import os
import struct
import sys
import typing
import weakref
from collections.abc import Callable, Iterator
from types import CodeType, ModuleType
from typing import Any

from pymr.layouts import is_plain_class
from pymr.tasks.code_objects import with_nested

Reduction = tuple[Any, ...]
_CachedFunction = type(functools.cache(len))
_TypeAlias = getattr(typing, "TypeAliasType", None)  # From Python 3.12.
#: The modules with a hidden object of these classes, to which names such as `randint` are bound.
_SHARED_STATE = {"Random": "random", "RandomState": "numpy.random.mtrand", "_Environ": "os"}


def _is_importable(thing: Any) -> bool:
    module = None if thing.__module__ == "__main__" else sys.modules.get(thing.__module__)
    name = getattr(thing, "__qualname__", thing.__name__)
    return getattr(module, name, None) is thing


def _cached_again(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


def _code_from(marshalled: bytes, source: list[str] | None) -> CodeType:
    code: CodeType = marshal.loads(marshalled)
    if source:  # A notebook's cell, which is on no disk.
        linecache.cache[code.co_filename] = (len(source), None, source, code.co_filename)
    return code


def _shared_from(module: ModuleType, name: str, kind: type) -> Any:
    """A sentinel that the caller's module made only when asked is not in the worker's."""
    found = getattr(module, name, None)
    return found if type(found) is kind else object.__new__(kind)


class SharedObjects:
    """Refers to a module's object that stands for itself, so that a copy would not do."""

    def __init__(self) -> None:
        self._homes: dict[type, dict[int, tuple[Any, str]]] = {}

    def reduce(self, thing: object) -> Reduction | None:
        kind = type(thing)
        is_empty = kind is object or getattr(thing, "__dict__", None) == {}
        if not is_empty and kind.__name__ not in _SHARED_STATE:
            return None
        if kind not in self._homes:
            self._homes[kind] = dict(self._instances_of(kind))
        home = self._homes[kind].get(id(thing))
        return home and (_shared_from, (*home, kind))

    @staticmethod
    def _instances_of(kind: type) -> Iterator[tuple[int, tuple[Any, str]]]:
        if kind.__name__ in _SHARED_STATE:
            names = [_SHARED_STATE[kind.__name__]]
        elif kind is object:
            names = list(sys.modules)
        else:
            names = [kind.__module__] if is_plain_class(kind) else []
        for name in names:
            if (module := sys.modules.get(name)) is not sys.modules["__main__"]:
                for attribute, each in list(getattr(module, "__dict__", {}).items()):
                    if type(each) is kind:
                        yield id(each), (module, attribute)


def reduce_object(thing: Any) -> Reduction | None:
    kind = type(thing)
    if kind is CodeType:  # cloudpickle drops the file's name from tracebacks.
        file = thing.co_filename
        source = None if os.path.exists(file) else linecache.getlines(file)
        return _code_from, (marshal.dumps(thing), source)
    if kind is _CachedFunction and not _is_importable(thing):
        return _cached_again, (thing.__wrapped__, thing.cache_parameters())
    if kind is functools.cached_property:  # Before Python 3.12 it holds a lock.
        return kind, (thing.func,), {"attrname": thing.attrname}
    # Every `singledispatch` function has one. Keys other than classes would be lost on the way.
    if kind is weakref.WeakKeyDictionary and all(isinstance(key, type) for key in thing):
        return kind, (), None, None, iter(list(thing.items()))
    if kind is struct.Struct:  # As common a constant as a compiled pattern.
        return kind, (thing.format,)
    if kind is typing.NewType and not _is_importable(thing):
        return kind, (thing.__name__, thing.__supertype__), vars(thing)
    if kind is _TypeAlias and not _is_importable(thing):
        alias = functools.partial(kind, type_params=thing.__type_params__)
        return alias, (thing.__name__, thing.__value__)
    return None


def submodules_named(met: list[CodeType | ModuleType]) -> list[ModuleType]:
    """After `import a.b`, code holds only `a`. cloudpickle looks for `b` in its top scope alone."""
    codes = [code for each in met if isinstance(each, CodeType) for code in with_nested(each)]
    names = {name for code in codes for name in code.co_names}
    return [
        module
        for prefix in sorted({f"{each.__name__}." for each in met if isinstance(each, ModuleType)})
        for loaded, module in list(sys.modules.items())
        if loaded.startswith(prefix)
        and getattr(getattr(module, "__spec__", None), "name", None) == loaded
        and names.issuperset(loaded.removeprefix(prefix).split("."))
    ]
