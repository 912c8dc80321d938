from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, Generic, TypeVar

from pymr._sort import Merger
from pymr._stream import Pulse
from pymr._values import Codec

_T_co = TypeVar("_T_co", covariant=True)

class Values(Generic[_T_co]):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[_T_co]: ...

class Groups:
    def current(self) -> list[Any]: ...
    def close(self) -> None: ...

class MergedGroups(Groups):
    def __init__(
        self,
        merger: Merger,
        codec: Codec,
        pulse: Pulse,
        new_spill: Callable[[], BinaryIO],
        memory: int,
        stoppable: bool,
    ) -> None: ...
    @property
    def groups(self) -> int: ...
    @property
    def records(self) -> int: ...
    @property
    def stopped_at(self) -> bytes | None: ...
    def heaviest(self) -> list[tuple[int, bytes]]: ...
