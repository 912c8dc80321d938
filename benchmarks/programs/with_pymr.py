"""The tasks as pymr jobs."""

import functools
import os
from collections import Counter
from collections.abc import Iterator

import pymr
from benchmarks.programs import functions as f


class WordsOfFile(pymr.Mapper):
    def setup(self, context: pymr.Context) -> None:
        self.words: list[str] = []

    def map(self, offset: int, line: str, context: pymr.Context) -> None:
        self.words += line.split()

    def cleanup(self, context: pymr.Context) -> Iterator[tuple[str, str]]:
        name = os.path.basename(context.input_path)
        for word, count in Counter(self.words).items():
            yield word, f"{name}:{count}"


wordcount = pymr.Job(mapper=f.words, reducer=pymr.sum)
wordcount_combiner = pymr.Job(mapper=f.words, combiner=f.add, reducer=f.add)
sessions = pymr.Job(mapper=f.click, reducer=f.sessions)
sort = pymr.Job(input_format=pymr.formats.KeyValueText())
index = pymr.Job(mapper=WordsOfFile, reducer=f.postings)
join = pymr.Job(
    mapper={"users": f.by_first_field, "orders": f.by_first_field}, reducer=f.orders_of_user
)
pagerank = functools.reduce(
    pymr.Job.then, [pymr.Job(mapper=mapper, reducer=reducer) for mapper, reducer in f.PAGERANK]
)
hot_key = pymr.Job(mapper=lambda offset, line: [("all", int(line))], reducer=f.add)
