import pytest

import pymr
from pymr.formats import Text
from tests.conftest import WarmEngine


@pytest.fixture
def saved(tmp_path):
    """Saves bytes, or text as UTF-8, and returns the path."""

    def save(data, name="input"):
        path = tmp_path / name
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return save


@pytest.fixture(scope="module")
def run_here():
    """Runs the same splits as workers do, and quickly enough to try every size and every byte."""
    with WarmEngine(workers=0) as engine:
        yield engine


@pytest.fixture
def read(run_here):
    """The pairs that a mapper gets from an input."""

    def read_pairs(inputs, input_format=None, **options):
        job = pymr.Job(reducers=0, input_format=input_format or Text())
        return run_here(job, inputs, **options).pairs

    return read_pairs


@pytest.fixture
def values(read):
    return lambda *arguments, **options: [value for _, value in read(*arguments, **options)]


@pytest.fixture
def write(run, tmp_path):
    """Writes pairs in their order, and returns the folder."""

    def write_pairs(pairs, output_format=None, **options):
        job = pymr.Job(reducers=0, output_format=output_format or Text())
        run(job, pymr.Pairs(pairs), tmp_path / "written", overwrite=True, **options)
        return tmp_path / "written"

    return write_pairs
