import shutil
import subprocess
import sys
from pathlib import Path

import pytest

JOBS = Path(__file__).parent / "jobs"


@pytest.fixture(scope="session")
def make_pack(tmp_path_factory):
    """Packs from a copy of the jobs, which is gone by the time the pack runs."""

    def make(*arguments):
        folder = tmp_path_factory.mktemp("pack")
        jobs = shutil.copytree(JOBS, folder / "my jobs", ignore=shutil.ignore_patterns("*.pyc"))
        command = [sys.executable, "-m", "pymr", "pack", *arguments, "-o", folder / "packed"]
        subprocess.run(command, cwd=jobs, check=True)
        shutil.rmtree(jobs)
        return folder / "packed"

    return make


@pytest.fixture(scope="session")
def whole_pymr(make_pack):
    return make_pack()


@pytest.fixture
def start(tmp_path):
    """Starts a program in the test's folder, with next to no environment."""
    (tmp_path / "tmp").mkdir()
    (tmp_path / "in.txt").write_text("the cat\nthe dogs and the cats\n")

    def start(*command, variables=(), **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        environment = {"TMPDIR": str(tmp_path / "tmp"), **dict(variables)}
        return subprocess.Popen(command, cwd=tmp_path, env=environment, encoding="utf-8", **options)

    return start


@pytest.fixture
def call(start):
    """Runs a program to its end, and returns its stdout and stderr."""

    def call(*command, status=0, **options):
        with start(*command, **options) as process:
            stdout, stderr = process.communicate()
        assert process.returncode == status, stderr
        return stdout, stderr

    return call
