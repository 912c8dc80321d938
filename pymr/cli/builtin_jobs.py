"""The jobs that the command line knows by name. They use only pymr's public parts."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import pymr
from pymr.formats import Bytes, Text

Pairs = Iterator[tuple[Any, Any]]


def wordcount(params: Mapping[str, Any]) -> pymr.Job:
    return pymr.Job(mapper=pymr.mappers.words, reducer=pymr.sum, name="wordcount")


def sort(params: Mapping[str, Any]) -> pymr.Job:
    """The bytes of `LC_ALL=C sort`, also when several parts are joined."""
    return pymr.Job(
        mapper=pymr.mappers.lines,
        partitioner=pymr.by_range,
        input_format=Bytes(raw=True),
        output_format=Text(raw=True),
        name="sort",
    )


def _matches(offset: int, line: str, context: pymr.Context) -> Pairs:
    pattern, group = _compile(context.params["pattern"], context.params.get("group", 0))
    for match in pattern.finditer(line):
        if match[group] is not None:
            yield match[group], 1


@cache
def _compile(expression: str, number: str | int) -> tuple[re.Pattern[str], int]:
    try:
        pattern, group = re.compile(expression), int(number)
    except (re.error, ValueError) as error:
        raise pymr.UsageError(f"grep's pattern or group is wrong: {error}") from None
    if not 0 <= group <= pattern.groups:
        raise pymr.UsageError(f"grep's pattern has no group {group}")
    return pattern, group


def _most_frequent_first(match: str, count: int) -> Pairs:
    yield pymr.desc(count), match


def grep(params: Mapping[str, Any]) -> pymr.Chain:
    """`count TAB match` for the matches of the `pattern` parameter, or of its `group`."""
    if "pattern" not in params:
        raise pymr.UsageError("grep needs a regular expression: --param pattern=REGEX")
    _compile(params["pattern"], params.get("group", 0))
    count = pymr.Job(mapper=_matches, reducer=pymr.sum, name="grep-search")
    order = pymr.Job(mapper=_most_frequent_first, partitioner=pymr.by_range, name="grep-sort")
    return count.then(order)


class _WordsOfFile(pymr.Mapper):
    _MOST_HELD = 100_000

    def setup(self, context: pymr.Context) -> None:
        self._counts: Counter[str] = Counter()
        self._words = re.compile(r"[^ \t\r\n\f]+").findall

    def map(self, key: int, value: str, context: pymr.Context) -> Pairs | None:
        # str.split cuts at more kinds of space than Hadoop does, but a printable line has none.
        self._counts.update(value.split() if value.isprintable() else self._words(value))
        return self.cleanup(context) if len(self._counts) > self._MOST_HELD else None

    def cleanup(self, context: pymr.Context) -> Pairs:
        name = context.input_path.removeprefix(context.input_root)
        for word, count in self._counts.items():
            yield word, (name, count)
        self._counts.clear()


def _postings(word: str, counts: Iterable[tuple[str, int]]) -> Pairs:
    totals: dict[str, int] = {}
    for name, count in counts:
        totals[name] = totals.get(name, 0) + count
    yield word, ";".join([f"{name}:{count}" for name, count in totals.items()])


def index(params: Mapping[str, Any]) -> pymr.Job:
    """`word TAB file:count;...`. Files are named from the folder that holds them all."""
    return pymr.Job(mapper=_WordsOfFile, reducer=_postings, name="index")


BUILT_IN_JOBS: dict[str, Callable[[Mapping[str, Any]], pymr.Job | pymr.Chain]] = {
    job.__name__: job for job in (wordcount, sort, grep, index)
}
