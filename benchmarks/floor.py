"""The floor: what the user's own functions cost on two cores, with no engine around them.

Records are made beforehand and handed over in small fresh batches, by loops that run in C.
Reading, grouping, writing and starting Python are all left out.
"""

import gc
import inspect
import multiprocessing
import operator
import pickle
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, islice, repeat, starmap
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any

from benchmarks import plain
from benchmarks.measure import CORES, cpu_seconds, files
from benchmarks.plain import Function, Pair
from benchmarks.programs import functions as f

#: A context whose methods cost one call into C.
_IDLE_CONTEXT = SimpleNamespace(write=operator.is_, count=id)


def on_every_core(work: Callable[[list[Any]], object], items: Iterable[Any], size: int) -> float:
    """Seconds in `work` when the cores share the batches of `items`: the best of three rounds."""
    rest = iter(items)
    batches = [pickle.dumps(batch) for batch in iter(lambda: list(islice(rest, size)), [])]
    fork = multiprocessing.get_context("fork")
    totals = fork.Array("d", CORES)

    def spent(batch: bytes) -> float:
        return cpu_seconds(partial(work, pickle.loads(batch)))

    def run(core: int) -> None:
        gc.disable()
        totals[core] = min(sum(map(spent, batches[core::CORES])) for _ in range(3))

    processes = [fork.Process(target=run, args=[core]) for core in range(CORES)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    if any(process.exitcode for process in processes):
        raise RuntimeError("a function failed while its floor was measured")
    return sum(totals) / CORES


def _takes_context(function: Function) -> bool:
    return "context" in inspect.signature(function).parameters


def alone(function: Function, pairs: Iterable[Pair]) -> float:
    """Seconds to call a mapper or a reducer on every pair, and to drain what it yields."""
    if _takes_context(function):
        pairs = map(operator.add, pairs, repeat((_IDLE_CONTEXT,)))
    drain = chain.from_iterable if inspect.isgeneratorfunction(function) else iter
    return on_every_core(lambda batch: deque(drain(starmap(function, batch)), 0), pairs, 500)


def emitted(function: Function, pairs: Iterable[Pair]) -> list[Pair]:
    found: list[Pair] = []
    context = SimpleNamespace(write=lambda *pair: found.append(pair), count=id)
    extra = (context,) if _takes_context(function) else ()
    for pair in pairs:
        found += function(*pair, *extra) or ()
    return found


def of_stages(stages: Iterable[dict[str, Any]], pairs: list[Pair]) -> tuple[float, list[Pair]]:
    """The floor of a chain of jobs, each given as `Job`'s keywords, and its last pairs.

    Built-in reducers and sorting are the engine's work: a key's first value stands for the result.
    """
    seconds = 0.0
    for stage in stages:
        if mapper := stage.get("mapper"):
            seconds += alone(mapper, pairs)
            pairs = emitted(mapper, pairs)
        for reducer in filter(None, (stage.get("combiner"), stage.get("reducer"))):
            groups = plain.group(pairs)
            if isinstance(reducer, FunctionType):
                seconds += alone(reducer, groups)
                pairs = emitted(reducer, groups)
            else:
                pairs = [(key, values[0]) for key, values in groups]
    return seconds, pairs


def _index(folder: Path) -> float:
    def places(name: str, lines: list[str]) -> Iterable[Pair]:
        words = []
        for line in lines:
            words += line.split()
        for word, count in Counter(words).items():
            yield word, f"{name}:{count}"

    documents = [(file.name, file.read_text().splitlines()) for file in files(folder)]
    return of_stages([{"mapper": places, "reducer": f.postings}], documents)[0]


def _of_task(task: str, source: Path) -> float:
    if task == "wordcount":
        return alone(f.words, plain.lines(source))
    if task == "index":
        return _index(source)
    stages = {
        "sessions": [(f.click, f.sessions)],
        "join": [(f.by_first_field, f.orders_of_user)],
        "pagerank": f.PAGERANK,
    }[task]
    lines = plain.lines(*reversed(files(source)))  # For the join: users, then orders.
    return of_stages([{"mapper": m, "reducer": r} for m, r in stages], list(lines))[0]


if __name__ == "__main__":
    gc.disable()
    print(_of_task(sys.argv[1], Path(sys.argv[2])))
