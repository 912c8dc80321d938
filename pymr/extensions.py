"""The value codec's rarer types, each a MessagePack extension. The codes are a stored format."""

import importlib
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, timezone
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
    if zone is None or zone is UTC:
        return _pack([moment.isoformat(), moment.fold, None, None])
    if type(zone) is timezone:
        name = None if str(zone) == str(timezone(zone.utcoffset(None))) else str(zone)
        return _pack([moment.isoformat(), moment.fold, None, name])
    if type(zone) is _class("zoneinfo", "ZoneInfo") and zone.key:
        return _pack([moment.replace(tzinfo=None).isoformat(), moment.fold, zone.key, None])
    return None


def _unpack_clock(cls: Any, body: bytes) -> Any:
    fields = msgpack.unpackb(body)
    if isinstance(fields, str):
        return cls.fromisoformat(fields)
    text, fold, zone_key, offset_name = fields
    moment = cls.fromisoformat(text).replace(fold=fold) if fold else cls.fromisoformat(text)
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
