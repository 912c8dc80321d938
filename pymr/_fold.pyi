from collections.abc import Callable

from pymr._groups import Groups
from pymr._sort import Sorter
from pymr._stream import Sink
from pymr._table import Table
from pymr.errors import DataError

class KeyChanged(DataError): ...

class FoldTable(Table):
    def __init__(self, sorter: Sorter, memory: int, folding: int) -> None: ...

class GroupTable(Table):
    def __init__(
        self, sorter: Sorter, memory: int, combine: Callable[[Groups, Sink], None]
    ) -> None: ...
