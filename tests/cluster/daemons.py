"""The first process inside the cluster's namespaces: starts the daemons and keeps them up."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

from tests.cluster.settings import LIGHT, NAMENODES, QUICK, RESOURCE_MANAGER, java

START_SECONDS = 240
HISTORY = "/tmp/hadoop-yarn/staging/history"


def fetch(url: str) -> dict:
    request = urllib.request.Request(f"http://{url}", headers={"Accept": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)


def namenode_bean(name: str, bean: str) -> dict:
    query = f"Hadoop:service=NameNode,name={bean}"
    return fetch(f"localhost:{NAMENODES[name][1]}/jmx?qry={query}")["beans"][0]


class Daemons:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.running: dict[int, tuple[str, subprocess.Popen]] = {}

    def spawn(self, name: str, main: str, *arguments: str, flags=QUICK) -> subprocess.Popen:
        jvm = java(self.home, ["-Xmx512m", f"-Ddaemon={name}", *flags])
        return self.log(name, [*jvm, f"org.apache.hadoop.{main}", *arguments])

    def log(self, name: str, command: list[str]) -> subprocess.Popen:
        with open(self.home / "logs" / f"{name}.log", "ab") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log)
        self.running[process.pid] = name, process
        return process

    def namenode(self, name: str, *arguments: str) -> subprocess.Popen:
        return self.spawn(
            name,
            "hdfs.server.namenode.NameNode",
            f"-Ddfs.ha.namenode.id={name}",
            f"-Ddfs.namenode.name.dir={(self.home / 'data' / name).as_uri()}",
            *arguments,
        )

    def finish(self, process: subprocess.Popen) -> None:
        if process.wait() == 0:
            del self.running[process.pid]
        self.check()

    def check(self) -> None:
        for name, process in self.running.values():
            if process.poll() is not None:
                sys.exit(f"{name} ended early: see {self.home / 'logs' / name}.log")

    def until(self, what: str, ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            self.check()
            try:
                if ready():
                    return
            except (OSError, LookupError, ValueError):
                pass  # It is not listening yet.
            time.sleep(0.2)
        sys.exit(f"{what} did not start: see {self.home / 'logs'}")

    def start(self) -> None:
        first, second = NAMENODES
        self.spawn("resourcemanager", "yarn.server.resourcemanager.ResourceManager")
        self.finish(self.namenode(first, "-format", "-nonInteractive"))
        self.namenode(first)
        self.until(first, lambda: namenode_bean(first, "NameNodeStatus")["State"] == "standby")
        self.spawn("nodemanager", "yarn.server.nodemanager.NodeManager")
        self.finish(self.namenode(second, "-bootstrapStandby", "-nonInteractive"))
        self.namenode(second)
        self.spawn("datanode", "hdfs.server.datanode.DataNode", flags=LIGHT)
        for name in NAMENODES:
            self.until(
                name, lambda n=name: namenode_bean(n, "FSNamesystemState")["NumLiveDataNodes"]
            )
        self.finish(self.spawn("setup", "hdfs.tools.DFSHAAdmin", "-transitionToActive", first))
        self.finish(self.spawn("setup", "fs.FsShell", "-mkdir", "-p", "/user", HISTORY))
        self.finish(self.spawn("setup", "fs.FsShell", "-chmod", "-R", "1777", "/tmp", "/user"))
        self.spawn("historyserver", "mapreduce.v2.hs.JobHistoryServer")
        metrics = f"{RESOURCE_MANAGER}/ws/v1/cluster/metrics"
        self.until("YARN", lambda: fetch(metrics)["clusterMetrics"]["activeNodes"])
        self.until("the history server", lambda: fetch("localhost:19888/ws/v1/history/info"))

    def keep_up(self) -> None:
        """Reap orphaned containers, and restart a daemon that a test has killed."""
        while True:
            pid, _ = os.wait()
            if pid in self.running:
                name, process = self.running.pop(pid)
                self.log(name, process.args)


if __name__ == "__main__":
    socket.sethostname("localhost")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    daemons = Daemons(Path(sys.argv[1]))
    daemons.start()
    (daemons.home / "ready").touch()
    daemons.keep_up()
