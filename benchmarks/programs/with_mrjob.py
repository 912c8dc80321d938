"""The word count for mrjob, which copies this one file to its tasks."""

from collections.abc import Iterable, Iterator

from mrjob.job import MRJob
from mrjob.protocol import TextProtocol


class WordCount(MRJob):
    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = TextProtocol  # Faster than its default, JSON.

    def mapper(self, _: None, line: str) -> Iterator[tuple[str, str]]:
        for word in line.split():
            yield word, "1"

    def reducer(self, word: str, counts: Iterable[str]) -> Iterator[tuple[str, str]]:
        yield word, str(sum(map(int, counts)))


if __name__ == "__main__":
    WordCount.run()
