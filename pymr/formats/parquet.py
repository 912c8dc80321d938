"""Parquet, through pyarrow."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from itertools import chain, islice
from numbers import Number
from operator import itemgetter
from types import NoneType
from typing import Any, BinaryIO

from pymr.errors import DataError, UsageError, require
from pymr.formats.base import InputFormat, OutputFormat, Pair
from pymr.formats.source import Source

_BATCH_BYTES = 1 << 20
_ROW_GROUP_BYTES = 16 << 20
_CODECS = {None: "snappy", "snappy": "snappy", "gz": "gzip", "zst": "zstd", "none": "none"}


def _open(source: Source) -> Any:
    if source.compression:
        raise DataError("a Parquet file compresses itself: decompress this one first")
    parquet = require("pyarrow.parquet", "parquet")
    return parquet.ParquetFile(
        source.open(), pre_buffer=False, buffer_size=_BATCH_BYTES, page_checksum_verification=True
    )


def _first_row(position: int, rows: int, size: int) -> int:
    """Rows are spread evenly over the file's length, which lets any split own some of them."""
    return -(-position * rows // size)


def _fields(name: str, item: Any) -> dict[str, Any]:
    if item is None:
        return {}
    if isinstance(item, dict):
        return item
    if isinstance(item, tuple):
        names = getattr(item, "_fields", None) or (f"{name}_{at}" for at in range(len(item)))
        return dict(zip(names, item, strict=True))
    return {name: item}


def _spread(name: str, side: list[Any]) -> dict[str, list[Any]]:
    """The columns that some keys, or some values, fill."""
    classes = set(map(type, side))
    if not any(issubclass(cls, dict | tuple) for cls in classes):
        return {} if classes == {NoneType} else {name: side}
    if len(classes) == 1 and isinstance(side[0], tuple) and len(set(map(len, side))) == 1:
        names = _fields(name, side[0])
        return {field: list(map(itemgetter(at), side)) for at, field in enumerate(names)}
    rows = side if classes == {dict} else [_fields(name, item) for item in side]
    names = dict.fromkeys(chain.from_iterable(rows))
    return {field: [row.get(field) for row in rows] for field in names}


def _columns(pairs: list[Pair]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for place, name in enumerate(("key", "value")):
        spread = _spread(name, list(map(itemgetter(place), pairs)))
        if shared := columns.keys() & spread.keys():
            raise DataError(f"the key and the value both fill the Parquet column {shared.pop()!r}")
        columns |= spread
    for name in columns:
        if not isinstance(name, str):
            raise DataError(f"a dict's keys name Parquet's columns, so {name!r} must be a str")
    return columns


def _kind(cls: type) -> str:
    if cls is not bool and issubclass(cls, Number):
        return "number"
    if issubclass(cls, list | tuple | set | frozenset):
        return "list"
    bases = (dict, str, bytes, datetime)
    return next((base for base in bases if issubclass(cls, base)), cls).__name__


def _nanoseconds(item: Any) -> Any:
    """Those of a pandas time, which pyarrow would drop. NaT's are NaN."""
    return getattr(item, "nanosecond", 0) or getattr(item, "nanoseconds", 0)


def _check_kinds(name: str, items: list[Any], seen: dict[str, set[str]]) -> None:
    """Refuse what pyarrow would convert without a word, as it does a datetime among dates."""
    kinds = set(map(_kind, set(map(type, items)) - {NoneType}))
    present = [] if kinds <= {"number", "str"} else [item for item in items if item is not None]
    if kinds & {"datetime", "Timedelta"} and any(map(_nanoseconds, present)):
        raise DataError(
            f"the Parquet column {name!r} holds pandas' NaT or nanoseconds: emit None for NaT, "
            "and .to_numpy() to keep nanoseconds or .floor('us') to drop them"
        )
    if kinds == {"datetime"}:
        kinds = {"aware datetime" if item.tzinfo else "naive datetime" for item in present}
    if len(known := seen.setdefault(name, kinds) | kinds) > 1:
        mixed = " and ".join(sorted(known))
        raise DataError(f"the Parquet column {name!r} holds both {mixed}: convert them to one type")
    seen[name] = known
    if kinds == {time.__name__} and any(item.tzinfo for item in present):
        raise DataError(f"the Parquet column {name!r} cannot keep the zone of a time of day")
    if kinds == {"list"}:
        _check_kinds(f"{name}[]", list(chain.from_iterable(present)), seen)
    if kinds == {"dict"}:
        for field in set(chain.from_iterable(present)):
            _check_kinds(f"{name}.{field}", [item.get(field) for item in present], seen)


def _tables(pairs: Iterable[Pair], schema: Any = None) -> Iterator[Any]:
    arrow, remaining, count = require("pyarrow", "parquet"), iter(pairs), 1
    seen: dict[str, set[str]] = {}
    while batch := list(islice(remaining, count)):
        columns = _columns(batch)
        if schema is None:
            for name, items in columns.items():
                _check_kinds(name, items, seen)
        else:
            columns = {name: columns.get(name) or [None] * len(batch) for name in schema.names}
        table = arrow.table(columns, schema=schema)
        count = max(1, min(4 * count, 16384, count * _BATCH_BYTES // max(1, table.nbytes)))
        yield table


@dataclass(frozen=True, kw_only=True)
class Parquet(InputFormat, OutputFormat):
    """Reads (row number, dict), and writes columns: `key` and `value`, or their fields."""

    columns: Sequence[str] | None = None
    compression: str | None = None
    splittable = True
    keyed_by_position = True
    suffix = ".parquet"
    outer_compression = None

    def __post_init__(self) -> None:
        require("pyarrow", "parquet")
        if self.compression not in _CODECS:
            raise UsageError("Parquet's compression is 'snappy', 'gz', 'zst' or 'none'")
        if isinstance(self.columns, str):
            raise UsageError(f"columns takes a list: columns=[{self.columns!r}]")

    def read(self, source: Source) -> Iterable[Pair]:
        try:
            yield from self._rows(source)
        except (require("pyarrow", "parquet").ArrowException, OSError, ValueError) as error:
            if isinstance(error, ConnectionError | TimeoutError):  # Worth another attempt.
                raise
            raise DataError(f"it cannot be read as Parquet: {error}") from None

    def _rows(self, source: Source) -> Iterator[Pair]:
        file, size = _open(source), source.split.size
        if not file.metadata.num_rows:
            return
        if missing := set(self.columns or ()) - set(file.schema_arrow.names):
            raise DataError(f"the file has no column {missing.pop()!r}")
        if len(set(file.schema_arrow.names)) != len(file.schema_arrow.names):
            raise DataError("the file has two columns of one name")
        rows, group_end = file.metadata.num_rows, 0
        first, end = _first_row(source.start, rows, size), _first_row(source.end, rows, size)
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            row, group_end = group_end, group_end + group.num_rows
            if max(row, first) >= min(group_end, end):
                continue
            count = min(4096, 1 + group.num_rows * _BATCH_BYTES // max(1, group.total_byte_size))
            for batch in file.iter_batches(count, [number], self.columns, use_threads=False):
                passed = min(max(0, first - row), batch.num_rows)
                row += passed
                for record in batch.slice(passed).to_pylist():
                    if not source.owns(row * size // rows):
                        return
                    yield row, record
                    row += 1

    def locate(self, source: Source, positions: Sequence[int]) -> list[str]:
        rows, size = _open(source).metadata.num_rows, source.split.size
        vague = " or soon after" if rows > size else ""
        return [f"row {_first_row(position, rows, size)}{vague}" for position in positions]

    def write(self, pairs: Iterable[Pair], stream: BinaryIO) -> None:
        arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
        try:
            # A first pass, so that a late float or a late field shapes the whole file.
            schema = arrow.schema([])
            for table in _tables(pairs):
                schema = arrow.unify_schemas([schema, table.schema], promote_options="permissive")
            if not schema.names:  # Other readers refuse a file with no column.
                schema = arrow.schema([("key", arrow.null())])
            with parquet.ParquetWriter(
                stream, schema, compression=_CODECS[self.compression], write_page_checksum=True
            ) as writer:
                group, size = [], 0
                for table in _tables(pairs, schema):
                    group.append(table)
                    if (size := size + table.nbytes) >= _ROW_GROUP_BYTES:
                        writer.write_table(arrow.concat_tables(group))
                        group, size = [], 0
                if group:
                    writer.write_table(arrow.concat_tables(group))
        except (arrow.ArrowException, OverflowError, TypeError) as error:
            raise DataError(f"the pairs do not fit Parquet's typed columns: {error}") from None
