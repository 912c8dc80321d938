"""One compressed file, read by several workers."""

import gzip
import os
import random

import pytest

import pymr
from pymr.formats import Csv, Text
from pymr.storage.streams import compressing


@pytest.mark.parametrize("suffix", ["gz", "zst"])
@pytest.mark.parametrize("rows", [30, 3000, 60_000])
@pytest.mark.parametrize("input_format", [Text(), Csv()], ids=["text", "csv"])
def test_the_records_are_those_of_the_plain_file(run_cramped, tmp_path, suffix, rows, input_format):
    chance = random.Random(rows)
    data = b"a,b\r\n" + b"".join(
        b'%d,"x\ny%d"\r\n' % (n, chance.getrandbits(40)) for n in range(rows)
    )
    (tmp_path / "plain").write_bytes(data)
    with open(tmp_path / f"packed.{suffix}", "wb") as file:
        for member in (data[: len(data) // 3], data[len(data) // 3 :]):
            with compressing(file, suffix) as stream:
                stream.write(member)

    job = pymr.Job(reducers=0, input_format=input_format, output_format=pymr.formats.JsonLines())
    outputs = []
    for name in ("plain", f"packed.{suffix}"):
        result = run_cramped(job, tmp_path / name, tmp_path / f"out-{name}")
        outputs.append(b"".join((tmp_path / part).read_bytes() for part in result.parts))
    assert outputs[0] == outputs[1]


def test_every_worker_takes_a_share(run, tmp_path):
    (tmp_path / "in.gz").write_bytes(
        gzip.compress(random.Random(0).randbytes(9000).hex("\n", 9).encode())
    )
    job = pymr.Job(mapper=lambda *_: [(os.getpid(), 1)], reducer=pymr.sum)
    counts = [count for _, count in run(job, tmp_path / "in.gz").pairs]
    assert sum(counts) == 1000
    assert len(counts) == 2
