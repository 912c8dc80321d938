"""Reading a range of keys from many runs, and cutting such ranges evenly."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from pymr._runs import Cursor, RunWriter
from pymr._sort import Merger
from pymr.segments import BLOCK_SIZE, Segment, read_segment
from pymr.tasks import counters
from pymr.tasks.attempt import Attempt

MAX_FAN_IN = 256
_SAMPLES_PER_RUN = 8


def segments_between(
    runs: Iterable[str], part: int, low: bytes, high: bytes | None
) -> Iterator[Segment]:
    for run in runs:
        if (segment := read_segment(run, part).between(low, high)).sizes:
            yield segment


def find_cuts(
    runs: Sequence[str], part: int, low: bytes, high: bytes | None, ways: int, memory: int
) -> list[bytes]:
    """Up to `ways - 1` ascending keys that cut a range into ranges of about equal bytes."""
    per_run = max(_SAMPLES_PER_RUN * ways, min(memory, 16 << 20) // 256 // max(1, len(runs)))
    return even_cuts(sample_keys(runs, part, low, high, per_run), low, ways)


def sample_keys(
    runs: Sequence[str], part: int, low: bytes, high: bytes | None, per_run: int
) -> list[tuple[bytes, int]]:
    """Keys from the runs' indexes, each with the bytes between it and its run's next one."""
    samples = []
    for segment in segments_between(runs, part, low, high):
        stride = 1 + len(segment.keys) // per_run
        for start in range(0, len(segment.keys), stride):
            samples.append((segment.keys[start], sum(segment.sizes[start : start + stride])))
    return samples


def even_cuts(samples: list[tuple[bytes, int]], low: bytes, ways: int) -> list[bytes]:
    samples.sort()
    total, before = sum(size for _, size in samples), 0
    cuts: list[bytes] = []
    previous, last_cut_at = max(low, samples[0][0]) if samples else low, 0
    for key, size in samples:
        # What one heavy key took is not owed again: the rest is shared among the ways left.
        due = (total - last_cut_at) / (ways - len(cuts))
        if key > previous and before - last_cut_at + size / 2 >= due and len(cuts) < ways - 1:
            cuts.append(key)
            last_cut_at = before
        previous, before = max(key, previous), before + size
    return cuts


class Merge:
    """A merge of one range of many runs, after as many passes as `memory` and fan-in need."""

    def __init__(
        self, attempt: Attempt, runs: Sequence[str], part: int, low: bytes, high: bytes | None
    ) -> None:
        self._attempt, self._low, self._high = attempt, low, high
        self._merged: set[str] = set()
        self._cursors: list[Cursor] = []
        self.bytes_read = 0
        paths, rest = self._pass(segments_between(runs, part, low, high))
        while paths:
            paths, rest = self._pass(chain(segments_between(paths, 0, low, high), rest))
        self.size = sum(sum(segment.sizes) for segment in rest)
        self.merger = self._open(rest)

    @property
    def took_passes(self) -> bool:
        return bool(self._merged)

    def _open(self, segments: list[Segment]) -> Merger:
        self.close_cursors()
        self._cursors = [Cursor(segment, self._low, self._high) for segment in segments]
        return Merger(self._cursors)

    def _pass(self, segments: Iterable[Segment]) -> tuple[list[str], list[Segment]]:
        """Merge neighbours, to keep input order. The last group is returned unmerged."""
        budget = self._attempt.program.memory // 2
        paths: list[str] = []
        group: list[Segment] = []
        held = 0
        for segment in segments:
            footprint = segment.footprint
            if len(group) >= MAX_FAN_IN or (len(group) >= 2 and held + footprint > budget):
                paths.append(self._merge_to_run(group))
                group, held = [], 0
            group.append(segment)
            held += footprint
        return paths, group

    def _merge_to_run(self, group: list[Segment]) -> str:
        with self._attempt.new_spill() as stream:
            run = RunWriter(stream, BLOCK_SIZE)
            self._open(group).drain_into(run, self._attempt.pulse)
            run.end_part()
            run.finish()
        for segment in group:
            if segment.path in self._merged:
                os.unlink(segment.path)
        self._merged.add(str(stream.name))
        self._attempt.counts += counters.framework({"Spilled Records": run.records})
        self._attempt.counts.append(counters.traffic("FILE", "written", run.size))
        return str(stream.name)

    def close_cursors(self) -> None:
        self.bytes_read += sum(cursor.bytes_read for cursor in self._cursors)
        self._cursors = []

    def close(self) -> None:
        for cursor in self._cursors:
            if cursor.segment.path in self._merged:
                os.unlink(cursor.segment.path)
        self.close_cursors()
