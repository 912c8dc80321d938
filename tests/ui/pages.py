"""Reading the job page without a browser, and a job that goes only as far as a test lets it."""

import contextlib
import html
import json
import queue
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pymr

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"
#: A file's name cannot hold a slash.
MARKUP_FILE = "<script>alert(3)<img src=x onerror=alert(4)>.txt"


def state_in(page):
    return json.loads(html.unescape(re.search(r'<div id="state" hidden>(.*?)</div>', page)[1]))


class GatedJob:
    """Its mapper waits at each of its four records, and its reducer once, for `open(name)`."""

    def __init__(self, folder):
        self._folder = folder
        self.input = folder / "gates.txt"
        self.input.write_text("a\nb\nc\nd\n")

        def wait_for(name):
            while not (folder / f"open-{name}").exists():
                time.sleep(0.01)

        class Waiting(pymr.Mapper):
            def map(self, offset, line, context):
                context.status(f"waiting for {line} {MARKUP}")
                wait_for(line)
                if (folder / "open-fail").exists():
                    raise ValueError("told to fail")
                yield "letters", line

        def reducer(key, values):
            wait_for("reduce")
            yield key, len(values)

        self.job = pymr.Job(mapper=Waiting, reducer=reducer, name="gated")

    def open(self, *names):
        for name in names or (*"abcd", "reduce"):
            (self._folder / f"open-{name}").touch()

    @contextlib.contextmanager
    def watched(self, run, **options):
        """Gives the page's URL, and a future of the result."""
        urls = queue.SimpleQueue()
        with ThreadPoolExecutor() as threads:
            result = threads.submit(run, self.job, self.input, ui=urls.put, **options)
            try:
                yield urls.get(timeout=60), result
            finally:
                self.open()
