"""Inputs that can be read only once, and their copies in scratch."""

import io
import select
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping
from functools import partial
from itertools import count, islice
from typing import Any, BinaryIO, NamedTuple, cast

from pymr._values import Codec
from pymr.engine.concurrency import breathe, in_caller, in_thread
from pymr.errors import UsageError
from pymr.formats._records import RecordSink
from pymr.formats.records import Spool
from pymr.formats.source import Split
from pymr.storage import LOCAL
from pymr.storage.streams import CHUNK, NewFile, compression_of
from pymr.tasks.program import Runtime


class Pairs:
    """An input of (key, value) pairs from an iterable, an async iterable or a mapping."""

    def __init__(self, source: Iterable[Any] | AsyncIterable[Any] | Mapping[Any, Any]) -> None:
        if isinstance(source, str | bytes) or not isinstance(source, Iterable | AsyncIterable):
            raise UsageError(f"pymr.{type(self).__name__} takes a list or another iterable")
        if hasattr(source, "itertuples"):
            raise UsageError(
                "iterating a DataFrame gives its column names. "
                "For its rows, write: pymr.Items(frame.to_dict('records'))"
            )
        self._source: Any = source
        self._is_spent = False

    def _claim(self) -> None:
        if self._is_spent:
            raise UsageError(
                f"this pymr.{type(self).__name__} holds an iterator that has been read already: "
                "make a new one, or give it a list"
            )
        self._is_spent = isinstance(self._source, Iterator | AsyncIterator)

    def _pairs(self) -> Iterable[Any]:
        source: Iterable[Any] = self._source
        return source.items() if isinstance(source, Mapping) else source

    def _pair(self, position: int, item: Any) -> Any:
        return item


class Items(Pairs):
    """An input of values from an iterable or an async iterable. Each key is a position."""

    def _pairs(self) -> Iterable[Any]:
        return enumerate(self._source)

    def _pair(self, position: int, item: Any) -> Any:
        return position, item


class ReadOnce(NamedTuple):
    """Pairs, a stream, or the path of a pipe."""

    source: Pairs | BinaryIO | str
    input_name: str | None


def _copy_some(source: BinaryIO, target: NewFile) -> bool:
    for _ in range(64):
        while (data := cast(bytes | None, source.read(CHUNK))) is None:  # It does not block.
            select.select([source], [], [])
        if not data:
            return False
        target.write(data)
    return True


async def _spool_stream(source: BinaryIO | str, target: NewFile) -> None:
    stream = await in_thread(partial(LOCAL.open, source)) if isinstance(source, str) else source
    try:
        while await in_thread(partial(_copy_some, stream, target)):
            pass
    finally:
        if stream is not source:
            stream.close()


async def _spool_pairs(source: Pairs, target: NewFile, runtime: Runtime, keeps_desc: bool) -> None:
    source._claim()
    spool, codec = Spool(), runtime.codec
    encoder, buffer = Codec(codec.dumps, keeps_desc), io.BytesIO()
    await in_thread(partial(target.write, spool.header))
    if isinstance(source._source, AsyncIterable):
        sink, positions = RecordSink(codec, buffer, encoder, runtime.record_limit, True), count()
        async for item in source._source:
            sink.extend([source._pair(position := next(positions), item)])
            await breathe(position)
            if buffer.tell() > CHUNK:
                await in_thread(partial(target.write, buffer.getvalue()))
                buffer.truncate(buffer.seek(0))
    else:
        sink = RecordSink(codec, target, encoder, runtime.record_limit, True)
        pairs = await in_caller(lambda: iter(source._pairs()))
        while await in_caller(lambda: sink.extend(islice(pairs, 1 << 16))):
            pass

    def finish() -> None:
        sink.finish()
        target.write(buffer.getvalue() + spool.footer)

    await in_thread(finish)


async def spool(given: ReadOnce, path: str, runtime: Runtime) -> Split:
    """Copy an input into the file `path`, so that tasks can share it and try it again."""
    source, name = given
    alias = source if isinstance(source, str) else getattr(source, "name", None)
    if not isinstance(alias, str):
        alias = f"<{type(source).__name__ if isinstance(source, Pairs) else 'stream'}>"
    # A stream such as `gzip.open` gives is already decompressed.
    is_as_stored = isinstance(getattr(source, "raw", source), str | io.FileIO)
    if is_as_stored and (compression := compression_of(alias)):
        path = f"{path}.{compression}"
    with await in_thread(partial(NewFile, path)) as target:
        if isinstance(source, Pairs):
            keeps_desc = runtime.program.stages[0].mapper_for(name) is None
            await _spool_pairs(source, target, runtime, keeps_desc)
        else:
            await _spool_stream(source, target)
    return (await in_thread(partial(whole_file, path)))._replace(
        input_name=name, alias=alias, holds_pairs=isinstance(source, Pairs)
    )


def whole_file(path: str) -> Split:
    entry = LOCAL.entry(path)
    assert entry
    return Split(path, 0, entry.size, entry.size, entry.identity, entry.modified)
