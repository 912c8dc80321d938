"""Each way in which a worker can die, and what is and is not tried again."""

import os
import signal
import sys
import threading
import time

import pytest

import pymr
from tests.faults import mischief
from tests.faults.support import is_alive, names, wait_until

SUMS = [(digit, sum(range(digit, 1000, 10))) for digit in range(10)]
#: A `task_timeout` that a healthy worker does not reach on a busy machine.
SILENCE = 3
pytestmark = pytest.mark.usefixtures("place")


def digit_sums(in_map=None, in_reduce=None):
    """A job that calls `in_map` at line 701, and `in_reduce` at the key 7."""

    def mapper(offset, line, context):
        context.count("lines")
        yield int(line) % 10, int(line)
        if line == "700" and in_map:
            in_map()

    def reducer(digit, numbers, context):
        context.count("keys")
        yield digit, sum(numbers)
        if digit == 7 and in_reduce:
            in_reduce()

    return pymr.Job(mapper=mapper, reducer=reducer)


def once(mark, action):
    return lambda: mischief.first_time(mark) and action()


@pytest.fixture
def dies(run, lines, place):
    """Checks that one death in each phase changes nothing, and returns the error of many."""

    def check(die, **options):
        job = digit_sums(once(place.root / "mapped", die), once(place.root / "reduced", die))
        result = run(job, lines, **options)
        assert result.pairs == SUMS
        assert result.counters["User"] == {"lines": 1000, "keys": 10}
        assert result.counters["Map-Reduce Framework"]["Map output records"] == 1000
        assert result.counters["Job Counters"]["Failed map tasks"] == 1
        assert result.counters["Job Counters"]["Failed reduce tasks"] == 1
        with pytest.raises(pymr.JobFailed) as caught:
            run(digit_sums(die), lines, place.output, attempts=2, **options)
        assert (caught.value.attempts, caught.value.where) == (2, f"{lines}, line 701")
        place.assert_nothing_remains()
        return str(caught.value)

    return check


def test_a_worker_exits(dies):
    assert "exited with status 3" in dies(lambda: os._exit(3))


def test_a_worker_exits_as_if_all_were_well(dies):
    assert "exited with status 0" in dies(lambda: os._exit(0))


def test_a_worker_is_killed(dies):
    assert "SIGKILL (the system probably ran out of mem" in dies(lambda: mischief.send("SIGKILL"))


def test_a_worker_is_terminated(dies):
    assert "SIGTERM (another process sent it)" in dies(lambda: mischief.send("SIGTERM"))


def test_a_worker_segfaults(dies):
    assert "SIGSEGV (compiled code probably crashed" in dies(mischief.segfault)


def test_a_worker_aborts(dies):
    assert "SIGABRT (compiled code probably crashed" in dies(os.abort)


def test_a_worker_is_stopped(dies):
    assert "task_timeout=" in dies(lambda: mischief.send("SIGSTOP"), task_timeout=SILENCE)


def test_a_worker_is_stuck_in_c(dies):
    assert f"no sign of life for {SILENCE} s" in dies(mischief.spin_in_c, task_timeout=SILENCE)


def test_a_worker_dies_while_its_child_holds_the_channel(dies, place):
    def die(pids=place.pids):
        if child := os.fork():
            mischief.note_pid(pids, child)
            os._exit(5)
        time.sleep(600)

    assert "status 5" in dies(die)
    assert len(place.noted_pids()) >= 4  # If a retry is cut in two, the rest gets tries anew.


def test_a_worker_dies_while_idle(run, lines):
    whose = pymr.Job(mapper=lambda offset, line: [(os.getpid(), 1)], reducer=pymr.sum)
    for pid, _ in run(whose, lines).pairs:
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda pid=pid: not is_alive(pid))
    assert run(digit_sums(), lines, attempts=1).pairs == SUMS


def test_a_worker_dies_while_loading_the_job(run, lines):
    class Mine:
        def __reduce__(self):
            return os._exit, (9,)

    with pytest.raises(pymr.JobFailed, match="status 9") as caught:
        run(digit_sums(), lines, params={"mine": Mine()}, attempts=1)
    assert (caught.value.task[:8], caught.value.where) == ("map task", "its start")


def test_a_worker_dies_whenever_it_reads_the_input(run, lines):
    class Fatal(pymr.formats.Text):
        def read(self, source):
            source.owns(source.start)
            os._exit(4)

        def locate(self, source, positions):
            os._exit(4)

    job = pymr.Job(input_format=Fatal(), reducers=0)
    with pytest.raises(pymr.JobFailed, match="status 4") as caught:
        run(job, lines, attempts=1)
    assert caught.value.task.startswith("map task")
    assert caught.value.where.startswith(f"{lines}, byte ")


def test_a_death_in_a_reducer_names_the_key(run, lines):
    with pytest.raises(pymr.JobFailed, match=r"failed 2 times at key 7: .*SIGKILL"):
        run(digit_sums(in_reduce=lambda: mischief.send("SIGKILL")), lines, attempts=2)


def test_a_death_costs_no_other_task(run, tmp_path):
    def mapper(position, role):
        if role == "bystander":
            assert mischief.first_time(tmp_path / "began")
            while not (tmp_path / "tried again").exists():
                time.sleep(0.01)
        elif mischief.first_time(tmp_path / "died"):
            while not (tmp_path / "began").exists():
                time.sleep(0.01)
            os._exit(1)
        (tmp_path / "tried again").touch()
        yield role, 1

    inputs = [pymr.Items(["bystander"]), pymr.Items(["the victim"])]
    assert run(pymr.Job(mapper=mapper), inputs).pairs == [("bystander", 1), ("the victim", 1)]


def test_a_map_only_task_that_dies_leaves_none_of_its_lines(run, lines, place):
    def mapper(offset, line, mark=place.root / "died"):
        yield line * 500, None
        if line == "999" and mischief.first_time(mark):
            os._exit(1)

    result = run(pymr.Job(mapper=mapper, reducers=0), lines, place.output)
    written = "".join((place.output / name).read_text() for name in names(place.output))
    assert written.split() == [str(number) * 500 for number in range(1000)]
    assert result.counters["Job Counters"]["Failed map tasks"] == 1


@pytest.mark.parametrize("leave", [sys.exit, lambda: None], ids=["exits", "returns"])
def test_a_forked_child_cannot_answer_for_its_worker(run, lines, leave):
    def fork():
        if child := os.fork():
            os.waitpid(child, 0)
        else:
            leave()

    assert run(digit_sums(fork, fork), lines, attempts=1).pairs == SUMS


def test_a_slow_task_that_keeps_working_is_not_timed_out(run):
    def mapper(position, steps, context):
        for _ in range(steps):
            time.sleep(SILENCE / 50)
            context.status("still here")
        time.sleep(SILENCE / 50)
        yield "key", 1

    class Slow(pymr.Reducer):
        def reduce(self, key, values, context):
            yield key, sum(time.sleep(SILENCE / 50) or value for value in values)

    job = pymr.Job(mapper=mapper, reducer=Slow)
    result = run(job, pymr.Items([70] + [0] * 70), task_timeout=SILENCE, attempts=1)
    assert result.pairs == [("key", 71)]


def test_a_worker_that_is_slow_to_start_is_not_timed_out(tmp_path, lines, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(f"import time; time.sleep({SILENCE + 1})")
    monkeypatch.syspath_prepend(tmp_path)
    assert (
        pymr.run_sync(digit_sums(), lines, workers=1, task_timeout=SILENCE, attempts=1).pairs
        == SUMS
    )


@pytest.mark.parametrize("kind", [ConnectionResetError, TimeoutError])
def test_errors_of_the_network_are_tried_again(dies, kind):
    def fail():
        raise kind("the service is away")

    assert "the service is away" in dies(fail)


@pytest.mark.parametrize("kind", [ValueError, SystemExit, KeyboardInterrupt, MemoryError])
def test_any_other_exception_fails_the_job_at_once(run, lines, place, kind):
    def fail():
        raise kind("no")

    with pytest.raises(pymr.JobFailed, match=f"{kind.__name__}: no") as caught:
        run(digit_sums(fail), lines, place.output)
    assert caught.value.attempts == 1
    place.assert_nothing_remains()


def test_an_exception_that_cannot_be_unpickled_keeps_its_traceback(run, lines):
    class Awkward(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")
            self.lock = threading.Lock()

    def fail():
        raise Awkward("this", "that")

    with pytest.raises(pymr.JobFailed, match="Awkward: this and that") as caught:
        run(digit_sums(fail), lines)
    assert 'raise Awkward("this", "that")' in caught.value.traceback
    assert caught.value.attempts == 1


@pytest.mark.parametrize("base", [Exception, pymr.Error])
def test_an_exception_that_cannot_be_shown_is_still_named(run, lines, base):
    class Mute(base):
        __notes__ = None

        def __str__(self):
            raise RuntimeError

    def fail():
        raise Mute

    with pytest.raises(pymr.JobFailed, match="Mute") as caught:
        run(digit_sums(fail), lines)
    assert caught.value.attempts == 1
