"""What this process may use of the machine: cores, memory and a place for spills."""

import contextlib
import math
import os
from collections.abc import Iterator


def _read(path: str) -> str:
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        return file.read()
    return ""


def _cgroup_folders(controller: str, root: str) -> Iterator[str]:
    """This process's cgroup and those above it, in version 1 and version 2."""
    for line in _read(f"{root}/proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            steps = path.rstrip("/").split("/")
            mount = f"{root}/sys/fs/cgroup/{controller if controllers else ''}"
            # In a container the path may be the host's, and then only the mount's top exists.
            yield from (mount + "/".join(steps[: depth + 1]) for depth in range(len(steps)))


def usable_cores(root: str = "") -> int:
    cores = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    for folder in _cgroup_folders("cpu", root):
        files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        words = " ".join(_read(f"{folder}/{name}") for name in files).split()
        if len(words) == 2 and words[0].isdigit():
            cores = min(cores, math.ceil(int(words[0]) / int(words[1])))
    return max(1, cores)


def usable_memory(root: str = "") -> int:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for folder in _cgroup_folders("memory", root):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            if (limit := _read(f"{folder}/{name}").strip()).isdigit():
                memory = min(memory, int(limit))
    return memory


def _is_in_memory(folder: str) -> bool:
    path = os.path.realpath(folder) + "/"
    mounts = [line.split()[1:3] for line in _read("/proc/mounts").splitlines()]
    above = [mount for mount in reversed(mounts) if path.startswith(mount[0].rstrip("/") + "/")]
    return bool(above) and max(above, key=lambda mount: len(mount[0]))[1] in ("tmpfs", "ramfs")


def default_scratch() -> str:
    """A temporary folder on disk, since spills on tmpfs would take the memory they should save."""
    folders = (os.environ.get("TMPDIR", ""), "/tmp", "/var/tmp")
    writable = [folder for folder in folders if os.access(folder, os.W_OK | os.X_OK)] or ["."]
    return next((folder for folder in writable if not _is_in_memory(folder)), writable[0])
