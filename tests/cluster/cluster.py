"""Starts, enters and stops a cluster.

Hadoop's shuffle port and its application masters listen on every interface, so the cluster gets
a network of its own. It gets its own process tree too, so that stopping it leaves nothing behind.
Both need root, or `unshare --map-root-user`.
"""

import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import psutil

from tests.cluster import settings
from tests.cluster.daemons import fetch, namenode_bean

CHECKOUT = Path(__file__).resolve().parents[2]
UNSHARE = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]


def _join(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
        raise OSError(ctypes.get_errno(), "cannot enter the cluster's namespace")


class Cluster:
    """The cluster whose state is in `home`: by default $PYMR_TEST_CLUSTER, or under .cache."""

    def __init__(self, home: str | Path | None = None) -> None:
        default = CHECKOUT / ".cache" / "hadoop" / "cluster"
        self.home = Path(home or os.environ.get("PYMR_TEST_CLUSTER") or default).resolve()
        self.conf_dir = self.home / "conf"
        self.environment = {
            "HADOOP_CONF_DIR": str(self.conf_dir),
            "PATH": f"{self.home / 'bin'}:{os.environ['PATH']}",
        }

    def process(self) -> psutil.Process | None:
        """The process that holds the namespaces, if the cluster is up."""
        with contextlib.suppress(FileNotFoundError, psutil.NoSuchProcess):
            process = psutil.Process(int((self.home / "pid").read_text()))
            if process.cmdline()[-1:] == [str(self.home)]:
                return process
        return None

    def start(self) -> None:
        """Start with an empty HDFS, and wait until jobs can run."""
        if self.process():
            raise RuntimeError(f"the cluster in {self.home} is running already")
        if (self.conf_dir / "capacity-scheduler.xml").exists() and (self.home / "pid").exists():
            shutil.rmtree(self.home)
        settings.write_home(self.home)
        log = self.home / "logs" / "start.log"
        with open(log, "wb") as output:
            holder = subprocess.Popen(
                [*UNSHARE, sys.executable, "-m", "tests.cluster.daemons", self.home],
                cwd=CHECKOUT,
                # Containers inherit this, so they find neither this Python nor its packages.
                env={
                    "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
                    "LANG": "C.UTF-8",
                    "JAVA_HOME": str(settings.java_home()),
                    "HADOOP_COMMON_HOME": str(self.home),
                    "HADOOP_CONF_DIR": str(self.conf_dir),
                },
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        (self.home / "pid").write_text(str(holder.pid))
        try:
            while not (self.home / "ready").exists():
                if holder.poll() is not None:
                    raise RuntimeError(f"the cluster did not start:\n{log.read_text()}")
                time.sleep(0.2)
        except BaseException:
            holder.kill()
            raise

    def stop(self) -> None:
        """End every process of the cluster. Its logs stay until the next start."""
        if holder := self.process():
            inside = holder.children(recursive=True)
            holder.kill()
            psutil.wait_procs([holder, *inside], timeout=10)

    @contextlib.contextmanager
    def entered(self) -> Iterator["Cluster"]:
        """Put this thread, and the threads and programs it starts, on the cluster's network."""
        holder = self.process()
        if not holder:
            raise RuntimeError(f"no cluster is running in {self.home}")
        with contextlib.ExitStack() as stack:
            for kind in ("net", "uts"):
                outside = stack.enter_context(open(f"/proc/thread-self/ns/{kind}"))
                with open(f"/proc/{holder.pid}/ns/{kind}") as inside:
                    _join(inside.fileno())
                stack.callback(_join, outside.fileno())
            stack.enter_context(mock.patch.dict(os.environ, self.environment))
            yield self

    @contextlib.contextmanager
    def running(self) -> Iterator["Cluster"]:
        """Enter the cluster. One that was not up is started first, and stopped afterwards."""
        with contextlib.ExitStack() as stack:
            if not self.process():
                self.start()
                stack.callback(self.stop)
            yield stack.enter_context(self.entered())

    def processes(self, argument: str) -> list[psutil.Process]:
        """The cluster's processes that were given this argument."""
        found = []
        for process in self.process().children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if argument in process.cmdline():
                    found.append(process)
        return found

    def applications(self) -> list[dict]:
        found = fetch(f"{settings.RESOURCE_MANAGER}/ws/v1/cluster/apps")["apps"]
        apps = found["app"] if found else []
        return apps if isinstance(apps, list) else [apps]

    def active_namenode(self) -> str:
        states = {
            namenode_bean(name, "NameNodeStatus")["State"]: name for name in settings.NAMENODES
        }
        return states["active"]

    def fail_over(self) -> None:
        """Kill the active NameNode and promote the other. The dead one returns as a standby."""
        active = self.active_namenode()
        (standby,) = settings.NAMENODES.keys() - {active}
        (victim,) = self.processes(f"-Ddaemon={active}")
        victim.kill()
        promote = ["hdfs", "haadmin", "-transitionToActive", "--forceactive", standby]
        subprocess.run(promote, check=True, capture_output=True)
        for _ in range(600):
            with contextlib.suppress(OSError, LookupError, ValueError):
                state = namenode_bean(active, "FSNamesystemState")
                if state["NumLiveDataNodes"] and state["FSState"] == "Operational":
                    return
            time.sleep(0.2)
        raise RuntimeError(f"{active} did not come back")
