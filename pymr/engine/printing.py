"""Sending what a task prints to stderr, when it runs in the caller's own process."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any, TextIO

_changing = threading.Lock()


class _ByThread:
    """Stands in for `sys.stdout`, which the caller's other threads keep."""

    def __init__(self, stdout: TextIO) -> None:
        self.stdout = stdout
        self.threads: list[int] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr if threading.get_ident() in self.threads else self.stdout, name)


@contextlib.contextmanager
def printing_to_stderr() -> Iterator[None]:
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
