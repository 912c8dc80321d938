"""Byte streams: compression, and files that say why a write failed."""

import errno
import importlib
import io
import os
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from pymr._system import start_writeback
from pymr.errors import DataError, StorageError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

CHUNK = 256 << 10
_WRITEBACK_STEP = 4 << 20
_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"

#: For each suffix: its module, the name of its decompressor, and the options for `open`.
_CODECS: dict[str, tuple[str, str, dict[str, int]]] = {
    "gz": ("isal.igzip", "", {}),
    "bz2": ("bz2", "BZ2Decompressor", {}),
    # Higher presets take more memory than a worker is allowed beside its buffers.
    "xz": ("lzma", "LZMADecompressor", {"preset": 2}),
    "zst": (_ZSTD, "ZstdDecompressor", {}),
    # Hadoop's default, which is zlib's format.
    "deflate": ("isal.isal_zlib", "", {}),
}
COMPRESSIONS = tuple(_CODECS)


def compression_of(path: str) -> str | None:
    suffix = path[path.rfind(".") + 1 :].lower()
    return suffix if suffix in _CODECS and "." in path else None


class ChunkStream(io.RawIOBase):
    """Reads from an iterator of chunks. It seeks only forwards."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._unread = memoryview(b"")
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + (self._position if whence == io.SEEK_CUR else 0)
        if whence == io.SEEK_END or target < self._position:
            raise io.UnsupportedOperation("a compressed input can only be read forwards")
        while self._position < target and self.read(min(CHUNK, target - self._position)):
            pass
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer)
        self._unread = self._unread or memoryview(next(self._chunks, b""))
        size = min(len(target), len(self._unread))
        target[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        self._position += size
        return size


def chunks_of(stream: io.RawIOBase) -> Iterator[bytes]:
    return iter(lambda: stream.read(CHUNK), b"")


def _decompressor(compression: str) -> Any:
    if compression in ("gz", "deflate"):
        from isal import igzip_lib

        wrapping = igzip_lib.DECOMP_GZIP if compression == "gz" else igzip_lib.DECOMP_ZLIB
        return igzip_lib.IgzipDecompressor(wrapping)
    module, name, _ = _CODECS[compression]
    return getattr(importlib.import_module(module), name)()


def decompress(read: Callable[[], bytes], compression: str) -> Iterator[bytes]:
    """Every member's data. The standard readers drop a damaged later member without a word."""
    data = read()
    while True:
        member = _decompressor(compression)
        while not member.eof:
            starved = member.needs_input and not data and not (data := read())
            try:
                chunk = member.decompress(data, CHUNK)
            except Exception as error:
                raise DataError(f"it is not a valid .{compression} file: {error}") from None
            if starved and not chunk and not member.eof:
                raise DataError(f"the .{compression} file is cut short")
            data = b""
            yield chunk
        data = member.unused_data.lstrip(b"\0")  # Tapes and xz pad with zeros.
        while not data:
            if not (data := read()):
                return
            data = data.lstrip(b"\0")


class _Deflating(io.RawIOBase):
    def __init__(self, stream: BinaryIO, compressor: Any) -> None:
        self._stream, self._compressor = stream, compressor

    def writable(self) -> bool:
        return True

    def write(self, data: "ReadableBuffer") -> int:
        self._stream.write(self._compressor.compress(data))
        return memoryview(data).nbytes

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._stream.write(self._compressor.flush())


def compressing(stream: BinaryIO, compression: str) -> BinaryIO:
    """A stream that writes one member. Closing it leaves `stream` open."""
    module_name, _, options = _CODECS[compression]
    module = importlib.import_module(module_name)
    if compression == "gz":
        return cast(BinaryIO, module.IGzipFile("", "wb", 2, stream, mtime=0))
    if compression == "deflate":
        return cast(BinaryIO, _Deflating(stream, module.compressobj()))
    if compression == "zst":  # Left alone, it writes no checksum, and no frame for no data.
        file = module.open(stream, "wb", options={module.CompressionParameter.checksum_flag: 1})
        file.write(b"")
        return cast(BinaryIO, file)
    return cast(BinaryIO, module.open(stream, "wb", **options))


def write_failure(error: OSError, path: str, setting: str) -> StorageError:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    remedy = "free some space or choose" if full else "choose"
    return StorageError(f"cannot write {path}: {error.strerror}; {remedy} another {setting}")


SCRATCH_SETTING = "folder with scratch= (--scratch)"
OUTPUT_SETTING = "output folder (-o)"


class NewFile(io.FileIO):
    """A local file whose writes are whole, or fail naming the setting that chose its place.

    With `durable`, writing to disk starts at once, so that the final flush is short. With
    `over_old`, it writes over the file that is there, and the caller must `truncate` it.
    """

    def __init__(
        self,
        path: str,
        setting: str = SCRATCH_SETTING,
        durable: bool = False,
        over_old: bool = False,
    ) -> None:
        self._path, self._setting, self._durable = path, setting, durable
        self._written = self._written_back = 0
        self._writer = os.getpid()
        mode = 0o600 if setting == SCRATCH_SETTING else 0o666
        try:
            how = "r+" if over_old else "w"
            super().__init__(path, how, opener=lambda name, flags: os.open(name, flags, mode))
        except OSError as error:
            raise write_failure(error, path, setting) from None

    def write(self, data: "ReadableBuffer") -> int:
        if os.getpid() != self._writer:  # It shares our offset, so its pairs would come twice.
            raise StorageError(f"a forked process must not write to {self._path}")
        whole = rest = memoryview(data).cast("B")
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            raise write_failure(error, self._path, self._setting) from None
        self._written += len(whole)
        if self._written - self._written_back >= _WRITEBACK_STEP:
            self._write_back()
        return len(whole)

    def _write_back(self) -> None:
        if self._durable:
            start_writeback(self.fileno(), self._written_back, self._written - self._written_back)
        self._written_back = self._written

    def close(self) -> None:
        if not self.closed:
            self._write_back()
        super().close()
