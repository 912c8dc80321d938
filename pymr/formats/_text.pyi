from collections.abc import Callable
from typing import Any, BinaryIO

from pymr._stream import Sink
from pymr._values import Codec

class TextSink(Sink):
    def __init__(
        self,
        codec: Codec,
        stream: BinaryIO,
        to_json: Callable[[Any], bytes],
        transcode: Callable[[str], bytes] | None,
        raw: bool,
    ) -> None: ...
