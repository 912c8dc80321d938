"""Pickle reductions for those of a script's definitions that cloudpickle refuses or changes."""

import enum
import functools
import linecache
import marshal
import os
import struct
import sys
import typing
import weakref
from collections.abc import Callable
from types import CodeType
from typing import Any

Reduction = tuple[Any, ...]
_CachedFunction = type(functools.cache(len))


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
    if kind is weakref.WeakKeyDictionary:  # Every `singledispatch` function has one.
        return kind, (), None, None, iter(list(thing.items()))
    if kind is struct.Struct:  # As common a constant as a compiled pattern.
        return kind, (thing.format,)
    if kind is typing.NewType and not _is_importable(thing):
        return kind, (thing.__name__, thing.__supertype__), vars(thing)
    if kind is getattr(typing, "TypeAliasType", None) and not _is_importable(thing):
        alias = functools.partial(kind, type_params=thing.__type_params__)
        return alias, (thing.__name__, thing.__value__)
    return None


def _define_quietly(hooked: list[type], define: Callable[..., type], *arguments: Any) -> type:
    """What a carried base's `__init_subclass__` did is in the state that is carried."""
    hooks = {base: vars(base).get("__init_subclass__") for base in hooked}
    hooks = {base: hook for base, hook in hooks.items() if hook}
    for base in hooks:
        delattr(base, "__init_subclass__")
    try:
        return define(*arguments)
    finally:
        for base, hook in hooks.items():
            type.__setattr__(base, "__init_subclass__", hook)


def _define_enum(
    metaclass: Any, name: str, bases: tuple[type, ...], members: dict[str, Any]
) -> Any:
    """The arguments of the enum's own `__new__` and `__init__` are gone, so neither is run."""
    pending = iter(members.values())

    def new_member(cls: Any, *_: object) -> Any:
        value, arguments = next(pending)
        member = cls._member_type_.__new__(cls, *arguments)
        member._value_ = value
        return member

    body = metaclass.__prepare__(name, bases)
    body["__new__"], body["__init__"] = new_member, lambda *_: None
    for member_name, (value, _) in members.items():
        body[member_name] = enum.member(value)
    cls = metaclass(name, bases, body)
    del cls.__init__, cls.__new_member__
    return cls


def _fill_enum(cls: Any, state: tuple[Any, ...]) -> None:
    fill_class, class_state, cls.__qualname__, attributes, names = state
    fill_class(cls, class_state)
    for name, member in cls.__members__.items():
        vars(member).update(attributes[name])
    cls._value2member_map_.update({value: cls[name] for value, name in names})


def _mixed_in(member: Any) -> tuple[Any, ...]:
    """The arguments that make the str, the int or whatever else a member also is."""
    base = member._member_type_
    if base.__new__ is object.__new__:
        return ()
    has_arguments = hasattr(base, "__getnewargs__")
    return tuple(base.__getnewargs__(member) if has_arguments else base.__reduce__(member)[1])


def _reduce_enum(cls: Any, reduction: Reduction) -> Reduction:
    """cloudpickle would drop its aliases and its members' attributes."""
    _, _, (attributes, slots), _, _, fill_class = reduction
    members = cls.__members__
    definition = {name: (member._value_, _mixed_in(member)) for name, member in members.items()}
    state = (
        fill_class,
        ({name: each for name, each in attributes.items() if name not in members}, slots),
        cls.__qualname__,
        {name: vars(member) for name, member in members.items()},
        [(value, m._name_) for value, m in cls._value2member_map_.items() if m._name_ in members],
    )
    arguments = type(cls), cls.__name__, cls.__bases__, definition
    return _define_enum, arguments, state, None, None, _fill_enum


def untracked(cls: type, reduction: Reduction) -> Reduction:
    """With no tracking id, each run gets a class of its own in a shared worker."""
    if issubclass(cls, enum.Enum):
        return _reduce_enum(cls, reduction)
    define, (*arguments, _, extra), *rest = reduction
    return define, (*arguments, None, extra), *rest


def reduce_class(cls: type, reduction: Reduction, is_carried: Callable[[type], bool]) -> Reduction:
    """Mends cloudpickle's `reduction` of a class that cannot be imported."""
    define, arguments, *rest = reduction
    if not issubclass(cls, enum.Enum):
        metaclass, name, bases, body, *tracking = arguments
        # Without its slots it would have a __dict__. `typing.NamedTuple` refuses to be told them.
        if "__slots__" in vars(cls) and not ("_fields" in vars(cls) and bases != cls.__bases__):
            body = {**body, "__slots__": vars(cls)["__slots__"]}
        if typing.is_typeddict(cls):
            bases = tuple(base for base in bases if base is not dict)
        arguments = metaclass, name, bases, body, *tracking
    hooked = [base for base in cls.__mro__[1:] if "__init_subclass__" in vars(base)]
    return _define_quietly, (list(filter(is_carried, hooked)), define, *arguments), *rest
