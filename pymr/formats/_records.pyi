from collections.abc import Iterable
from io import RawIOBase
from typing import Any, BinaryIO

from pymr._stream import Reader, Sink, Span
from pymr._values import Codec

HEADER: bytes
FOOTER: bytes

class RecordSink(Sink):
    def __init__(
        self, codec: Codec, stream: BinaryIO, encoder: Codec, limit: int, small_start: bool = False
    ) -> None: ...
    def extend(self, pairs: Iterable[Any]) -> bool: ...

class RecordReader(Reader):
    def __init__(
        self, stream: RawIOBase, source: Span, codec: Codec, position: int = 0
    ) -> None: ...
    @property
    def position(self) -> int: ...
    def skip_block(self) -> bool: ...
    def take_batch(self) -> list[tuple[Any, Any]]: ...
