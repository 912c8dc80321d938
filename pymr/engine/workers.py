"""A worker as the scheduler sees it: a process with a private channel."""

import asyncio
import mmap
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import cast

from pymr import frozen
from pymr._stream import PULSE_SIZE, Pulse
from pymr.engine import shutdown
from pymr.engine.concurrency import in_thread, uninterrupted
from pymr.engine.inline import InlineWorker
from pymr.errors import Error
from pymr.tasks import messages
from pymr.tasks.environment import Environment
from pymr.tasks.messages import Handover, Outcome, Request, Task
from pymr.tasks.program import Runtime

_SECONDS_TO_EXIT = 1.0
_SECONDS_TO_START = 60.0


class WorkerLost(Exception):
    """Says how a worker died, and the likely cause."""


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"its worker exited with status {status}, as when code calls os._exit()"
    name = signal.Signals(-status).name if -status in list(signal.Signals) else f"signal {-status}"
    likely = "another process sent it"
    if name == "SIGKILL":
        likely = "the system probably ran out of memory: hold less, or lower workers= or memory="
    elif name in ("SIGSEGV", "SIGBUS", "SIGABRT", "SIGILL", "SIGFPE"):
        likely = "compiled code probably crashed; its Python stack is on stderr"
    return f"its worker was killed by {name} ({likely})"


def _shared_memory() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("pymr-pulse")
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


class _Channel(asyncio.Protocol):
    def __init__(self) -> None:
        self._received = messages.unpacker()
        #: The current task's replies. None says that the worker is gone.
        self.replies: asyncio.Queue[Handover | Outcome | None] = asyncio.Queue()

    def hang_up(self) -> None:
        self.replies.put_nowait(None)

    def data_received(self, data: bytes) -> None:
        self._received.feed(data)
        for (reply,) in map(messages.revive, self._received):
            self.replies.put_nowait(reply)

    def connection_lost(self, exc: Exception | None) -> None:
        self.hang_up()


class ProcessWorker:
    """One place in the pool. Its process starts when first needed, and again after it dies."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.pulse = Pulse()
        self._process: subprocess.Popen[bytes] | None = None
        self._transport: asyncio.Transport | None = None
        self._channel = _Channel()
        self._starting: asyncio.Task[None] | None = None
        self._given_up = ""
        self._programs: set[str] = set()
        self._used = False
        self._started_at = 0.0

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    @property
    def is_started(self) -> bool:
        return self._starting is not None

    def _spawn(self) -> socket.socket:
        if shutdown.terminating.is_set():  # A worker that SIGTERM just killed must not be replaced.
            threading.Event().wait()
        ours, theirs = socket.socketpair()
        memory = _shared_memory()
        try:
            os.ftruncate(memory, PULSE_SIZE)
            self.pulse = Pulse(mmap.mmap(memory, PULSE_SIZE))
            environment = Environment.current()
            entry = ["-P", "-m", "pymr.tasks.worker"]
            variables = {"PYTHONPATH": os.pathsep.join(environment.path)}
            if frozen.IS_PACK:
                entry, variables = [frozen.PACKED_WORKER], frozen.launcher_variables
            # A group of its own keeps Ctrl-C for the caller, and lets its children die with it.
            # A session would too, but Linux would then schedule it as if `nice` had not been used.
            self._process = subprocess.Popen(
                [sys.executable, *entry, str(theirs.fileno()), str(memory), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=2,
                pass_fds=(theirs.fileno(), memory),
                process_group=0,
                env=environment.variables | variables,
            )
            shutdown.processes.add(self._process)
        except OSError:
            ours.close()
            raise
        finally:
            theirs.close()
            os.close(memory)
        return ours

    async def _start(self) -> None:
        self._started_at = time.monotonic()
        try:
            channel = await in_thread(self._spawn)
        except OSError as error:
            raise Error(f"cannot start a worker: {error}; try fewer workers=") from None
        loop = asyncio.get_running_loop()
        self._transport, self._channel = await loop.create_unix_connection(_Channel, sock=channel)

    def start(self) -> asyncio.Task[None]:
        self._starting = self._starting or asyncio.create_task(self._start())
        return self._starting

    async def run(
        self,
        request: Request,
        task: Task,
        runtime: Runtime,
        on_handover: Callable[[Handover], None],
    ) -> Outcome:
        if self._transport and (self._transport.is_closing() or self._has_exited()):
            await self.stop()  # It died while idle, which costs no task anything.
        try:
            await asyncio.shield(self.start())
            assert self._transport
            self.pulse.reset()
            self._used, self._given_up = True, ""
            self._programs.add(request.program)
            self._channel.replies = asyncio.Queue()
            self._transport.write(messages.pack(request, task))
            while isinstance(outcome := await self._channel.replies.get(), Handover):
                on_handover(outcome)
        except BaseException:
            await self.stop()
            raise
        if outcome is None:
            status = await self.stop(0 if self._given_up else _SECONDS_TO_EXIT)
            raise WorkerLost(self._given_up or _cause_of_death(status))
        return outcome

    def _has_exited(self) -> bool:
        return self._process is not None and self._process.poll() is not None

    def check(self) -> None:
        """Notice a death that the channel hides, because a child of the worker holds it open."""
        if self._has_exited():
            self._channel.hang_up()

    def give_up(self, reason: str) -> None:
        if not self.pulse.ticks and time.monotonic() < self._started_at + _SECONDS_TO_START:
            return  # The interpreter is still starting, which is no silence of the task's.
        self._given_up = reason
        self._channel.hang_up()

    def forget(self, program: str) -> None:
        if program in self._programs and self._transport and not self._transport.is_closing():
            self._transport.write(messages.pack(Request(program, "")))
        self._programs.discard(program)

    async def stop(self, patience: float = 0) -> int:
        """End the process, killing it after `patience` seconds, and return its exit status."""
        return await uninterrupted(self._stop(patience))

    async def _stop(self, patience: float) -> int:
        if self._starting:
            await asyncio.gather(self._starting, return_exceptions=True)
        process, transport = self._process, self._transport
        self._process = self._transport = self._starting = None
        self._programs.clear()
        if transport:
            transport.close()
        if not process:
            return 0
        exited = in_thread(process.wait)
        if patience:
            await asyncio.wait([exited], timeout=patience)
        shutdown.kill(process)
        await exited
        shutdown.processes.discard(process)
        return cast(int, process.returncode)

    async def close(self) -> None:
        """A worker that ran the user's code gets time to flush its files and run exit hooks."""
        if self._used and self._transport and not self._transport.is_closing():
            self._transport.write(messages.pack(messages.GOODBYE))
        await self.stop(_SECONDS_TO_EXIT if self._used else 0)


Worker = ProcessWorker | InlineWorker
