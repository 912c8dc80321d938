"""The interpreter-wide settings that a script makes, on which its functions' answers depend."""

import _csv
import _locale
import sys
from typing import Any, NamedTuple

# Python sets the remaining category, which is the encoding, from each machine's own environment.
_CATEGORIES = (_locale.LC_COLLATE, _locale.LC_MONETARY, _locale.LC_NUMERIC, _locale.LC_TIME)


class Preferences(NamedTuple):
    arguments: list[str]
    locales: list[str]
    #: None if `decimal` has not been imported.
    decimal_context: Any
    recursion_limit: int
    integer_digits: int
    csv_field_limit: int

    @classmethod
    def current(cls) -> "Preferences":
        decimal = sys.modules.get("decimal")
        return cls(
            list(sys.argv),
            [_locale.setlocale(category) for category in _CATEGORIES],
            decimal and decimal.getcontext().copy(),
            sys.getrecursionlimit(),
            sys.get_int_max_str_digits(),
            _csv.field_size_limit(),
        )

    def adopt(self) -> None:
        sys.argv[:] = self.arguments
        for category, name in zip(_CATEGORIES, self.locales, strict=True):
            _locale.setlocale(category, name)
        if decimal := sys.modules.get("decimal"):
            decimal.setcontext((self.decimal_context or decimal.DefaultContext).copy())
        sys.setrecursionlimit(self.recursion_limit)
        sys.set_int_max_str_digits(self.integer_digits)
        _csv.field_size_limit(max(self.csv_field_limit, _csv.field_size_limit()))
