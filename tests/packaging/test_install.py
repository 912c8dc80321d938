"""pymr, installed from each kind of source into a clean environment outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
pytestmark = pytest.mark.timeout(1800)


def call(*command, cwd):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables["CFLAGS"] = "-O0"  # Optimising takes most of a build's time.
    return subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)


def output_of(*command, cwd):
    done = call(*command, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that no build touches the checkout."""
    folder = tmp_path_factory.mktemp("repository")
    listed = output_of("git", "ls-files", "-zco", "--exclude-standard", cwd=CHECKOUT)
    for name in listed.split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    author = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for command in ["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Copy"]:
        output_of("git", *command, cwd=folder)
    return folder


def wheel(repository, folder):
    output_of(sys.executable, "-m", "pip", "wheel", "--no-deps", git(repository), cwd=folder)
    return next(folder.glob("*.whl"))


def sdist(repository, folder):
    output_of("git", "clone", repository, "clone", cwd=folder)
    script = "from setuptools.build_meta import build_sdist; build_sdist('..')"
    output_of(sys.executable, "-c", script, cwd=folder / "clone")
    shutil.rmtree(folder / "clone")
    return next(folder.glob("*.tar.gz"))


def git(repository, folder=None):
    return f"git+{repository.as_uri()}"


@pytest.fixture(scope="module", params=[wheel, sdist, git])
def environment(request, repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param.__name__)
    source = request.param(repository, folder)
    output_of(sys.executable, "-m", "venv", "--without-pip", "env", cwd=folder)
    output_of(sys.executable, "-m", "pip", "--python", "env", "install", source, cwd=folder)
    return folder / "env"


@pytest.mark.parametrize("program", [["pymr"], ["python", "-m", "pymr"]], ids=" ".join)
def test_counts_words(environment, program, tmp_path):
    (tmp_path / "in.txt").write_text("to be or\nnot to be\n")
    command = environment / "bin" / program[0], *program[1:]
    output_of(*command, "run", "wordcount", "in.txt", "-o", "out", cwd=tmp_path)
    assert (tmp_path / "out/part-r-00000").read_text() == "be\t2\nnot\t1\nor\t1\nto\t2\n"


def test_ships_every_module_stub_and_asset(environment, repository):
    (installed,) = environment.glob("lib/*/site-packages/pymr")
    sources = [path for path in (repository / "pymr").rglob("*") if path.is_file()]
    assert (installed / "py.typed").is_file()
    for source in sources:
        twin = installed / source.relative_to(repository / "pymr")
        if source.suffix == ".pyx":
            assert twin.with_suffix(".pyi").is_file()
            assert list(twin.parent.glob(f"{twin.stem}.*.so"))
        elif source.suffix != ".pxd":
            assert twin.is_file()


@pytest.mark.parametrize(
    ("extra", "arguments"),
    [
        ("pack", ["pack", "-o", "packed"]),
        ("parquet", ["run", "job.py", "job.py"]),
        ("hdfs", ["fs", "ls", "hdfs://127.0.0.1:1/"]),
        ("s3", ["fs", "ls", "s3://bucket/"]),
    ],
)
def test_a_missing_extra_gives_its_install_command(environment, extra, arguments, tmp_path):
    job = "import pymr\njob = pymr.Job(input_format=pymr.formats.Parquet(), reducers=0)\n"
    (tmp_path / "job.py").write_text(job)
    done = call(environment / "bin/pymr", *arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert f"pip install '.[{extra}]'" in done.stderr
    assert "Traceback" not in done.stderr
