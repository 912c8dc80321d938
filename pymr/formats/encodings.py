"""Text encodings, as far as finding lines and their byte offsets depends on them."""

import codecs
import io
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain

from pymr.errors import DataError, UsageError
from pymr.formats._lines import Measure, UnitMeasure
from pymr.storage.streams import ChunkStream, chunks_of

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
def cuts_as_ascii(encoding: str) -> bool:
    """Whether line ends can be found in the bytes, with no state carried between lines."""
    stateful = canonical(encoding).startswith(("iso2022", "utf-7", "hz"))
    return not stateful and '\r\n",'.encode(canonical(encoding)) == b'\r\n",'


def code_unit(encoding: str) -> int | None:
    """For UTF-16 and UTF-32, the bytes between the places from which they can be decoded."""
    return {"utf-16": 2, "utf-32": 4}.get(canonical(encoding)[:6])


class _EncodingAgain(Measure):
    def __init__(self, encoding: str) -> None:
        self._encoder = codecs.getincrementalencoder(encoding)("replace")

    def size_of(self, text: bytes) -> int:
        return len(self._encoder.encode(text.decode(errors="replace")))


class AsUtf8(ChunkStream):
    """A file's text as UTF-8. `measure` and `seek` deal in the file's own bytes."""

    def __init__(self, stored: io.RawIOBase, encoding: str) -> None:
        super().__init__(self._transcode(chunks_of(stored)))
        self._stored, self._encoding = stored, encoding
        self._bom_size, unit = len("".encode(encoding)), code_unit(encoding)
        self.measure = UnitMeasure(unit, self._bom_size) if unit else _EncodingAgain(encoding)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._stored.seek(0)
        bom = self._stored.read(self._bom_size) or b""  # It sets the byte order.
        self._stored.seek(max(offset, len(bom)))
        super().__init__(self._transcode(chain([bom], chunks_of(self._stored))))
        return offset

    def _transcode(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        try:
            for text in codecs.iterdecode(chunks, self._encoding, "pymr.mark"):
                yield text.encode("utf-8", "surrogatepass")
        except UnicodeError as error:  # Bad bytes are marked, so what is wrong is a missing BOM.
            raise DataError(
                f"{error}. Check encoding=, or name the byte order, as in 'utf-16-le'"
            ) from None
