from collections.abc import Callable
from io import RawIOBase

from pymr._stream import Pulse, Reader, Sink
from pymr._values import Codec
from pymr.streaming._fields import KeyFields

class PairSink(Sink): ...

class LineWriter(PairSink):
    def __init__(
        self,
        codec: Codec,
        write: Callable[[memoryview], object],
        separator: bytes,
        takes_keys: bool = True,
    ) -> None: ...

class Encoder(PairSink):
    def __init__(self, output: Sink, fields: KeyFields | None) -> None: ...

class LineCutter:
    discards: bool
    def __init__(self, output: PairSink, separator: bytes, key_fields: int, limit: int) -> None: ...
    def read_from(self, stream: RawIOBase) -> int | None: ...
    def finish(self) -> None: ...

class InputPairs(Reader):
    def __init__(self, lines: Reader, pulse: Pulse, separator: bytes | None) -> None: ...
