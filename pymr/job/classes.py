"""Mappers and reducers with state, shaped as Hadoop's are."""

from collections.abc import Iterable
from typing import Any

from pymr._groups import Values
from pymr._loop import Context

Emitted = Iterable[tuple[Any, Any]] | None


class Step:
    """Every method may emit: by yielding pairs, by returning them, or with `context.write`."""

    def setup(self, context: Context) -> Emitted:
        """Called once, before the first record."""
        return None

    def cleanup(self, context: Context) -> Emitted:
        """Called once, after the last record."""
        return None


class Mapper(Step):
    """One is made for each split: a whole file, or `split_size` bytes of a larger one."""

    def map(self, key: Any, value: Any, context: Context) -> Emitted:
        return [(key, value)]


class Reducer(Step):
    """One is made for each part, and sees its keys in order. As a combiner, one for each batch."""

    def reduce(self, key: Any, values: "Values[Any]", context: Context) -> Emitted:
        return ((key, value) for value in values)
