from collections.abc import Callable
from typing import Any, BinaryIO

from pymr._runs import Cursor, RunWriter
from pymr._stream import Pulse, Sink
from pymr._values import Codec

class KeyHash:
    def __call__(self, key: Any, parts: int) -> int: ...

class Sorter(Sink):
    def __init__(
        self,
        codec: Codec,
        pulse: Pulse,
        new_run: Callable[[], BinaryIO],
        *,
        memory: int,
        record_limit: int,
        parts: int,
        samples: int,
        partitioner: Callable[[Any], int] | KeyHash | None = None,
        sort_key: bool | Callable[[Any], Any] | None = None,
    ) -> None: ...
    @property
    def spilled_records(self) -> int: ...
    @property
    def spilled_bytes(self) -> int: ...

class Merger:
    def __init__(self, cursors: list[Cursor]) -> None: ...
    def drain_into(self, run: RunWriter, pulse: Pulse) -> None: ...
