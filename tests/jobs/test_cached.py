"""`context.cached` loads again when, and only when, the answer could differ."""

import functools
import os
import urllib.parse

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


def logged(method):
    @functools.wraps(method)
    def wrapper(*arguments):
        return method(*arguments)

    return wrapper


class Indirect(pymr.Mapper):
    __slots__ = ("slot",)

    def setup(self, context):
        self.name = self.other = self.slot = context.input_path
        self.read_name = lambda: self.name

    @logged
    def decorated(self):
        return self.name

    @logged
    def decorated_alike(self):
        return self.other

    @staticmethod
    def static(mapper):
        return mapper.name

    def map(self, offset, line, context):
        def helper(mapper):
            return mapper.name

        calls = {
            "a decorated method": [self.decorated],
            "another with that decorator": [self.decorated_alike],
            "a static method": [lambda: self.static(self)],
            "a local function": [lambda: helper(self)],
            "a function in an attribute": [lambda: self.read_name()],
            "a method as an argument": [lambda read: read(), self.decorated],
            "a slot": [lambda: self.slot],
            "getattr": [lambda: getattr(self, "name", None)],
            "getattr of an argument": [lambda field: getattr(self, field), "name"],
            "vars": [lambda: vars(self)["name"]],
            "__dict__": [lambda: self.__dict__["name"]],
        }
        for way, call in calls.items():
            yield way, context.cached(*call)


def test_a_loader_that_reaches_an_attribute_indirectly(files):
    job = pymr.Job(mapper=Indirect, reducer=lambda way, tables: [(way, list(tables))])
    loaded = pymr.run_sync(job, files, workers=1).pairs
    assert [way for way, tables in loaded if tables != [files[0]] * 2 + [files[1]] * 2] == []


class Counting(pymr.Mapper):
    count = max = loads = 0

    def with_like_names(self, context):
        context.count("loads")
        return max([os.urandom(8)])

    def with_a_tally(self):
        self.loads += 1
        return os.urandom(8)

    def map(self, offset, line, context):
        def descend(depth):
            return descend(depth - 1) if depth else os.urandom(8)

        self.count, self.max = self.count + 1, offset
        yield "like names", context.cached(self.with_like_names, context)
        yield "a tally", context.cached(self.with_a_tally)
        yield "recursion", context.cached(descend, 2)


def test_a_loader_is_not_called_for_each_record(files):
    job = pymr.Job(mapper=Counting, reducer=lambda way, tables: [(way, len(set(tables)))])
    assert [way for way, loads in pymr.run_sync(job, files, workers=1).pairs if loads > 1] == []


def test_a_loader_that_names_a_variable_with_no_value_yet():
    def mapper(position, path, context):
        if path:
            name = path.upper()
        yield path, context.cached(lambda: name if path else None)

    result = pymr.run_sync(pymr.Job(mapper=mapper), pymr.Items(["", "a"]), workers=0)
    assert result.pairs == [("", None), ("a", "A")]


def test_a_loader_that_is_met_again_after_its_variable_has_changed():
    def mapper(position, line, context):
        def load():
            return word.upper()

        for word in line.split():
            yield word, context.cached(load)

    result = pymr.run_sync(pymr.Job(mapper=mapper), pymr.Items(["a b"]), workers=0)
    assert result.pairs == [("a", "A"), ("b", "B")]


def test_nested_arguments_that_are_made_for_each_record():
    def mapper(position, n, context):
        settings = {"a": {"b": {"c": {"d": [n % 2], "e": []}}}}
        yield n % 2, context.cached(lambda settings: os.urandom(8), settings)

    pairs = pymr.run_sync(pymr.Job(mapper=mapper), pymr.Items(range(50)), workers=0).pairs
    assert len(set(pairs)) == len({table for _, table in pairs}) == 2


class ReadsWithALibrary(pymr.Mapper):
    def setup(self, context):
        self.settings = "a=1"

    def load(self):
        return urllib.parse.parse_qs(self.settings), os.urandom(8).hex()

    def map(self, offset, line, context):
        self.scheme = offset
        yield context.cached(self.load)[1], 1
        yield (
            context.cached(lambda: urllib.parse.urlsplit(self.settings).scheme or self.load())[1],
            1,
        )


def test_attributes_that_a_library_happens_to_name_do_not_count(files):
    job = pymr.Job(mapper=ReadsWithALibrary, reducer=pymr.sum)
    assert [uses for _, uses in pymr.run_sync(job, files, workers=1).pairs] == [4, 4]
