"""One table of events in every format, each with the obvious Python that reads or writes it."""

import csv
import importlib
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from random import Random
from typing import Any

import pymr
from benchmarks import data

Pair = tuple[Any, Any]
ROWS = 2_000_000
COLUMNS = {"user": int, "amount": float, "word": str, "name": str, "url": str}
CODECS = {
    "gz": "isal.igzip",
    "bz2": "bz2",
    "xz": "lzma",
    "zst": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
SLOW_CODECS = ("bz2", "xz")


@data.dataset
def events(path: Path, scale: float, rng: Random) -> None:
    """2M rows of `COLUMNS`, 180 MB. Names are not ASCII, and URLs differ only at their ends."""
    rows = data.scaled(ROWS, scale)
    words = data.vocabulary(rows // 10 + 1, rng)
    foreign = str.maketrans("aeiost", "яé中文ßж")
    lines = (
        f"{rng.randrange(len(words))}\t{rng.randrange(rows // 2) / 100}\t{word}"
        f"\t{rng.choice(words).translate(foreign)}"
        f"\thttps://www.example.com/catalogue/products/all/{rng.choice(words)}"
        for word in data.zipf(words, rows, rng)
    )
    data.write_lines(path, lines)


def _lines(file: Iterable[Any]) -> Iterator[Pair]:
    return enumerate(line[:-1] for line in file)


def _rows(text: Path) -> Iterator[dict[str, Any]]:
    for _, line in _read_text(text):
        cells = zip(COLUMNS.items(), line.split("\t"), strict=True)
        yield {name: kind(cell) for (name, kind), cell in cells}


def _read_text(path: Path, encoding: str = "utf-8") -> Iterator[Pair]:
    with path.open(encoding=encoding) as file:
        yield from _lines(file)


def _read_bytes(path: Path) -> Iterator[Pair]:
    with path.open("rb") as file:
        yield from _lines(file)


def _read_key_values(path: Path) -> Iterator[Pair]:
    with path.open(encoding="utf-8") as file:
        for line in file:
            key, _, value = line[:-1].partition("\t")
            yield key, value


def _make_encoded(encoding: str, text: Path, path: Path) -> None:
    path.write_text(text.read_text("utf-8"), encoding)


def _make_csv(text: Path, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(chain([COLUMNS], map(dict.values, _rows(text))))


def _read_csv(path: Path) -> Iterator[Pair]:
    with path.open(encoding="utf-8", newline="") as file:
        yield from enumerate(csv.DictReader(file))


def _make_json(text: Path, path: Path) -> None:
    import msgspec

    with path.open("wb") as file:
        file.writelines(msgspec.json.encode(row) + b"\n" for row in _rows(text))


def _read_json(path: Path) -> Iterator[Pair]:
    import msgspec

    with path.open("rb") as file:
        yield from enumerate(map(msgspec.json.Decoder().decode, file))


def _write_json(pairs: list[Pair]) -> None:
    import msgspec

    b"\n".join([msgspec.json.encode({"key": key, "value": value}) for key, value in pairs])


def _make_parquet(text: Path, path: Path) -> None:
    from pyarrow import csv, parquet

    names, tabs = csv.ReadOptions(column_names=list(COLUMNS)), csv.ParseOptions(delimiter="\t")
    parquet.write_table(csv.read_csv(text, names, tabs), path, row_group_size=125_000)


def _read_parquet(path: Path) -> Iterator[Pair]:
    from pyarrow import parquet

    batches = parquet.ParquetFile(path).iter_batches(2048, use_threads=False)
    return enumerate(chain.from_iterable(batch.to_pylist() for batch in batches))


def _write_parquet(pairs: list[Pair]) -> None:
    from pyarrow import parquet, table

    columns = {"key": [key for key, _ in pairs], "value": [value for _, value in pairs]}
    parquet.write_table(table(columns), io.BytesIO())


def _make_records(text: Path, path: Path) -> None:
    """Writes the pairs twice: as `Records`, and as plain MessagePack, which pymr skips."""
    import msgpack

    formats = pymr.formats
    job = pymr.Job(input_format=formats.KeyValueText(), output_format=formats.Records())
    pymr.run_sync(job, text, path)
    (path / "_plain").write_bytes(b"".join(map(msgpack.Packer().pack, _read_key_values(text))))


def _read_records(path: Path) -> Iterator[Pair]:
    import msgpack

    with (path / "_plain").open("rb") as file:
        yield from msgpack.Unpacker(file, use_list=False)


def _write_records(pairs: list[Pair]) -> None:
    import msgpack

    b"".join(map(msgpack.Packer().pack, pairs))


def _pieces(text: Path, count: int) -> Iterator[bytes]:
    lines = text.read_bytes().splitlines(keepends=True)
    step = -(-len(lines) // count)
    return (b"".join(lines[at : at + step]) for at in range(0, len(lines), step))


def _make_compressed(suffix: str, text: Path, path: Path) -> None:
    """Four files, since a compressed one cannot be split."""
    path.mkdir()
    for number, piece in enumerate(_pieces(text, 4)):
        (path / f"{number}.{suffix}").write_bytes(_codec(suffix).compress(piece))


def _read_compressed(suffix: str, path: Path) -> Iterator[Pair]:
    for piece in sorted(path.iterdir()):
        with _codec(suffix).open(piece, "rt", encoding="utf-8") as file:
            yield from _lines(file)


def _write_compressed(suffix: str, pairs: list[Pair]) -> None:
    _codec(suffix).compress("".join([f"{key}\t{value}\n" for key, value in pairs]).encode())


def _codec(suffix: str) -> Any:
    return importlib.import_module(CODECS[suffix])


def _make_files(text: Path, path: Path) -> None:
    """A file for every hundred rows: 20,000 at full scale."""
    path.mkdir()
    for number, piece in enumerate(_pieces(text, text.read_bytes().count(b"\n") // 100 or 1)):
        (path / f"{number:06}.txt").write_bytes(piece)


def _read_files(path: Path) -> Iterator[Pair]:
    for name in sorted(map(str, path.iterdir())):
        with open(name, "rb") as file:
            yield name, file.read()


def _read_lines_of_files(path: Path) -> Iterator[Pair]:
    for _, content in _read_files(path):
        yield from enumerate(content.decode().splitlines())


@dataclass(frozen=True)
class Source:
    format: Callable[[], Any]
    read: Callable[[Path], Iterator[Pair]]
    make: Callable[[Path, Path], None] | None = None
    size: float = 1  # A slow format gets fewer rows.


def path_of(source: str, scale: float) -> Path:
    make, text = SOURCES[source].make, events(scale * SOURCES[source].size)
    return data.cached(f"{text.name}-{source}", partial(make, text)) if make else text


def _format(name: str, **options: str) -> Callable[[], Any]:
    return lambda: getattr(pymr.formats, name)(**options)


def _encoded(encoding: str) -> Source:
    read = partial(_read_text, encoding=encoding)
    return Source(_format("Text", encoding=encoding), read, partial(_make_encoded, encoding))


SOURCES = {
    "text": Source(_format("Text"), _read_text),
    "gb18030": _encoded("gb18030"),
    "utf16": _encoded("utf-16"),
    "key_value": Source(_format("KeyValueText"), _read_key_values),
    "bytes": Source(_format("Bytes"), _read_bytes),
    "csv": Source(_format("Csv"), _read_csv, _make_csv),
    "json": Source(_format("JsonLines"), _read_json, _make_json),
    "parquet": Source(_format("Parquet"), _read_parquet, _make_parquet),
    "records": Source(_format("Records"), _read_records, _make_records),
    "whole_files": Source(_format("WholeFiles"), _read_files, _make_files),
    "small_files": Source(_format("Text"), _read_lines_of_files, _make_files),
} | {
    suffix: Source(
        _format("Text"),
        partial(_read_compressed, suffix),
        partial(_make_compressed, suffix),
        size=0.25 if suffix in SLOW_CODECS else 1,
    )
    for suffix in CODECS
}

#: Each output format, and the obvious way to encode the same pairs.
SINKS: dict[str, tuple[Callable[[], Any], Callable[[list[Pair]], None]]] = {
    "json": (_format("JsonLines"), _write_json),
    "parquet": (_format("Parquet"), _write_parquet),
    "records": (_format("Records"), _write_records),
} | {
    suffix: (_format("Text", compression=suffix), partial(_write_compressed, suffix))
    for suffix in CODECS
}
