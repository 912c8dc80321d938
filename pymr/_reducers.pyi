from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any

class Folding(IntEnum):
    BY_CALL = 0
    BY_SUM = 1
    BY_COUNT = 2
    BY_MEAN = 3

class BuiltIn:
    @property
    def name(self) -> str: ...
    @property
    def folding(self) -> int: ...
    def __call__(self, key: Any, values: Iterable[Any]) -> list[tuple[Any, Any]]: ...
    def combine(self, key: Any, values: Iterable[Any]) -> list[tuple[Any, Any]]: ...

class Top(BuiltIn):
    def __init__(self, n: int, key: Callable[[Any], Any] | None = None) -> None: ...

sum: BuiltIn
count: BuiltIn
mean: BuiltIn
min: BuiltIn
max: BuiltIn
