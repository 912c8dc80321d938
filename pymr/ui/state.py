"""Everything that the page shows, as plain data whose size does not grow with the job's."""

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from pymr.errors import Error, JobFailed
from pymr.ui.findings import counter, ended, findings, is_reduced, time_shares
from pymr.ui.units import clipped, counted, duration, roughly, size

if TYPE_CHECKING:
    from pymr.engine.tracker import AttemptRecord, Sample, StageRecord, Tracker

State = dict[str, Any]
_BARS = 1000
_COLUMNS = 120
_FAILURES = 50
_SKIPS = 100
_LINE, _TRACEBACK = 1000, 20_000


def describe(tracker: "Tracker") -> State:
    """`tracker` must not change meanwhile: give one that has ended, or a `snapshot()`."""
    failed = [attempt for attempt in tracker.attempts if attempt.failure]
    progress = tracker.progress()
    return {
        "id": tracker.job_id,
        "name": clipped(tracker.name, 200),
        "phase": tracker.phase,
        "isOver": tracker.is_over,
        "began": tracker.began,
        "elapsed": tracker.elapsed,
        "took": duration(tracker.elapsed),
        "place": _place(tracker),
        "status": progress.status,
        "left": _time_left(tracker),
        "steps": list(_steps(tracker)),
        "error": _error(tracker),
        "findings": [finding._asdict() for finding in findings(tracker)],
        "shares": [share._asdict() for share in time_shares(tracker)],
        "totals": totals(tracker),
        "lanes": _lanes(tracker),
        "tasks": len(tracker.attempts),
        "throughput": list(_throughput(tracker)),
        "memory": [(round(s.time, 2), s.memory) for s in tracker.samples if s.memory],
        "stages": [_stage(stage) for stage in tracker.stages],
        "failures": {"count": len(failed), "last": list(map(_failure, failed[-_FAILURES:]))},
        "skipped": {
            "count": len(tracker.skipped),
            "first": [[clipped(text, _LINE) for text in each] for each in tracker.skipped[:_SKIPS]],
        },
        # As text, since JavaScript's numbers would round a large count.
        "counters": [
            (group, [(name, f"{amount:,}") for name, amount in names.items()])
            for group, names in tracker.counters().items()
        ],
    }


def _place(tracker: "Tracker") -> str:
    if tracker.on_cluster:
        return "on a cluster"
    workers = counted(tracker.workers, "worker") if tracker.workers else "in the caller"
    return f"{workers}, {size(tracker.memory)} for buffers"


def _steps(tracker: "Tracker") -> Iterator[State]:
    """The phases in order, each "waiting", "running", "done", or where the job "stopped"."""
    now, last = tracker.progress(), len(tracker.stages) - 1
    steps = [(0, "plan")]
    for number, stage in enumerate(tracker.stages):
        steps += [(number, "map")] if stage.is_map_only else [(number, "map"), (number, "reduce")]
    if "commit" in tracker.stages[last].timings or not tracker.is_over:
        steps.append((last, "commit"))
    reached = max(
        n for n, (stage, phase) in enumerate(steps) if phase in tracker.stages[stage].timings
    )
    for n, (number, phase) in enumerate(steps):
        stage, state, fraction = tracker.stages[number], "done", 1.0
        if n > reached and tracker.phase != "done":
            state, fraction = "waiting", 0
        elif n == reached and tracker.phase != "done":
            state, fraction = "stopped" if tracker.is_over else "running", getattr(now, phase, 0)
        in_chain = last and phase in ("map", "reduce")
        yield {
            "phase": phase,
            "job": f"{number + 1}. {clipped(stage.name, 60)}" if in_chain else "",
            "state": state,
            "fraction": fraction,
            "took": duration(stage.timings[phase]) if phase in stage.timings else "",
        }


def _time_left(tracker: "Tracker") -> str:
    """In the current phase, at its pace so far."""
    if tracker.phase not in ("map", "reduce"):
        return ""
    fraction = getattr(tracker.progress(), tracker.phase)
    spent = tracker.current.timings[tracker.phase]
    # At either end the pace says little: the last 1% can be one slow key.
    left = spent * (1 - fraction) / fraction if spent > 1 and 0.02 < fraction < 0.98 else 0
    return duration(left) if left >= 1 else ""


def _error(tracker: "Tracker") -> State | None:
    if tracker.phase != "failed":
        return None
    error = tracker.error
    if not isinstance(error, JobFailed):
        error = JobFailed(str(error) if isinstance(error, Error) else repr(error))
    return _trouble(error.task, error.reason, error.where, error.traceback)


def _failure(attempt: "AttemptRecord") -> State:
    failure = attempt.failure
    assert failure
    return _trouble(attempt.id, failure.reason, failure.where, failure.traceback)


def _trouble(task: str, reason: str, where: str, traceback: str) -> State:
    return {
        "task": task,
        "reason": clipped(reason, _LINE),
        "where": clipped(where, _LINE),
        "traceback": clipped(traceback.rstrip(), _TRACEBACK),
    }


def _shuffled(stage: "StageRecord") -> int:
    return counter(stage, "Map output materialized bytes")


def totals(tracker: "Tracker") -> list[tuple[str, str, str]]:
    """Each is a name, an amount and a note. Counts are of the tasks that have finished."""
    stages, first, last = tracker.stages, tracker.stages[0], tracker.stages[-1]
    read = counter(first, "Map input records")
    pairs = sum(counter(stage, "Map output records") for stage in stages)
    written = counter(last, "Map output records" if last.is_map_only else "Reduce output records")
    spills = sum(stage.spills for stage in stages)
    shuffled, peak = sum(map(_shuffled, stages)), max([0, *(s.memory for s in tracker.samples)])
    rows = [
        ("Input", first.input_bytes, roughly(read, "record") if read else ""),
        ("Shuffle", shuffled, roughly(pairs, "pair") if shuffled else ""),
        ("Output", sum(last.part_sizes), roughly(written, "record") if written else ""),
    ]
    shown = [
        (name, size(n) if n or tracker.phase == "done" else "–", note) for name, n, note in rows
    ]
    if not tracker.on_cluster:
        shown.insert(2, ("Spills", f"{spills:,}", "sorted runs"))
    if peak:
        shown.append(("Memory", size(peak), "at its peak"))
    return shown


def _lanes(tracker: "Tracker") -> list[tuple[int, list[State]]]:
    """Each worker's tasks. In a crowd, neighbours that are too short to see become one bar."""
    now, attempts = tracker.elapsed, tracker.attempts
    lanes: dict[int, list[State]] = {number: [] for number in {each.worker for each in attempts}}
    shortest = now * len(lanes) / _BARS if len(attempts) > _BARS else 0
    for attempt in attempts:
        bars, end = lanes[attempt.worker], ended(attempt, now)
        kind = "failed" if attempt.failure else attempt.kind
        is_running = attempt.ended is None
        if bars and end - bars[-1]["start"] < shortest and not is_running:
            bar = bars[-1]
            bar["end"], bar["count"] = end, bar["count"] + 1
            bar["kind"] = kind if kind == "failed" else bar["kind"]
            continue
        note = f"{attempt.fraction:.0%} done" if is_running else ""
        bars.append(
            {
                "id": attempt.id,
                "kind": kind,
                "about": clipped(attempt.about, 200),
                "start": attempt.started,
                "end": end,
                "count": 1,
                "note": "cancelled" if attempt.cancelled else note,
            }
        )
    return sorted(lanes.items())


def _throughput(tracker: "Tracker") -> Iterator[tuple[float, float, float]]:
    """The time, and the bytes a second that the map and the reduce read up to it."""
    volumes = [(stage.input_bytes, _shuffled(stage)) for stage in tracker.stages]

    def read(sample: "Sample", phase: int) -> float:
        earlier = sum(volume[phase] for volume in volumes[: sample.stage])
        return earlier + volumes[sample.stage][phase] * (sample.map, sample.reduce)[phase]

    for before, after in pairwise(tracker.samples):
        # The last sample can follow its neighbour too closely to give a rate.
        if (seconds := after.time - before.time) > 0.02:
            maps, reduces = (round((read(after, n) - read(before, n)) / seconds) for n in (0, 1))
            yield round(after.time, 2), maps, reduces


def _stage(stage: "StageRecord") -> State:
    sizes = stage.part_sizes
    step = 1 + (len(sizes) - 1) // _COLUMNS or 1
    groups = (range(start, min(start + step, len(sizes))) for start in range(0, len(sizes), step))
    largest = [max(group, key=sizes.__getitem__) for group in groups]
    values = max(1, counter(stage, "Reduce input records"))
    return {
        "name": clipped(stage.name, 60),
        "isReduced": is_reduced(stage),
        "isCombined": counter(stage, "Combine input records") > 0,
        "keys": [(clipped(key, 200), f"{n:,}", n / values) for n, key in stage.heavy_keys],
        "parts": {
            "count": len(sizes),
            "perColumn": step,
            "median": size(sorted(sizes)[len(sizes) // 2]) if sizes else "",
            "columns": [(part, sizes[part], size(sizes[part])) for part in largest],
        },
    }
