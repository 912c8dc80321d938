"""Plain text, lines of bytes, and whole files."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import BinaryIO

from pymr._stream import Sink
from pymr._values import Codec
from pymr.errors import UsageError
from pymr.formats._text import TextSink
from pymr.formats.base import InputFormat, Pair
from pymr.formats.encodings import canonical
from pymr.formats.json_lines import to_json
from pymr.formats.lines import LineFormat, TwoWayLineFormat
from pymr.formats.source import Source
from pymr.limits import record_too_large


@dataclass(frozen=True)
class Text(TwoWayLineFormat):
    """Reads (byte offset, line), and writes `key TAB value`.

    `raw` writes line breaks and tabs as they are, instead of refusing those that forge a record.
    """

    encoding: str = "utf-8"
    _: KW_ONLY
    compression: str | None = None
    raw: bool = False

    def read(self, source: Source) -> Iterable[Pair]:
        return self.split_lines(source)

    def sink(self, stream: BinaryIO, codec: Codec) -> Sink:
        return TextSink(codec, stream, to_json, None if self.is_utf8 else self.transcode, self.raw)


@dataclass(frozen=True)
class KeyValueText(LineFormat):
    """Reads each line cut at its first separator. A line with none has an empty value."""

    separator: str = "\t"
    encoding: str = "utf-8"
    keyed_by_position = False

    def __post_init__(self) -> None:
        canonical(self.encoding)
        if not isinstance(self.separator, str) or not self.separator:
            raise UsageError(f"separator={self.separator!r} must be a str that is not empty")

    def read(self, source: Source) -> Iterable[Pair]:
        return self.split_lines(source, separator=self.separator)


@dataclass(frozen=True, kw_only=True)
class Bytes(LineFormat):
    """Reads (byte offset, line as bytes). With `raw`, only LF ends a line and a BOM is kept."""

    raw: bool = False
    encoding = None

    def read(self, source: Source) -> Iterable[Pair]:
        return self.split_lines(source, raw=self.raw)


@dataclass(frozen=True)
class WholeFiles(InputFormat):
    """Reads (path, the file's bytes)."""

    def read(self, source: Source) -> Iterable[Pair]:
        # A compressed file's length is known only by reading it.
        most = source.record_limit if source.compression else source.split.size
        if most > source.record_limit or len(data := source.open().read(most + 1)) > most:
            raise record_too_large(source.record_limit)
        return [(source.path, data)]
