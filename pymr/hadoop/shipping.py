"""How a program reaches the nodes: as a pack, or as source for a Python that is there."""

import io
import json
import os
import shlex
import sys
import zipfile
from collections.abc import Iterable
from typing import NamedTuple

from pymr.errors import UsageError
from pymr.frozen import IS_PACK
from pymr.hadoop.imports import needs_of
from pymr.hadoop.plan import LINES, MODULES, PROGRAM, versions
from pymr.hadoop.staging import Staging
from pymr.packing import EXECUTABLE, Label, pack_for, read_label
from pymr.storage import hadoop_conf
from pymr.tasks.program import Program

_NODE = "pymr.hadoop.node"
SCRIPT = "task.sh"
#: Its arguments are "map" or "reduce", and the folder of failures. A task that could not even start
#: has only its stderr to show, and the container's own Hadoop to bring that back.
TASK_SCRIPT = """\
export HADOOP_USER_NAME={user} PYTHONHASHSEED=0 TMPDIR="$PWD/tmp"
mkdir -p "$TMPDIR"
log="$TMPDIR/$mapreduce_task_attempt_id"
platform={platform}
if [ -z "$platform" ] || [ "$platform" = "$(uname -sm)" ]; then
    {command} "$1" {versions} "$log" 3>&2 2>"$log"
else
    echo "the pack is for $platform, and the node is $(uname -sm)" >"$log"; false
fi
status=$?
if [ -s "$log" ] && [ $status -ne 137 ] && [ $status -ne 143 ]; then
    cat "$log" >&2
    "$JAVA_HOME/bin/java" -Xmx128m org.apache.hadoop.fs.FsShell \\
        -put - "$2/$mapreduce_task_attempt_id.start" <"$log" >&2
fi
exit $status
"""
_USE_PYTHON = "Give Yarn(python=...) (--python), a Python on the nodes that has pymr"


class Shipment(NamedTuple):
    """The URLs of what every container gets in its working folder."""

    files: list[str]
    archives: list[str]


def _check(label: Label) -> None:
    if not label.platform.startswith("Linux"):
        raise UsageError(f"a pack made on {label.platform} cannot run on Linux. {_USE_PYTHON}")
    if versions(label) != versions():
        raise UsageError(f"the job needs {versions()}, and the pack has {versions(label)}")


def _zipped(sources: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, source in sources.items():
            archive.writestr(name, source)
    return stream.getvalue()


def ship(
    staging: Staging,
    program: Program,
    code: bytes,
    pack: str | None,
    python: str | None,
    libraries: Iterable[str],
) -> Shipment:
    """`libraries` are modules that the nodes need beside the ones that the program imports."""
    needs = needs_of(program)
    shipment = Shipment([], [])
    platform = ""
    if python:
        command = [python, "-P", "-m", _NODE]
    else:
        pack = pack or (sys.executable if IS_PACK else None)
        _check(label := read_label(pack) if pack else Label.here())
        if pack:
            shipment.files.append(staging.upload(executable := "pack", pack))
        else:
            # YARN unpacks an archive once for each node, where one file would be for each task.
            archive = pack_for({*needs.libraries, *libraries})
            shipment.archives.append(staging.upload("pack.tar.gz", archive))
            executable = f"pack.tar.gz/{EXECUTABLE}"
        command, platform = [f"./{executable}", "--pymr-module", _NODE], label.platform
    script = TASK_SCRIPT.format(
        user=shlex.quote(hadoop_conf.user_name()),
        platform=shlex.quote(platform),
        command=shlex.join(command),
        versions=shlex.quote(versions()),
    )
    contents = {SCRIPT: os.fsencode(script), PROGRAM: code}
    modules = _zipped({**needs.sources, LINES: json.dumps(needs.lines).encode()})
    shipment.archives.append(staging.write(MODULES, modules))
    shipment.files.extend(staging.write(name, content) for name, content in contents.items())
    return shipment
