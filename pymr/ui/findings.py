"""Why a job takes the time that it does, in words."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pymr._stream import Activity
from pymr.tasks.counters import FRAMEWORK
from pymr.ui.units import clipped, counted, duration, size

if TYPE_CHECKING:
    from pymr.engine.tracker import AttemptRecord, StageRecord, Tracker

# Less time than this explains nothing that anyone waited for.
_NOTICEABLE = 0.5
# Someone who watches a job stand still wants to know why, however long it has run.
_LONG_WAIT = 10
_MANY_VALUES = 1000
_LARGE_PART = 64 << 10
_MANY_PARTS = 500


class Finding(NamedTuple):
    kind: str
    title: str
    #: What was seen, and then what to do about it.
    evidence: str
    advice: str = ""
    #: A key or a file of the user's that it is about.
    subject: str = ""


def counter(stage: "StageRecord", name: str) -> int:
    return stage.counters.get(FRAMEWORK, {}).get(name, 0)


def is_reduced(stage: "StageRecord") -> bool:
    return stage.done["reduce"] == 1


def ended(attempt: "AttemptRecord", now: float) -> float:
    return now if attempt.ended is None else min(now, attempt.ended)


def _length(attempt: "AttemptRecord", now: float) -> float:
    return ended(attempt, now) - attempt.started


def _hot_key(
    stage: "StageRecord", attempts: Sequence["AttemptRecord"], now: float
) -> Iterator[Finding]:
    seconds, key = max((attempt.slowest_key for attempt in attempts), default=(0, ""))
    is_current = any(each.ended is None and each.slowest_key[1] == key for each in attempts)
    is_slow = seconds > max(_NOTICEABLE, min(now / 5, _LONG_WAIT) if is_current else now / 5)
    count, heaviest = stage.heavy_keys[0] if stage.heavy_keys else (0, "")
    values, keys = counter(stage, "Reduce input records"), counter(stage, "Reduce input groups")
    usual = (values - count) / max(1, keys - 1)
    # Until the reduce is over, the counts are only of the keys that happened to come first.
    is_heavy = is_reduced(stage) and count >= max(_MANY_VALUES, values / 4, 3 * usual)
    if is_heavy and (key == heaviest or not is_slow):
        took = f", and its reducer took {duration(seconds)}" if is_slow else ""
        yield Finding(
            "hot-key",
            "One key is hot",
            f"It has {count / values:.0%} of all values ({count:,}){took}.",
            "A key cannot be shared among workers. Add a combiner, use a built-in reducer, or "
            "salt the key and total it in a second job.",
            heaviest,
        )
    elif is_slow:
        yield Finding(
            "hot-key",
            "One key holds up the reduce",
            f"The reducer has spent {duration(seconds)} on it.",
            "A key cannot be shared among workers. If it has many values, add a combiner or salt "
            "the key; if not, profile the reducer on it.",
            key,
        )


def _skew(stage: "StageRecord") -> Iterator[Finding]:
    sizes = stage.part_sizes
    if len(sizes) < 2 or stage.is_map_only or not is_reduced(stage):
        return
    largest, total = max(sizes), sum(sizes)
    usual = (total - largest) / (len(sizes) - 1)
    if largest > max(_LARGE_PART, 3 * usual):
        yield Finding(
            "skew",
            "The parts are skewed",
            f"Part {sizes.index(largest)} holds {size(largest)}, where the others average "
            f"{size(usual)}.",
            "Choose a key or a partitioner that spreads the records more evenly.",
        )


def _tiny_parts(stage: "StageRecord") -> Iterator[Finding]:
    sizes = stage.part_sizes
    if len(sizes) >= _MANY_PARTS and (median := sorted(sizes)[len(sizes) // 2]) < _LARGE_PART:
        yield Finding(
            "tiny-parts",
            "There are many tiny parts",
            f"Each of the {len(sizes):,} costs a task and a file, and half hold {size(median)} "
            "or less.",
            "Raise split_size=." if stage.is_map_only else "Lower reducers=.",
        )


def _straggler(
    attempts: Sequence["AttemptRecord"], kind: str, workers: int, now: float
) -> Iterator[Finding]:
    tasks = [attempt for attempt in attempts if attempt.kind == kind and not attempt.failure]
    if workers < 2 or not tasks:
        return
    *others, last = sorted(tasks, key=lambda attempt: ended(attempt, now))
    alone = ended(last, now) - max([last.started, *(ended(each, now) for each in others)])
    if alone > max(_NOTICEABLE, now / 4):
        advice = {
            "map": "A compressed file, a Mapper class's split and a single record each stay with "
            "one worker. Use more and smaller files, or a smaller split_size=.",
            "reduce": "A Reducer class takes its whole part on one worker. Raise reducers=, or "
            "write the reducer as a function, whose keys can be shared out.",
        }
        evidence = f"For {duration(alone)} it was the only task of the job."
        yield Finding("straggler", f"One {kind} task ran alone", evidence, advice[kind], last.about)


def _spills(stage: "StageRecord") -> Iterator[Finding]:
    shuffled = counter(stage, "Combine output records") or counter(stage, "Map output records")
    if shuffled and (times := counter(stage, "Spilled Records") / shuffled) > 1.25:
        yield Finding(
            "spills",
            "Spills are merged more than once",
            f"The map wrote {counted(stage.spills, 'spill')}, too many to merge in one pass, so "
            f"each record went to disk {times:.1f} times.",
            "Raise memory=, or shuffle less with a combiner or smaller values.",
        )


def _retries(tracker: "Tracker") -> Iterator[Finding]:
    lost = [_length(each, tracker.elapsed) for each in tracker.attempts if each.failure]
    if tracker.phase != "failed" and sum(lost) > max(_NOTICEABLE, tracker.elapsed / 10):
        evidence = f"{counted(len(lost), 'failed attempt')} cost {duration(sum(lost))} of work."
        yield Finding("retries", "Work was done again", evidence, "The causes are listed below.")


def _outside_tasks(tracker: "Tracker") -> Iterator[Finding]:
    timings = tracker.timings()
    for phase, title, work in (
        ("plan", "Getting ready is slow", "Listing the input, and copying pipes and iterables,"),
        ("commit", "The commit is slow", "Flushing the output and moving it into place"),
    ):
        if timings.get(phase, 0) > max(_NOTICEABLE, tracker.elapsed / 3):
            yield Finding(phase, title, f"{work} took {duration(timings[phase])}.")


_ACTIVITIES: dict[int, tuple[str, str, str]] = {
    Activity.USER_CODE: (
        "user",
        "your code",
        "A faster mapper or reducer, or more workers, would help most. To profile it, run with "
        "workers=0.",
    ),
    Activity.SHUFFLE: (
        "shuffle",
        "the shuffle",
        "Emit fewer or smaller pairs; a combiner or a built-in reducer cuts what is sorted.",
    ),
    Activity.INPUT_OUTPUT: (
        "io",
        "reading and writing",
        "That includes parsing and compression. A simpler format, a lighter compression or a "
        "faster disk would help most.",
    ),
}


class Share(NamedTuple):
    kind: str
    name: str
    fraction: float
    advice: str


def time_shares(tracker: "Tracker") -> list[Share]:
    """Of the workers' sampled time. Empty if there are too few samples to trust."""
    if (total := sum(tracker.activity.values())) < _NOTICEABLE:
        return []
    return [
        Share(kind, name, tracker.activity.get(activity, 0) / total, advice)
        for activity, (kind, name, advice) in _ACTIVITIES.items()
    ]


def _main_activity(tracker: "Tracker") -> Iterator[Finding]:
    if shares := time_shares(tracker):
        kind, name, fraction, advice = max(shares, key=lambda share: share.fraction)
        title = f"{'Most' if fraction > 0.5 else 'The largest share'} of the time goes to {name}"
        yield Finding(kind, title, f"It takes {fraction:.0%} of the workers' time.", advice)


def findings(tracker: "Tracker") -> list[Finding]:
    """Particular causes first, and then the general one."""
    found, now = [], tracker.elapsed
    for number, stage in enumerate(tracker.stages):
        attempts = [attempt for attempt in tracker.attempts if attempt.stage == number]
        hot = list(_hot_key(stage, attempts, now))
        for finding in (
            *_straggler(attempts, "map", tracker.workers, now),
            *(hot or _straggler(attempts, "reduce", tracker.workers, now)),
            *_skew(stage),
            *_tiny_parts(stage),
            *_spills(stage),
        ):
            place = f" in job {number + 1}" if len(tracker.stages) > 1 else ""
            subject = clipped(finding.subject, 200)
            found.append(finding._replace(title=finding.title + place, subject=subject))
    return [*found, *_retries(tracker), *_outside_tasks(tracker), *_main_activity(tracker)]
