"""A running command. One thread serves its three pipes, so that none of them can block another."""

import contextlib
import fcntl
import os
import selectors
import subprocess
import time
from collections.abc import Mapping, Sequence
from io import FileIO, RawIOBase
from typing import Protocol, cast

from pymr._stream import Activity, Pulse
from pymr.limits import KIB, MIB

_USUAL_PIPE_SIZE = 64 * KIB
_NAP = 0.001
_CHECK_EVERY = 0.1
# How long a command's children may hold its pipes open in silence after it has exited.
_LINGER = 1.0


class Listener(Protocol):
    def read_from(self, stream: RawIOBase) -> int | None:
        """Take a block, and return its size: 0 at the end, and None if nothing is waiting."""

    def finish(self) -> None: ...


def _widen(pipe: FileIO) -> int:
    """Make a pipe as large as the system allows, and return its size."""
    if hasattr(fcntl, "F_SETPIPE_SZ"):
        with contextlib.suppress(OSError):
            return fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, MIB)
    return _USUAL_PIPE_SIZE


class Process:
    """It stays in its worker's process group, so that its children end when the job does."""

    def __init__(
        self,
        arguments: Sequence[str],
        folder: str,
        variables: Mapping[str, str],
        pulse: Pulse,
        stdout: Listener,
        stderr: Listener,
    ) -> None:
        pipe = subprocess.PIPE
        self._child = child = subprocess.Popen(
            arguments, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=variables
        )
        self._pipes = cast(list[FileIO], [child.stdin, child.stdout, child.stderr])
        self._stdin, self._stdout = self._pipes[:2]
        self._pulse, self._listeners = pulse, (stdout, stderr)
        self._worth_waking_for = min(_widen(self._stdin), _widen(self._stdout)) // 16
        self._selector = selectors.DefaultSelector()
        for stream, listener in zip(self._pipes, (None, stdout, stderr), strict=True):
            os.set_blocking(stream.fileno(), False)
            event = selectors.EVENT_READ if listener else selectors.EVENT_WRITE
            self._selector.register(stream, event, listener)
        self._last_output = 0.0

    @property
    def status(self) -> int | None:
        return self._child.poll()

    def write(self, data: memoryview) -> bool:
        """Send all of `data`. Returns False if the command has stopped reading."""
        while data and not self._stdin.closed:
            data = data[self._exchange(data) :]
        return not data

    def _exchange(self, data: memoryview) -> int:
        """Serve the pipes that are ready, and return how much of `data` was sent."""
        sent = received = 0
        for key, _ in self._selector.select(_CHECK_EVERY):
            stream = cast(FileIO, key.fileobj)
            if stream is self._stdin:
                try:
                    sent = stream.write(data) or 0
                except BrokenPipeError:
                    self._close(stream)
            elif (size := key.data.read_from(stream)) == 0:
                self._close(stream)
            elif size:
                received += size
                if stream is self._stdout:
                    self._last_output = time.monotonic()
        if sent or received:
            self._pulse.tick(Activity.USER_CODE)
            # Scripts move a few KB at a time. Waking for each would cost more than the data does.
            if sent + received < self._worth_waking_for and not 0 < len(data) == sent:
                time.sleep(_NAP)
        if not sent and self.status is not None:
            self._close(self._stdin)  # A child of the command may hold it open and never read.
        return sent

    def _close(self, stream: FileIO) -> None:
        if not stream.closed:
            self._selector.unregister(stream)
            stream.close()

    def finish(self) -> int:
        """End the command's input, take the rest of its output, and return its exit status."""
        self._close(self._stdin)
        while self._selector.get_map() and self.status is None:
            self._exchange(memoryview(b""))
        # Silence counts only up to a look at the pipes: passing stderr on can take any time.
        looked = self._last_output = time.monotonic()
        while self._selector.get_map() and looked - self._last_output < _LINGER:
            looked = time.monotonic()
            self._exchange(memoryview(b""))
        for listener in self._listeners:
            listener.finish()
        return self._child.wait()

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        for stream in self._pipes:
            stream.close()
        self._selector.close()
