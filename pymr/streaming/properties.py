"""A job's Hadoop properties: their older names, their types, and those that are refused."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from pymr.errors import UsageError
from pymr.streaming.flags import Flags, unsupported

#: Each older name, with today's.
RENAMED = {
    "fs.default.name": "fs.defaultFS",
    "dfs.block.size": "dfs.blocksize",
    "key.value.separator.in.input.line": (
        "mapreduce.input.keyvaluelinerecordreader.key.value.separator"
    ),
    "map.input.file": "mapreduce.map.input.file",
    "map.input.length": "mapreduce.map.input.length",
    "map.input.start": "mapreduce.map.input.start",
    "map.output.key.field.separator": "mapreduce.map.output.key.field.separator",
    "mapred.cache.archives": "mapreduce.job.cache.archives",
    "mapred.cache.files": "mapreduce.job.cache.files",
    "mapred.input.dir": "mapreduce.input.fileinputformat.inputdir",
    "mapred.job.id": "mapreduce.job.id",
    "mapred.job.name": "mapreduce.job.name",
    "mapred.line.input.format.linespermap": "mapreduce.input.lineinputformat.linespermap",
    "mapred.linerecordreader.maxlength": "mapreduce.input.linerecordreader.line.maxlength",
    "mapred.map.child.env": "mapreduce.map.env",
    "mapred.map.max.attempts": "mapreduce.map.maxattempts",
    "mapred.map.tasks": "mapreduce.job.maps",
    "mapred.min.split.size": "mapreduce.input.fileinputformat.split.minsize",
    "mapred.output.compress": "mapreduce.output.fileoutputformat.compress",
    "mapred.output.compression.codec": "mapreduce.output.fileoutputformat.compress.codec",
    "mapred.output.dir": "mapreduce.output.fileoutputformat.outputdir",
    "mapred.output.key.comparator.class": "mapreduce.job.output.key.comparator.class",
    "mapred.reduce.child.env": "mapreduce.reduce.env",
    "mapred.reduce.max.attempts": "mapreduce.reduce.maxattempts",
    "mapred.reduce.tasks": "mapreduce.job.reduces",
    "mapred.skip.map.max.skip.records": "mapreduce.map.skip.maxrecords",
    "mapred.skip.reduce.max.skip.groups": "mapreduce.reduce.skip.maxgroups",
    "mapred.task.id": "mapreduce.task.attempt.id",
    "mapred.task.is.map": "mapreduce.task.ismap",
    "mapred.task.partition": "mapreduce.task.partition",
    "mapred.task.timeout": "mapreduce.task.timeout",
    "mapred.text.key.comparator.options": "mapreduce.partition.keycomparator.options",
    "mapred.text.key.partitioner.options": "mapreduce.partition.keypartitioner.options",
    "mapred.textoutputformat.separator": "mapreduce.output.textoutputformat.separator",
    "mapred.tip.id": "mapreduce.task.id",
    "mapred.work.output.dir": "mapreduce.task.output.dir",
}
# What would change the result, with the one value that does not.
_REFUSED = {
    "aggregate.max.num.unique.values": None,
    "mapreduce.fileoutputcommitter.marksuccessfuljobs": "true",
    "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs": "false",
    "mapreduce.input.fileinputformat.inputdir": None,
    "mapreduce.input.linerecordreader.line.maxlength": None,
    "mapreduce.map.skip.maxrecords": "0",
    "mapreduce.reduce.skip.maxgroups": "0",
    "stream.map.input": "text",
    "stream.reduce.input": "text",
    "textinputformat.record.delimiter": None,
}
# Java classes that take part in a job's logic.
_JAVA_CLASS = re.compile(
    r"(mapred|mapreduce|stream)\..*"
    r"(mapper|map|runner|reducer?|combiner?|partitioner|comparator|groupfn|format|[fF]ilter|key"
    r"|value|resolver|committer)\.class"
)
_CLASSES_READ = ("mapred.partitioner.class", "mapreduce.job.output.key.comparator.class")


class Properties(dict[str, str]):
    """By today's names. As in Hadoop, an empty value is no value."""

    @classmethod
    def of(cls, flags: Flags) -> "Properties":
        given = [each for path in flags.all("additionalconfspec", "conf") for each in _read(path)]
        given += [("fs.defaultFS", url) for url in flags.all("fs", "dfs")]
        given += flags.assignments("D") + flags.assignments("jobconf")
        given += [("mapreduce.job.reduces", count) for count in flags.all("numReduceTasks")[:1]]
        values = {RENAMED.get(name, name): value for name, value in given}
        if any("${" in value for value in values.values()):
            from pymr.storage import hadoop_conf

            values = hadoop_conf.expanded(values)
        for name, _ in given:
            _check(name, values[RENAMED.get(name, name)])
        return cls({name: value for name, value in values.items() if value})

    def number(self, name: str, default: int, least: int = 0) -> int:
        text = self.get(name, str(default)).strip()
        if not re.fullmatch(r"[-+]?[0-9]+", text) or int(text) < least:
            raise UsageError(f"{name}={text} must be a whole number of {least} or more")
        return int(text)

    def is_on(self, name: str, default: bool) -> bool:
        """Hadoop takes anything but true and false as the default."""
        return {"true": True, "false": False}.get(self.get(name, "").strip().lower(), default)

    def separator(self, name: str) -> bytes:
        return os.fsencode(self.get(name, "\t"))


def _read(path: str) -> list[tuple[str, str]]:
    from pymr.storage import hadoop_conf

    if not os.path.isfile(path):
        raise UsageError(f"the -conf file {path} does not exist")
    return [(name, value) for name, value, _ in hadoop_conf.read_file(Path(path))]


def _check(written: str, value: str) -> None:
    name, value = RENAMED.get(written, written), value.strip(" ")
    names_class = _JAVA_CLASS.fullmatch(name) and name not in _CLASSES_READ
    if value and (
        (names_class and value != "org.apache.hadoop.io.Text")
        or (name in _REFUSED and value.lower() != _REFUSED[name])
    ):
        raise unsupported(f"the property {written}={value}")


def as_variables(properties: Mapping[str, str]) -> dict[str, str]:
    """Properties as a command finds them in its environment, under their older names too."""
    older = {old: properties[new] for old, new in RENAMED.items() if new in properties}
    return {
        re.sub("[^0-9A-Za-z]", "_", name): text for name, text in {**properties, **older}.items()
    }
