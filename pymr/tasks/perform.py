"""Running any task."""

import time
from collections.abc import Callable
from typing import Any, cast

from pymr.formats.base import AnchoredFormat
from pymr.formats.source import Source
from pymr.tasks import counters
from pymr.tasks.attempt import Attempt
from pymr.tasks.mapping import run_map
from pymr.tasks.messages import (
    AnchorTask,
    AppendTask,
    LocateTask,
    MapTask,
    Outcome,
    PublishTask,
    ReduceTask,
    SurveyTask,
    Task,
)
from pymr.tasks.parts import run_append, run_publish
from pymr.tasks.reducing import run_reduce, run_survey


def _run_anchor(attempt: Attempt, task: AnchorTask) -> Outcome:
    input_format = cast(AnchoredFormat, attempt.program.format_of(task.stage.number, task.split))
    with Source(task.split, attempt.around) as source:
        try:
            return Outcome(found=input_format.anchors(source, task.step))
        except Exception:
            attempt.blame(task.stage, task.split)
            raise


def _run_locate(attempt: Attempt, task: LocateTask) -> Outcome:
    return Outcome(found=attempt.locate(task.stage, task.split, list(task.positions)))


_RUNNERS: dict[type, Callable[[Attempt, Any], Outcome]] = {
    MapTask: run_map,
    ReduceTask: run_reduce,
    SurveyTask: run_survey,
    AppendTask: run_append,
    PublishTask: run_publish,
    AnchorTask: _run_anchor,
    LocateTask: _run_locate,
}


def perform(attempt: Attempt, task: Task) -> Outcome:
    """Raises what the task raises, with `attempt.where` set if the place is known."""
    started = time.process_time()
    outcome = _RUNNERS[type(task)](attempt, task)
    spent = round(1000 * (time.process_time() - started))
    attempt.counts += counters.framework({"CPU time spent (ms)": spent})
    return outcome._replace(counts=attempt.counts)
