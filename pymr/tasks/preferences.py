"""The interpreter-wide settings that a script makes, on which its functions' answers depend."""

import _csv
import _locale
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

#: The settings that differ from Python's own, by name.
Preferences = dict[str, Any]


class _Setting(NamedTuple):
    get: Callable[[], Any]
    set: Callable[[Any], object]
    default: Any


_DECIMAL_DEFAULT = {
    "prec": 28,
    "rounding": "ROUND_HALF_EVEN",
    "Emin": -999999,
    "Emax": 999999,
    "capitals": 1,
    "clamp": 0,
    "traps": {"DivisionByZero", "InvalidOperation", "Overflow"},
}


def _get_decimal() -> dict[str, Any]:
    if not (decimal := sys.modules.get("decimal")):
        return _DECIMAL_DEFAULT
    context = decimal.getcontext()
    traps = {signal.__name__ for signal, is_trapped in context.traps.items() if is_trapped}
    return {name: getattr(context, name) for name in _DECIMAL_DEFAULT} | {"traps": traps}


def _set_decimal(fields: dict[str, Any]) -> None:
    import decimal

    fields = {**fields, "traps": [getattr(decimal, name) for name in fields["traps"]]}
    decimal.setcontext(decimal.Context(**fields))


def _set_arguments(arguments: list[str]) -> None:
    sys.argv[:] = arguments


def _locale_category(name: str) -> _Setting:
    get_or_set = partial(_locale.setlocale, getattr(_locale, name))
    return _Setting(get_or_set, get_or_set, "C")


_SETTINGS = {
    "arguments": _Setting(lambda: list(sys.argv), _set_arguments, None),
    "decimal context": _Setting(_get_decimal, _set_decimal, _DECIMAL_DEFAULT),
    "recursion limit": _Setting(sys.getrecursionlimit, sys.setrecursionlimit, 1000),
    "integer digits": _Setting(sys.get_int_max_str_digits, sys.set_int_max_str_digits, 4300),
    "CSV field limit": _Setting(_csv.field_size_limit, _csv.field_size_limit, 128 << 10),
    # LC_CTYPE is the encoding, which Python takes from each machine's own environment.
    **{n: _locale_category(n) for n in ("LC_COLLATE", "LC_MONETARY", "LC_NUMERIC", "LC_TIME")},
}
#: What this process had before it adopted a run's preferences.
_replaced: Preferences = {}


def current_preferences() -> Preferences:
    return {name: now for name, each in _SETTINGS.items() if (now := each.get()) != each.default}


def adopt(preferences: Preferences) -> None:
    """Other settings stay as they are, since a module may have made them when it was imported."""
    while _replaced:
        name, value = _replaced.popitem()
        _SETTINGS[name].set(value)
    for name, value in preferences.items():
        _replaced[name] = _SETTINGS[name].get()
        _SETTINGS[name].set(value)
