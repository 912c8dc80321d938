"""Telling when two calls of `context.cached` ask for the same table.

A loader is often a lambda made anew for each record, or a method of a `Mapper` made anew for each
split. So loaders are compared by their code and by the values that the code can reach.
"""

import functools
from collections.abc import Callable, Collection
from types import FunctionType, MethodType
from typing import Any

from pymr._loop import Context
from pymr.job.classes import Step

_OF_THE_TASK = ("input_path", "input_name", "split_start", "partition")
# A larger container is known by its identity, as comparing it would cost too much for each record.
_LONGEST_COMPARED = 64
_DEEPEST = 8


def _names_used(load: Any) -> Collection[str]:
    function = getattr(load, "func", None) or getattr(load, "__func__", load)
    return function.__code__.co_names if isinstance(function, FunctionType) else _OF_THE_TASK


def _contents(thing: Any, names: Collection[str]) -> Any:
    """What stands for `thing`, or None if it stands for itself."""
    if isinstance(thing, Context):
        return [getattr(thing, name) for name in _OF_THE_TASK if name in names]
    if isinstance(thing, Step):
        return [item for item in vars(thing).items() if item[0] in names]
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


def _essence(thing: Any, names: Collection[str], depth: int) -> object:
    if depth < _DEEPEST and (contents := _contents(thing, names)) is not None:
        return type(thing), *[_essence(each, names, depth + 1) for each in contents]
    try:
        hash(thing)
    except TypeError:
        return id(thing)
    return type(thing), thing


def identify(load: Callable[..., Any], arguments: tuple[Any, ...]) -> object:
    """A dict key that two calls share if they would load the same thing."""
    return _essence((load, *arguments), _names_used(load), 0)
