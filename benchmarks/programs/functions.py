"""The user's functions, shared by the engines that run Python."""

from collections.abc import Iterable, Iterator
from typing import Any

SESSION_GAP = 1800
PAGERANK_ROUNDS = 5
#: Ranks are whole numbers, so that every engine's sums agree exactly.
FIRST_RANK = 1_000_000


def words(offset: int, line: str) -> Iterator[tuple[str, int]]:
    for word in line.split():
        yield word, 1


def add(word: str, counts: Iterable[int]) -> Iterator[tuple[str, int]]:
    yield word, sum(counts)


def click(offset: int, line: str) -> Iterator[tuple[str, tuple[int, str]]]:
    user, time, page = line.split("\t")
    yield user, (int(time), page)


def sessions(user: str, clicks: Iterable[tuple[int, str]]) -> Iterator[tuple[str, Any]]:
    """A user's number of sessions and of clicks, and the first page."""
    ordered = sorted(clicks)
    count, last = 0, 0
    for time, _ in ordered:
        if time - last > SESSION_GAP:
            count += 1
        last = time
    yield user, (count, len(ordered), ordered[0][1])


def postings(word: str, places: Iterable[str]) -> Iterator[tuple[str, str]]:
    yield word, ";".join(places)


def by_first_field(offset: int, line: str) -> Iterator[tuple[str, str]]:
    key, _, rest = line.partition("\t")
    yield key, rest


def orders_of_user(user: str, rows: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Joins a user's row, which comes first, to each of the user's orders."""
    orders = iter(rows)
    details = next(orders)
    for order in orders:
        yield user, f"{details}\t{order}"


def damped(total: int) -> int:
    return (15 * FIRST_RANK + 85 * total) // 100


def spread(page: str, state: tuple[int, str]) -> Iterator[tuple[str, int | str]]:
    """Passes on a page's links, and a share of its rank to each of them."""
    rank, links = state
    yield page, links
    targets = links.split()
    share = rank // len(targets)
    for target in targets:
        yield target, share


def first_spread(offset: int, line: str) -> Iterator[tuple[str, int | str]]:
    page, links = line.split("\t")
    return spread(page, (FIRST_RANK, links))


def gather(page: str, values: Iterable[Any]) -> Iterator[tuple[str, tuple[int, str]]]:
    total, links = 0, ""
    for value in values:
        if type(value) is int:
            total += value
        else:
            links = value
    yield page, (damped(total), links)


def last_gather(page: str, values: Iterable[Any]) -> Iterator[tuple[str, int]]:
    yield page, damped(sum([value for value in values if type(value) is int]))


#: The mapper and the reducer of each round.
PAGERANK = [
    (first_spread, gather),
    *[(spread, gather)] * (PAGERANK_ROUNDS - 2),
    (spread, last_gather),
]


def as_line(pair: tuple[str, Any]) -> str:
    key, value = pair
    if type(value) is tuple:
        value = "\t".join(map(str, value))
    return f"{key}\t{value}"
