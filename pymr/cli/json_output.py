"""`--json`: how a job ended, as one line for scripts."""

import json
from typing import Any, BinaryIO

from pymr.engine.result import Result
from pymr.errors import Error, JobFailed


def _write(stream: BinaryIO, **fields: Any) -> None:
    stream.write(f"{json.dumps(fields)}\n".encode())
    stream.flush()


def write_result(result: Result, stream: BinaryIO) -> None:
    _write(
        stream,
        state="done",
        job_id=result.job_id,
        name=result.name,
        parts=result.parts,
        timings=result.timings,
        counters=result.counters,
        stages=[stage._asdict() for stage in result.stages],
        skipped=[record._asdict() for record in result.skipped],
    )


def write_error(error: Error, stream: BinaryIO) -> None:
    failure = error if isinstance(error, JobFailed) else JobFailed(str(error))
    details = {name: getattr(failure, name) for name in ("reason", "task", "where", "traceback")}
    _write(stream, state="failed", error={"type": type(error).__name__, **details})
