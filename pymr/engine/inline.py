"""`workers=0`: tasks run in the caller's own process, for debuggers and unit tests."""

import asyncio
import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any, TextIO

from pymr._stream import Pulse
from pymr.engine.concurrency import in_caller
from pymr.tasks.messages import Outcome, Request, Task
from pymr.tasks.program import Runtime

_changing = threading.Lock()


class _ByThread:
    """Stands in for `sys.stdout`, which the caller's other threads keep."""

    def __init__(self, stdout: TextIO) -> None:
        self.stdout = stdout
        self.threads: list[int] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr if threading.get_ident() in self.threads else self.stdout, name)


@contextlib.contextmanager
def _printing_to_stderr() -> Iterator[None]:
    with _changing:
        current: Any = sys.stdout
        sys.stdout = router = current if isinstance(current, _ByThread) else _ByThread(current)
        router.threads.append(threading.get_ident())
    try:
        yield
    finally:
        with _changing:
            router.threads.remove(threading.get_ident())
            if not router.threads and sys.stdout is router:
                sys.stdout = router.stdout


class InlineWorker:
    number = 0
    is_started = True

    def __init__(self) -> None:
        self.pulse = Pulse()
        self.pid = os.getpid()

    async def run(
        self, request: Request, task: Task, runtime: Runtime, on_handover: object
    ) -> Outcome:
        from pymr.tasks.attempt import Attempt
        from pymr.tasks.failures import describe_failure
        from pymr.tasks.perform import perform

        self.pulse = pulse = Pulse()
        self.error: BaseException | None = None

        def work() -> Outcome:
            attempt = Attempt(runtime, pulse, os.path.dirname(request.program), request.attempt_id)
            try:
                with _printing_to_stderr():
                    return perform(attempt, task)
            except (Exception, SystemExit) as error:
                self.error = error
                return Outcome(describe_failure(error, attempt.where))

        try:
            return await in_caller(work)
        except asyncio.CancelledError:
            pulse.abort()
            raise

    def _ignore(self, *_: Any) -> None:
        """There is no process to start, watch or kill."""

    start = check = give_up = forget = _ignore

    async def close(self) -> None:
        self.error = None
