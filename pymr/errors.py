"""Every error that pymr raises."""

import importlib
from types import ModuleType

from pymr import frozen


class Error(Exception):
    """The base of pymr's errors."""


class UsageError(Error):
    """A wrong job, setting, input or output, refused before any work."""


class DataError(Error):
    """A record that cannot be read, shuffled or written without changing it."""


class StorageError(Error):
    """A file or a file system failed."""


class ClusterError(Error):
    """A Hadoop cluster could not be reached, or refused the job."""


class JobFailed(Error):
    """A task failed for good, and the job left no output."""

    def __init__(
        self, reason: str, task: str = "", where: str = "", traceback: str = "", attempts: int = 1
    ) -> None:
        super().__init__(reason, task, where, traceback, attempts)
        self.attempts = attempts
        self.reason = reason
        self.task = task
        #: The file and line, or the key, that the task was working on.
        self.where = where
        #: The frames of the user's own code, as text.
        self.traceback = traceback

    def __str__(self) -> str:
        heading = f"{self.task or 'the job'} failed"
        heading += f" {self.attempts} times" if self.attempts > 1 else ""
        heading += f" at {self.where}" if self.where else ""
        if self.traceback:
            return f"{heading}\n{self.traceback.rstrip()}"
        return f"{heading}: {self.reason}"


def require(module: str, extra: str) -> ModuleType:
    """Import a module that an extra brings, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        if remedy := frozen.remedy(error):
            raise UsageError(remedy) from None
        raise UsageError(
            f"this needs pymr's '{extra}' extra ({error}). "
            f"In pymr's source folder, run: pip install '.[{extra}]'"
        ) from None
