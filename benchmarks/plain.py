"""Plain single-process versions of the tasks: the answers that every engine must give."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, starmap
from pathlib import Path
from typing import Any

from benchmarks.measure import files
from benchmarks.programs import functions as f

Pair = tuple[Any, Any]
Function = Callable[..., Any]


def lines(*paths: Path) -> Iterator[tuple[int, str]]:
    for path in paths:
        with path.open(encoding="utf-8") as file:
            yield from enumerate(line[:-1] for line in file)


def apply(function: Function, pairs: Iterable[Pair]) -> Iterator[Pair]:
    return chain.from_iterable(starmap(function, pairs))


def group(pairs: Iterable[Pair]) -> Iterable[Pair]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups.items()


def mapreduce(pairs: Iterable[Pair], *stages: tuple[Function, Function]) -> Iterable[str]:
    for mapper, reducer in stages:
        pairs = apply(reducer, group(apply(mapper, pairs)))
    return map(f.as_line, pairs)


def wordcount(path: Path) -> Iterable[str]:
    counts = Counter(word for _, line in lines(path) for word in line.split())
    return map(f.as_line, counts.items())


def sessions(path: Path) -> Iterable[str]:
    return mapreduce(lines(path), (f.click, f.sessions))


def sort(path: Path) -> Iterable[str]:
    return sorted(line for _, line in lines(path))


def index(folder: Path) -> Iterable[str]:
    def places(_: int, file: Path) -> Iterable[Pair]:
        counts = Counter(file.read_text().split())
        return ((word, f"{file.name}:{count}") for word, count in counts.items())

    return mapreduce(enumerate(files(folder)), (places, f.postings))


def join(folder: Path) -> Iterable[str]:
    rows = lines(folder / "users", folder / "orders")
    return mapreduce(rows, (f.by_first_field, f.orders_of_user))


def pagerank(path: Path) -> Iterable[str]:
    return mapreduce(lines(path), *f.PAGERANK)
