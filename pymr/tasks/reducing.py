"""The reduce task: k-way merge of runs -> reducer -> format writer -> piece of a part."""

from pymr._groups import MergedGroups
from pymr._loop import counts_of, finish_groups, redirect
from pymr._reducers import BuiltIn
from pymr.job.filters import Filter
from pymr.job.spec import Job, by_range
from pymr.limits import MIB
from pymr.tasks import counters
from pymr.tasks.attempt import Attempt, Piece
from pymr.tasks.merging import Merge, find_cuts
from pymr.tasks.messages import Outcome, ReduceTask, SurveyTask
from pymr.tasks.partitioning import partition_check
from pymr.tasks.places import describe_key

_LARGEST_GROUP_IN_MEMORY = 64 * MIB


def segment_of(job: Job, part: int) -> int:
    """Ranges are chosen after the map, so its runs hold them all in one segment."""
    return 0 if job.partitioner is by_range else part


def run_survey(attempt: Attempt, task: SurveyTask) -> Outcome:
    segment = segment_of(attempt.program.stages[task.stage.number], task.part)
    memory = attempt.program.memory
    return Outcome(found=find_cuts(task.runs, segment, task.low, task.high, task.ways, memory))


def run_reduce(attempt: Attempt, task: ReduceTask) -> Outcome:
    job, pulse = attempt.program.stages[task.stage.number], attempt.pulse
    segment, memory = segment_of(job, task.part), attempt.program.memory
    check_key = partition_check(attempt, task, job)
    merge = Merge(attempt, task.runs, segment, task.low, task.high)
    pulse.begin(merge.size)
    groups = MergedGroups(
        merge.merger,
        attempt.runtime.codec,
        pulse,
        attempt.new_spill,
        min(_LARGEST_GROUP_IN_MEMORY, memory // 8),
        job.can_cut_parts and not merge.took_passes,
    )
    with Piece(attempt, task.stage, task.target) as piece:
        context = attempt.new_context(task.stage, piece.sink, task.part)
        try:
            if isinstance(job.reducer, BuiltIn):
                with attempt.blaming_key(groups):
                    finish_groups(context, groups, job.reducer, job.combines_by_itself, check_key)
            elif isinstance(job.reducer, Filter):
                attempt.filter(context, groups, job.reducer, piece.sink)
            else:
                attempt.reduce(task.stage, context, groups, job.reducer, check_key)
        finally:
            redirect(context, None)
            groups.close()
        piece.finish(stopped_early=groups.stopped_at is not None)
    merge.close()

    left = []
    if (stop := groups.stopped_at) is not None:
        left = [stop, *find_cuts(task.runs, segment, stop, task.high, pulse.take_request(), memory)]
    attempt.counts += counters.framework(
        {
            "Reduce input groups": groups.groups,
            "Reduce shuffle bytes": merge.bytes_read,
            "Reduce input records": groups.records,
            "Reduce output records": piece.sink.records,
        }
    )
    attempt.counts += [counters.traffic("FILE", "read", merge.bytes_read), *counts_of(context)]
    heavy_keys = [(count, describe_key(key)) for count, key in groups.heaviest()]
    return Outcome(
        files=[piece.path],
        size=piece.size,
        found=left,
        fraction=pulse.fraction if left else 1,
        heavy_keys=heavy_keys,
    )
