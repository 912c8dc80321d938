"""Handing a Streaming job to YARN: by this machine's Hadoop client, or by one on a node."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

from pymr.errors import UsageError
from pymr.hadoop.resource_manager import ResourceManager
from pymr.hadoop.staging import Staging
from pymr.storage import hadoop_conf

#: `client` or `rest`. The default is `client` where there is one.
ROUTE = "pymr.submit"
#: A client lives for a second or two, so the optimizing compiler only slows it.
_CLIENT_FLAGS = "-Xmx384m -XX:TieredStopAtLevel=1"
_HOMES = ("HADOOP_MAPRED_HOME", "HADOOP_HOME", "HADOOP_COMMON_HOME")
#: S3's credentials reach the tasks in their plan. Hadoop would keep them in the job's history.
_FOR_TASKS_ONLY = "fs.s3a."
_NOT_XML = re.compile("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class StreamingJob(NamedTuple):
    #: Unique, and in lower case, which YARN makes of any tag.
    tag: str
    properties: Mapping[str, str]
    #: What follows `mapred streaming -conf FILE`.
    arguments: Sequence[str]

    def xml(self) -> bytes:
        tags = [*hadoop_conf.names(self.properties, "mapreduce.job.tags"), self.tag]
        root = ElementTree.Element("configuration")
        for name, value in {**self.properties, "mapreduce.job.tags": ",".join(tags)}.items():
            if name.startswith(_FOR_TASKS_ONLY):
                continue
            element = ElementTree.SubElement(root, "property")
            ElementTree.SubElement(element, "name").text = _NOT_XML.sub("\ufffd", name)
            ElementTree.SubElement(element, "value").text = _NOT_XML.sub("\ufffd", value)
        document: bytes = ElementTree.tostring(root, "utf-8")
        return document

    def command(self, program: str, conf_file: str) -> list[str]:
        return [program, "streaming", "-conf", conf_file, *self.arguments, "-background"]


class Submission(ABC):
    """A job on its way to YARN, where it appears under its tag."""

    @abstractmethod
    def start(self, job: StreamingJob) -> None: ...

    @abstractmethod
    def failure(self) -> str | None:
        """Why the job will never appear, once that is known."""

    @abstractmethod
    def close(self) -> None:
        """End whatever is still submitting."""


def choose_route(
    properties: Mapping[str, str], manager: ResourceManager, staging: Staging
) -> Submission:
    homes = [os.path.join(os.environ[name], "bin") for name in _HOMES if name in os.environ]
    mapred = shutil.which("mapred", path=os.pathsep.join([*os.get_exec_path(), *homes]))
    route = properties.get(ROUTE, "client" if mapred else "rest")
    if route == "rest":
        return ByLauncher(manager, staging)
    if route != "client":
        raise UsageError(f"{ROUTE} is either client or rest, not {route!r}")
    if not mapred:
        raise UsageError(f"{ROUTE}=client needs Hadoop's `mapred` on the PATH or in $HADOOP_HOME")
    return ByClient(mapred)


def _cause(log: str) -> str:
    """The lines of a client's log that say what went wrong."""
    errors = re.findall(r"ERROR \S+: (?:Error Launching job : )?(.*)", log)
    return "\n".join(errors) or log[-2000:].strip()


class ByClient(Submission):
    def __init__(self, mapred: str) -> None:
        self._mapred = mapred
        self._folder = tempfile.TemporaryDirectory(prefix="pymr-submit-")
        self._log = os.path.join(self._folder.name, "log")
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, job: StreamingJob) -> None:
        with open(conf_file := os.path.join(self._folder.name, "job.xml"), "wb") as stream:
            stream.write(job.xml())
        environment = {"HADOOP_CLIENT_OPTS": _CLIENT_FLAGS, **os.environ}
        if conf_dir := job.properties.get(hadoop_conf.CONF_DIR):
            environment["HADOOP_CONF_DIR"] = conf_dir
        with open(self._log, "wb") as log:
            self._process = subprocess.Popen(
                job.command(self._mapred, conf_file),
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def failure(self) -> str | None:
        if self._process is None or self._process.poll() is None:
            return None
        with open(self._log, errors="replace") as log:
            return _cause(log.read())

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        self._folder.cleanup()


def _entries(mapping: Mapping[str, Any]) -> dict[str, Any]:
    return {"entry": [{"key": key, "value": value} for key, value in mapping.items()]}


class ByLauncher(Submission):
    """Runs a node's own client as a small application, so this machine needs no Java."""

    def __init__(self, manager: ResourceManager, staging: Staging) -> None:
        self._manager, self._staging = manager, staging
        self._id = ""

    def _resource(self, name: str, content: bytes) -> dict[str, Any]:
        url = self._staging.write(name, content)
        return {
            "resource": url,
            "type": "FILE",
            "visibility": "APPLICATION",
            "size": len(content),
            "timestamp": self._staging.files.status(url).modification_time,
        }

    def start(self, job: StreamingJob) -> None:
        homes = "".join(f"${{{name}:+${name}/bin:}}" for name in _HOMES)
        script = [
            # The client must act as the user, and not with this container's tokens.
            "unset HADOOP_TOKEN_FILE_LOCATION",
            f"export HADOOP_USER_NAME={shlex.quote(hadoop_conf.user_name())}",
            f"export HADOOP_CLIENT_OPTS={shlex.quote(_CLIENT_FLAGS)}",
            f'export PATH="{homes}$PATH"',
            # YARN would call it failed if it ended by itself, so it waits to be dismissed.
            f"{shlex.join(job.command('mapred', 'job.xml'))} && sleep 60",
        ]
        files = {"job.xml": job.xml(), "launch.sh": "\n".join(script).encode()}
        resources = {name: self._resource(f"{job.tag}-{name}", files[name]) for name in files}
        application = self._manager.new_application()
        self._manager.submit(
            {
                "application-id": application,
                "application-name": f"launcher of {job.tag}",
                "application-type": "PYMR-LAUNCHER",
                "queue": job.properties.get("mapreduce.job.queuename", "default"),
                "max-app-attempts": 1,
                "resource": {"memory": 640, "vCores": 1},
                "am-container-spec": {
                    "local-resources": _entries(resources),
                    "commands": {"command": "sh launch.sh ><LOG_DIR>/stderr 2>&1"},
                },
            }
        )
        self._id = application

    def failure(self) -> str | None:
        launcher = self._manager.application(self._id)
        return _cause(launcher.diagnostics) if launcher.has_ended else None

    def close(self) -> None:
        if application := self._id:
            self._id = ""
            self._manager.kill(application, "the launcher is no longer needed")
