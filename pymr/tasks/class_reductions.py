"""Defining a script's classes again in a worker, where cloudpickle would fail or change them."""

import enum
import typing
from collections.abc import Callable
from inspect import getmro
from typing import Any

from pymr.tasks.reductions import Reduction


def _define_quietly(hooks: list[tuple[type, str]], define: Any, *arguments: Any) -> Any:
    """What the carried code that watches new classes did is in the state that is carried."""
    held = {(cls, name): vars(cls)[name] for cls, name in hooks if name in vars(cls)}
    for cls, name in held:
        delattr(cls, name)
    try:
        return define(*arguments)
    finally:
        for (cls, name), hook in held.items():
            type.__setattr__(cls, name, hook)


def _define_enum(
    metaclass: Any, name: str, bases: Any, members: dict[str, Any], boundary: Any, tracking_id: Any
) -> Any:
    """The arguments of the enum's own `__new__` and `__init__` are gone, so neither is run."""
    from cloudpickle.cloudpickle import _lookup_class_or_track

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
    cls = metaclass(name, bases, body, **({"boundary": boundary} if boundary else {}))
    del cls.__init__, cls.__new_member__
    return _lookup_class_or_track(tracking_id, cls)


def _fill_enum(cls: Any, state: tuple[Any, ...]) -> None:
    fill_class, class_state, cls.__qualname__, attributes, names = state
    fill_class(cls, class_state)
    for name, member in cls.__members__.items():
        vars(member).update(attributes[name])
    cls._value2member_map_.update({value: cls[name] for value, name in names})


def _new_arguments(member: Any) -> Any:
    """What makes the str, the date or whatever else a member also is."""
    base = member._member_type_
    if hasattr(base, "__getnewargs__"):
        return base.__getnewargs__(member)
    return () if base.__new__ is object.__new__ else base.__reduce__(member)[1]


def _reduce_enum(cls: Any, reduction: Reduction) -> Reduction:
    """cloudpickle would drop its aliases and its members' attributes."""
    _, (*_, tracking_id, _), (attributes, slots), _, _, fill_class = reduction
    members, mixed_in = cls.__members__, cls._member_type_
    if mixed_in.__new__ is not object.__new__ and mixed_in.__init__ is not object.__init__:
        return reduction  # A member that is a list or the like must be filled from its value.
    definition = {name: (each._value_, _new_arguments(each)) for name, each in members.items()}
    state = (
        fill_class,
        ({name: each for name, each in attributes.items() if name not in members}, slots),
        cls.__qualname__,
        {name: vars(member) for name, member in members.items()},
        [(value, m._name_) for value, m in cls._value2member_map_.items() if m._name_ in members],
    )
    boundary = cls._boundary_ if issubclass(cls, enum.Flag) else None
    arguments = type(cls), cls.__name__, cls.__bases__, definition, boundary, tracking_id
    return _define_enum, arguments, state, None, None, _fill_enum


def _reduce_other_class(cls: type, reduction: Reduction) -> Reduction:
    define, (metaclass, name, bases, body, *tracking), *rest = reduction
    # Without its slots it would have a __dict__. `typing.NamedTuple` refuses to be told them.
    if "__slots__" in vars(cls) and not ("_fields" in vars(cls) and bases != cls.__bases__):
        body = {**body, "__slots__": vars(cls)["__slots__"]}
    if typing.is_typeddict(cls):
        bases = tuple(base for base in bases if base is not dict)
    return define, (metaclass, name, bases, body, *tracking), *rest


def untracked(reduction: Reduction) -> Reduction:
    """With no tracking id, each run gets a class of its own in a shared worker."""
    define, (*arguments, _, extra), *rest = reduction
    return define, (*arguments, None, extra), *rest


def reduce_class(cls: type, reduction: Reduction, is_carried: Callable[[type], bool]) -> Reduction:
    """Mends cloudpickle's `reduction` of a class that cannot be imported."""
    mend = _reduce_enum if issubclass(cls, enum.Enum) else _reduce_other_class
    define, arguments, *rest = mend(cls, reduction)
    watchers = [(base, "__init_subclass__") for base in cls.__mro__[1:]]
    watchers += [(each, name) for each in getmro(type(cls)) for name in ("__new__", "__init__")]
    hooks = [(each, name) for each, name in watchers if name in vars(each) and is_carried(each)]
    return _define_quietly, (hooks, define, *arguments), *rest
