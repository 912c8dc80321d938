"""On a large input a generator function runs as a plain one, with the same answers."""

import asyncio
import contextlib
import gc
import inspect
import textwrap

import pytest

import pymr

LINES = 400
#: A job file. `probe` counts the calls that ran as a generator and as a plain function.
TEMPLATE = """
import sys, pymr

def probe(context):
    context.count("generator" if sys._getframe(1).f_code.co_flags & {flag} else "plain")

{definitions}
job = pymr.Job({fields})
"""
#: Mappers' bodies, by whether they can run as plain functions.
BODIES = {
    "plain": [
        "yield n % 3, n",
        "pair = [n, 1]\nyield pair\nyield (*pair[:1], 2)\nyield *pair[:1], 3",
        "yield from ((n, m) for m in range(n % 3))",
        "for m in range(3):\n    if m == n:\n        break\n    yield m, n\nelse:\n    yield -1, n",
        "while n > 390:\n    n -= 1\n    yield n, None",
        "match n % 2:\n    case 0:\n        yield 'even', n\n    case _:\n        return",
        "try:\n    share = 9 // n\nexcept ZeroDivisionError:\n    return\nyield share, n",
        "items = []\nfor m in range(3):\n    items.append(m)\n    yield n, items",
        "yield 0, n\ncontext.write(0, -n)\nyield 0, sorted(locals())",
        "def inner():\n    yield n, 1\n    yield n, 2\nyield from inner()\nyield 0, list(inner())",
        "yield 0, n\nyield 1, 1 // (n % 100)",
        "yield 0, n\nyield [] if n == 7 else 1, n",
        "yield 0, next(iter(range(n)))",
        "yield (items := [n, 1, 2]).pop(), items.pop()\nyield n, (n := 0)\nyield (m := n), m",
    ],
    "generator": [
        "yield n, 1\nreturn [('not', 'emitted')]",
        "sent = yield n, 1\nyield n, sent",
        "try:\n    yield [] if n == 7 else 1, n\nexcept Exception:\n    yield 'caught', n",
        "yield 0, n\nwith memoryview(b''):\n    yield 1, n",
    ],
}


@pytest.fixture
def numbers(tmp_path):
    (path := tmp_path / "numbers").write_text("".join(f"{n:2000}\n" for n in range(LINES)))
    return path


@pytest.fixture
def load(tmp_path):
    def load_job(definitions, fields="mapper=mapper"):
        source = TEMPLATE.format(flag=inspect.CO_GENERATOR, definitions=definitions, fields=fields)
        (path := tmp_path / "job.py").write_text(source)
        exec(compile(source, path, "exec"), names := {"__name__": "__main__"})
        return names["job"]

    return load_job


def mapper_of(body):
    start = "def mapper(offset, line, context):\n    probe(context)\n    n = int(line)\n"
    return start + textwrap.indent(body, "    ")


@pytest.mark.parametrize(("form", "body"), [(f, body) for f in BODIES for body in BODIES[f]])
def test_the_pairs_are_those_of_the_generator(run, numbers, load, form, body):
    job = load(mapper_of(body))
    expected = pymr.run_sync(job, numbers, workers=0, max_bad_records=4)
    result = run(job, numbers, max_bad_records=4)
    assert result.pairs == expected.pairs != []
    assert [each.place for each in result.skipped] == [each.place for each in expected.skipped]
    assert result.counters["User"] == {form: expected.counters["User"]["generator"]}


def test_methods_closures_and_defaults(run, numbers, load):
    definitions = """
        class Parity(pymr.Mapper):
            __base = 2

            def map(self, offset, line, context, *, step=1):
                probe(context)
                yield from super().map(int(line) % self.__base, step, context)

        def adding(extra):
            def add(key, values, context, times=1):
                probe(context)
                yield key, times * sum(values) + extra
            return add
    """
    job = load(textwrap.dedent(definitions), "mapper=Parity, combiner=adding(0), reducer=adding(5)")
    result = run(job, numbers)
    assert result.pairs == [(0, 205), (1, 205)]
    assert result.counters["User"] == {"plain": LINES + 2 + 2}


def test_a_file_that_was_edited_after_it_was_loaded_is_not_used(run, numbers, load):
    job = load(mapper_of("yield 'loaded', 1"), "mapper=mapper, reducer=pymr.sum")
    load(mapper_of("yield 'edited', 1"))
    assert run(job, numbers).pairs == [("loaded", LINES)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("yield [n], 1", "use a tuple"), ("yield 'ab'", "not a pair"), ("yield 1, 1 / 0", "by zero")],
)
def test_an_error_shows_the_line_that_yields(run, numbers, load, line, cause):
    with pytest.raises(pymr.JobFailed, match=cause) as caught:
        run(load(mapper_of(f"yield 0, n\nif n == 5:\n    {line}")), numbers)
    assert caught.value.where.endswith("numbers, line 6")
    assert f"line 12, in mapper\n    {line}\n" in caught.value.traceback


@pytest.mark.parametrize(
    "body",
    [
        "context.write([], 1)",
        "try:\n    1 / 0\nexcept ZeroDivisionError as error:\n    table.error = error",
    ],
)
def test_a_warm_worker_lets_go_of_a_run_that_kept_an_error(numbers, load, body):
    def tables_alive(position, item):
        gc.collect()
        yield "tables", sum(type(each).__name__ == "KeptTable" for each in gc.get_objects())

    start = "table = context.cached(KeptTable)\nyield 0, n\n"
    job = load("class KeptTable: pass\n" + mapper_of(start + body))

    async def run_both():
        async with pymr.Engine(workers=1) as engine:
            with contextlib.suppress(pymr.JobFailed):
                await engine.submit(job, numbers)
            return await engine.submit(pymr.Job(mapper=tables_alive), pymr.Items([0]))

    assert asyncio.run(run_both()).pairs == [("tables", 0)]
