"""Steps that take all of their records as one stream."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager

from pymr._loop import Context
from pymr._stream import Sink
from pymr.formats.source import Source, Surroundings


class Filter(ABC):
    """A mapper, a combiner or a reducer that is not called for each record.

    It is opened for each split, for each map task's sorted pairs, or for each whole part.
    """

    @abstractmethod
    def open(
        self, context: Context, output: Sink, around: Surroundings, source: Source | None = None
    ) -> AbstractContextManager[Sink]:
        """Gives the sink for its input. By the block's end, all its pairs are in `output`."""
