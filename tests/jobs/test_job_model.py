"""What users write: functions, classes, the context, combiners and partitioners."""

import dataclasses
import enum
import functools
import math
import os
import threading
import time
from collections import Counter, namedtuple
from decimal import Decimal
from pathlib import Path

import pytest

import pymr

NAN = float("nan")


def words(offset, line):
    for word in line.split():
        yield word, 1


def listed(key, values):
    yield key, list(values)


def failure(run, job, inputs, **options):
    with pytest.raises(pymr.JobFailed) as caught:
        run(job, inputs, **options)
    return caught.value


def write(folder, **files):
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def with_context_first(context, key, value):
    context.write(value, 1)


class Callable:
    def __call__(self, key, value, context):
        context.write(value, 1)


@pytest.mark.parametrize(
    "mapper",
    [
        words,
        lambda key, value: [(value, 1)],
        lambda key, value: iter([[value, 1]]),
        lambda key, value: {value: 1}.items(),
        lambda key, value, context: context.write(value, 1),
        lambda key, value, *, context: context.write(value, 1),
        lambda key, value, n=1, context=None: context.write(value, n),
        functools.partial(lambda n, key, value, context: context.write(value, n), 1),
        with_context_first,
        Callable(),
        pymr.mappers.words,
    ],
)
def test_ways_to_emit(run, mapper):
    result = run(pymr.Job(mapper=mapper, reducer=pymr.sum), pymr.Items(["b", "a", "b"]))
    assert result.pairs == [("a", 1), ("b", 2)]


def test_threads_may_write_at_once(run_cramped):
    def threaded(key, value, context):
        def fill():
            for number in range(30_000):
                context.write(number, "x" * 20)

        threads = [threading.Thread(target=fill) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    job = pymr.Job(mapper=threaded, reducer=lambda key, values: [(len(values), 1)])
    assert run_cramped(job.then(pymr.Job(reducer=pymr.sum)), pymr.Items([0])).pairs == [(3, 30_000)]


class TestKeys:
    def test_groups_hold_across_workers(self, run):
        job = pymr.Job(reducer=pymr.count, reducers=3)
        keys = ["even", "odd", None, (None, "a")]
        result = run(job, pymr.Pairs([(key, 1) for key in keys * 50]), split_size=50)
        assert Counter(dict(result.pairs)) == Counter(keys * 50)
        assert len(result.pairs) == 4

    def test_integers_join_floats(self, run):
        inputs = [pymr.Pairs([(kind(n), kind) for n in range(10)]) for kind in (int, float)]
        pairs = run(pymr.Job(reducer=listed, reducers=3), inputs).pairs
        assert repr(sorted(pairs)) == repr([(n, [int, float]) for n in range(10)])

    def test_nans_are_one_key_and_the_greatest(self, run):
        pairs = pymr.Pairs((key, 1) for key in [1.0, 1.0, NAN, 2.0, -NAN])
        assert (
            repr(run(pymr.Job(reducer=pymr.sum), pairs).pairs) == "[(1.0, 2), (2.0, 1), (nan, 2)]"
        )

    def test_numbers_sort_by_value(self, run):
        pairs = run(pymr.Job(), pymr.Pairs((key, None) for key in [11, 103, 2**80, -5])).pairs
        assert [key for key, _ in pairs] == [-5, 11, 103, 2**80]

    @pytest.mark.parametrize("key", [[1], {"a": 1}, (1, [2])])
    def test_a_list_or_dict_is_refused_at_the_emit(self, run, key):
        def mapper(position, value):
            yield key, 1

        error = failure(run, pymr.Job(mapper=mapper), pymr.Items([0]))
        assert "use a tuple" in error.reason
        assert "yield key, 1" in error.traceback

    def test_a_swallowed_refusal_still_fails_the_job(self, run):
        def mapper(position, value, context):
            try:
                context.write(Decimal(1), 1)
            except Exception:
                context.count("ignored")

        assert "Decimal" in failure(run, pymr.Job(mapper=mapper), pymr.Items([0])).reason

    def test_subclasses_keep_their_class(self, run):
        Level = enum.IntEnum("Level", "LOW HIGH")
        Name = enum.StrEnum("Name", "ann")
        Place = namedtuple("Place", "x y")
        keys = [Level.HIGH, 2, Name.ann, "ann", Place(1, 2), (1, 2)]
        job = pymr.Job(mapper=lambda position, _: [(keys[position], 1)], reducer=pymr.sum)
        pairs = run(job, pymr.Items(range(6))).pairs
        assert [(type(key), n) for key, n in pairs] == [(Level, 2), (Name, 2), (Place, 2)]

    @pytest.mark.parametrize("combiner", [None, pymr.sum, lambda key, ns: [(tuple(key), sum(ns))]])
    def test_desc_reverses_a_field_and_is_not_seen(self, run, combiner):
        job = pymr.Job(
            mapper=lambda _, item: [((item[0], pymr.desc(item[1])), 1)],
            combiner=combiner,
            reducer=lambda key, ns: [(repr(key), sum(ns))],
        )
        pairs = run(job, pymr.Items(["a1", "b1", "a2", "a2"])).pairs
        assert pairs == [("('a', '2')", 2), ("('a', '1')", 1), ("('b', '1')", 1)]


class TestValues:
    def test_types_survive(self, run):
        Point = namedtuple("Point", "x y")

        @dataclasses.dataclass
        class Visit:
            at: Point

        values = [(1, 2), {(1, 2): "x"}, Point(1, 2), {1, 2}, Visit(Point(3, 4))]
        job = pymr.Job(mapper=lambda *_: [(0, value) for value in values], reducer=listed)
        ((_, arrived),) = run(job, pymr.Items([0])).pairs
        assert arrived == values
        assert list(map(type, arrived)) == list(map(type, values))

    def test_are_copied_when_emitted(self, run):
        def growing(key, value):
            numbers = []
            for number in (1, 2, 3):
                numbers.append(number)
                yield "k", numbers

        pairs = run(pymr.Job(mapper=growing, reducer=listed), pymr.Items([0])).pairs
        assert pairs == [("k", [[1], [1, 2], [1, 2, 3]])]

    def test_what_does_not_pickle_is_refused_by_name(self, run):
        job = pymr.Job(mapper=lambda *_: [(1, threading.Lock())])
        assert "cannot emit a lock" in failure(run, job, pymr.Items([0])).reason

    def test_cannot_be_used_after_the_call(self, run):
        class Keeper(pymr.Reducer):
            def reduce(self, key, values, context):
                self.kept = values

            def cleanup(self, context):
                yield "sum", sum(self.kept)

        assert "after their call" in failure(run, pymr.Job(reducer=Keeper), pymr.Items([1])).reason

    def test_arrive_in_input_order(self, run, tmp_path):
        write(tmp_path, b="3\n4\n", B="1\n2\n")
        job = pymr.Job(mapper=lambda _, n: [(0, int(n))], reducer=listed)
        pairs = run(job, [pymr.Items([0]), tmp_path, pymr.Items([5])], split_size=2).pairs
        assert pairs == [(0, [0, 1, 2, 3, 4, 5])]


class TestReducers:
    def test_a_reducer_is_never_used_as_a_combiner(self, run):
        job = pymr.Job(mapper=words, reducer=lambda key, ones: [(key, len(ones))])
        assert run(job, pymr.Items(["a a"] * 50), split_size=30).pairs == [("a", 100)]

    def test_an_escaped_stop_iteration_names_the_record(self, run, tmp_path):
        job = pymr.Job(mapper=lambda _, line: [(next(iter(line.split())), 1)])
        error = failure(run, job, write(tmp_path, text="a\n\nb\n"))
        assert error.where == f"{tmp_path}/text, line 2"
        assert "StopIteration" in error.reason

    def test_an_error_names_the_key_and_shows_only_the_users_frames(self, run):
        def dividing(key, values):
            yield key, 1 / sum(values)

        error = failure(run, pymr.Job(reducer=dividing), pymr.Pairs({"a": 1, "b": 0}))
        assert error.where == "key 'b'"
        assert error.traceback.count("File ") == 1
        assert "1 / sum(values)" in str(error)

    @pytest.mark.parametrize(
        ("reducer", "values", "answer"),
        [
            (pymr.sum, [2**63 - 1, 1, 2**70], 2**63 + 2**70),
            (pymr.sum, [1e100, 1.0, -1e100, 1e-100], 1.0),
            (pymr.sum, [math.inf, -math.inf], NAN),
            (pymr.sum, [Decimal("0.1"), 1, Decimal("0.2")], Decimal("1.3")),
            (pymr.sum, [Counter("a"), Counter("ab")], Counter("aab")),
            (pymr.sum, [[1], [2], [3]], [1, 2, 3]),
            (pymr.mean, [Decimal(1), Decimal(2)], Decimal("1.5")),
            (pymr.count, ["a", None, [1]], 3),
            (pymr.max, [1, NAN, 2], NAN),
            (pymr.min, [NAN, 1.0, 1], 1.0),
            (pymr.max, [(1, "b"), (2, "a")], (2, "a")),
            (pymr.top(2, key=len), ["b", "cc", "a", "aa", "bb"], ["cc", "aa"]),
        ],
    )
    @pytest.mark.parametrize("split_size", [None, 1])
    def test_built_ins(self, run, reducer, values, answer, split_size):
        inputs = pymr.Pairs(("k", value) for value in values)
        pairs = run(pymr.Job(reducer=reducer), inputs, split_size=split_size).pairs
        assert repr(pairs) == repr([("k", answer)]) == repr(reducer("k", values))

    def test_summing_unparsed_text_is_refused(self, run):
        error = failure(run, pymr.Job(reducer=pymr.sum), pymr.Pairs([("a", "1"), ("a", "2")]))
        assert "int() or float()" in error.reason


class TestClasses:
    def test_a_mapper_is_made_for_each_file(self, run, tmp_path):
        class Lines(pymr.Mapper):
            def setup(self, context):
                self.lines = 0

            def map(self, key, value, context):
                self.lines += 1

            def cleanup(self, context):
                yield (os.path.basename(context.input_path), context.split_start), self.lines

        write(tmp_path, empty="", long="line\n" * 50_000)
        job = pymr.Job(mapper=Lines)
        assert run(job, tmp_path).pairs == [(("empty", 0), 0), (("long", 0), 50_000)]
        assert run(job, tmp_path / "long", split_size=200_000).pairs == [
            (("long", 0), 40_000),
            (("long", 200_000), 10_000),
        ]

    def test_a_reducer_sees_all_of_its_part(self, run):
        class Keys(pymr.Reducer):
            def setup(self, context):
                self.keys = []

            def reduce(self, key, values):
                self.keys.append(key)

            def cleanup(self, context):
                yield context.partition, self.keys

        job = pymr.Job(reducer=Keys, reducers=3, partitioner=lambda key, n: key % 2)
        pairs = run(job, pymr.Items(range(100_000))).pairs
        assert pairs == [(0, list(range(0, 100_000, 2))), (1, list(range(1, 100_000, 2))), (2, [])]


class TestCombiners:
    @staticmethod
    def index_job():
        def mapper(offset, line, context):
            for word in line.split():
                yield (word, os.path.basename(context.input_path)), 1

        def per_file(key, ones):
            yield key[0], (key[1], sum(ones))

        return pymr.Job(mapper=mapper, combiner=per_file, reducer=listed)

    def test_keys_may_change_when_files_fit_a_batch(self, run, tmp_path):
        pairs = run(self.index_job(), write(tmp_path, a="x y\n" * 20_000, b="x\n")).pairs
        assert pairs == [("x", [("a", 20_000), ("b", 1)]), ("y", [("a", 20_000)])]

    def test_keys_may_not_change_when_a_file_is_split(self, run, tmp_path):
        error = failure(run, self.index_job(), write(tmp_path, a="x y\n" * 99), split_size=100)
        assert "first.then(second)" in error.reason

    def test_keys_may_not_change_when_a_file_overflows(self, run_cramped, tmp_path):
        error = failure(run_cramped, self.index_job(), write(tmp_path, a="x y\n" * 200_000))
        assert "first.then(second)" in error.reason

    def test_each_pair_is_combined_once(self, run_cramped):
        def marking(key, values):
            yield key, [value + 0 for value in values]

        job = pymr.Job(
            mapper=lambda _, n: ((i % 7, 1) for i in range(n)),
            combiner=marking,
            reducer=lambda key, lists: [(key, sum(map(len, lists)))],
        )
        result = run_cramped(job, pymr.Items([140_000] * 2))
        assert result.pairs == [(key, 40_000) for key in range(7)]
        assert result.counters["Map-Reduce Framework"]["Combine output records"] > 14


class TestPartitioners:
    @pytest.mark.parametrize("answer", [2, -1, "0", None, 0.5])
    def test_an_answer_out_of_range_fails(self, run, answer):
        job = pymr.Job(reducers=2, partitioner=lambda key, n: answer)
        assert "not in range(2)" in failure(run, job, pymr.Items(range(3))).reason

    def test_workers_that_disagree_fail(self, run, tmp_path):
        def by_worker(key, n):
            (tmp_path / str(os.getpid())).touch()
            while len(pids := sorted(os.listdir(tmp_path))) < 2:
                time.sleep(0.01)
            return pids.index(str(os.getpid()))

        job = pymr.Job(reducers=2, partitioner=by_worker)
        assert "key alone" in failure(run, job, pymr.Pairs([("k", 1)] * 100)).reason


class TestContext:
    def test_counters_params_and_earlier_totals(self, run):
        def first(key, value, context):
            context.count("seen")
            context.count("huge", 2**70, group="Sizes")
            yield key, value * context.params["factor"]

        def second(key, value, context):
            yield key, value / context.counters["User"]["seen"]

        chain = pymr.Job(mapper=first).then(pymr.Job(mapper=second))
        result = run(chain, pymr.Items([1, 2]), params={"factor": 10})
        assert result.pairs == [(0, 5.0), (1, 10.0)]
        assert result.counters["Sizes"] == {"huge": 2**71}
        assert ["User" in stage.counters for stage in result.stages] == [True, False]

    def test_cached_loads_once_per_worker_per_run(self, run):
        def mapper(key, name, context):
            yield (os.getpid(), name), context.cached(lambda: (name, os.urandom(8)))

        job = pymr.Job(mapper=mapper, reducer=lambda key, loads: [(key[1], set(loads))])
        runs = [run(job, pymr.Items(["a", "b"] * 50), split_size=40).pairs for _ in range(2)]
        for name, loads in runs[0] + runs[1]:
            assert [loaded for loaded, _ in loads] == [name]
        assert not set.intersection(*({load for _, (load,) in pairs} for pairs in runs))

    def test_a_bad_record_emits_and_counts_nothing(self, run, tmp_path):
        def mapper(offset, line, context):
            context.count("begun")
            yield "seen", 1
            yield "total", int(line)

        (tmp_path / "n").write_bytes(b"1\nx\n2\n\xff\n")
        job = pymr.Job(mapper=mapper, reducer=pymr.sum)
        result = run(job, tmp_path / "n", max_bad_records=2, split_size=3)
        assert result.pairs == [("seen", 2), ("total", 3)]
        assert result.counters["User"] == {"begun": 2}
        assert [record.place for record in result.skipped] == ["line 2", "line 4"]
        for split_size in (3, None):
            error = failure(run, job, tmp_path / "n", max_bad_records=1, split_size=split_size)
            assert "max_bad_records=1" in str(error)


class TestChainsAndJoins:
    def test_named_inputs_come_in_the_jobs_order(self, run):
        def tagged(key, value, context):
            yield key, (context.input_name, value)

        job = pymr.Job(mapper={"users": tagged, "orders": None}, reducer=listed)
        inputs = {"orders": pymr.Pairs([(1, "tea")]), "users": pymr.Pairs({1: "ann"})}
        assert run(job, inputs).pairs == [(1, [("users", "ann"), "tea"])]

    def test_desc_reaches_a_following_job_with_no_mapper(self, run):
        count = pymr.Job(mapper=words, reducer=lambda word, ns: [(pymr.desc(len(ns)), word)])
        assert run(count.then(pymr.Job()), pymr.Items(["a b b"])).pairs == [(2, "b"), (1, "a")]

    def test_map_only_parts_keep_input_order(self, run, tmp_path):
        job = pymr.Job(mapper=lambda _, n: [(n, None)], reducers=0)
        result = run(job.then(pymr.Job(reducers=0)), pymr.Items(range(999, 0, -1)), tmp_path / "o")
        assert all(Path(part).name.startswith("part-m-") for part in result.parts)
        text = "".join(Path(part).read_text() for part in result.parts)
        assert text.split() == [str(n) for n in range(999, 0, -1)]


async def asynchronous(key, value):
    yield key, value


class Misnamed(pymr.Mapper):
    def mapper(self, key, value, context):
        yield key, value


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: pymr.Job(mapper=words, reducer=sum), "reducer=pymr.sum"),
        (lambda: pymr.Job(mapper=asynchronous), "plain def"),
        (lambda: pymr.Job(mapper=lambda line: []), r"def mapper\(key, value\)"),
        (lambda: pymr.Job(mapper=Misnamed), "def map"),
        (lambda: pymr.Job(mapper=pymr.Mapper()), "the class, not an instance"),
        (lambda: pymr.Job(mapper=pymr.Reducer), "subclass of pymr.Mapper"),
        (lambda: pymr.Job(reducer=pymr.top), r"top\(10\)"),
        (lambda: pymr.Job(reducer=pymr.sum, reducers=0), "map only"),
        (lambda: pymr.Job(reducers=-1), "from 0 to"),
        (lambda: pymr.Job(combiner=pymr.count), "reducer=pymr.count"),
        (lambda: pymr.Job(combiner=pymr.mean), "reducer=pymr.mean"),
        (lambda: pymr.Job(combiner=pymr.sum, reducer=pymr.sum, sort_values=True), "sort_values"),
        (lambda: pymr.Job(combiner=pymr.sum), "reducer=pymr.sum"),
        (lambda: pymr.Job(mapper=type("Typo", (pymr.Mapper,), {"Map": words})), "def map"),
        (lambda: pymr.Job(input_format=pymr.formats.Csv), r"Csv\(\)"),
        (lambda: pymr.Job(input_format=pymr.formats.Csv()), "no mapper"),
        (lambda: pymr.Job(output_format=pymr.formats.Text()).then(pymr.Job()), "last"),
        (lambda: pymr.Job().then(pymr.Job(input_format=pymr.formats.Records())), "first job"),
        (lambda: pymr.run_sync(pymr.Job(), __file__), "no mapper"),
    ],
)
def test_likely_mistakes_are_refused_before_any_work(make, advice):
    with pytest.raises(pymr.UsageError, match=advice):
        make()


@pytest.mark.parametrize(
    "mapper", [lambda k, v: (yield "ab"), lambda k, v: (v, 1), lambda k, v: [v, 1], lambda k, v: 3]
)
def test_what_is_not_a_pair_is_refused_with_the_right_form(run, mapper):
    assert "yield key, value" in failure(run, pymr.Job(mapper=mapper), pymr.Items(["ab"])).reason
