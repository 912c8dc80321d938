from collections.abc import Iterable

from pymr._sort import KeyHash

class KeyFields:
    def __init__(
        self, separator: bytes, options: Iterable[tuple[int, int, int, int, bool, bool]]
    ) -> None: ...

class TextHash(KeyHash): ...

class FieldHash(KeyHash):
    def __init__(self, fields: KeyFields) -> None: ...
