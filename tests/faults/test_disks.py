"""Damaged spills, full disks, missing rights, and the privacy of scratch."""

import os
import random
from pathlib import Path

import pytest

import pymr
from pymr.segments import DamagedRun, read_segment
from pymr.storage.scratch import OwnedFolder, sweep
from tests.faults import mischief
from tests.faults.support import can_run, names

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="must give a file to another user")


def flip(path, place):
    data = bytearray(path.read_bytes())
    data[place] ^= 0x10
    path.write_bytes(data)


DAMAGES = {
    "a bit in a block": lambda path: flip(path, 5),
    "a bit in an index": lambda path: flip(path, -30),
    "a bit in the directory": lambda path: flip(path, -8),
    "cut in half": lambda path: os.truncate(path, path.stat().st_size // 2),
    "cut by one directory entry": lambda path: os.truncate(path, path.stat().st_size - 8),
    "emptied": lambda path: os.truncate(path, 0),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "grown": lambda path: path.write_bytes(path.read_bytes() + b"more"),
    "deleted": Path.unlink,
    "unreadable": lambda path: (path.unlink(), path.mkdir()),
}


def job_that_meddles(meddle, reducer=None):
    """Calls `meddle` between the two phases: a reducer's key check runs before it reads a run."""

    def mapper(offset, line, context):
        context.count("lines")
        yield int(line) % 100, int(line)

    def partitioner(key, parts):
        meddle()
        return key % parts

    reducer = reducer or (lambda key, values: [(key, list(values))])
    return pymr.Job(mapper=mapper, reducer=reducer, partitioner=partitioner, reducers=2)


def spills(scratch):
    return sorted(scratch.glob("*/map-*"))


def run_in_place(job, lines, place, **options):
    options = {"scratch": place.scratch, "workers": 0, "split_size": 2000, **options}
    return pymr.run_sync(job, lines, **options)


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_spill_has_its_map_task_run_again(place, lines, damage):
    def meddle():
        if len(spills(place.scratch)) == 2 and mischief.first_time(place.root / "damaged"):
            DAMAGES[damage](spills(place.scratch)[0])

    result = run_in_place(job_that_meddles(meddle), lines, place)
    assert sorted(result.pairs) == [(key, list(range(key, 1000, 100))) for key in range(100)]
    assert result.counters["User"] == {"lines": 1000}
    assert result.counters["Job Counters"]["Launched map tasks"] == 3
    place.assert_nothing_remains()


def test_spills_that_are_always_damaged_fail_the_job(place, lines):
    def meddle():
        for path in spills(place.scratch):
            os.truncate(path, 3)

    with pytest.raises(pymr.JobFailed, match=f"the spill {place.scratch}.* is damaged"):
        run_in_place(job_that_meddles(meddle), lines, place, output=place.output)
    place.assert_nothing_remains()


def test_damage_to_a_hot_keys_own_spill_is_tried_again(place):
    def reducer(key, values):
        if mischief.first_time(place.root / "damaged"):
            flip(next(place.scratch.glob("*/reduce-*.1")), 1000)
        yield key, sum(values)

    job = pymr.Job(mapper=lambda _, count: ((0, n) for n in range(count)), reducer=reducer)
    result = pymr.run_sync(
        job, pymr.Items([300_000]), scratch=place.scratch, workers=0, memory="2MB"
    )
    assert result.pairs == [(0, sum(range(300_000)))]
    assert result.counters["Job Counters"]["Failed reduce tasks"] == 1


def test_no_damaged_byte_of_a_run_goes_unnoticed(place, lines):
    from pymr._runs import Cursor, RunWriter
    from pymr._sort import Merger
    from pymr._stream import Pulse

    def keep_a_copy():
        if found := spills(place.scratch):
            path.write_bytes(found[0].read_bytes())

    def read():
        for part in range(2):
            with open(os.devnull, "wb") as nowhere:
                merger = Merger([Cursor(read_segment(str(path), part), b"", None)])
                merger.drain_into(RunWriter(nowhere, 100), Pulse())

    path = place.root / "run"
    lines.write_text("\n".join(map(str, range(20))))
    run_in_place(job_that_meddles(keep_a_copy), lines, place)
    whole, chance = path.read_bytes(), random.Random(0)
    read()
    for at, byte in enumerate(whole):
        changed = whole[:at] + bytes([byte ^ chance.randrange(1, 256)]) + whole[at + 1 :]
        for damaged in (changed, whole[:at]):
            path.write_bytes(damaged)
            with pytest.raises(DamagedRun):
                read()


ATTEMPT = """
    def attempt(job, inputs, output="results/out", **options):
        try:
            pymr.run_sync(job, inputs, output, **{"scratch": "scratch", "workers": 1, **options})
        except pymr.Error as error:
            print(repr(str(error)), os.listdir("scratch"), os.listdir("results"))

    def bulk(position, count):
        return ((number, "x" * 1000) for number in range(count))
"""


def small_disk(folder, options):
    """A command that runs another where `folder` is a file system of its own."""
    mount = f'mount -t tmpfs -o {options} none "$0" && exec "$@"'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, folder]
    if not can_run(*command, "true"):
        pytest.skip("cannot make a mount namespace")
    return command


def assert_each_names(printed, count, *words):
    assert len(printed.splitlines()) == count
    for line in printed.splitlines():
        assert all(str(word) in line for word in words), line
        assert line.endswith(" [] []")


def test_a_full_scratch_disk_is_named_with_its_setting(place):
    code = """
    attempt(pymr.Job(mapper=bulk), pymr.Items([5000]))
    attempt(pymr.Job(mapper=bulk), pymr.Items([5000]), memory="1MB", max_bad_records=9)
    attempt(pymr.Job(mapper=bulk, reducers=0), pymr.Items([5000]), None)
    attempt(pymr.Job(), pymr.Items(["x" * 1000] * 5000))
    attempt(pymr.Job(), pymr.Items([1]), params={"table": "x" * 5_000_000})
    for count in range(500, 2000, 100):  # Fills up in the shuffle, or between the two jobs.
        chain = pymr.Job(mapper=bulk).then(pymr.Job(mapper=lambda *pair: [pair] * 9))
        attempt(chain, pymr.Items([count]), workers=0)
    """
    printed = place.run(ATTEMPT + code, through=small_disk(place.scratch, "size=2m"))
    assert_each_names(printed, 20, place.scratch, "No space left", "scratch=")


def test_a_full_output_disk_is_named_with_its_setting(place):
    code = """
    attempt(pymr.Job(mapper=bulk), pymr.Items([5000]))
    attempt(pymr.Job(mapper=bulk), pymr.Items([1900]))
    attempt(pymr.Job(mapper=bulk, reducers=0), pymr.Items([5000]))
    """
    printed = place.run(ATTEMPT + code, through=small_disk(place.results, "size=2m"))
    assert_each_names(printed, 3, place.results, "No space left", "output folder")


@pytest.mark.parametrize(("folder", "setting"), [("scratch", "scratch="), ("results", "(-o)")])
def test_running_out_of_inodes_at_any_step_is_named_with_its_setting(place, folder, setting):
    code = """
    import shutil
    chain = pymr.Job(mapper=bulk).then(pymr.Job(reducers=2))
    for free in range(12):
        os.mkdir(filler := f"{sys.argv[1]}/filler")
        for number in range(os.statvfs(filler).f_ffree - free):
            os.mkdir(f"{filler}/{number}")
        attempt(chain, pymr.Items([2]), workers=0)
        shutil.rmtree(filler)
        shutil.rmtree("results/out", ignore_errors=True)
    """
    disk = small_disk(place.root / folder, "nr_inodes=20")
    printed = place.run(ATTEMPT + code, folder, through=disk).replace("'filler'", "")
    assert 4 <= printed.count("\n") < 12
    assert_each_names(printed, printed.count("\n"), place.root / folder, "No space left", setting)


def test_a_limit_on_file_size_is_named(place):
    code = """
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    attempt(pymr.Job(mapper=bulk), pymr.Items([5000]))
    """
    assert_each_names(place.run(ATTEMPT + code), 1, place.scratch, "too large", "scratch=")


@pytest.fixture
def unprivileged():
    """A command that runs another without root's right to ignore a file's mode."""
    command = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    if not can_run(*command, "true"):
        pytest.skip("cannot drop root's rights")
    return command


@pytest.mark.parametrize(("folder", "setting"), [("scratch", "scratch="), ("results", "(-o)")])
def test_a_read_only_folder_is_named_with_its_setting(place, unprivileged, folder, setting):
    (place.root / folder).chmod(0o555)
    printed = place.run(ATTEMPT + "    attempt(pymr.Job(), pymr.Items([1]))", through=unprivileged)
    assert_each_names(printed, 1, place.root / folder, "Permission denied", setting)


def test_a_read_only_output_is_not_overwritten(place, unprivileged):
    code = """
    attempt(pymr.Job(), pymr.Items([1]))
    os.chmod("results/out", 0o555)
    attempt(pymr.Job(), pymr.Items([2]), overwrite=True)
    """
    assert f"{place.output}: Permission denied" in place.run(ATTEMPT + code, through=unprivileged)
    assert (place.output / "part-r-00000").read_text() == "0\t1\n"
    assert place.leftovers() == []


def test_a_scratch_folder_that_cannot_be_listed_will_do(place, unprivileged):
    place.scratch.chmod(0o333)
    code = "print(pymr.run_sync(pymr.Job(), pymr.Items(['a']), scratch='scratch', workers=0).pairs)"
    assert place.run(code, through=unprivileged) == "[(0, 'a')]\n"


@pytest.mark.parametrize("closed", ["books", "books/a.txt"])
def test_an_unreadable_input_is_named(place, unprivileged, closed):
    (place.root / "books").mkdir()
    (place.root / "books/a.txt").write_text("a")
    (place.root / closed).chmod(0)
    code = "    attempt(pymr.Job(reducers=0), 'books', max_bad_records=9)"
    printed = place.run(ATTEMPT + code, through=unprivileged)
    (place.root / closed).chmod(0o700)
    assert_each_names(printed, 1, "cannot read the input", f"{closed}: Permission denied")


def test_scratch_is_private_whatever_the_umask(place, lines):
    def meddle():
        modes.update(path.stat().st_mode & 0o777 for path in place.scratch.rglob("*"))

    modes, before = set(), os.umask(0)
    try:
        run_in_place(job_that_meddles(meddle), lines, place, output=place.output)
    finally:
        os.umask(before)
    assert modes == {0o700, 0o600}
    assert {path.stat().st_mode & 0o777 for path in place.output.iterdir()} == {0o666}


@as_root
@pytest.mark.parametrize("file", ["program", "input-1", "map-*"])
def test_a_file_in_scratch_that_is_another_users_is_never_unpickled(place, file):
    """Whoever can write to a folder above scratch can put another folder in its place."""

    def mapper(key, value, scratch=place.scratch, mark=place.root / "given away"):
        if (found := list(scratch.glob(f"*/{file}"))) and mischief.first_time(mark):
            os.chown(found[0], 12345, -1)
            os._exit(1)
        yield key, value

    inputs, job = [pymr.Items(["a"]), pymr.Items(["b"])], pymr.Job(mapper=mapper)
    with pytest.raises(pymr.JobFailed, match=r"belongs to another user.*scratch="):
        pymr.run_sync(job, inputs, scratch=place.scratch, workers=1, split_size=30)


def test_a_sweep_takes_only_dead_runs_folders(place):
    live = OwnedFolder(str(place.scratch))
    (place.scratch / f".pymr-{'0' * 20}" / "stage-0").mkdir(parents=True)
    (place.scratch / ".pymr-notes").mkdir()
    (place.results / "kept").touch()
    (place.scratch / f".pymr-{'1' * 20}").symlink_to(place.results)
    kept = names(place.scratch)[1:]
    sweep(str(place.scratch))
    assert names(place.scratch) == kept
    assert names(place.results) == ["kept"]
    live.remove()


@as_root
def test_a_sweep_leaves_other_users_folders(place):
    (theirs := place.scratch / f".pymr-{'0' * 20}").mkdir()
    os.chown(theirs, 12345, -1)
    sweep(str(place.scratch))
    assert names(theirs) == []


def test_sweeps_never_take_a_folder_that_is_just_being_made(place):
    code = """
        from pymr.storage.scratch import OwnedFolder, sweep
        for _ in range(500):
            sweep("scratch")
            folder = OwnedFolder("scratch")
            open(f"{folder.path}/spill", "w").close()
            sweep("scratch")
            os.stat(f"{folder.path}/spill")
            folder.remove()
    """
    scripts = [place.start(code) for _ in range(3)]
    assert [script.communicate()[1] for script in scripts] == [""] * 3
    place.assert_nothing_remains()
