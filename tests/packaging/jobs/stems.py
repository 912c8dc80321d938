"""A job with a package of its own, a data file, a library, and imports that come late."""

from pathlib import Path

import pymr

STOP_WORDS = Path(__file__).with_name("stop-words.txt")


def stems(offset, line, context):
    import sqlite3

    from language.english import stem
    from sortedcontainers import SortedList

    (lower,) = sqlite3.connect(":memory:").execute("select lower(?)", [line]).fetchone()
    for word in SortedList(lower.split()):
        if word not in context.cached(STOP_WORDS.read_text).split():
            yield stem(word), 1


job = pymr.Job(mapper=stems, reducer=pymr.sum)
