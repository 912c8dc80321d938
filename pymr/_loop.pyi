from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from pymr._groups import Groups
from pymr._reducers import BuiltIn
from pymr._stream import Pulse, Sink
from pymr._values import Codec

_T = TypeVar("_T")
_Function = Callable[..., Any] | None
_Check = Callable[[Any], None] | None

class Context:
    def __init__(
        self,
        sink: Sink,
        pulse: Pulse,
        *,
        params: Mapping[str, Any],
        counters: Mapping[str, Mapping[str, int]],
        cache: Callable[[Context, Callable[..., Any], tuple[Any, ...]], Any],
        stage: int,
        task_id: str,
        partition: int,
        input_root: str,
    ) -> None: ...
    @property
    def params(self) -> Mapping[str, Any]: ...
    @property
    def counters(self) -> Mapping[str, Mapping[str, int]]: ...
    @property
    def task_id(self) -> str: ...
    @property
    def partition(self) -> int: ...
    @property
    def input_path(self) -> str: ...
    @property
    def input_name(self) -> str | None: ...
    @property
    def input_root(self) -> str: ...
    @property
    def split_start(self) -> int: ...
    def write(self, key: object, value: object) -> None: ...
    def count(self, name: str, n: int = 1, group: str = "User") -> None: ...
    def status(self, text: str) -> None: ...
    def cached(self, load: Callable[..., _T], *arguments: Any) -> _T: ...

class Emitter:
    def __init__(self, context: Context) -> None: ...

def fact(context: Context, name: str) -> object: ...
def watch_facts(
    context: Context, load: Callable[..., _T], arguments: tuple[Any, ...]
) -> tuple[_T, tuple[str, ...]]: ...
def counts_of(context: Context) -> list[tuple[str, str, int]]: ...
def enter_split(
    context: Context, input_path: str, input_name: str | None, split_start: int
) -> None: ...
def redirect(context: Context, sink: Sink | None) -> None: ...
def call_hook(context: Context, hook: Callable[[Context], object]) -> None: ...
def map_records(
    context: Context, records: Iterable[tuple[Any, Any]], function: _Function, pass_context: bool
) -> int: ...
def map_records_skipping(
    context: Context,
    records: Iterable[tuple[Any, Any]],
    function: _Function,
    pass_context: bool,
    codec: Codec,
    skip: Callable[[Exception], None],
) -> int: ...
def reduce_groups(
    context: Context,
    groups: Groups,
    function: _Function,
    pass_context: bool,
    check_key: _Check = None,
) -> None: ...
def finish_groups(
    context: Context, groups: Groups, built_in: BuiltIn, combined: bool, check_key: _Check = None
) -> None: ...
