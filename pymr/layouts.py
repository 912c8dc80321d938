"""Classes whose instances can cross the shuffle as plain values, far quicker than as pickles."""

import copyreg
import enum
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

_HOOKS = ("__reduce_ex__", "__reduce__", "__getstate__", "__setstate__", "__getnewargs_ex__")

_NUMPY_NUMBERS: dict[str, type] = {
    "bool": bool,
    **{f"{sign}int{bits}": int for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": float for bits in (16, 32, 64)},
}


class Recipe(NamedTuple):
    #: Gives None for an instance that only a pickle keeps whole.
    take_apart: Callable[[Any], Any]
    put_together: Callable[[Any], Any]


def _own_hooks(cls: type) -> list[Any]:
    """What a class has in place of the default way to pickle."""
    hooks = [
        getattr(cls, h) for h in _HOOKS if getattr(cls, h, None) is not getattr(object, h, None)
    ]
    return hooks + ([copyreg.dispatch_table[cls]] if cls in copyreg.dispatch_table else [])


def is_named_tuple(cls: type) -> bool:
    """Whether an instance is its fields and nothing more."""
    is_record = issubclass(cls, tuple) and hasattr(cls, "_fields")
    return is_record and not cls.__dictoffset__ and not _own_hooks(cls)


class _Plain:
    pass


def is_plain_class(cls: Any) -> bool:
    """Whether an instance is its `__dict__` and nothing more, as most dataclasses are."""
    return (
        cls.__new__ is object.__new__
        and cls.__basicsize__ == _Plain.__basicsize__
        and bool(cls.__dictoffset__)
        and not any(vars(base).get("__slots__") for base in cls.__mro__)
        and not _own_hooks(cls)
    )


def _by_name(cls: type[enum.Enum]) -> Recipe:
    names = {id(member): member._name_ for member in cls.__members__.values()}
    return Recipe(lambda member: names.get(id(member)), cls.__members__.__getitem__)


def _by_fields(cls: Any) -> Recipe | None:
    """For a dataclass with slots, if they are its fields and nothing more."""
    slots = [slot for base in cls.__mro__ for slot in vars(base).get("__slots__", ())]
    names = sorted(set(slots) - {"__weakref__"})  # Slots may be a set, whose order is chance.
    if (
        cls.__dictoffset__
        or cls.__new__ is not object.__new__
        or not set(names) <= cls.__dataclass_fields__.keys()
        or any(getattr(hook, "__module__", None) != "dataclasses" for hook in _own_hooks(cls))
    ):
        return None

    def take_apart(instance: object) -> tuple[Any, ...] | None:
        try:
            return tuple([getattr(instance, name) for name in names])
        except AttributeError:
            return None

    def put_together(values: tuple[Any, ...]) -> object:
        instance = object.__new__(cls)
        for name, value in zip(names, values, strict=True):
            object.__setattr__(instance, name, value)
        return instance

    return Recipe(take_apart, put_together)


def _counter_of(counts: dict[Any, Any]) -> Counter[Any]:
    counter: Counter[Any] = Counter.__new__(Counter)
    dict.update(counter, counts)
    return counter


def recipe_for(cls: Any) -> Recipe | None:
    if cls is Counter:
        return Recipe(dict, _counter_of)
    if issubclass(cls, enum.Enum):
        return _by_name(cls)
    if cls.__module__ == "numpy" and cls.__name__ in _NUMPY_NUMBERS:
        return Recipe(_NUMPY_NUMBERS[cls.__name__], cls)
    return _by_fields(cls) if hasattr(cls, "__dataclass_fields__") else None
