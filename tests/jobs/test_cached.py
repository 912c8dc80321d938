"""`context.cached` loads again when, and only when, the answer could differ."""

import os

import pytest

import pymr


def path_of(context):
    return context.input_path


def name_of(mapper):
    return mapper.name


class Loads(pymr.Mapper):
    def setup(self, context):
        self.name, self.context, self.seen = context.input_path, context, 0

    @property
    def title(self):
        return self.name

    def in_a_comprehension(self):
        return "".join([self.name for _ in range(1)])

    def map(self, offset, line, context):
        self.seen += 1
        loaders = {
            "a function": lambda: path_of(context),
            "a kept context": lambda: path_of(self.context),
            "another table": lambda: context.cached(path_of, context),
            "a comprehension": self.in_a_comprehension,
            "a method": lambda: self.in_a_comprehension(),
            "a property": lambda: self.title,
            "a function of the mapper": lambda: name_of(self),
        }
        context.cached(path_of, context)
        for way, load in loaders.items():
            yield way, context.cached(load)
        yield "each file", context.cached(lambda: (self.title, os.urandom(8)))
        yield "once", context.cached(lambda: (len(context.params), os.urandom(8)))


@pytest.fixture
def files(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("1\n2\n")
    return [str(tmp_path / name) for name in "ab"]


def test_a_loader_that_depends_on_the_file_in_any_way(files):
    job = pymr.Job(mapper=Loads, reducer=lambda way, tables: [(way, list(tables))])
    loaded = dict(pymr.run_sync(job, files, workers=1).pairs)
    assert len(set(loaded.pop("once"))) == 1
    assert len(set(loaded.pop("each file"))) == 2
    assert list(loaded.values()) == [[files[0]] * 2 + [files[1]] * 2] * 7


def test_a_loader_that_reads_the_counters_of_each_job_of_a_chain():
    def mapper(key, value, context):
        context.count("jobs")
        yield key, context.cached(lambda: context.counters.get("User", {}).get("jobs"))

    job = pymr.Job(mapper=mapper)
    assert pymr.run_sync(job.then(job).then(job), pymr.Items([0]), workers=1).pairs == [(0, 2)]
