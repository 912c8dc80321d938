"""The mapper, the combiner and the reducer of a streaming job."""

import contextlib
import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pymr._loop import Context
from pymr._stream import Sink
from pymr.errors import Error
from pymr.formats.source import Source, Surroundings
from pymr.job.filters import Filter
from pymr.storage import is_url
from pymr.streaming._fields import KeyFields
from pymr.streaming._pairs import Encoder, LineCutter, LineWriter, PairSink
from pymr.streaming.formats import hadoops_range
from pymr.streaming.process import Process
from pymr.streaming.properties import as_variables
from pymr.streaming.reporter import Reporter

_SHOWN_INPUT = 200


@dataclass(frozen=True, kw_only=True)
class Identity(Filter):
    """Hadoop's IdentityMapper."""

    #: The comparator's order, for pairs that go on to the shuffle.
    order: KeyFields | None

    def _pairs_into(self, output: Sink) -> PairSink:
        return output if isinstance(output, PairSink) else Encoder(output, self.order)

    @contextlib.contextmanager
    def open(
        self, context: Context, output: Sink, around: Surroundings, source: Source | None = None
    ) -> Iterator[Sink]:
        yield self._pairs_into(output)


@dataclass(frozen=True, kw_only=True)
class Script(Identity):
    """A command that reads pairs as lines on stdin, and prints pairs as lines."""

    role: str
    command: str
    arguments: Sequence[str]
    #: Where it runs.
    folder: str
    #: Where each attempt's `mapreduce_task_output_dir` is made.
    side_folder: str
    job_id: str
    variables: Mapping[str, str]
    takes_keys: bool
    input_separator: bytes
    output_separator: bytes
    key_fields: int
    reporter_prefix: bytes
    may_fail: bool

    @contextlib.contextmanager
    def open(
        self, context: Context, output: Sink, around: Surroundings, source: Source | None = None
    ) -> Iterator[Sink]:
        with contextlib.closing(_Running(self, context, around, source)) as running:
            yield running.start(self._pairs_into(output))
            running.finish()


class _Running:
    """One run of a script."""

    def __init__(
        self, script: Script, context: Context, around: Surroundings, source: Source | None
    ) -> None:
        self._script, self._context, self._around, self._source = script, context, around, source
        self._side_folder = os.path.join(script.side_folder, f"{script.role}-{context.task_id}")
        self._reporter = Reporter(context, script.reporter_prefix)
        self._first_line: bytes | None = None
        self._status: int | None = None
        self._cleanup = contextlib.ExitStack()

    def _task_properties(self) -> dict[str, str]:
        script, context = self._script, self._context
        is_map = script.role != "reducer"
        task = (
            f"{script.job_id.removeprefix('job')}_{'m' if is_map else 'r'}_{context.partition:06}"
        )
        properties = {
            "mapreduce.task.id": f"task{task}",
            "mapreduce.task.attempt.id": f"attempt{task}_{context.task_id.rpartition('-')[2]}",
            "mapreduce.task.ismap": str(is_map).lower(),
            "mapreduce.task.partition": str(context.partition),
            "mapreduce.task.output.dir": f"file:{self._side_folder}",
        }
        if self._source:
            path, (start, length) = self._source.path, hadoops_range(self._source.split)
            properties |= {
                "mapreduce.map.input.file": as_url(path),
                "mapreduce.map.input.start": str(start),
                "mapreduce.map.input.length": str(length),
            }
        return properties

    def start(self, output: PairSink) -> Sink:
        """Returns the sink that feeds the script."""
        script, around = self._script, self._around
        self._cutter = LineCutter(
            output, script.output_separator, script.key_fields, around.record_limit
        )
        variables = {**os.environ, **script.variables, **as_variables(self._task_properties())}
        os.makedirs(self._side_folder)
        try:
            self._process = Process(
                script.arguments,
                script.folder,
                variables,
                around.pulse,
                self._cutter,
                self._reporter,
            )
        except OSError as error:
            raise self._failure(f"could not start: {error.strerror}") from None
        self._cleanup.callback(self._process.close)
        self._writer = LineWriter(
            around.codec, self._send, script.input_separator, script.takes_keys
        )
        return self._writer

    def _send(self, lines: memoryview) -> None:
        if self._first_line is None:
            self._first_line = bytes(lines[:_SHOWN_INPUT]).partition(b"\n")[0]
        if not self._process.write(lines):
            self._wait()  # If it failed, the rest of the input need not be read.

    def _wait(self) -> None:
        if self._status is None:
            self._status = self._process.finish()
        if self._status and not self._script.may_fail:
            raise self._failure(_ending(self._status))

    def finish(self) -> None:
        self._writer.finish()
        if not self._writer.records and not self._source:
            # Hadoop starts a reducer that has no input, and then takes nothing from it.
            self._cutter.discards = True
            self._reporter.keeps_counts = False
        self._wait()
        if written := os.listdir(self._side_folder):
            raise self._failure(
                f"wrote {written[0]} in mapreduce_task_output_dir, but side files are not supported"
            )
        os.rmdir(self._side_folder)

    def _failure(self, what: str) -> Error:
        script, source = self._script, self._source
        if source:
            source.point_at(-1)  # The script is somewhere behind the line that was last read.
            split = source.split
            given = (
                f"bytes {split.start} to {split.end} of " * (not split.is_whole_file) + split.name
            )
        else:
            whose = "part" if script.role == "reducer" else "map task"
            given = f"the sorted pairs of {whose} {self._context.partition}"
        lines = [f"the {script.role} `{script.command}` {what}", f"Its input: {given}"]
        if self._first_line is not None:
            lines.append(f"Its first line of input: {self._first_line.decode(errors='replace')!r}")
        if last := self._reporter.last_lines:
            lines += ["Its last lines of stderr:", *(f"    {line}" for line in last)]
        return Error("\n".join(lines))

    def close(self) -> None:
        self._cleanup.close()


def as_url(path: str) -> str:
    """A path as Hadoop shows it to a script."""
    return path if is_url(path) else f"file:{os.path.abspath(path)}"


def _ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"
