"""The options of KeyFieldBasedComparator and KeyFieldBasedPartitioner, as in `-k2,2nr -k1.3`."""

import re
from typing import NamedTuple

from pymr._sort import KeyHash
from pymr.errors import UsageError
from pymr.streaming._fields import FieldHash, KeyFields
from pymr.streaming.properties import Properties

_POSITION = r"([0-9]{1,9})(?:\.([0-9]{1,9}))?([nr]*)"
_KEY = re.compile(rf"-k{_POSITION}(?:,{_POSITION})?")
_SEPARATOR = "mapreduce.map.output.key.field.separator"


class _Selection(NamedTuple):
    first: int = 1
    first_char: int = 1
    last: int = 0
    last_char: int = 0
    numeric: bool = False
    reverse: bool = False


def _selections(properties: Properties, name: str) -> list[_Selection]:
    words = re.sub(r"-k\s+", "-k", properties.get(name, "")).split()
    # Hadoop passes over any other word, even -rn.
    everywhere = "".join(word for word in words if word in ("-n", "-r", "-nr"))
    found = []
    for word in [word for word in words if word.startswith("-k")] or ["-k1"] * bool(words):
        match = _KEY.fullmatch(word)
        if not match or not int(match[1]) or not int(match[2] or 1):
            raise UsageError(f"{word} in {name} is not of the form -kF[.C][nr][,F[.C][nr]]")
        places = int(match[1]), int(match[2] or 1), int(match[4] or 0), int(match[5] or 0)
        letters = match[3] + (match[6] or "") or everywhere
        found.append(_Selection(*places, "n" in letters, "r" in letters))
    return found


def field_order(properties: Properties) -> KeyFields | None:
    selections = _selections(properties, "mapreduce.partition.keycomparator.options")
    return KeyFields(properties.separator(_SEPARATOR), selections) if selections else None


def field_partitioner(properties: Properties) -> KeyHash:
    if "num.key.fields.for.partition" in properties:
        count = properties.number("num.key.fields.for.partition", 0)
        selections = [_Selection(last=count)] if count else []
    else:
        selections = _selections(properties, "mapreduce.partition.keypartitioner.options")
    return FieldHash(KeyFields(properties.separator(_SEPARATOR), selections))
