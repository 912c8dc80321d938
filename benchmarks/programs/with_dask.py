"""The tasks on Dask's bags. They fold, as its manual advises, since `groupby` is far slower."""

import gc
import multiprocessing
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from operator import iadd, itemgetter
from typing import Any

import dask
from dask.bag import Bag, from_sequence, read_text

from benchmarks.programs import functions as f

WORKERS = 2


def lines(path: str) -> Bag:
    return read_text(path, blocksize=os.path.getsize(path) // WORKERS + 1)


def grouped(pairs: Bag) -> Bag:
    def append(values: list[Any], pair: tuple[str, Any]) -> list[Any]:
        values.append(pair[1])
        return values

    return pairs.foldby(itemgetter(0), append, list, iadd, list)


def wordcount(path: str) -> Bag:
    return lines(path).map(str.split).flatten().frequencies().map(f.as_line)


def sessions(path: str) -> Bag:
    clicks = lines(path).map(lambda line: f.click(0, line[:-1])).flatten()
    return grouped(clicks).starmap(f.sessions).flatten().map(f.as_line)


def index(folder: str) -> Bag:
    def places(name: str) -> Iterator[tuple[str, str]]:
        with open(os.path.join(folder, name)) as file:
            counts = Counter(file.read().split())
        return ((word, f"{name}:{count}") for word, count in counts.items())

    names = from_sequence(sorted(os.listdir(folder)), npartitions=WORKERS)
    return grouped(names.map(places).flatten()).starmap(f.postings).flatten().map(f.as_line)


def join(folder: str) -> Bag:
    """A hash join in each partition, which is several times as fast as `Bag.join`."""

    def joined(orders: list[str]) -> Iterator[str]:
        with open(f"{folder}/users") as file:
            users = {line[: line.index("\t")]: line[:-1] for line in file}
        for line in orders:
            user, _, order = line[:-1].partition("\t")
            yield f"{users[user]}\t{order}"

    return lines(f"{folder}/orders").map_partitions(joined)


def pagerank(path: str) -> Bag:
    def spread(rows: list[str], ranks: dict[str, int]) -> list[dict[str, int]]:
        totals: dict[str, int] = defaultdict(int)
        for page, *targets in map(str.split, rows):
            share = ranks.get(page, f.FIRST_RANK) // len(targets)
            totals[page] += 0  # A page that nothing links to has a rank too.
            for target in targets:
                totals[target] += share
        return [totals]

    ranks: dict[str, int] = {}
    for _ in range(f.PAGERANK_ROUNDS):
        totals: Counter[str] = Counter()
        known = dask.delayed(ranks, traverse=False)
        for part in lines(path).map_partitions(spread, known).compute():
            totals.update(part)
        ranks = {page: f.damped(total) for page, total in totals.items()}
    return from_sequence(["\n".join(map(f.as_line, ranks.items()))])


if __name__ == "__main__":
    task, source, output = sys.argv[1:]
    gc.disable()
    pool = ProcessPoolExecutor(WORKERS, multiprocessing.get_context("fork"))
    with pool, dask.config.set({"scheduler": "processes", "pool": pool, "chunksize": 1}):
        globals()[task](source).to_textfiles(f"{output}/part-*", last_endline=True)
