"""A command's stderr: counters, status, and the rest, which goes on to ours."""

import re
import sys
from collections import Counter
from io import RawIOBase

from pymr._loop import Context
from pymr.limits import KIB

_BLOCK = 256 * KIB
_KEPT_BYTES = 4 * KIB
_KEPT_LINES = 20
_COUNTER = re.compile(rb"counter:\s*([^,]*),([^,]*),([-+]?[0-9]{1,19}),*\s*")


class Reporter:
    def __init__(self, context: Context, prefix: bytes) -> None:
        self._context, self._prefix = context, prefix
        self._reports = re.compile(rb"^%s((?:counter|status):.*)\n" % re.escape(prefix), re.M)
        self._unfinished = self._last = b""
        self.keeps_counts = True

    def read_from(self, stream: RawIOBase) -> int | None:
        if not (block := stream.read(_BLOCK)):
            return None if block is None else 0
        text = self._unfinished + block
        # A CR at the very end may be half of a CRLF. An endless line is passed on in pieces.
        end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
        end = len(text) if len(text) - end > _BLOCK else end
        self._take(text[:end])
        self._unfinished = text[end:]
        return len(block)

    def finish(self) -> None:
        if self._unfinished:
            self._take(self._unfinished + b"\n")

    def _take(self, text: bytes) -> None:
        if self._prefix in text:
            pieces = self._reports.split(text.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
            text = b"".join(pieces[::2]) + self._obey(pieces[1::2])
        if text:
            self._last = (self._last + text)[-_KEPT_BYTES:]
            sys.stderr.buffer.write(text)
            sys.stderr.buffer.flush()

    def _obey(self, reports: list[bytes]) -> bytes:
        """Returns the lines that make no sense. Many scripts repeat one report for each record."""
        senseless = []
        for report, times in Counter(reports).items():
            if report.startswith(b"status:"):
                self._context.status(report[7:].decode(errors="replace").strip())
            elif not (match := _COUNTER.fullmatch(report)):
                senseless.append((self._prefix + report + b"\n") * times)
            elif self.keeps_counts:
                group, name = (part.decode(errors="replace") for part in match.group(1, 2))
                self._context.count(name, int(match[3]) * times, group)
        return b"".join(senseless)

    @property
    def last_lines(self) -> list[str]:
        return self._last.decode(errors="replace").splitlines()[-_KEPT_LINES:]
