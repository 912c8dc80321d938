"""One JSON value a line."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from datetime import date
from typing import Any

from pymr._values import Desc
from pymr.errors import DataError
from pymr.formats._json import JsonWriter
from pymr.formats._lines import BLANK
from pymr.formats.base import Pair
from pymr.formats.lines import TwoWayLineFormat
from pymr.formats.source import Source


def _simpler(value: Any) -> Any:
    """A form that JSON has, for a type that msgspec does not know."""
    if isinstance(value, Desc):
        return value.value
    if value is None or isinstance(value, bool):  # As a dict's key.
        return to_json(value).decode()
    if isinstance(value, tuple):
        raise TypeError("a dict's key cannot be a tuple: emit list(the_dict.items())")
    if hasattr(value, "tolist"):
        if hasattr(value, "to_dict"):
            raise TypeError(f"a {type(value).__name__} would lose its labels: emit its .to_dict()")
        if getattr(getattr(value, "dtype", None), "str", "").endswith("[ns]"):
            raise TypeError("NumPy's nanosecond times would be bare numbers: emit .astype(str)")
        return value.tolist()
    if isinstance(value, date) and value == value:  # pandas' Timestamp, but not its NaT.
        return value.isoformat()
    for base in (float, int, str):
        if isinstance(value, base):
            return base(value)
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def _load_msgspec() -> Callable[[Any], bytes]:
    import msgspec

    return msgspec.json.Encoder(enc_hook=_simpler).encode


def _with_pythons_json(value: Any) -> bytes:
    import json

    import msgspec

    simple = msgspec.to_builtins(value, enc_hook=_simpler)
    return json.dumps(simple, ensure_ascii=False, separators=(",", ":")).encode()


#: Compact JSON in UTF-8. NaN and the infinities are spelled as Python's `json` spells them.
to_json = JsonWriter(_load_msgspec, _with_pythons_json).encode


def _parse_leniently(line: str) -> Any:
    """For a line that msgspec refused: it may be blank, or hold a NaN that Python wrote."""
    import json

    if not line.strip():
        return BLANK
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise DataError(
            f"{line!r:.60} is not JSON ({error.msg}, column {error.colno}). JsonLines needs one "
            "whole value on each line; max_bad_records= skips lines that are not"
        ) from None
    except ValueError as error:  # An integer with more digits than Python parses.
        raise DataError(str(error)) from None


@dataclass(frozen=True)
class JsonLines(TwoWayLineFormat):
    """Reads (byte offset, object), and writes `{"key": ..., "value": ...}`."""

    encoding: str = "utf-8"
    _: KW_ONLY
    compression: str | None = None

    def read(self, source: Source) -> Iterable[Pair]:
        import msgspec

        quick_parse = msgspec.json.Decoder().decode
        return self.split_lines(source, quick_parse=quick_parse, parse=_parse_leniently)

    def encode(self, key: Any, value: Any) -> bytes:
        line = to_json({"key": key, "value": value}) + b"\n"
        return line if self.encoding == "utf-8" else self.transcode(line.decode())
