"""Pickle reductions for the objects of a script that cloudpickle would refuse or change."""

import functools
import importlib
import linecache
import marshal
import os
import struct
import sys
import typing
import weakref
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

from pymr.layouts import is_plain_class

Reduction = tuple[Any, ...]
_CachedFunction = type(functools.cache(len))
#: By its class, what a name such as `random.randint` is bound to. Copies would draw alike.
_SHARED_STATE = {
    "Random": ("random", "_inst"),
    "RandomState": ("numpy.random.mtrand", "_rand"),
    "_Environ": ("os", "environ"),
}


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


def _attribute_of(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def _home_of(thing: object) -> tuple[str, str] | None:
    """The module and the name of an object that stands for itself, so that a copy would not do."""
    kind = type(thing)
    if kind.__name__ in _SHARED_STATE:
        places = [_SHARED_STATE[kind.__name__]]
    elif kind is object or (getattr(thing, "__dict__", None) == {} and is_plain_class(kind)):
        # It holds nothing, so it may be a sentinel.
        names = list(sys.modules) if kind is object else [kind.__module__]
        homes = [(name, getattr(sys.modules.get(name), "__dict__", {})) for name in names]
        places = [(m, name) for m, held in homes for name in list(held) if held.get(name) is thing]
    else:
        return None
    for module, name in places:
        is_script = sys.modules.get(module) is sys.modules["__main__"]
        if not is_script and getattr(sys.modules.get(module), name, None) is thing:
            return module, name
    return None


def reduce_shared(thing: object) -> Reduction | None:
    return (_attribute_of, home) if (home := _home_of(thing)) else None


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
    if kind is getattr(typing, "TypeAliasType", None) and not _is_importable(thing):
        alias = functools.partial(kind, type_params=thing.__type_params__)
        return alias, (thing.__name__, thing.__value__)
    return None


def submodules_named(met: list[CodeType | ModuleType]) -> list[ModuleType]:
    """After `import a.b`, code holds only `a`. cloudpickle looks for `b` in its top scope alone."""
    names, pending = set[str](), [each for each in met if isinstance(each, CodeType)]
    while pending:
        names.update((code := pending.pop()).co_names)
        pending += [each for each in code.co_consts if isinstance(each, CodeType)]
    return [
        module
        for prefix in sorted({f"{each.__name__}." for each in met if isinstance(each, ModuleType)})
        for loaded, module in list(sys.modules.items())
        if loaded.startswith(prefix)
        and getattr(getattr(module, "__spec__", None), "name", None) == loaded
        and names.issuperset(loaded.removeprefix(prefix).split("."))
    ]
