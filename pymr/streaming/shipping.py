"""The folder in which commands run, with the files and archives that were shipped to it."""

import glob
import os
import shutil
from collections.abc import Iterator

from pymr.errors import UsageError
from pymr.limits import MIB
from pymr.storage import LOCAL, filesystem, is_url, shown, transfer
from pymr.storage.base import base_name
from pymr.streaming.flags import Flags
from pymr.streaming.paths import qualified
from pymr.streaming.properties import Properties

# A copy can have a run bit and imports its shipped neighbours. Larger files are data: linked.
_LARGEST_COPIED = 16 * MIB
_ARCHIVES = {".zip": "zip", ".jar": "zip", ".tar": "tar", ".tgz": "tar", ".tar.gz": "tar"}


def _listed(texts: list[str], defaults: Properties) -> Iterator[tuple[str, str]]:
    """Each `path[#name]` as its path and its name in the working folder."""
    for text in filter(None, ",".join(texts).split(",")):
        given, _, name = text.partition("#")
        path = qualified(given, defaults)
        matches = [] if is_url(path) or os.path.exists(path) else sorted(glob.glob(path))
        for match in matches or [path]:
            yield match, name or base_name(match)


def working_folder(flags: Flags, properties: Properties, private: str) -> str:
    """The caller's own folder if nothing is shipped, and otherwise a new one inside `private`."""
    folder, shipped = os.path.join(private, "work"), dict[str, str]()
    for place, local, cached, name in (
        (_place_file, ("file", "files"), "cacheFile", "mapreduce.job.cache.files"),
        (_place_archive, ("archives",), "cacheArchive", "mapreduce.job.cache.archives"),
    ):
        for path, link in (
            *_listed(flags.all(*local), Properties()),
            *_listed([*flags.all(cached), properties.get(name, "")], properties),
        ):
            if "/" in link or link in ("", ".", ".."):
                raise UsageError(f"{shown(path)} needs a plain name after #, not {link!r}")
            if shipped.setdefault(link, path) != path:
                raise UsageError(f"{shown(shipped[link])} and {shown(path)} are both named {link}")
            if os.path.lexists(target := os.path.join(folder, link)):
                continue
            os.makedirs(folder, exist_ok=True)
            try:
                place(_fetched(path, properties, os.path.join(private, str(len(shipped)))), target)
            except OSError as error:
                raise UsageError(f"cannot ship {shown(path)}: {error.strerror or error}") from None
    if not shipped:
        return os.getcwd()
    # Under Hadoop's local runner, commands also see what the caller's folder holds.
    for name in set(os.listdir()) - shipped.keys():
        os.symlink(os.path.abspath(name), os.path.join(folder, name))
    return folder


def _fetched(path: str, properties: Properties, folder: str) -> str:
    """A local path for `path`. What is remote is copied into `folder`."""
    if not is_url(path):
        return os.path.abspath(path)
    if (name := base_name(path)) == "..":  # An object may be called so.
        raise OSError(f"the name {shown(path)} leads out of its folder")
    os.makedirs(folder, exist_ok=True)
    files, copy = filesystem(path, properties), os.path.join(folder, name)
    if (entry := files.entry(path)) and entry.is_folder:
        os.makedirs(copy, exist_ok=True)
        for child in files.children(path):
            _fetched(child.path, properties, copy)
    else:
        with files.open(path) as source:
            transfer.write(LOCAL, copy, source)
        os.chmod(copy, 0o700)
    return copy


def _place_file(path: str, target: str) -> None:
    if os.path.getsize(path) > _LARGEST_COPIED or os.path.isdir(path):
        os.symlink(path, target)
    else:
        os.chmod(shutil.copyfile(path, target), 0o700)


def _place_archive(path: str, target: str) -> None:
    """As on a cluster, every file in it can be run, and any other kind of file stays as it is."""
    import tarfile
    import zipfile

    kind = next((kind for suffix, kind in _ARCHIVES.items() if path.lower().endswith(suffix)), None)
    if kind is None:
        return _place_file(path, target)
    os.mkdir(target)
    try:
        if kind == "zip":
            with zipfile.ZipFile(path) as zipped:
                zipped.extractall(target)
        else:
            with tarfile.open(path) as tarred:
                tarred.extractall(target, filter="tar")
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise OSError(f"it cannot be unpacked ({error})") from None
    # Folders too, since a read-only one could not be emptied at the end.
    os.chmod(target, 0o700)
    for parent, folders, names in os.walk(target):
        for file in [os.path.join(parent, name) for name in folders + names]:
            if not os.path.islink(file):
                os.chmod(file, 0o700)
