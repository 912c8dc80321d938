"""From a streaming command line to a pymr job."""

import os
import re
import time
from collections.abc import Collection
from typing import Any

from pymr._sort import KeyHash
from pymr.engine.settings import Options, parse_size
from pymr.errors import UsageError
from pymr.job.spec import Job
from pymr.streaming import commands
from pymr.streaming._fields import KeyFields, TextHash
from pymr.streaming.flags import Flags, unsupported
from pymr.streaming.formats import TextInput, TextOutput
from pymr.streaming.key_options import field_order, field_partitioner
from pymr.streaming.paths import input_paths, qualified
from pymr.streaming.properties import Properties, as_variables
from pymr.streaming.shipping import working_folder
from pymr.streaming.steps import Identity, Script, as_url

_CODECS = {"DefaultCodec": "deflate", "DeflateCodec": "deflate", "GzipCodec": "gz"}
_CODECS |= {"BZip2Codec": "bz2", "ZStandardCodec": "zst"}
_INPUT_FORMATS = ("TextInputFormat", "KeyValueTextInputFormat", "NLineInputFormat")
_JAVA_CLASS = re.compile(r"([a-z_][a-z0-9_]*\.){2,}[A-Z][\w$]*")
_EVERY_FIELD = 2**31 - 1


def _hadoop_class(setting: str, given: str, known: Collection[str]) -> str:
    """The short name of one of Hadoop's own classes."""
    package, _, name = given.strip().rpartition(".")
    if name not in known or (package and not package.startswith("org.apache.hadoop.")):
        raise unsupported(f"the Java class {given} for {setting}", f"pymr has {', '.join(known)}")
    return name


class Translation:
    """Making one checks the command line; `job` also ships the files and finds the programs."""

    def __init__(self, flags: Flags) -> None:
        self._flags = flags
        self._properties = properties = Properties.of(flags)
        if not flags.all("input") or not (output := flags.first("output")):
            raise UsageError("a job needs -input and -output: see pymr streaming -help")
        self.output = qualified(output, properties)
        if flags.first("reducer") == "NONE":
            properties["mapreduce.job.reduces"] = "0"
        self._reducers = properties.number("mapreduce.job.reduces", 1)
        self._input_format = _hadoop_class(
            "-inputformat", flags.first("inputformat") or "TextInputFormat", _INPUT_FORMATS
        )
        for given in flags.all("outputformat"):
            _hadoop_class("-outputformat", given, ["TextOutputFormat"])
        if flags.first("io") not in (None, "text"):
            raise unsupported(f"-io {flags.first('io')}")
        self._order = self._key_order()
        self._prints_whole_lines = self._check_output_modes()
        self._id = f"job_local{time.time_ns() // 1000 % 10**10}_0001"

    def inputs(self) -> list[str]:
        return input_paths(self._flags.all("input"), self._properties)

    def options(self) -> Options:
        flags, properties = self._flags, self._properties
        workers = flags.first("workers")
        if workers is not None and not re.fullmatch("[1-9][0-9]*", workers):
            raise UsageError(f"--workers {workers} must be a whole number of 1 or more")
        tries = [properties.number(f"mapreduce.{s}.maxattempts", 4, 1) for s in ("map", "reduce")]
        return Options(
            workers=int(workers) if workers else None,
            memory=flags.first("memory"),
            scratch=flags.first("scratch"),
            attempts=min(tries),
            task_timeout=properties.number("mapreduce.task.timeout", 600_000) / 1000 or None,
            conf=dict(properties),
            ui=bool(flags.all("ui")),
            report=flags.first("report"),
        )

    def job(self, private: str) -> Job:
        """`private` is an empty folder that lasts as long as the job."""
        self._private = private
        self._folder = working_folder(self._flags, self._properties, private)
        steps: dict[str, Any] = {"mapper": self._step("mapper") or Identity(order=self._order)}
        if self._reducers:
            steps |= self._reducing()
            keyed_by_offset = self._input_format != "KeyValueTextInputFormat"
            needs_text = any(steps[name] for name in ("combiner", "reducer", "partitioner"))
            if keyed_by_offset and needs_text and not isinstance(steps["mapper"], Script):
                raise UsageError(
                    "with no -mapper, the keys are the lines' offsets, which Hadoop cannot "
                    "shuffle as text either. To key each line by its first field, add -mapper cat"
                )
        return Job(
            **steps,
            reducers=self._reducers,
            input_format=self._text_input(),
            output_format=self._text_output(),
            name=self._properties.get("mapreduce.job.name", "streaming"),
        )

    def _reducing(self) -> dict[str, Any]:
        steps: dict[str, Any] = {"partitioner": self._partitioner()}
        if (self._flags.first("reducer") or "").lower() == "aggregate":
            from pymr.streaming.aggregate import aggregate, combine

            return {**steps, "combiner": combine, "reducer": aggregate}
        return {**steps, "combiner": self._step("combiner"), "reducer": self._step("reducer")}

    def _key_order(self) -> KeyFields | None:
        name = "mapreduce.job.output.key.comparator.class"
        if not self._reducers or name not in self._properties:
            return None
        _hadoop_class(name, self._properties[name], ["KeyFieldBasedComparator"])
        return field_order(self._properties)

    def _partitioner(self) -> KeyHash | None:
        given = self._flags.first("partitioner") or self._properties.get("mapred.partitioner.class")
        known = ["HashPartitioner", "KeyFieldBasedPartitioner"]
        if given and _hadoop_class("-partitioner", given, known) != "HashPartitioner":
            return field_partitioner(self._properties)
        return TextHash() if self._order else None

    def _check_output_modes(self) -> bool:
        """Whether the last command's lines go out as they are, with no separator added."""
        last = "stream.reduce.output" if self._reducers else "stream.map.output"
        for name in ("stream.map.output", last):
            mode = self._properties.get(name, "text").lower()
            only_last = name == last and not (self._reducers and self._flags.first("combiner"))
            if mode != "text" and not (mode == "keyonlytext" and only_last):
                raise unsupported(f"the property {name}={mode}")
        return mode != "text" and bool(self._command("reducer" if self._reducers else "mapper"))

    def _command(self, role: str) -> str | None:
        """None stands for the identity."""
        given = self._flags.first(role)
        if given and _JAVA_CLASS.fullmatch(given):
            identity = "IdentityMapper" if role == "mapper" else "IdentityReducer"
            _hadoop_class(f"-{role}", given, [identity])
            return None
        return None if role == "reducer" and (given or "").lower() == "aggregate" else given

    def _step(self, role: str) -> Script | None:
        if (command := self._command(role)) is None:
            return None
        properties = self._properties
        side = "map" if role == "mapper" else "reduce"
        variables = self._variables("reduce" if role == "reducer" else "map")
        path = variables.get("PATH", os.environ.get("PATH", os.defpath))
        drops_keys = role == "mapper" and properties.is_on(
            "stream.map.input.ignoreKey", self._input_format == "TextInputFormat"
        )
        return Script(
            order=self._order,
            role=role,
            command=command,
            arguments=commands.resolve(role, self._as_shipped(command), self._folder, path),
            folder=self._folder,
            side_folder=os.path.join(self._private, "side"),
            job_id=self._id,
            variables=variables,
            takes_keys=not drops_keys,
            input_separator=properties.separator(f"stream.{side}.input.field.separator"),
            output_separator=properties.separator(f"stream.{side}.output.field.separator"),
            key_fields=self._key_fields(role),
            reporter_prefix=os.fsencode(
                properties.get("stream.stderr.reporter.prefix", "reporter:")
            ),
            may_fail=not properties.is_on("stream.non.zero.exit.is.failure", True),
        )

    def _as_shipped(self, command: str) -> str:
        """A program that -file ships may be named by the path that it was shipped from."""
        program, space, rest = command.partition(" ")
        for path in self._flags.all("file"):
            if os.path.realpath(path) == os.path.realpath(program):
                return os.path.basename(path) + space + rest
        return command

    def _key_fields(self, role: str) -> int:
        properties = self._properties
        if self._prints_whole_lines and role == ("reducer" if self._reducers else "mapper"):
            return _EVERY_FIELD
        side = "map" if role == "mapper" else "reduce"
        if role == "combiner":
            # Its pairs are sorted and partitioned again, so it has to give the mapper's keys back.
            mine = properties.separator("stream.reduce.output.field.separator")
            if mine == properties.separator("stream.map.output.field.separator"):
                side = "map"
        return min(_EVERY_FIELD, properties.number(f"stream.num.{side}.output.key.fields", 1))

    def _variables(self, side: str) -> dict[str, str]:
        properties = self._properties
        shown = {
            "mapreduce.job.name": "streaming",
            **properties,
            "mapreduce.job.id": self._id,
            "mapreduce.job.reduces": str(self._reducers),
            "mapreduce.output.fileoutputformat.outputdir": as_url(self.output),
        }
        if (limit := properties.number("stream.jobconf.truncate.limit", -1, -1)) >= 0:
            shown = {name: value[:limit] for name, value in shown.items()}
        prefix = f"mapreduce.{side}.env"
        listed = properties.get(prefix) or properties.get("mapred.child.env", "")
        of_task = dict(re.findall(r"(?:^|,)\s*(\w+)=([^,]*)", listed))
        for name in [name for name in properties if name.startswith(f"{prefix}.")]:
            of_task[name.removeprefix(f"{prefix}.")] = properties[name]
        return {
            "PWD": self._folder,
            **{name: os.path.expandvars(value) for name, value in of_task.items()},
            **as_variables(shown),
            **dict(self._flags.assignments("cmdenv")),
        }

    def _text_input(self) -> TextInput:
        properties, kind = self._properties, self._input_format
        separator = properties.separator(
            "mapreduce.input.keyvaluelinerecordreader.key.value.separator"
        )
        lines = properties.number("mapreduce.input.lineinputformat.linespermap", 1, 1)
        block = properties.get("fs.local.block.size") or properties.get("dfs.blocksize", "128m")
        return TextInput(
            separator=separator[:1] if kind == "KeyValueTextInputFormat" else None,
            lines_per_split=lines if kind == "NLineInputFormat" else None,
            maps=properties.number("mapreduce.job.maps", 0),
            least_size=max(
                1, properties.number("mapreduce.input.fileinputformat.split.minsize", 1)
            ),
            block_size=parse_size("dfs.blocksize", block),
            largest_first=not self._reducers,
        )

    def _text_output(self) -> TextOutput:
        properties, compression = self._properties, None
        name = "mapreduce.output.fileoutputformat.compress"
        if properties.is_on(name, False):
            given = properties.get(f"{name}.codec", "DefaultCodec")
            compression = _CODECS[_hadoop_class(f"{name}.codec", given, _CODECS)]
        separator = properties.separator("mapreduce.output.textoutputformat.separator")
        return TextOutput(b"" if self._prints_whole_lines else separator, compression)
