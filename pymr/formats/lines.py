"""What the formats made of lines share: encodings, and finding a split's first line."""

import codecs
import io
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from pymr.errors import DataError, UsageError
from pymr.formats._lines import Lines
from pymr.formats.base import InputFormat, StreamFormat
from pymr.formats.source import Source
from pymr.storage.streams import COMPRESSIONS, ChunkStream, chunks_of

# Past this, counting lines would hold up the report of an error.
_FURTHEST_COUNTED = 4 << 30
# A tar of text files is valid text, so its headers would pass for lines.
_PACKED = (
    *(f".tar.{compression}" for compression in COMPRESSIONS),
    *(".tar", ".tgz", ".zip", ".7z", ".snappy", ".lz4", ".lzo"),
    *(".xlsx", ".ods", ".parquet", ".orc", ".avro"),
)
# A lone surrogate is not valid UTF-8, so the error surfaces on the line that holds the bad bytes.
codecs.register_error("pymr.mark", lambda error: ("\udcff", error.end))
#: What stands for those bytes in a stream that was transcoded.
UNDECODABLE = "\udcff".encode("utf-8", "surrogatepass")


@cache
def canonical(encoding: str) -> str:
    try:
        "".encode(encoding)
    except (LookupError, TypeError):
        raise UsageError(
            f"encoding={encoding!r} is not a text encoding that Python knows"
        ) from None
    name = codecs.lookup(encoding).name
    return "utf-8" if name == "utf-8-sig" else name


@cache
def _cuts_as_ascii(encoding: str) -> bool:
    """Whether line ends can be found in the bytes, with no state carried between lines."""
    stateful = canonical(encoding).startswith(("iso2022", "utf-7", "hz"))
    return not stateful and '\r\n",'.encode(canonical(encoding)) == b'\r\n",'


def _as_utf8(stream: io.RawIOBase, encoding: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(chunks_of(stream), encoding, "pymr.mark"):
            yield text.encode("utf-8", "surrogatepass")
    except UnicodeError as error:  # Bad bytes are marked, so what is wrong is a missing BOM.
        raise DataError(
            f"{error}. Check encoding=, or name the byte order, as in 'utf-16-le'"
        ) from None


class LineFormat(InputFormat):
    keyed_by_position = True
    encoding: str | None

    @property
    def splittable(self) -> bool:  # type: ignore[override]
        return self.encoding is None or _cuts_as_ascii(self.encoding)

    def open_lines(self, source: Source, as_bytes: bool = False, **options: Any) -> Lines:
        """The file's lines, from its start. With `as_bytes`, they are not decoded."""
        if source.path.lower().endswith(_PACKED):
            raise DataError(
                "this kind of file does not hold plain lines: unpack or export it, or give the job "
                f"another input_format. pymr decompresses only {', '.join(COMPRESSIONS)}"
            )
        stream, encoding = source.open_raw(), self.encoding and canonical(self.encoding)
        if encoding and not _cuts_as_ascii(encoding):
            stream = ChunkStream(_as_utf8(stream, encoding))
            encode = codecs.getincrementalencoder(encoding)("replace").encode
            options["measure"] = lambda line: len(encode(line.decode(errors="replace")))
            encoding = "utf-8"
        return Lines(stream, source, encoding=None if as_bytes else encoding, **options)

    def split_lines(self, source: Source, **options: Any) -> Lines:
        """The lines that the split owns."""
        lines = self.open_lines(source, **options)
        if source.start and not source.compression:
            lines.jump_past(source.start - 1)
        return lines

    def locate(self, source: Source, positions: Sequence[int]) -> list[str]:
        if positions[-1] > _FURTHEST_COUNTED:
            return super().locate(source, positions)
        lines, number = self.open_lines(source), 1
        return [f"line {(number := number + lines.skip_to(position))}" for position in positions]


class TwoWayLineFormat(LineFormat, StreamFormat):
    """A format that writes its lines in the encoding in which it reads them."""

    encoding: str

    def __post_init__(self) -> None:
        super().__post_init__()
        canonical(self.encoding)

    @property
    def header(self) -> bytes:
        return "".encode(self.encoding)  # The BOM, if the encoding has one.

    @property
    def is_utf8(self) -> bool:
        return canonical(self.encoding) == "utf-8"

    def transcode(self, text: str) -> bytes:
        try:
            return text.encode(self.encoding)[len(self.header) :]
        except UnicodeEncodeError as error:
            raise DataError(
                f"{text[error.start]!r} cannot be written in the output format's "
                f"encoding={self.encoding!r}"
            ) from None
