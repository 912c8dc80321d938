"""`-reducer aggregate`: each key is `Type:id`, and its type says what becomes of its values."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

from pymr.errors import DataError

#: With a comparator, a key is its order and then its bytes.
Key = bytes | tuple[bytes, bytes]
Values = Collection[bytes]


def _as_java_prints(number: float) -> bytes:
    if not math.isfinite(number):
        return repr(number).replace("nan", "NaN").replace("inf", "Infinity").encode()
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number).encode()
    digits, _, exponent = f"{Decimal(repr(number)).normalize():E}".partition("E")
    return f"{digits}{'' if '.' in digits else '.0'}E{int(exponent)}".encode()


def _double_sum(values: Values) -> bytes:
    try:
        return _as_java_prints(math.fsum(map(float, values)))
    except (OverflowError, ValueError):  # Where `fsum` refuses, Java gives an infinity or NaN.
        return _as_java_prints(sum(map(float, values)))


def _as_java_orders(value: bytes) -> bytes:
    return value.decode(errors="replace").encode("utf-16-be")


def _tally(values: Values) -> Counter[bytes]:
    """A value counts once, unless it ends with a tab and a count."""
    counts: Counter[bytes] = Counter()
    for value, times in Counter(values).items():
        item, tab, count = value.rpartition(b"\t")
        counts[item if tab else value] += times * (int(count) if tab else 1)
    return counts


def _histogram(values: Values) -> bytes:
    """The number of distinct values, and the least, median, greatest, mean and spread of counts."""
    counts = sorted(_tally(values).values())
    mean, squares = sum(counts) / len(counts), 0.0
    for count in counts:  # `sum` would round otherwise than Java does.
        squares += (count - mean) * (count - mean)
    whole = b"%d\t%d\t%d\t%d" % (len(counts), counts[0], counts[len(counts) // 2], counts[-1])
    spread = math.sqrt(squares / len(counts))
    return b"\t".join([whole, _as_java_prints(mean), _as_java_prints(spread)])


class _Aggregator(NamedTuple):
    report: Callable[[Values], bytes]
    #: Gives fewer values with the same report, where the report itself is not such a value.
    condense: Callable[[Values], Iterable[bytes]] | None = None


_AGGREGATORS = {
    "LongValueSum": _Aggregator(lambda values: b"%d" % sum(map(int, values))),
    "LongValueMax": _Aggregator(lambda values: b"%d" % max(map(int, values))),
    "LongValueMin": _Aggregator(lambda values: b"%d" % min(map(int, values))),
    "DoubleValueSum": _Aggregator(_double_sum),
    "StringValueMax": _Aggregator(lambda values: max(set(values), key=_as_java_orders)),
    "StringValueMin": _Aggregator(lambda values: min(set(values), key=_as_java_orders)),
    "UniqValueCount": _Aggregator(lambda values: b"%d" % len(set(values)), set),
    "ValueHistogram": _Aggregator(
        _histogram, lambda values: [b"%s\t%d" % each for each in _tally(values).items()]
    ),
}
_BY_TYPE = {name.lower().encode(): aggregator for name, aggregator in _AGGREGATORS.items()}


def _parse(key: Key) -> tuple[_Aggregator, bytes]:
    kind, colon, name = (key if isinstance(key, bytes) else key[1]).partition(b":")
    if not colon or kind.lower() not in _BY_TYPE:
        types = ", ".join(_AGGREGATORS)
        raise DataError(f"-reducer aggregate needs keys of the form Type:id. The types: {types}")
    return _BY_TYPE[kind.lower()], name


def combine(key: Key, values: Values) -> Iterator[tuple[Key, bytes]]:
    (report, condense), _ = _parse(key)
    for value in condense(values) if condense else [report(values)]:
        yield key, value


def aggregate(key: Key, values: Values) -> Iterator[tuple[bytes, bytes]]:
    aggregator, name = _parse(key)
    yield name, aggregator.report(values)
