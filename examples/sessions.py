"""Each user's visits, from gzipped logs in any order: a secondary sort.

python -m pymr run examples/sessions.py examples/data/logs
"""

from datetime import datetime, timedelta

import pymr

LONGEST_PAUSE = timedelta(minutes=30)


def clicks(offset, line):
    time, user, _page = line.split()
    yield user, datetime.fromisoformat(time)


def sessions(user, times):
    """Yields (start, end, clicks). The times arrive in order, and need not fit in memory."""
    times = iter(times)
    start = end = next(times)
    count = 1
    for time in times:
        if time - end > LONGEST_PAUSE:
            yield user, (start, end, count)
            start, count = time, 0
        end, count = time, count + 1
    yield user, (start, end, count)


job = pymr.Job(mapper=clicks, sort_values=True, reducer=sessions)
