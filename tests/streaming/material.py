"""The inputs and the scripts that the cases use."""

import bz2
import gzip
import io
import random
import tarfile
import zipfile
import zlib

SCRIPTS = {
    "bin/words.py": """#!/usr/bin/env python3
import sys

for line in sys.stdin.buffer:
    sys.stderr.write("reporter:counter:Words,Lines,1\\n")
    sys.stdout.buffer.writelines(word + b"\\t1\\n" for word in line.split())
""",
    "bin/words": """#!/bin/sh
awk '{ for (i = 1; i <= NF; i++) print $i "\\t1" }'
""",
    "bin/add": """#!/bin/sh
awk -F '\\t' '{ n = $NF; sub(/\\t[^\\t]*$/, "") }
    NR > 1 && $0 != key { print key "\\t" sum; sum = 0 }
    { key = $0 ""; sum += n }
    END { if (NR) print key "\\t" sum }'
""",
    "bin/report": """#!/bin/sh
cat
{
    echo 'reporter:status:half way'
    echo 'reporter:counter:Group one,With spaces ,5'
    printf 'reporter:counter: Trimmed,Crlf,+2 \\r\\n'
    echo 'reporter:counter:Group one,Negative,-7'
    echo 'reporter:counter:Group one,Trailing comma,1,'
    echo 'reporter:counter:Bad,Too,many,1'
    echo 'reporter:counter:Bad,Not a number,1.5'
    echo 'reporter:counter:Bad,Space, 1'
    echo ' reporter:counter:Bad,Indented,1'
    echo 'note:counter:Other prefix,Seen,3'
    printf 'reporter:counter:Group one,No line end,4'
} >&2
""",
    "bin/where": """#!/bin/sh
echo "${mapreduce_map_input_file##*/} ${map_input_file%%/*} $mapreduce_task_partition" \\
    "$mapreduce_map_input_start+$mapreduce_map_input_length $mapreduce_task_ismap" \\
    "$mapreduce_job_reduces $mapred_task_partition ${mapreduce_task_attempt_id#attempt_*_*_}" \\
    "$COLOUR $my_own_setting $(wc -l)"
""",
    "bin/no-first-line": "tr a-z A-Z\n",
    "bin/figures": """#!/bin/sh
awk -F '\\t' '{
    print "LongValueSum:" $1 "\\t" $2; print "longvaluemax:max " $1 "\\t" $2
    print "LongValueMin:min\\t" $2; print "DoubleValueSum:" $1 "\\t" $2 ".25"
    print "DoubleValueSum:huge\\t" $2 "e9"; print "DoubleValueSum:tiny " NR "\\t" $2 "e-6"
    print "StringValueMax:last\\t" $1; print "StringValueMin:first:of all\\t" $1
    print "UniqValueCount:" $1 "\\t" $4; print "ValueHistogram:all\\t" $4
    print "ValueHistogram:weighted\\t" $1 "\\t" NR }'
""",
    "bin/bytes": r"""#!/bin/sh
cat >/dev/null
printf '\357\273\277bom\tkept\ncr\rcrlf\t1\r\n\r\n\n\tno key\nnul\0\1\t\377\ntwo\t\ttabs\nno end'
""",
}
WORDS = [
    "ant",
    "Bee",
    "cat",
    "dog",
    "eel",
    "été",
    "fox",
    "gnu",
    "熊猫",
    "😀",
    "ｚ",
    "a",
    "ab",
    "x-y",
]
NUMBERS = ["0", "1", "9", "10", "-1", "-9", "-10", "1.5", "1.25", "-1.5", "-1.25", "0.001", "100"]


def _text(chance, count):
    lines = (" ".join(chance.choices(WORDS, k=chance.randrange(8))) for _ in range(count))
    return "".join(f"{line}\n" for line in lines).encode()


def _table(chance, count):
    return "".join(
        f"{chance.choice(WORDS)}\t{chance.randrange(-50, 200)}\t{chance.choice(NUMBERS)}"
        f"\t{chance.choice('pqrstu')}\n"
        for _ in range(count)
    ).encode()


def _archives():
    tarred, zipped, script = io.BytesIO(), io.BytesIO(), SCRIPTS["bin/words"].encode()
    with tarfile.open(fileobj=tarred, mode="w:gz") as archive:
        member = tarfile.TarInfo("deep/words")
        member.size, member.mode = len(script), 0o755
        archive.addfile(member, io.BytesIO(script))
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("add", SCRIPTS["bin/add"])
    return {"side/tools.tgz": tarred.getvalue(), "side/more.zip": zipped.getvalue()}


def write_material(folder):
    chance = random.Random(7)
    addresses = (".".join(str(chance.randrange(1, 13)) for _ in range(4)) for _ in range(300))
    files = {
        "books/a.txt": _text(chance, 60),
        "books/b.txt": _text(chance, 200),
        "books/c.txt": _text(chance, 120),
        "books/_skipped": b"never read\n",
        "packed/a.gz": gzip.compress(_text(chance, 50)) + gzip.compress(_text(chance, 50)),
        "packed/b.bz2": bz2.compress(_text(chance, 50)),
        "packed/c.deflate": zlib.compress(_text(chance, 50)),
        "table": _table(chance, 400),
        "addresses": "\n".join(addresses).encode(),
        "even": b"".join(b"%09d\n" % number for number in range(100)),
        "odd": b"\xef\xbb\xbfbom\r\n\ncr\rlatin \xe9\t\xff\nnul\0\x01\tv\n\ttab\nk\tv\tw\nno end",
        "empty": b"",
        "side/keep": b"cat\ndog\n",
        "side/job.xml": b"<configuration><property><name>mapred.reduce.tasks</name><value>2</value>"
        b"</property><property><name>stream.map.output.field.separator</name><value> </value>"
        b"</property></configuration>",
        **_archives(),
        **{name: text.encode() for name, text in SCRIPTS.items()},
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        (folder / name).chmod(0o755 if name in SCRIPTS else 0o644)
