from collections.abc import Callable
from typing import Any

class JsonWriter:
    def __init__(
        self, load: Callable[[], Callable[[Any], bytes]], exact: Callable[[Any], bytes]
    ) -> None: ...
    def encode(self, value: Any) -> bytes: ...
