"""The output appears whole or not at all, and replaces only what a job wrote."""

import asyncio
import errno
import fcntl
import itertools
import os
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import pymr
from pymr.storage import output as output_module
from pymr.storage.output import LocalOutput
from tests.faults.support import PATIENCE, contents, names


def write(output, text, parts=1, **options):
    job = pymr.Job(reducers=parts)
    pairs = pymr.Pairs((number, text) for number in range(parts))
    return pymr.run_sync(job, pairs, output, workers=0, **options)


def test_five_parts_overwritten_with_two_are_two_and_a_failed_rerun_keeps_five(place):
    write(place.output, "old", 5)
    old = contents(place.output)
    assert len(old) == 6
    failing = pymr.Job(reducer=lambda key, values: [(key, 1 / key)], reducers=2)
    with pytest.raises(pymr.JobFailed):
        pymr.run_sync(failing, pymr.Items([1, 2]), place.output, overwrite=True, workers=0)
    assert contents(place.output) == old
    write(place.output, "new", 2, overwrite=True)
    new = {"_SUCCESS": b"", "part-r-00000": b"0\tnew\n", "part-r-00001": b"1\tnew\n"}
    assert contents(place.output) == new
    assert place.leftovers() == []


@pytest.mark.parametrize("given", ["results/out", "results/out/part-*", "results", "link", "file"])
def test_overwriting_what_is_being_read_is_refused_before_anything_is_touched(place, given):
    write(place.output, "old")
    (place.root / "link").symlink_to(place.output)
    (place.root / "file").symlink_to(place.output / "part-r-00000")
    before = contents(place.output), place.results.stat().st_mtime_ns
    with pytest.raises(pymr.UsageError, match=r"overlap|holds the input"):
        pymr.run_sync(pymr.Job(reducers=0), f"{place.root}/{given}", place.output, overwrite=True)
    assert (contents(place.output), place.results.stat().st_mtime_ns) == before


def test_an_existing_output_is_refused_without_overwrite(place):
    write(place.output, "old")
    with pytest.raises(pymr.UsageError, match="overwrite=True"):
        write(place.output, "new")


STRANGERS = {
    "a file": lambda out, kept: (out / "notes.txt").touch(),
    "a hidden file": lambda out, kept: (out / ".env").touch(),
    "a folder named as a part": lambda out, kept: (out / "part-r-00001").mkdir(),
    "a link to a file": lambda out, kept: (out / "part-r-00001").symlink_to(kept / "thesis"),
    "a link to a folder": lambda out, kept: (out / "part-r-00001").symlink_to(kept),
    "a link to nothing": lambda out, kept: (out / "part-r-00001").symlink_to(kept / "gone"),
    "no _SUCCESS": lambda out, kept: (out / "_SUCCESS").unlink(),
    "itself a link": lambda out, kept: (shutil.rmtree(out), out.symlink_to(kept)),
    "itself a file": lambda out, kept: (shutil.rmtree(out), out.touch()),
}


@pytest.mark.parametrize("stranger", STRANGERS)
def test_overwrite_refuses_what_no_job_wrote(place, stranger):
    write(place.output, "old")
    (kept := place.root / "kept").mkdir()
    (kept / "thesis").write_text("mine")
    STRANGERS[stranger](place.output, kept)
    before = sorted(place.root.rglob("*"))
    with pytest.raises(pymr.UsageError, match=f"{place.output}|{kept}"):
        write(place.output, "new", overwrite=True)
    assert sorted(place.root.rglob("*")) == before


def test_overwriting_through_a_link_keeps_the_link_and_the_mode(place):
    write(place.output, "old")
    place.output.chmod(0o700)
    (link := place.root / "latest").symlink_to(place.output)
    write(link, "new", overwrite=True)
    assert link.is_symlink()
    assert (place.output / "part-r-00000").read_text() == "0\tnew\n"
    assert place.output.stat().st_mode & 0o777 == 0o700


def test_a_file_put_in_the_old_output_during_the_job_is_kept(place):
    write(place.output, "old")
    os.utime(place.output, (0, 0))  # Two changes within a few ms can get the same time.
    job = pymr.Job(mapper=lambda key, value: (place.output / "notes.txt").touch())
    with pytest.raises(pymr.StorageError, match="written by something else"):
        pymr.run_sync(job, pymr.Items([1]), place.output, overwrite=True, workers=0)
    assert names(place.output) == ["_SUCCESS", "notes.txt", "part-r-00000"]


def test_the_parts_are_flushed_before_they_appear_and_their_folders_after(place, monkeypatch):
    output, flushed = place.results / "made" / "out", []

    def fsync(descriptor, real=os.fsync):
        real(descriptor)
        flushed.append((os.fstat(descriptor).st_ino, output.exists()))

    monkeypatch.setattr(os, "fsync", fsync)
    write(output, "new", 2)
    before = {(path.stat().st_ino, False) for path in (output, *output.iterdir())}
    after = {(path.stat().st_ino, True) for path in (output.parent, place.results)}
    assert set(flushed) == before | after


def test_a_failed_flush_leaves_no_output(place, monkeypatch):
    def fsync(descriptor):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(pymr.StorageError, match=f"{place.output}: Input/output error"):
        write(place.output, "new", scratch=place.scratch)
    place.assert_nothing_remains()


def test_a_lock_that_another_program_holds_on_the_parent_does_not_block_the_commit(place):
    descriptor = os.open(place.results, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)  # As `flock results pymr ...` does.
    release = threading.Timer(PATIENCE, fcntl.flock, (descriptor, fcntl.LOCK_UN))
    release.start()
    write(place.output, "old")
    write(place.output, "new", overwrite=True)
    assert release.is_alive()
    release.cancel()
    os.close(descriptor)


# Forks a writer that is killed at its Nth system call, for each N that it is sent.
CRASHES = """
    import errno, signal
    from pymr.storage import output

    def cannot_swap(*paths):
        raise OSError(errno.EINVAL, "as on NFS")

    def count_down(frame, event, function):
        global calls
        if event == "c_return" and function.__module__ in ("posix", "fcntl", "io", "pymr._system"):
            if function.__name__ not in ("fspath", "stat", "lstat") and not (calls := calls - 1):
                os.kill(os.getpid(), signal.SIGKILL)

    if sys.argv[1] == "False":
        output.exchange = cannot_swap
    for calls in map(int, sys.stdin):
        if not os.fork():
            writer, parts = output.LocalOutput("results/out", {}, True), ["part-r-00000"]
            sys.setprofile(count_down)
            with open(os.path.join(writer.begin("job"), parts[0]), "w") as part:
                part.write("new")
            writer.flush(parts)
            writer.commit(parts)
            writer.abort()
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.mark.parametrize("can_swap", [True, False])
def test_a_crash_at_any_step_of_an_overwrite_leaves_the_old_output_or_the_new(place, can_swap):
    write(original := place.root / "original", "old", 3)
    old, new = contents(original), {"_SUCCESS": b"", "part-r-00000": b"new"}
    crasher, seen = place.start(CRASHES, can_swap), []
    for step in itertools.count(1):
        shutil.copytree(original, place.output)
        print(step, file=crasher.stdin, flush=True)
        status = int(crasher.stdout.readline())
        assert place.output.exists() or not can_swap
        if place.output.exists() and contents(place.output) == new:
            shutil.rmtree(place.output)  # The sweep must not bring back what is left of the old.
            seen.append("new")
        next_run = LocalOutput(str(place.results / "other"), {}, False)
        next_run.begin("job")
        next_run.abort()
        assert place.leftovers() == []
        if len(seen) < step:
            assert contents(place.output) == old
            shutil.rmtree(place.output)
            seen.append("old")
        assert not place.output.exists()
        if status != -signal.SIGKILL:
            break
    assert status == 0
    assert [kind for kind, _ in itertools.groupby(seen)] == ["old", "new"]
    assert min(seen.count("old"), seen.count("new")) > 5


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_two_jobs_racing_for_a_folder_one_wins_and_the_other_is_told(place, overwrite):
    if overwrite:
        write(place.output, "old")

    def meet(key, name, folder=place.pids):
        (folder / name).touch()
        while len(os.listdir(folder)) < 2:
            time.sleep(0.005)
        yield name, None

    async def race():
        async with pymr.Engine(workers=2, scratch=place.scratch) as engine:
            jobs = [
                engine.run(
                    pymr.Job(mapper=meet), pymr.Items([n]), place.output, overwrite=overwrite
                )
                for n in "ab"
            ]
            return await asyncio.gather(*jobs, return_exceptions=True)

    endings = dict(zip("ab", asyncio.run(race()), strict=True))
    assert isinstance(endings.pop((place.output / "part-r-00000").read_text()[0]), pymr.Result)
    (loser,) = endings.values()
    assert isinstance(loser, pymr.StorageError)
    assert f"{place.output} was written by something else" in str(loser)
    assert place.leftovers() == []


@pytest.mark.parametrize("can_swap", [True, False])
def test_of_many_commits_at_one_instant_exactly_one_wins(place, monkeypatch, can_swap):
    def cannot_swap(*paths):
        raise OSError(errno.EINVAL, "as on NFS")

    if not can_swap:
        monkeypatch.setattr(output_module, "exchange", cannot_swap)
    together = threading.Barrier(6)

    def contend(number):
        writer, part = LocalOutput(str(place.output), {}, True), f"part-r-0000{number}"
        open(os.path.join(writer.begin("job"), part), "w").close()
        open(os.path.join(writer._new, "_SUCCESS"), "w").close()
        together.wait()
        try:
            writer.commit([part])
        except pymr.StorageError as error:
            assert "written by something else" in str(error)
            return None
        finally:
            writer.abort()
        return part

    with ThreadPoolExecutor(6) as threads:
        for turn in range(40):
            (winner,) = filter(None, threads.map(contend, range(6)))
            assert names(place.output) == ["_SUCCESS", winner]
            if turn % 2:
                shutil.rmtree(place.output)
    assert place.leftovers() == []
