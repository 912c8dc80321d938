"""The workloads: a task, its input, the engines that run it, and the check of their outputs."""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks import data, plain
from benchmarks.measure import Failed, files


@dataclass(frozen=True)
class Workload:
    title: str
    task: str
    source: Callable[[float], Path]
    answer: Callable[[Path], Iterable[str]]
    engines: str

    def check(self, source: Path, output: Path) -> None:
        """Fails unless the output has the plain version's lines, in their order for a sort."""

        def solve(path: Path) -> None:
            path.write_text(self._digest(f"{line}\n".encode() for line in self.answer(source)))

        expected = data.cached(f"{source.name}.{self.task}.answer", solve).read_text()
        if (found := self._digest(_lines(output))) != expected:
            raise Failed(f"wrong output: its digest is {found}, not {expected}")

    def _digest(self, lines: Iterable[bytes]) -> str:
        if self.task != "sort":
            return f"{sum(map(zlib.crc32, lines)):x}"
        digest = hashlib.sha256()
        for line in lines:
            digest.update(line)
        return digest.hexdigest()


def _lines(output: Path) -> Iterator[bytes]:
    for part in files(output):
        with part.open("rb") as file:
            yield from file


_ALL = "pymr floor hadoop spark dask by-hand duckdb"

WORKLOADS = {
    "wordcount": Workload(
        "Word count",
        "wordcount",
        data.text,
        plain.wordcount,
        f"{_ALL} gnu pymr-combiner pymr-builtin",
    ),
    "real-text": Workload(
        "Word count of real text",
        "wordcount",
        data.real_text,
        plain.wordcount,
        "pymr pymr-builtin floor hadoop by-hand duckdb",
    ),
    "sessions": Workload("Sessions", "sessions", data.clicks, plain.sessions, f"{_ALL} gnu"),
    "sort": Workload(
        "Sort",
        "sort",
        data.records,
        plain.sort,
        "pymr pymr-builtin hadoop spark by-hand gnu duckdb",
    ),
    "index": Workload("Inverted index", "index", data.documents, plain.index, _ALL),
    "join": Workload("Join", "join", data.shop, plain.join, f"{_ALL} gnu"),
    "pagerank": Workload("PageRank", "pagerank", data.graph, plain.pagerank, _ALL),
    "small": Workload(
        "Small word count",
        "wordcount",
        lambda scale: data.text(scale / 50),
        plain.wordcount,
        f"{_ALL} gnu mrjob",
    ),
    "three-lines": Workload(
        "Three lines",
        "wordcount",
        lambda scale: data.three_lines(1),
        plain.wordcount,
        "pymr hadoop spark dask mrjob by-hand duckdb",
    ),
    "streaming": Workload(
        "Streaming word count",
        "streaming",
        lambda scale: data.text(scale / 4),
        plain.wordcount,
        "pymr hadoop gnu",
    ),
    "streaming-cat": Workload(
        "Streaming with cat", "cat", data.records, plain.sort, "pymr hadoop gnu"
    ),
}
