"""The tasks on Dask's bags. They fold, as its manual advises, since `groupby` is far slower."""

import gc
import multiprocessing
import os
import sys
from collections import Counter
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
    def fields(line: str) -> list[str]:
        return line[:-1].split("\t", 1)

    users = read_text(f"{folder}/users").map(fields)
    pairs = lines(f"{folder}/orders").map(fields).join(users, itemgetter(0))
    return pairs.starmap(lambda user, order: f"{user[0]}\t{user[1]}\t{order[1]}")


def pagerank(path: str) -> Bag:
    rounds = lines(path).map(lambda line: (0, line[:-1]))
    for mapper, reducer in f.PAGERANK:
        rounds = grouped(rounds.starmap(mapper).flatten()).starmap(reducer).flatten()
    return rounds.map(f.as_line)


if __name__ == "__main__":
    task, source, output = sys.argv[1:]
    gc.disable()
    pool = ProcessPoolExecutor(WORKERS, multiprocessing.get_context("fork"))
    with pool, dask.config.set({"scheduler": "processes", "pool": pool, "chunksize": 1}):
        globals()[task](source).to_textfiles(f"{output}/part-*", last_endline=True)
