"""Jobs that must give the same answer on YARN as locally. This module travels as source."""

import os
import subprocess
from collections import namedtuple

import pymr
from pymr.formats import Csv, JsonLines, Parquet, Text

Reading = namedtuple("Reading", "place level")


def words(_, line, context):
    from tests.cluster import reference_jobs  # Nothing has imported it when the job is submitted.

    context.count("lines", group="mine")
    yield from reference_jobs.words(_, line)


def places(offset, line, context):
    for word in line.split()[:2]:
        yield word, (os.path.basename(context.input_path), offset)


def as_list(key, values):
    yield key, list(values)


def noisy(_, line):
    print("a\tb", line[:9])
    os.write(1, b"\0\0\0\x04raw bytes on descriptor 1\n")
    if line.startswith("w1 "):
        subprocess.run(["cat", "-", "/etc/hostname"], check=False)
    yield len(line), 1


def odd_keys(offset, line):
    size = len(line)
    yield (line[:2], size / 7, pymr.desc(size % 3)), Reading(line[:3], offset)
    yield [size % 5, float(size % 5), float("nan"), -(2**80), None, b"\n\t\0"][size % 6], None


def first_and_count(key, values):
    yield repr(key), (repr(next(iter(values))), len(values))


def user(_, row):
    yield int(row["id"]), (0, 0.0, row["name"])


def order(_, row):
    yield int(row["user"]), (1, -float(row["amount"]), row["note"])


def swap(word, count):
    yield pymr.desc(count), word


def shares(count, names, context):
    yield count, len(names) / context.counters["mine"]["lines"]


class Headed(pymr.Reducer):
    def setup(self, context):
        yield "heading", context.partition

    def reduce(self, key, values, context):
        yield key, len(values)


def picky(_, line):
    if line.startswith(("w998 ", "w997 ")):
        raise ValueError(f"no {line[:4]}")
    yield line[:2], 1


count = pymr.Job(mapper=words, reducer=pymr.sum)
JOBS = {
    "three reducers": pymr.Job(mapper=words, reducer=pymr.sum, reducers=3),
    "values in input order": pymr.Job(mapper=places, reducer=as_list, reducers=2),
    "custom partitioner": pymr.Job(
        mapper=words, reducer=pymr.count, reducers=3, partitioner=lambda word, n: len(word) % n
    ),
    "by_range": pymr.Job(mapper=places, reducers=3, partitioner=pymr.by_range),
    "map only": pymr.Job(mapper=places, reducers=0),
    "a mapper that prints": pymr.Job(mapper=noisy, reducer=pymr.mean),
    "tuple and float keys": pymr.Job(mapper=odd_keys, reducer=first_and_count, reducers=2),
    "heading over an empty part": pymr.Job(
        mapper=words, reducer=Headed, reducers=2, partitioner=lambda word, n: 0
    ),
    "chain": count.then(pymr.Job(mapper=swap, reducer=shares)),
    "gzip output": pymr.Job(mapper=words, reducer=pymr.sum, output_format=Text(compression="gz")),
    "parquet output": pymr.Job(mapper=words, reducer=pymr.sum, output_format=Parquet()),
    "bad records": pymr.Job(mapper=picky, reducer=pymr.sum),
}
join = pymr.Job(
    mapper={"users": user, "orders": order},
    reducer=as_list,
    sort_values=True,
    reducers=2,
    input_format=Csv(),
    output_format=JsonLines(),
)
