"""A worker process: it takes tasks from its channel until the channel closes."""

import _thread
import contextlib
import faulthandler
import gc
import io
import mmap
import os
import pickle
import signal
import sys
import time
from collections.abc import Sequence
from typing import BinaryIO

from pymr._stream import PULSE_SIZE, Activity, Pulse
from pymr._system import die_with_parent
from pymr.ownership import check_own
from pymr.tasks import messages
from pymr.tasks.attempt import Attempt
from pymr.tasks.environment import Environment, UserModules
from pymr.tasks.failures import describe_failure
from pymr.tasks.messages import Handover, Outcome, Request, Task
from pymr.tasks.perform import perform
from pymr.tasks.preferences import adopt
from pymr.tasks.program import Runtime


class Worker:
    def __init__(self, pulse: Pulse, replies: BinaryIO) -> None:
        self._pulse, self._replies, self._pid = pulse, replies, os.getpid()
        self._runs: dict[str, tuple[Environment, Runtime]] = {}
        self._current = ""
        self._modules = UserModules()

    def _runtime(self, program: str) -> Runtime:
        if program == self._current and program in self._runs:
            return self._runs[program][1]
        self._current = ""
        if known := self._runs.get(program):
            known[0].enter()
            adopt(known[1].program.preferences)
            if not self._modules.drop_if_stale():
                self._current = program
                return known[1]
            self._runs.clear()
        with open(program, "rb") as stream:
            check_own(stream.fileno(), program)
            environment, code = pickle.load(stream)
        environment.enter()
        if self._modules.drop_if_stale():
            self._runs.clear()
        self._runs[program] = environment, Runtime.load(code)
        self._current = program
        return self._runs[program][1]

    def forget(self, program: str) -> None:
        if self._runs.pop(program, None):
            gc.collect()  # A run's functions and their globals hold one another.

    def reply(self, message: Handover | Outcome) -> None:
        if os.getpid() != self._pid:  # The user's code forked, and its child must not answer.
            os._exit(0)
        self._replies.write(messages.pack(message))
        self._replies.flush()

    def serve(self, request: Request, task: Task) -> Outcome:
        self._pulse.tick(Activity.IDLE)
        attempt, began = None, time.time_ns()
        try:
            runtime, scratch = self._runtime(request.program), os.path.dirname(request.program)
            attempt = Attempt(runtime, self._pulse, scratch, request.attempt_id, self.reply)
            return perform(attempt, task)
        except BaseException as error:
            return Outcome(describe_failure(error, attempt.where if attempt else "its start"))
        finally:
            with contextlib.suppress(OSError, ValueError):  # Nobody may be listening.
                sys.stdout.flush()
            self._modules.note_new(began)


def main(arguments: Sequence[str]) -> None:
    """The arguments are the channel's descriptor, the pulse's, and the parent's process id."""
    channel, memory, parent = map(int, arguments)
    _thread.start_new_thread(die_with_parent, (parent,))
    faulthandler.enable()
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # It prints from outside the foreground group.
    os.set_inheritable(channel, False)
    pulse = Pulse(mmap.mmap(memory, PULSE_SIZE))
    os.close(memory)
    sys.stdout = sys.stderr
    if isinstance(sys.stderr, io.TextIOWrapper):  # Whole lines, even under PYTHONUNBUFFERED.
        sys.stderr.reconfigure(line_buffering=True, write_through=False)
    gc.freeze()
    gc.set_threshold(20_000)  # Reducers build lists of tuples, which hold no cycles to find.
    received = messages.unpacker()
    with contextlib.suppress(ConnectionError), open(channel, "wb") as replies:
        worker = Worker(pulse, replies)
        while data := os.read(channel, 1 << 16):
            received.feed(data)
            for request, *tasks in map(messages.revive, received):
                if request == messages.GOODBYE:
                    return
                if not tasks:
                    worker.forget(request.program)
                for task in tasks:
                    worker.reply(outcome := worker.serve(request, task))
                    if outcome.failure:
                        gc.collect()  # Its traceback's cycles hold the attempt's buffers.
    os.killpg(0, signal.SIGKILL)  # The caller is gone, so nobody else will end our children.


if __name__ == "__main__":
    main(sys.argv[1:])
