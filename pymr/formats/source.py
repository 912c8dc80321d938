"""A split of an input, and the handle through which a format reads it."""

import io
import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from pymr._stream import Pulse, Span
from pymr._values import Codec
from pymr.errors import StorageError
from pymr.ownership import check_own
from pymr.storage import LOCAL, Entry, filesystem, shown
from pymr.storage.local import describe
from pymr.storage.streams import CHUNK, ChunkStream, compression_of, decompress

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

ENDLESS = 1 << 62
_LEAST_STEP = 256


class Split(NamedTuple):
    """The records of a file that start from `start` up to `end`."""

    path: str
    start: int
    end: int
    #: The file as it was when the job began.
    size: int
    identity: str
    modified: float
    #: The name of a named input.
    input_name: str | None = None
    #: What users call the file, if it is a spooled copy.
    alias: str | None = None
    #: Whether the file holds spooled pairs, whatever the job's input format.
    holds_pairs: bool = False
    #: A place at or before `start` from which the format can find its way.
    anchor: int = 0

    @property
    def name(self) -> str:
        return self.alias or shown(self.path)

    @property
    def is_whole_file(self) -> bool:
        return self.start == 0 and self.end == self.size


class Surroundings(NamedTuple):
    """What all the sources of a task share."""

    pulse: Pulse
    codec: Codec
    conf: Mapping[str, str]
    record_limit: int
    on_bad_record: Callable[["Source", int, Exception], None] | None = None


class _PlannedBytes(io.RawIOBase):
    """A file up to the length it had when the job began."""

    def __init__(self, stream: BinaryIO, split: Split) -> None:
        self._stream, self._split = stream, split
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._split.size)[whence]
        return self._stream.seek(self._position)

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if (left := self._split.size - self._position) <= 0:
            return 0
        count: int = self._stream.readinto(memoryview(buffer)[:left])  # type: ignore[attr-defined]
        if not count and len(memoryview(buffer)):
            raise _changed(self._split)
        self._position += count
        return count


def _changed(split: Split) -> StorageError:
    return StorageError(f"the input {split.name} shrank or was replaced after the job began")


class Source(Span):
    """One split, as `InputFormat.read` gets it. It owns the records from `start` up to `end`."""

    def __init__(self, split: Split, around: Surroundings, number: int = 0, done: int = 0) -> None:
        self.compression = compression_of(split.path)
        super().__init__(around.pulse, number, split.start, split.end, done)
        if self.compression:  # `_decompressed` learns where they fall.
            self.start, self.end = split.start and ENDLESS, ENDLESS
        self.split, self.around, self.path = split, around, split.name
        self.record_limit = around.record_limit
        self.reports_progress = not self.compression
        self._files = filesystem(split.path, around.conf)
        self.scheme = self._files.scheme
        self._opened: list[BinaryIO] = []

    def open(self) -> BinaryIO:
        """The whole file's bytes, decompressed. The stream is closed when the split ends."""
        return io.BufferedReader(self.open_raw())

    def open_raw(self) -> io.RawIOBase:
        try:
            self._opened.append(stream := self._files.open(self.split.path))
        except FileNotFoundError:
            raise _changed(self.split) from None
        except (PermissionError, IsADirectoryError) as error:
            raise StorageError(f"cannot read the input {self.path}: {error.strerror}") from None
        if self.split.holds_pairs and self._files is LOCAL:
            check_own(stream.fileno(), self.split.path)
        stored = _PlannedBytes(stream, self.split)
        return ChunkStream(self._decompressed(stored)) if self.compression else stored

    def _decompressed(self, stored: _PlannedBytes) -> Iterator[bytes]:
        """A split of a compressed file owns what comes out while its stored bytes go in.

        Every split of a file takes the same steps from its top, so they agree on those places.
        """
        split, produced = self.split, 0
        step = min(CHUNK, max(_LEAST_STEP, split.size // 64))

        def read() -> bytes:
            if (position := stored.tell()) >= split.start:
                self.start = min(self.start, produced)
                self.around.pulse.advance(step)
            if position >= split.end != split.size:
                self.end = min(self.end, produced)
            data = stored.read(step)
            while len(data) < step and (more := stored.read(step - len(data))):
                data += more
            return data

        assert self.compression
        for chunk in decompress(read, self.compression):
            produced += len(chunk)
            yield chunk

    def bad_record(self, position: int, error: Exception) -> None:
        """Report a record that does not parse. This raises unless `max_bad_records` allows it."""
        self.point_at(position)
        if self.around.on_bad_record is None:
            raise error
        self.around.on_bad_record(self, position, error)

    def verify(self) -> None:
        """Fail unless the file that was read is the one that was planned, or that one grown."""
        if not self._opened:
            return
        split = self.split
        now: Entry | None
        if self._files is LOCAL:
            now = describe(split.path, os.fstat(self._opened[0].fileno()))
            if now.size == split.size and now.modified != split.modified:
                raise _changed(split)
        else:  # Its identity shows any write, and S3's times can move without one.
            now = self._files.entry(split.path)
        if now is None or now.identity != split.identity or now.size < split.size:
            raise _changed(split)

    def close(self) -> None:
        while self._opened:
            self._opened.pop().close()

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
