"""What a script has set up or imported gives the same answer in a worker as in the script."""

import asyncio
import decimal
import functools
import subprocess
import sys
from collections import Counter

import numpy
import pandas
import pytest

import pymr
from tests.conftest import WarmEngine

SCRIPT = """
import pymr, sys
{setting}

def answer():
    return {answer}

job = pymr.Job(mapper=lambda position, item: [(0, answer())])
pairs = pymr.run_sync(job, pymr.Items([0]), workers=1).pairs
assert pairs == [(0, answer())], pairs
"""
CASES = {
    "decimal context": (
        "import decimal\ndecimal.getcontext().rounding = decimal.ROUND_HALF_UP",
        "decimal.Decimal('2.665').quantize(decimal.Decimal('0.01'))",
    ),
    "arguments": ("", "sys.argv"),
    "locale": (
        "import locale\nlocale.setlocale(locale.LC_ALL, 'C.UTF-8')",
        "locale.setlocale(locale.LC_TIME)",
    ),
    "limits": (
        "import csv\ncsv.field_size_limit(1 << 40)\nsys.set_int_max_str_digits(0)\n"
        "sys.setrecursionlimit(5000)\ndeep = lambda n: n and deep(n - 1)",
        "csv.field_size_limit(), len(str(10**5000)), deep(2000)",
    ),
    "random's functions": (
        "import random\nfrom random import randint, random as uniform",
        "random.seed(1), randint(0, 10**9), uniform()",
    ),
    "numpy's": ("import numpy\nfrom numpy.random import rand", "numpy.random.seed(1), rand()"),
    "environ": ("import os\nfrom os import environ", "environ is os.environ"),
    "a dataclass's missing default": (
        "import dataclasses\n@dataclasses.dataclass\nclass Row:\n    id: int",
        "dataclasses.fields(Row)[0].default is dataclasses.MISSING",
    ),
    "a module's sentinel": (
        "import sentinels\nfrom sentinels import ABSENT\nOWN = object()",
        "sentinels.find() is ABSENT, OWN is ABSENT",
    ),
    "an object that a module makes when asked": (
        "import sentinels\nsentinels.lazy = LAZY = sentinels.Empty()",
        "type(LAZY).__name__",
    ),
    "a submodule in an inner scope": (
        "import xml.etree.ElementTree",
        "list(xml.etree.ElementTree.fromstring(text).tag for text in ['<a/>'])",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_worker_agrees_with_the_script(tmp_path, case):
    setting, answer = CASES[case]
    (tmp_path / "sentinels.py").write_text(
        "ABSENT, lazy = object(), None\nclass Empty: pass\ndef find(): return ABSENT"
    )
    (script := tmp_path / "script.py").write_text(SCRIPT.format(setting=setting, answer=answer))
    done = subprocess.run([sys.executable, script, "given"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_jobs_that_share_a_worker_keep_their_own_decimal_context():
    job = pymr.Job(mapper=lambda position, n: [(0, decimal.Decimal(1) / n)], reducer=pymr.sum)

    async def third(engine, digits):
        with decimal.localcontext(prec=digits):
            return (await engine.submit(job, pymr.Items([3]))).pairs[0][1]

    async def run_all():
        async with pymr.Engine(workers=1) as engine:
            return await asyncio.gather(*(third(engine, digits) for digits in (1, 2, 3)))

    assert list(map(str, asyncio.run(run_all()))) == ["0.3", "0.33", "0.333"]


def test_a_job_file_that_changes_folder_is_refused(cli, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/in").write_text("wrong\n")
    (tmp_path / "in").write_text("right\n")
    (tmp_path / "code/job.py").write_text(
        "import os, pymr\nos.chdir(os.path.dirname(__file__))\n"
        "job = pymr.Job(mapper=lambda offset, line: [(line, 1)])"
    )
    done = cli("run", "code/job.py", "in")
    assert (done.returncode, done.stdout) == (2, "")
    assert "changes the working folder" in done.stderr


def test_decorators_that_change_the_arguments(run):
    def counting(function):
        @functools.wraps(function)
        def wrapper(position, word, context):
            context.count("calls")
            return function(word)

        return wrapper

    def passing_on(function):
        return functools.wraps(function)(lambda *arguments: function(*arguments))

    job = pymr.Job(
        mapper=counting(lambda word: [(word, 1)]),
        reducer=passing_on(lambda word, ones, context: [(word, context.partition)]),
    )
    result = run(job, pymr.Items(["a"]))
    assert (result.pairs, result.counters["User"]) == ([("a", 0)], {"calls": 1})


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: lambda key, value, **named: inner(key, value, **named),
        lambda inner: lambda *pair, **named: inner(*pair, named["context"]),
        lambda inner: lambda *pair, context: inner(*pair, context),
    ],
)
def test_a_decorator_that_takes_the_context_by_name(run, wrap):
    def mapper(position, item, context=None):
        yield item, context.params["x"]

    job = pymr.Job(mapper=functools.wraps(mapper)(wrap(mapper)))
    assert run(job, pymr.Items(["a"]), params={"x": 1}).pairs == [("a", 1)]


def test_what_a_module_sets_as_a_worker_imports_it_lasts_into_the_next_run(tmp_path, monkeypatch):
    (tmp_path / "money.py").write_text("import decimal\ndecimal.getcontext().prec = 5")
    monkeypatch.syspath_prepend(tmp_path)

    def third(position, item):
        yield 0, str(__import__("money").decimal.Decimal(1) / 3)

    with WarmEngine(workers=1) as run:
        for _ in range(2):
            assert run(pymr.Job(mapper=third), pymr.Items([0])).pairs == [(0, "0.33333")]


def test_a_series_with_missing_cells_adds_as_in_pandas(run):
    series = pandas.Series([1, None], dtype="Int32")
    [(_, total)] = run(pymr.Job(reducer=pymr.sum), pymr.Pairs([(0, series)] * 2)).pairs
    assert total.equals(series + series)


def test_a_mixin_that_would_never_be_called_is_refused():
    class Summing:
        def reduce(self, key, values, context):
            yield key, sum(values)

    class Late(pymr.Reducer, Summing):
        def setup(self, context):
            self.ready = True

    with pytest.raises(pymr.UsageError, match=r"class Late\(Summing, pymr.Reducer\)"):
        pymr.Job(reducer=Late)


@pytest.mark.parametrize("cell", [True, numpy.uint8(200), numpy.int32(2**31 - 1)])
def test_narrow_arrays_add_up_as_numpy_sum_adds_them(run, cell):
    arrays = [numpy.array([cell])] * 3
    for ours, numpys in [(pymr.sum, numpy.sum), (pymr.mean, numpy.mean)]:
        [(_, found)] = run(pymr.Job(reducer=ours), pymr.Pairs((0, each) for each in arrays)).pairs
        assert found.tolist() == numpys(arrays, axis=0).tolist()


def test_a_value_that_does_not_unpickle_is_named(run):
    class Bad(Exception):
        def __init__(self, line, why):
            super().__init__(f"{line}: {why}")

    with pytest.raises(pymr.Error, match=r"cannot be rebuilt.*Bad"):
        run(pymr.Job(mapper=lambda position, item: [(0, Bad(1, "x"))]), pymr.Items([0]))


def test_a_tuple_as_a_key_in_json_is_named(run, tmp_path):
    with pytest.raises(pymr.JobFailed, match="a dict's key cannot be a tuple"):
        run(pymr.Job(), pymr.Pairs([(0, Counter([("a", "b")]))]), tmp_path / "out")
