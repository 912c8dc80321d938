"""The tasks written by hand: two processes, all in memory, with whatever shortcut each allows."""

import gc
import itertools
import marshal
import multiprocessing
import operator
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from benchmarks.programs import functions as f


class Side:
    """One of the two processes. It reads half of the input and owns half of the keys."""

    def __init__(self, number: int, pipe: Any) -> None:
        self.number, self.pipe = number, pipe

    def blocks(self, path: str, whole: bool = False) -> Iterator[bytes]:
        """This side's half of a file, in whole lines and in pieces that fit the CPU's cache."""
        with open(path, "rb") as file:
            size = os.path.getsize(path)
            file.seek(size // 2)
            middle = size // 2 + len(file.readline())
            start, end = (0, size) if whole else (middle, size) if self.number else (0, middle)
            file.seek(start)
            while (left := end - file.tell()) > 0:
                yield file.read(min(left - 1, 1 << 15)) + file.readline()

    def lines(self, path: str, whole: bool = False) -> Iterator[str]:
        for block in self.blocks(path, whole):
            yield from block.decode().splitlines()

    def swap(self, ours: Any) -> Any:
        sent = marshal.dumps(ours, 2)  # Later versions pay to look for shared objects.
        if self.number:
            self.pipe.send_bytes(sent)
        received = self.pipe.recv_bytes()
        if not self.number:
            self.pipe.send_bytes(sent)
        return marshal.loads(received)

    def merge(self, table: dict[str, Any]) -> dict[str, Any]:
        """Trades keys with the other side, and adds up the two values of each, in input order."""
        theirs = [key for key in table if hash(key) & 1 != self.number]
        for key, value in zip(*self.swap((theirs, list(map(table.pop, theirs)))), strict=True):
            if key not in table:
                table[key] = value
            elif self.number:
                table[key] = value + table[key]
            else:
                table[key] += value
        return table


def wordcount(side: Side, path: str) -> Iterable[str]:
    counts: Counter[str] = Counter()
    for block in side.blocks(path):
        counts.update(block.decode().split())
    return (f"{word}\t{count}\n" for word, count in side.merge(counts).items())


def sessions(side: Side, path: str) -> Iterable[str]:
    clicks = defaultdict(list)
    for line in side.lines(path):
        user, time, page = line.split("\t")
        clicks[user].append((int(time), page))
    for group in side.merge(clicks).items():
        for user, (count, views, page) in f.sessions(*group):
            yield f"{user}\t{count}\t{views}\t{page}\n"


def sort(side: Side, path: str) -> Iterable[str]:
    with open(path, "rb") as file:
        sample = sorted(file.readlines(100_000))
    pivot = sample[len(sample) // 2].decode()
    lines = side.lines(path, whole=True)
    ours = sorted(filter(pivot.__le__ if side.number else pivot.__gt__, lines))
    return ("\n".join(ours[at : at + 1000]) + "\n" for at in range(0, len(ours), 1000))


def index(side: Side, folder: str) -> Iterable[str]:
    names = sorted(os.listdir(folder))
    middle = len(names) // 2
    places = defaultdict(list)
    for name in names[middle:] if side.number else names[:middle]:
        with open(os.path.join(folder, name)) as file:
            for word, count in Counter(file.read().split()).items():
                places[word].append(f"{name}:{count}")
    joined = {word: ";".join(found) + ";" for word, found in places.items()}
    return (f"{word}\t{found[:-1]}\n" for word, found in side.merge(joined).items())


def join(side: Side, folder: str) -> Iterable[str]:
    users = {line[: line.index("\t")]: line for line in side.lines(f"{folder}/users", whole=True)}
    for line in side.lines(f"{folder}/orders"):
        user, _, order = line.partition("\t")
        yield f"{users[user]}\t{order}\n"


def pagerank(side: Side, path: str) -> Iterable[str]:
    pages = [line[: line.index("\t")] for line in side.lines(path, whole=True)]
    number = dict(zip(pages, itertools.count())).__getitem__
    rows = (map(number, line.split()) for line in side.lines(path))
    links = {page: targets for page, *targets in rows}
    ranks = [f.FIRST_RANK] * len(pages)
    for _ in range(f.PAGERANK_ROUNDS):
        totals = [0] * len(pages)
        for page, targets in links.items():
            share = ranks[page] // len(targets)
            for target in targets:
                totals[target] += share
        ranks = list(map(f.damped, map(operator.add, totals, side.swap(totals))))
    return (f"{pages[page]}\t{ranks[page]}\n" for page in links)


def main(task: Callable[[Side, str], Iterable[str]], source: str, output: str) -> None:
    def work(side: Side) -> None:
        with open(f"{output}/part-{side.number}", "w", buffering=1 << 20) as part:
            part.writelines(task(side, source))

    gc.disable()
    os.mkdir(output)
    first, second = multiprocessing.Pipe()
    other = multiprocessing.get_context("fork").Process(target=work, args=[Side(1, second)])
    other.start()
    second.close()
    work(Side(0, first))
    other.join()
    sys.exit(other.exitcode)


if __name__ == "__main__":
    main(globals()[sys.argv[1]], *sys.argv[2:])
