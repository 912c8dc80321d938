"""The streaming jar's command line."""

import re
from collections.abc import Sequence

from pymr.errors import UsageError

_TAKE_MANY = {"input", "file", "cacheFile", "cacheArchive"}
_TAKE_ONE = {
    *("output", "mapper", "combiner", "reducer", "numReduceTasks", "partitioner", "cmdenv", "io"),
    *("inputformat", "outputformat", "files", "archives", "D", "jobconf", "conf", "fs", "dfs"),
    "additionalconfspec",
    # These change no result.
    *("jt", "libjars", "tokenCacheFile", "mapdebug", "reducedebug"),
    # These are pymr's own.
    *("workers", "memory", "scratch", "report"),
}
_TAKE_NONE = {"verbose", "debug", "help", "h", "info", "quiet", "q", "ui"}
_REFUSED = {"inputreader", "lazyOutput", "background"}


def unsupported(what: str, instead: str = "") -> UsageError:
    return UsageError(f"{what} is not supported" + (f": {instead}" if instead else ""))


def _unquoted(value: str) -> str:
    """Hadoop drops one pair of double quotes that a shell left around a value."""
    return value[1:-1] if re.fullmatch(r'"[^"]*"', value) else value


class Flags:
    """Each flag's values, in the order given."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._given: list[tuple[str, str]] = []
        left = list(reversed(arguments))
        while left:
            self._take(left.pop(), left)

    def _take(self, flag: str, left: list[str]) -> None:
        name = flag.removeprefix("-").removeprefix("-")
        if name == flag:
            raise UsageError(
                f"{flag!r} is not a flag. A command with arguments needs quotes: "
                "-mapper 'python3 mapper.py'"
            )
        if name in _REFUSED:
            raise unsupported(flag)
        if name in _TAKE_NONE:
            self._given.append((name, ""))
        elif name in _TAKE_ONE or name in _TAKE_MANY:
            if not left or left[-1].startswith("-"):
                raise UsageError(f"{flag} needs a value")
            self._given.append((name, _unquoted(left.pop())))
            while name in _TAKE_MANY and left and not left[-1].startswith("-"):
                self._given.append((name, _unquoted(left.pop())))
        elif name.startswith("D") and "=" in name:
            self._given.append(("D", name[1:]))
        else:
            raise UsageError(f"{flag} is not a flag of Hadoop Streaming: see pymr streaming -help")

    def all(self, *names: str) -> list[str]:
        return [value for name, value in self._given if name in names]

    def first(self, *names: str) -> str | None:
        """Of a flag that is given twice, Hadoop takes the first."""
        return next(iter(self.all(*names)), None)

    def assignments(self, flag: str) -> list[tuple[str, str]]:
        found = []
        for text in self.all(flag):
            name, equals, value = text.partition("=")
            if not name or not equals:
                raise UsageError(f"-{flag} takes NAME=VALUE, not {text!r}")
            found.append((name, value))
        return found
