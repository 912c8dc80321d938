"""`pymr fs`: the everyday commands of `hdfs dfs`, with no JVM, on any remote store."""

import errno
import glob
import os
import re
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import click

from pymr.storage import Entry, filesystem, is_url, shown
from pymr.storage.base import base_name
from pymr.storage.hadoop_conf import CONF_DIR, user_name
from pymr.storage.hdfs import Hdfs
from pymr.storage.network import split_url
from pymr.storage.transfer import blocks, write_whole

Conf = Mapping[str, str]
_OTHER_NAMES = {"copyFromLocal": "put", "copyToLocal": "get"}
# Only with a comma, so that `rm -r /data/{}` cannot mean /data.
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


class _HadoopStyle(click.Group):
    """Also takes a command as `hdfs dfs` spells it, with a dash."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for index, word in enumerate(args):
            name = _OTHER_NAMES.get(word.removeprefix("-"), word.removeprefix("-"))
            if name in self.commands:
                args = [*args[:index], name, *args[index + 1 :]]
                break
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise click.ClickException(cause) from None


@click.group(cls=_HadoopStyle)
@click.option("-D", "properties", multiple=True, metavar="NAME=VALUE", help="A Hadoop property.")
@click.option("--conf-dir", help="Hadoop's site files.  [default: $HADOOP_CONF_DIR]")
@click.pass_context
def fs(context: click.Context, properties: tuple[str, ...], conf_dir: str | None) -> None:
    """Work with files on HDFS, S3 and other stores.

    A remote path with no scheme is on the default HDFS, and may be a glob. Commands may be spelled
    as for `hdfs dfs`: pymr fs -put words.txt /input
    """
    if not all("=" in each for each in properties):
        raise click.BadParameter("the form is NAME=VALUE", param_hint="-D")
    context.obj = dict(each.split("=", 1) for each in properties)
    if conf_dir:
        context.obj[CONF_DIR] = conf_dir


def _failure(code: int, path: str, advice: str = "") -> OSError:
    return OSError(code, os.strerror(code) + advice, shown(path))


def _url(path: str) -> str:
    if not path:
        raise click.UsageError("a path is empty")
    if is_url(path):
        return path
    return f"hdfs://{path}" if path.startswith("/") else f"hdfs:///user/{user_name()}/{path}"


def _inside(folder: str, name: str) -> str:
    if name in (".", ".."):  # An object may be called so, and must not lead out of the target.
        raise _failure(errno.EINVAL, f"{folder}/{name}")
    return f"{folder.removesuffix('/')}/{name}"


def _alternatives(pattern: str) -> Iterator[str]:
    if braces := _BRACES.search(pattern):
        for choice in braces[1].split(","):
            yield from _alternatives(pattern[: braces.start()] + choice + pattern[braces.end() :])
    else:
        yield pattern


def _find(patterns: Iterable[str], conf: Conf, required: bool = True) -> list[Entry]:
    """What each pattern names, in order. The name of an existing file is never a glob."""
    found = []
    for pattern in patterns:
        files = filesystem(pattern, conf)
        if entry := files.entry(pattern):
            matches = {entry}
        elif glob.has_magic(pattern) or _BRACES.search(pattern):
            matches = {entry for each in _alternatives(pattern) for entry in files.glob(each)}
        else:
            matches = set()
        if required and not matches:
            raise _failure(errno.ENOENT, pattern)
        found += sorted(matches)
    return found


def _line(entry: Entry, conf: Conf) -> str:
    files = filesystem(entry.path, conf)
    kind = "d" if entry.is_folder else "-"
    if isinstance(files, Hdfs):
        status = files.status(entry.path)
        mode = stat.filemode(status.permission)[1:]
        kind += f"{mode} {status.replication or '-':>3} {status.owner:<8} {status.group:<10}"
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.modified))
    root, path = split_url(entry.path)
    path = path if root == "hdfs://" else shown(root) + path
    return f"{kind} {entry.size:>12} {when if entry.modified else '':16} {path}"


@fs.command()
@click.option("-R", "recursive", is_flag=True, help="List folders inside folders too.")
@click.option("-d", "itself", is_flag=True, help="List a folder itself, not what it holds.")
@click.argument("paths", nargs=-1)
@click.pass_obj
def ls(conf: Conf, recursive: bool, itself: bool, paths: tuple[str, ...]) -> None:
    """List files, by default those in your home folder."""

    def list_folder(folder: Entry) -> None:
        for child in sorted(filesystem(folder.path, conf).children(folder.path)):
            click.echo(_line(child, conf))
            if recursive and child.is_folder:
                list_folder(child)

    for entry in _find(map(_url, paths) if paths else [_url(".").removesuffix("/.")], conf):
        if entry.is_folder and not itself:
            list_folder(entry)
        else:
            click.echo(_line(entry, conf))


def _require_parent(path: str, conf: Conf, advice: str = "") -> None:
    files = filesystem(path, conf)
    parent = path.rstrip("/").rpartition("/")[0] + "/" if "/" in path.rstrip("/") else "."
    if files.renames and not files.entry(parent):
        raise _failure(errno.ENOENT, parent, advice)


@fs.command()
@click.option("-p", "parents", is_flag=True, help="Make parents too; the folder may exist.")
@click.argument("paths", nargs=-1, required=True)
@click.pass_obj
def mkdir(conf: Conf, parents: bool, paths: tuple[str, ...]) -> None:
    """Make folders."""
    for path in map(_url, paths):
        files = filesystem(path, conf)
        if not parents:
            if files.entry(path):
                raise _failure(errno.EEXIST, path)
            _require_parent(path, conf, " (-p makes it)")
        files.make_folder(path)


def _check_target(path: str, conf: Conf, force: bool) -> None:
    if existing := filesystem(path, conf).entry(path):
        if existing.is_folder:
            raise _failure(errno.EISDIR, path)
        if not force:
            raise _failure(errno.EEXIST, path, " (-f replaces it)")
        if existing.size < 0:
            raise _failure(errno.EINVAL, path, " (to write to a pipe or device, use cat)")


def _copy(sources: list[Entry], target: str, conf: Conf, force: bool) -> None:
    """Copy into `target` if it is a folder, else to that name. Any clash is found beforehand."""
    destination = filesystem(target, conf)
    existing = destination.entry(target)
    into = existing.is_folder if existing else target.endswith("/") or len(sources) > 1
    if not existing and destination.renames and into:
        raise _failure(errno.ENOENT, target)
    if not into and len(sources) > 1:
        raise _failure(errno.ENOTDIR, target)
    if not existing:
        _require_parent(target, conf)
    folders: list[str] = []
    files: dict[str, str] = {}

    def plan(entry: Entry, path: str) -> None:
        if entry.is_folder:
            folders.append(path)
            for child in filesystem(entry.path, conf).children(entry.path):
                plan(child, _inside(path, base_name(child.path)))
        elif files.setdefault(path, entry.path) != entry.path:
            raise _failure(errno.EEXIST, path, " (two sources have this name)")
        else:
            _check_target(path, conf, force)

    def copy(path: str, source: str) -> None:
        with filesystem(source, conf).open(source) as stream:
            write_whole(destination, path, stream)

    for entry in sources:
        name = base_name(entry.path if is_url(entry.path) else os.path.abspath(entry.path))
        plan(entry, _inside(target, name) if into else target)
    for folder in folders:
        destination.make_folder(folder)
    if len(files) == 1:  # In this thread, so that Ctrl-C ends it at once.
        return copy(*files.popitem())
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(copy, files.keys(), files.values()))


@fs.command()
@click.option("-f", "force", is_flag=True, help="Replace files that exist.")
@click.argument("sources", nargs=-1, required=True)
@click.argument("target")
@click.pass_obj
def put(conf: Conf, force: bool, sources: tuple[str, ...], target: str) -> None:
    """Upload local files and folders, or standard input (-)."""
    target = _url(target)
    if sources == ("-",):
        _check_target(target, conf, force)
        _require_parent(target, conf)
        write_whole(filesystem(target, conf), target, sys.stdin.buffer)
    else:
        _copy(_find(sources, conf), target, conf, force)


@fs.command()
@click.option("-f", "force", is_flag=True, help="Replace files that exist.")
@click.argument("paths", nargs=-1, required=True, metavar="SOURCES... [TARGET]")
@click.pass_obj
def get(conf: Conf, force: bool, paths: tuple[str, ...]) -> None:
    """Download files and folders, by default into the current folder."""
    *sources, target = paths if len(paths) > 1 else (*paths, ".")
    _copy(_find(map(_url, sources), conf), target, conf, force)


@fs.command()
@click.argument("paths", nargs=-1, required=True)
@click.pass_obj
def cat(conf: Conf, paths: tuple[str, ...]) -> None:
    """Print files."""
    for entry in _find(map(_url, paths), conf):
        with filesystem(entry.path, conf).open(entry.path) as stream:
            sys.stdout.buffer.writelines(blocks(stream))
    sys.stdout.buffer.flush()


@fs.command()
@click.option("-r", "-R", "recursive", is_flag=True, help="Remove folders, with all they hold.")
@click.option("-f", "force", is_flag=True, help="A path that matches nothing is no error.")
@click.option("-skipTrash", "skip_trash", is_flag=True, help="Do not use HDFS's trash.")
@click.argument("paths", nargs=-1, required=True)
@click.pass_obj
def rm(conf: Conf, recursive: bool, force: bool, skip_trash: bool, paths: tuple[str, ...]) -> None:
    """Remove files. Where HDFS keeps a trash, they go there."""
    entries = _find(map(_url, paths), conf, required=not force)
    for entry in entries:
        if entry.is_folder and not recursive:
            raise _failure(errno.EISDIR, entry.path, " (-r removes it)")
        if not os.path.normpath(split_url(entry.path)[1]).strip("/"):
            raise _failure(errno.EPERM, entry.path, " (it is the root of its store)")
    for entry in entries:
        files = filesystem(entry.path, conf)
        if not files.entry(entry.path):  # It was named twice, or went with its folder.
            continue
        if not skip_trash and isinstance(files, Hdfs) and files.move_to_trash(entry.path):
            click.echo(f"Moved {shown(entry.path)} to the trash", err=True)
        else:
            files.remove(entry.path)
            click.echo(f"Deleted {shown(entry.path)}", err=True)
