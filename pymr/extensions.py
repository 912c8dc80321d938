"""The value codec's rarer types, each a MessagePack extension. The codes are a stored format."""

import copyreg
import importlib
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from functools import cache
from typing import Any

import msgpack

Packer = Callable[[Any], bytes | None]
_pack: Callable[[object], bytes] = msgpack.Packer().pack


@cache
def _class(module: str, name: str) -> Any:
    """Imported on first use, as these modules would slow every start."""
    return getattr(importlib.import_module(module), name)


def _pack_clock(moment: datetime | time) -> bytes | None:
    zone: Any = moment.tzinfo
    if zone is None and not moment.fold:
        return _pack(moment.isoformat())
    if zone is None or type(zone) is timezone:
        name = (
            None if zone is None or str(zone) == str(timezone(zone.utcoffset(None))) else str(zone)
        )
        return _pack([moment.isoformat(), moment.fold, None, name])
    if type(zone) is _class("zoneinfo", "ZoneInfo") and zone.key:
        return _pack([moment.replace(tzinfo=None).isoformat(), moment.fold, zone.key, None])
    return None


def _unpack_clock(cls: Any, body: bytes) -> Any:
    fields = msgpack.unpackb(body)
    if isinstance(fields, str):
        return cls.fromisoformat(fields)
    text, fold, zone_key, offset_name = fields
    moment = cls.fromisoformat(text).replace(fold=fold)
    if zone_key is not None:
        return moment.replace(tzinfo=_class("zoneinfo", "ZoneInfo")(zone_key))
    if offset_name is not None:
        return moment.replace(tzinfo=timezone(moment.utcoffset(), offset_name))
    return moment


_SCALARS: dict[str, tuple[int, Packer, Callable[[bytes], Any]]] = {
    "builtins.int": (
        3,
        lambda number: number.to_bytes(number.bit_length() // 8 + 1, signed=True),
        lambda body: int.from_bytes(body, signed=True),
    ),
    "datetime.date": (
        4,
        lambda day: _pack(day.toordinal()),
        lambda body: date.fromordinal(msgpack.unpackb(body)),
    ),
    "datetime.datetime": (5, _pack_clock, lambda body: _unpack_clock(datetime, body)),
    "datetime.time": (6, _pack_clock, lambda body: _unpack_clock(time, body)),
    "datetime.timedelta": (
        7,
        lambda delta: _pack([delta.days, delta.seconds, delta.microseconds]),
        lambda body: timedelta(*msgpack.unpackb(body)),
    ),
    "decimal.Decimal": (
        8,
        lambda number: str(number).encode(),
        lambda body: _class("decimal", "Decimal")(body.decode()),
    ),
    "uuid.UUID": (9, lambda uuid: uuid.bytes, lambda body: _class("uuid", "UUID")(bytes=body)),
}
_UNPACKERS = {code: unpacker for code, _, unpacker in _SCALARS.values()}


def packer_for(cls: type) -> tuple[int, Packer] | None:
    """A class's code and packer. A packer returns None for a value that it cannot keep whole."""
    scalar = _SCALARS.get(f"{cls.__module__}.{cls.__qualname__}")
    return scalar[:2] if scalar else None


def unpack(code: int, body: bytes) -> Any:
    if code not in _UNPACKERS:
        raise ValueError(f"unknown extension {code}")
    return _UNPACKERS[code](body)


def _pickles_by_default(cls: type) -> bool:
    hooks = ("__reduce_ex__", "__reduce__", "__getstate__", "__setstate__", "__getnewargs_ex__")
    inherited = all(getattr(cls, hook, None) is getattr(object, hook, None) for hook in hooks)
    return inherited and cls not in copyreg.dispatch_table


def is_named_tuple(cls: type) -> bool:
    """Whether an instance is its fields and nothing more."""
    is_record = issubclass(cls, tuple) and hasattr(cls, "_fields")
    return is_record and not cls.__dictoffset__ and _pickles_by_default(cls)


class _Plain:
    pass


def is_plain_class(cls: Any) -> bool:
    """Whether an instance is its `__dict__` and nothing more, as most dataclasses are."""
    return (
        cls.__new__ is object.__new__
        and cls.__basicsize__ == _Plain.__basicsize__
        and bool(cls.__dictoffset__)
        and not any(vars(base).get("__slots__") for base in cls.__mro__)
        and _pickles_by_default(cls)
    )
