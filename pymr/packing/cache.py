"""The packs that are made for a cluster's nodes, kept from one run to the next."""

import fcntl
import hashlib
import logging
import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from pymr.errors import UsageError
from pymr.packing.building import build
from pymr.packing.label import Label
from pymr.packing.modules import locate, places
from pymr.packing.recipe import Recipe

_PACKS_KEPT = 4
#: A pack that was asked for more recently may still be on its way to a cluster.
_SECONDS_IN_USE = 3600


def _private_folder() -> Path:
    """Whoever can write here decides what runs on the cluster in this user's name."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pymr", "packs")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"cannot keep packs in {folder}: {error.strerror}. Set XDG_CACHE_HOME"
        ) from None
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise UsageError(f"others can write to {folder}: remove it, or set XDG_CACHE_HOME")
    return folder.absolute()


def _ingredients(libraries: list[str]) -> Iterator[Path]:
    """The files that a pack is made from. An installation's record stands for all of its files."""
    yield Path(sys.executable)
    for folder in sorted(set(sys.path)):
        yield from sorted(Path(folder).absolute().glob("*.dist-info/RECORD"))
    for place in map(Path, places(["pymr", *libraries])):
        files = sorted(place.rglob("*")) if place.is_dir() else [place]
        yield from (file for file in files if file.is_file() and file.suffix != ".pyc")


def _key(libraries: list[str]) -> str:
    files = [(file, (s := file.stat()).st_size, s.st_mtime_ns) for file in _ingredients(libraries)]
    facts = Label.here(), sys.version, libraries, files
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def _evict(folder: Path) -> None:
    packs = sorted(folder.glob("*.tar.gz"), key=os.path.getmtime, reverse=True)
    for pack in packs[_PACKS_KEPT:]:
        if pack.stat().st_mtime < time.time() - _SECONDS_IN_USE:
            pack.unlink()
    for abandoned in folder.glob(".pymr-pack-*"):
        shutil.rmtree(abandoned, ignore_errors=True)


def pack_for(modules: Iterable[str] = ()) -> str:
    """The path of a .tar.gz with pymr, the standard library and these installed modules.

    It holds no job, so editing one does not make it stale.
    """
    others = {"pymr", "hdfs_native", *sys.stdlib_module_names}
    libraries = sorted({m for m in modules if m.partition(".")[0] not in others and locate(m)})
    folder = _private_folder()
    pack = folder / f"{_key(libraries)}.tar.gz"
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not pack.exists():
            logging.getLogger("pymr").warning("Making a pack for the nodes; later runs reuse it")
            _evict(folder)
            build(pack, Recipe(modules=libraries, as_archive=True))
        pack.touch()
    return str(pack)
