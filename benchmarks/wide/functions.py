"""The user's side of the wide table. A line holds a user, an amount, a word, a name and a URL."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pymr

Pairs = Iterator[tuple[Any, Any]]


@dataclass
class Sale:
    amount: float
    word: str


class Visit(NamedTuple):
    amount: float
    word: str


def nothing(key: Any, value: Any) -> list[Any]:
    return []


def int_key(_: int, line: str) -> Pairs:
    yield int(line.split("\t")[0]), 1


def float_key(_: int, line: str) -> Pairs:
    yield float(line.split("\t")[1]), 1


def word_key(_: int, line: str) -> Pairs:
    yield line.split("\t")[2], 1


def non_ascii_key(_: int, line: str) -> Pairs:
    yield line.split("\t")[3], 1


def url_key(_: int, line: str) -> Pairs:
    yield line.split("\t")[4], 1


def tuple_key(_: int, line: str) -> Pairs:
    user, _amount, word, _rest = line.split("\t", 3)
    yield (word, int(user) % 7), 1


def descending_key(_: int, line: str) -> Pairs:
    user, amount, _rest = line.split("\t", 2)
    yield pymr.desc(float(amount)), user


def distinct_key(_: int, line: str) -> Pairs:
    yield line[:32], 1


def skewed_key(_: int, line: str) -> Pairs:
    """Nine rows in ten share one key."""
    user, amount, _rest = line.split("\t", 2)
    yield user if user[-1] == "0" else "hot", float(amount)


def amount(_: int, line: str) -> Pairs:
    user, amount, _rest = line.split("\t", 2)
    yield user, float(amount)


def amount_in_list(_: int, line: str) -> list[tuple[str, float]]:
    user, amount, _rest = line.split("\t", 2)
    return [(user, float(amount))]


def amount_written(_: int, line: str, context: pymr.Context) -> None:
    user, amount, _rest = line.split("\t", 2)
    context.write(user, float(amount))


def amount_counted(_: int, line: str, context: pymr.Context) -> Pairs:
    user, amount, _rest = line.split("\t", 2)
    context.count("rows")
    yield user, float(amount)


def tuple_value(_: int, line: str) -> Pairs:
    user, amount, word, _rest = line.split("\t", 3)
    yield user, (float(amount), word)


def named_tuple_value(_: int, line: str) -> Pairs:
    user, amount, word, _rest = line.split("\t", 3)
    yield user, Visit(float(amount), word)


def dict_value(_: int, line: str) -> Pairs:
    user, amount, word, _rest = line.split("\t", 3)
    yield user, {"amount": float(amount), "word": word}


def dataclass_value(_: int, line: str) -> Pairs:
    user, amount, word, _rest = line.split("\t", 3)
    yield user, Sale(float(amount), word)


def large_value(_: int, line: str) -> Pairs:
    """About 25 kB."""
    yield line.partition("\t")[0], line * 300


def whole_line(_: int, line: str) -> Pairs:
    yield line.partition("\t")[0], line


def word_of_bytes(_: int, line: bytes) -> Pairs:
    yield line.split(b"\t")[2], 1


def word_of_row(_: int, row: dict[str, Any]) -> Pairs:
    yield row["word"], 1


def word_of_rest(user: str, rest: str) -> Pairs:
    yield rest.split("\t")[1], 1


def size_of_file(path: str, content: bytes) -> Pairs:
    yield path, len(content)


def user_and_url(_: int, line: str) -> Pairs:
    fields = line.split("\t")
    yield fields[0], fields[4]


def swap(key: Any, value: Any) -> Pairs:
    yield value, key


def add(key: Any, values: Iterable[float]) -> Pairs:
    yield key, sum(values)


def add_written(key: Any, values: Iterable[float], context: pymr.Context) -> None:
    context.write(key, sum(values))


def length(key: Any, values: Iterable[Any]) -> Pairs:
    """Takes every value, since `len(values)` would decode none."""
    count = 0
    for _ in values:
        count += 1
    yield key, count


def by_length(key: str, parts: int) -> int:
    return len(key) % parts


class Amounts(pymr.Mapper):
    def map(self, _: int, line: str, context: pymr.Context) -> None:
        user, amount, _rest = line.split("\t", 2)
        context.write(user, float(amount))


class Totals(pymr.Reducer):
    def reduce(self, key: Any, values: Iterable[float], context: pymr.Context) -> None:
        context.write(key, sum(values))
