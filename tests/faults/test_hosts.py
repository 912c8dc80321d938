"""Awkward programs around a job, and warm workers that serve one job after another."""

import os
import sys
import time

import pytest

import pymr


def test_a_script_with_busy_threads_and_no_guard_runs_once(place):
    code = """
        import logging, threading

        def busy():
            while True:
                logging.getLogger("host").debug("holding locks")
                time.sleep(0)

        for _ in range(3):
            threading.Thread(target=busy, daemon=True).start()
        open("runs", "a").write("ran")
        print(pymr.run_sync(pymr.Job(mapper=lambda k, v: [(v, k)]), pymr.Items(["a"])).pairs)
    """
    assert place.run(code) == "[('a', 0)]\n"
    assert (place.root / "runs").read_text() == "ran"


def test_a_mapper_that_floods_its_streams_leaves_the_pairs_alone(cli, tmp_path, lines):
    (tmp_path / "job.py").write_text(
        "import os, pymr\n"
        "def mapper(offset, line):\n"
        "    print('#' * 2000)\n"
        "    os.write(1, b'#' * 1000), os.write(2, b'#' * 1000)\n"
        "    yield int(line), None\n"
        "job = pymr.Job(mapper=mapper)\n"
    )
    done = cli("run", "job.py", lines, "-q")
    assert (done.stdout, done.stderr.count("#")) == (lines.read_text(), 4_000_000)


def test_hundreds_of_spills_need_few_descriptors(place):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        bulk = lambda _, count: ((n % 7, "x" * 100_000) for n in range(count))
        job = pymr.Job(mapper=bulk, reducer=lambda key, values: [(key, len(values))])
        print(pymr.run_sync(job, pymr.Items([2100]), workers=2, memory="2MB").pairs)
    """
    assert place.run(code) == f"{[(key, 300) for key in range(7)]}\n"


def importing(name):
    def mapper(key, value):
        yield __import__(name, fromlist=["WHO"]).WHO, None

    return pymr.Job(mapper=mapper)


@pytest.fixture
def answer(run, monkeypatch):
    """What a module says on the warm workers, when `folder` leads `sys.path`."""

    def ask(folder, name):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "path", [str(folder), *sys.path])
            return {who for who, _ in run(importing(name), pymr.Items(range(100))).pairs}

    return ask


@pytest.mark.parametrize("name", ["helper", "package.helper", "namespace.helper"])
def test_warm_workers_take_each_runs_own_modules(answer, tmp_path, name):
    def write(folder, who):
        path = tmp_path / folder / f"{name.replace('.', '/')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"WHO = {who!r}")
        if name.startswith("package"):
            path.with_name("__init__.py").touch()
        return tmp_path / folder

    for folder, who in [("a", "first"), ("b", "other"), ("b", "then edited")]:
        assert answer(write(folder, who), name) == {who}


def test_a_module_that_is_saved_during_a_task_is_read_again(answer, tmp_path):
    (tmp_path / "edited.py").write_text(
        "import os, pathlib, time\n"
        "WHO = 'old'\n"
        "time.sleep(0.05)  # Past the coarseness of a file's time.\n"
        "draft = pathlib.Path(f'{__file__}.{os.getpid()}')\n"
        "draft.write_text('WHO = \"new\"')\n"
        "draft.replace(__file__)  # The other worker must not find it empty.\n"
    )
    assert "old" in answer(tmp_path, "edited")
    assert answer(tmp_path, "edited") == {"new"}


def test_warm_workers_take_each_runs_folder_and_variables(run, tmp_path, monkeypatch):
    job = pymr.Job(mapper=lambda key, value: [(os.getcwd(), time.strftime("%Z"))])
    for zone in ("AAA", "BBB"):
        (tmp_path / zone).mkdir()
        monkeypatch.chdir(tmp_path / zone)
        monkeypatch.setenv("TZ", f"{zone}3")
        assert run(job, pymr.Items([1])).pairs == [(str(tmp_path / zone), zone)]
