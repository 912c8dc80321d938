"""`pymr fs` and local jobs on any remote store. A test module gives them a `folder` fixture."""

import gzip
import random
import subprocess
import sys

import pytest

import pymr
from tests.remote.contract import ODD_NAME, get, names, put


def command(*arguments, status=0, **options):
    """Run pymr's command line, and check how it ends."""
    line = [sys.executable, "-m", "pymr", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, **options)
    assert done.returncode == status, done.stderr.decode()
    assert status != 2 or b"Traceback" not in done.stderr
    return done


def words(_, line):
    for word in line.split():
        yield word, 1


def count_words(**fields):
    return pymr.Job(mapper=words, reducer=pymr.sum, **fields)


def parts(count):
    return ["_SUCCESS", *(f"part-r-{number:05}" for number in range(count))]


class FsCommands:
    @pytest.mark.parametrize("dash", ["", "-"])
    def test_a_tree_goes_up_and_comes_back(self, folder, tmp_path, dash):
        tree = {
            "a.txt": b"a\n",
            "b.txt": b"",
            f"sub/{ODD_NAME}": random.Random(1).randbytes(9 << 20),
        }
        (tmp_path / "tree" / "sub").mkdir(parents=True)
        for name, data in tree.items():
            (tmp_path / "tree" / name).write_bytes(data)
        command("fs", f"{dash}mkdir", "-p", f"{folder}/x/y")
        command("fs", f"{dash}put", tmp_path / "tree", f"{folder}/x/y/")
        listing = command("fs", f"{dash}ls", "-R", f"{folder}/x").stdout.decode()
        assert all(f" {folder}/x/y/tree/{name}\n" in listing for name in tree)
        assert f" {9 << 20} " in listing
        command("fs", f"{dash}get", f"{folder}/x/y/tree", tmp_path / "back")
        assert {name: (tmp_path / "back" / name).read_bytes() for name in tree} == tree
        assert b"-r removes" in command("fs", f"{dash}rm", f"{folder}/x", status=1).stderr
        command("fs", f"{dash}rm", "-r", f"{folder}/x")
        assert b"No such file" in command("fs", f"{dash}ls", f"{folder}/x", status=1).stderr

    def test_globs(self, folder):
        for name in ["part-2", "part-1", "other", "keep"]:
            put(f"{folder}/{name}", f"{name}\n".encode())
        assert command("fs", "-cat", f"{folder}/part-*").stdout == b"part-1\npart-2\n"
        command("fs", "-rm", f"{folder}/keep", f"{folder}/none*", status=1)
        command("fs", "-rm", "-f", f"{folder}/{{other,part-[12]}}", f"{folder}/none*")
        assert names(folder) == ["keep"]

    def test_only_f_replaces_a_file(self, folder, tmp_path):
        command("fs", "-put", "-", f"{folder}/file", input=b"old")
        command("fs", "-put", "-", f"{folder}/file", input=b"new", status=1)
        command("fs", "-get", f"{folder}/file", cwd=tmp_path)
        command("fs", "-put", "-f", "-", f"{folder}/file", input=b"new")
        command("fs", "-get", f"{folder}/file", cwd=tmp_path, status=1)
        assert (tmp_path / "file").read_bytes() == b"old"
        command("fs", "-get", "-f", f"{folder}/file", cwd=tmp_path)
        assert (tmp_path / "file").read_bytes() == b"new"
        assert names(folder) == ["file"]


class LocalJobs:
    def test_splits_and_compressed_files_give_what_local_files_give(self, folder, tmp_path):
        rng = random.Random(2)
        text = "".join(f"w{rng.randrange(999)} é{rng.randrange(9)}\r\n" for _ in range(20_000))
        (tmp_path / "in").mkdir()
        for name, data in {ODD_NAME: text.encode(), "b.gz": gzip.compress(text.encode())}.items():
            put(f"{folder}/in/{name}", data)
            (tmp_path / "in" / name).write_bytes(data)
        job = count_words(reducers=3)
        pymr.run_sync(job, tmp_path / "in", tmp_path / "out")
        pymr.run_sync(job, f"{folder}/i?", f"{folder}/out", split_size=30_000)
        assert names(folder) == ["in", "out"]
        assert names(f"{folder}/out") == parts(3)
        for name in parts(3):
            assert get(f"{folder}/out/{name}") == (tmp_path / "out" / name).read_bytes()

    def test_overwrite(self, folder):
        out, lines = f"{folder}/out", pymr.Items(["a b c d e f g"])
        pymr.run_sync(count_words(reducers=5), lines, out)
        old = [get(f"{out}/{name}") for name in parts(5)]
        with pytest.raises(pymr.UsageError, match="already exists"):
            pymr.run_sync(count_words(), lines, out)
        with pytest.raises(pymr.JobFailed, match="ZeroDivisionError"):
            failing = pymr.Job(mapper=words, reducer=lambda word, _: [(word, 1 / 0)])
            pymr.run_sync(failing, lines, out, overwrite=True)
        assert [get(f"{out}/{name}") for name in parts(5)] == old
        assert names(folder) == ["out"]
        pymr.run_sync(count_words(reducers=2), pymr.Items(["z"]), out, overwrite=True)
        assert names(out) == parts(2)
        assert b"".join(get(f"{out}/{name}") for name in parts(2)) == b"z\t1\n"
        assert names(folder) == ["out"]

    def test_overwrite_spares_what_no_job_wrote(self, folder):
        put(f"{folder}/out/thesis.txt", b"a")
        with pytest.raises(pymr.UsageError, match="thesis"):
            pymr.run_sync(count_words(), pymr.Items(["a"]), f"{folder}/out", overwrite=True)
        assert names(f"{folder}/out") == ["thesis.txt"]

    def test_an_output_that_is_being_read_is_refused(self, folder):
        pymr.run_sync(count_words(), pymr.Items(["a"]), f"{folder}/out")
        with pytest.raises(pymr.UsageError, match="input"):
            pymr.run_sync(count_words(), f"{folder}/out", f"{folder}/out", overwrite=True)

    def test_an_output_written_meanwhile_is_kept(self, folder):
        def intrude(_, line):
            put(f"{folder}/out/part-r-00000", b"theirs")
            yield line, 1

        with pytest.raises(pymr.StorageError, match="something else"):
            pymr.run_sync(pymr.Job(mapper=intrude), pymr.Items(["a"]), f"{folder}/out", workers=0)
        assert get(f"{folder}/out/part-r-00000") == b"theirs"
        assert names(folder) == ["out"]
