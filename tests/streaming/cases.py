"""Command lines on which pymr must agree with Hadoop Streaming, and how the two are compared."""

import bz2
import gzip
import hashlib
import re
import shlex
import zlib
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from pymr.tasks.counters import BUILT_IN_GROUPS

#: What Hadoop gave. `python -m tests.cluster.streaming_jar` writes it anew.
RECORDED = Path(__file__).with_name("recorded.json")
LIB = "org.apache.hadoop.mapred.lib"
BY_FIELDS = f"-partitioner {LIB}.KeyFieldBasedPartitioner"
COMPARED = (
    "-D mapreduce.job.output.key.comparator.class="
    "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator"
)
ORDER = f"{COMPARED} -D mapreduce.partition.keycomparator.options"
PARTS = "-D mapreduce.partition.keypartitioner.options"
KEY_FIELDS = "-D stream.num.map.output.key.fields"
DOTS = "-D stream.map.output.field.separator=. -D mapreduce.map.output.key.field.separator=."
COMPRESS = "-D mapreduce.output.fileoutputformat.compress"
CODECS = "org.apache.hadoop.io.compress"
COUNT = "-mapper bin/words -reducer bin/add"
FIRST_FIELD = rb"[^\t]*"


class Case(NamedTuple):
    line: str
    #: Matches what orders a line. Hadoop leaves open the order of neighbours that agree in it.
    ordered_by: bytes = rb".*"

    @property
    def arguments(self):
        return [*shlex.split(self.line), "-output", "out"]


CASES = {
    "word count": Case("-input books -mapper bin/words.py -reducer bin/add"),
    "several reducers": Case(f"-input books {COUNT} -numReduceTasks 5"),
    "combiner": Case(f"-Dmapreduce.job.reduces=3 -input books {COUNT} -combiner bin/add"),
    "combiner on two key fields": Case(
        f"{KEY_FIELDS}=2 -input table -mapper \"awk '{{ print $1 FS $4 FS $2 }}' FS=\\t\" "
        "-combiner bin/add -reducer bin/add -numReduceTasks 3"
    ),
    "globs, commas and repeats": Case(
        f"-input 'books/[ab]*,books/c.txt' -input 'books/{{a,z}}.txt' 'books/[^a].txt' {COUNT}"
    ),
    "compressed inputs": Case(f"-input packed -input empty {COUNT} -numReduceTasks 2"),
    "odd bytes in": Case("-input odd -mapper cat -reducer cat -numReduceTasks 3", FIRST_FIELD),
    "odd bytes out": Case("-input odd -mapper bin/bytes -reducer cat", FIRST_FIELD),
    "odd bytes from a reducer": Case("-input odd -mapper cat -reducer bin/bytes"),
    "map only": Case("-input books -input empty -mapper bin/no-first-line -reducer NONE"),
    "splits": Case("-D fs.local.block.size=160 -input even -mapper cat -numReduceTasks 0"),
    "least split size": Case(
        "-D fs.local.block.size=100 -D mapred.min.split.size=475 "
        "-input even -mapper bin/where -reducer NONE"
    ),
    "environment": Case(
        "-D my.own-setting=${my.part}s -D my.part=egg -input books -mapper bin/where "
        "-cmdenv COLOUR=a=b -reducer NONE"
    ),
    "reducer's environment": Case(
        "-input table -mapper cat -reducer bin/where -numReduceTasks 3 -cmdenv COLOUR=red"
    ),
    "counters": Case("-input books -mapper bin/report -reducer bin/report -numReduceTasks 2"),
    "reporter prefix": Case(
        "-D stream.stderr.reporter.prefix=note: -input odd -mapper bin/report", FIRST_FIELD
    ),
    "reducers with no input": Case(
        "-input side/keep -mapper cat -numReduceTasks 6 "
        "-reducer \"sh -c 'wc -l; echo reporter:counter:Ran,Reducers,1 >&2'\""
    ),
    "no reducer": Case("-input table -mapper cat -numReduceTasks 2", FIRST_FIELD),
    "identity classes": Case(
        f"-input even -mapper {LIB}.IdentityMapper -reducer {LIB}.IdentityReducer -numReduceTasks 3"
    ),
    "no mapper": Case("-input odd -reducer NONE"),
    "key-value input": Case(
        "-D key.value.separator.in.input.line=. -D stream.map.input.field.separator=:: "
        "-input addresses -inputformat KeyValueTextInputFormat -mapper cat -reducer NONE"
    ),
    "key-value input, no mapper": Case(
        "-input table -inputformat org.apache.hadoop.mapred.KeyValueTextInputFormat "
        "-reducer cat -numReduceTasks 2",
        FIRST_FIELD,
    ),
    "offsets as keys": Case("-D stream.map.input.ignoreKey=false -input odd -mapper cat"),
    "lines per split": Case(
        "-D mapreduce.input.lineinputformat.linespermap=70 -input books/b.txt "
        f"-inputformat {LIB}.NLineInputFormat -mapper cat -reducer NONE"
    ),
    "separators": Case(
        f"-D stream.map.output.field.separator=. {KEY_FIELDS}=4 "
        "-D stream.reduce.input.field.separator=-- -D stream.reduce.output.field.separator=. "
        "-D stream.num.reduce.output.key.fields=2 -D mapred.textoutputformat.separator=→ "
        "-input addresses -mapper cat -reducer cat -numReduceTasks 2"
    ),
    "empty separator": Case("-D mapred.textoutputformat.separator= -input even -mapper cat"),
    "whole lines out": Case(
        "-D stream.reduce.output=keyonlytext -input books -mapper bin/words -reducer 'cut -f1'"
    ),
    "secondary sort": Case(
        f"{KEY_FIELDS}=4 {PARTS}=-k1,1 {ORDER}='-k1,1 -k2,2nr -k3,3n -k4r' "
        f"-input table -mapper cat -reducer cat {BY_FIELDS} -numReduceTasks 4"
    ),
    "older spellings": Case(
        f"-input addresses -mapper cat -reducer cat {BY_FIELDS} -jobconf mapred.reduce.tasks=3 "
        "-jobconf stream.map.output.field.separator=. -jobconf stream.num.map.output.key.fields=4 "
        "-jobconf map.output.key.field.separator=. -jobconf num.key.fields.for.partition=2 "
        f"-jobconf mapred.output.key.comparator.class={LIB}.KeyFieldBasedComparator "
        "-jobconf 'mapred.text.key.comparator.options=-nr -k 4,4 -k3,3n -k2,2r -k1,1'"
    ),
    "tied fields": Case(
        f"{DOTS} {KEY_FIELDS}=4 {ORDER}=-k1,1nr -input addresses -mapper cat -reducer cat "
        "-numReduceTasks 2",
        rb"\d+",
    ),
    "character positions": Case(
        f"{PARTS}='-k1.8,1.8 -k3 -k1.9' {ORDER}='-k1.9,1.9r -k1.2,1.8n' -input even -mapper cat "
        f"{BY_FIELDS} -numReduceTasks 4"
    ),
    "decimals in reverse": Case(f"{ORDER}=-nr -input table -mapper 'cut -f3' -reducer 'uniq -c'"),
    "partitioner with no options": Case(f"-input books {COUNT} {BY_FIELDS} -numReduceTasks 7"),
    "partitioner on odd bytes": Case(
        f"{PARTS}=-k1,1 -input odd -mapper cat {BY_FIELDS} -numReduceTasks 5", FIRST_FIELD
    ),
    "long field separator": Case(
        f"-D map.output.key.field.separator=:: {PARTS}=-k2,3 -input addresses "
        f"-mapper 'sed s/[.]/::/g' {BY_FIELDS} -numReduceTasks 3"
    ),
    "aggregate": Case("-input table -mapper bin/figures -reducer aggregate -numReduceTasks 2"),
    "gzip": Case(
        f"{COMPRESS}=true {COMPRESS}.codec={CODECS}.GzipCodec -input books {COUNT} "
        "-numReduceTasks 2"
    ),
    "bzip2": Case(
        f"-D mapred.output.compress=true -D mapred.output.compression.codec={CODECS}.BZip2Codec "
        "-input books -mapper cat -reducer NONE"
    ),
    "default codec": Case(f"{COMPRESS}=true -input books {COUNT}"),
    "shipped files": Case(
        "-files side/keep#wanted,bin/add -input books -mapper 'grep -o -F -f wanted' "
        "-reducer 'uniq -c'"
    ),
    "shipped the old way": Case(
        "-input books -file bin/words bin/add -mapper bin/words -reducer ./add"
    ),
    "archives": Case(
        "-archives side/tools.tgz#tools,side/more.zip -input books -mapper tools/deep/words "
        "-reducer 'sh more.zip/add'"
    ),
    "conf file and tuning": Case(
        "-conf side/job.xml -D mapreduce.map.memory.mb=4096 -D mapreduce.job.queuename=etl "
        "-D mapreduce.map.output.compress=true -input books/a.txt -mapper '\"sort -u\"' -verbose",
        FIRST_FIELD,
    ),
    "quotes in a command": Case(
        """-input side/keep -reducer NONE -mapper 'printf %s|\\n a"b c"d  "" $HOME * "e'"""
    ),
    "exit status ignored": Case(
        "-D stream.non.zero.exit.is.failure=false -input books -mapper 'grep -c absent'"
    ),
    "failing mapper": Case("-input books -mapper 'grep absent'"),
    "missing program": Case("-input books -mapper absent"),
    "missing input": Case("-input absent -mapper cat"),
    "glob with no match": Case("-input 'absent*' -mapper cat"),
    "missing shipped file": Case("-files absent -input books -mapper cat"),
    "offsets into a reducer": Case("-input books -reducer cat"),
    "stray argument": Case("-input books -mapper python3 mapper.py"),
}

_UNPACK = {".gz": gzip.decompress, ".bz2": bz2.decompress, ".deflate": zlib.decompress}
_RECORD_COUNTS = ("Map input records", "Map output records", "Reduce output records")


def _summary(part, ordered_by):
    lines = _UNPACK.get(part.suffix, bytes)(part.read_bytes()).split(b"\n")
    neighbours = groupby(lines[:-1], lambda line: re.match(ordered_by, line)[0])
    settled = [line for _, tied in neighbours for line in sorted(tied)] + lines[-1:]
    digest = hashlib.sha256(b"\n".join(settled)).hexdigest()
    return f"{len(lines) - 1} lines, {digest[:16]}"


def counters_in(log):
    """The user's counters and the counts of records, from either program's stderr."""
    found = {}
    report = log.partition("Counters: ")[2]
    for group, lines in re.findall(r"^\t(\S.*)\n((?:\t\t.*\n)+)", report, re.MULTILINE):
        is_users = group.strip() not in (*BUILT_IN_GROUPS, "Shuffle Errors")
        for name, amount in re.findall(r"\t\t(.*)=(.*)", lines):
            if is_users or name in _RECORD_COUNTS:
                found[f"{group}: {name}"] = int(amount)
    return found


def outcome(case, process, output):
    if process.returncode:
        return {"status": process.returncode}
    return {
        "status": 0,
        "files": {path.name: _summary(path, case.ordered_by) for path in output.glob("[!.]*")},
        "counters": counters_in(process.stderr),
    }
