"""Making a part from its pieces."""

import contextlib
import io
import os
from typing import BinaryIO

from pymr._stream import Activity
from pymr._system import start_writeback
from pymr.formats.records import SpooledPairs
from pymr.limits import MIB
from pymr.storage import LOCAL, filesystem
from pymr.storage.streams import (
    OUTPUT_SETTING,
    SCRATCH_SETTING,
    NewFile,
    compressing,
    write_failure,
)
from pymr.tasks import counters
from pymr.tasks.attempt import Attempt
from pymr.tasks.messages import AppendTask, Outcome, PublishTask

_STEP = 4 * MIB


def _copy(source: int, target: int, offset: int) -> int:
    if hasattr(os, "copy_file_range"):
        return os.copy_file_range(source, target, _STEP, None, offset)
    os.lseek(target, offset, os.SEEK_SET)
    data = os.read(source, _STEP)
    with io.BufferedWriter(io.FileIO(target, "w", closefd=False)) as stream:
        return stream.write(data)


def run_append(attempt: Attempt, task: AppendTask) -> Outcome:
    offset = task.offset
    try:
        with io.FileIO(task.piece) as piece, io.FileIO(task.part_path, "r+") as part:
            while size := _copy(piece.fileno(), part.fileno(), offset):
                if task.durable:
                    start_writeback(part.fileno(), offset, size)
                attempt.pulse.tick(Activity.INPUT_OUTPUT)
                offset += size
    except OSError as error:
        setting = OUTPUT_SETTING if task.durable else SCRATCH_SETTING
        raise write_failure(error, task.part_path, setting) from None
    size = offset - task.offset
    attempt.counts += [counters.traffic("FILE", verb, size) for verb in ("read", "written")]
    return Outcome(size=size)


def run_publish(attempt: Attempt, task: PublishTask) -> Outcome:
    files = filesystem(task.part_path, attempt.program.conf)
    output_format = attempt.program.stages[-1].output_format
    with contextlib.ExitStack() as stack:
        stream: BinaryIO
        if files is LOCAL:
            stream = io.BufferedWriter(NewFile(task.part_path, OUTPUT_SETTING, durable=True))
        else:
            stream = files.create(task.part_path)
        stack.enter_context(stream)
        if task.spooled:
            if compression := output_format.outer_compression:
                stream = stack.enter_context(compressing(stream, compression))
            output_format.write(SpooledPairs(task.pieces, attempt.around), stream)
        else:
            for path in task.pieces:
                with open(path, "rb") as piece:
                    while data := piece.read(_STEP):
                        stream.write(data)
                        attempt.pulse.tick(Activity.INPUT_OUTPUT)
    written = files.entry(task.part_path)
    assert written
    attempt.counts.append(counters.traffic(files.scheme, "written", written.size))
    return Outcome(size=written.size)
