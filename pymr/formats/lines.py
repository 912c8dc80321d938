"""What the formats made of lines share: opening them, and finding a split's first line."""

from collections.abc import Sequence
from typing import Any

from pymr.errors import DataError
from pymr.formats._lines import Lines
from pymr.formats.base import InputFormat, StreamFormat
from pymr.formats.encodings import AsUtf8, canonical, code_unit, cuts_as_ascii
from pymr.formats.source import ENDLESS, Source
from pymr.storage.streams import COMPRESSIONS

# Past this, counting lines would hold up the report of an error.
_FURTHEST_COUNTED = 4 << 30
# A tar of text files is valid text, so its headers would pass for lines.
_PACKED = (
    *(f".tar.{compression}" for compression in COMPRESSIONS),
    *(".tar", ".tgz", ".zip", ".7z", ".snappy", ".lz4", ".lzo"),
    *(".xlsx", ".ods", ".parquet", ".orc", ".avro"),
)


class LineFormat(InputFormat):
    keyed_by_position = True
    encoding: str | None

    @property
    def splittable(self) -> bool:  # type: ignore[override]
        return not self.encoding or cuts_as_ascii(self.encoding) or bool(code_unit(self.encoding))

    def open_lines(self, source: Source, as_bytes: bool = False, **options: Any) -> Lines:
        """The file's lines, from its start. With `as_bytes`, they are not decoded."""
        if source.path.lower().endswith(_PACKED):
            raise DataError(
                "this kind of file does not hold plain lines: unpack or export it, or give the job "
                f"another input_format. pymr decompresses only {', '.join(COMPRESSIONS)}"
            )
        stream, encoding = source.open_raw(), self.encoding and canonical(self.encoding)
        if encoding and not cuts_as_ascii(encoding):
            stream = AsUtf8(stream, encoding)
            options["measure"], encoding = stream.measure, "utf-8"
        if not self.splittable:  # Its offsets are estimates, which can pass the file's length.
            source.end = ENDLESS
        return Lines(stream, source, encoding=None if as_bytes else encoding, **options)

    def split_lines(self, source: Source, **options: Any) -> Lines:
        """The lines that the split owns."""
        lines = self.open_lines(source, **options)
        if source.start and not source.compression:
            unit = code_unit(self.encoding or "utf-8") or 1
            lines.jump_past((source.start - 1) // unit * unit)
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
