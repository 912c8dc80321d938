from collections.abc import Callable
from io import RawIOBase
from typing import Any

from pymr._stream import Reader, Span
from pymr.errors import DataError

BLANK: object

class MisplacedQuote(DataError): ...

class Measure:
    def size_of(self, text: bytes) -> int: ...

class UnitMeasure(Measure):
    def __init__(self, unit: int, bom_size: int) -> None: ...

class Lines(Reader):
    parse: Callable[[Any], Any] | None
    delimiters: bytes | None
    spaced: bool
    def __init__(
        self,
        stream: RawIOBase,
        source: Span,
        *,
        encoding: str | None = None,
        raw: bool = False,
        separator: str | None = None,
        parse: Callable[[Any], Any] | None = None,
        quick_parse: Callable[[Any], Any] | None = None,
        measure: Measure | None = None,
    ) -> None: ...
    @property
    def position(self) -> int: ...
    def jump(self, position: int) -> None: ...
    def jump_past(self, position: int) -> None: ...
    def take(self) -> Any: ...
    def put_back(self) -> None: ...
    def skip(self, count: int) -> None: ...
    def skip_to(self, position: int) -> int: ...

class RowParser:
    def __init__(
        self,
        names: list[Any],
        delimiter: str | None,
        split_quoted: Callable[[str], list[str]],
        mend: Callable[[list[str]], list[str] | None],
        last_heading: str | None,
    ) -> None: ...
    def __call__(self, row: str) -> Any: ...
