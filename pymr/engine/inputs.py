"""Finding a run's input files."""

import errno
import fnmatch
import glob
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, BinaryIO, cast

from pymr.engine.spooling import Pairs, ReadOnce
from pymr.errors import UsageError
from pymr.formats.source import Split
from pymr.job.spec import Job
from pymr.storage import LOCAL, Entry, FileSystem, filesystem, is_url, plain_path, shown
from pymr.storage.base import base_name

# These name something else in a worker than they do in the caller.
_CALLERS_OWN = ("/dev/stdin", "/dev/fd/", "/proc/")
_HIDDEN = ("_", ".")


Input = str | os.PathLike[str] | Pairs | BinaryIO
Inputs = Input | Sequence[Input] | Mapping[str, Input | Sequence[Input]]


def name_inputs(job: Job, inputs: Inputs) -> list[tuple[str | None, Input]]:
    """Every input with its name, in the order in which its values reach the reducer."""
    wanted = job.input_names
    named: Mapping[Any, Any] = inputs if isinstance(inputs, Mapping) else {None: inputs}
    if wanted and set(wanted) != set(named):
        example = ", ".join(f"{name!r}: ..." for name in wanted)
        raise UsageError(f"this job needs the inputs {{{example}}}; as arguments, {wanted[0]}=PATH")
    listed = []
    for name in wanted or named:
        group = named[name] if isinstance(named[name], list | tuple) else [named[name]]
        if not group:
            raise UsageError("the list of inputs is empty")
        for given in group:
            if not isinstance(given, str | os.PathLike | Pairs | io.RawIOBase | io.BufferedIOBase):
                raise UsageError(
                    f"a {type(given).__name__} is not an input: give a path, a list of paths, "
                    "a binary stream, pymr.Items(values) or pymr.Pairs(pairs)"
                )
            if not isinstance(given, Pairs):
                job.check_file_keys(name)
            listed.append((name, cast(Input, given)))
    if not listed:
        raise UsageError("the job has no input")
    return listed


def _is_hidden(path: str, pattern: str) -> bool:
    """Whether a wildcard reached a hidden name that the pattern did not ask for."""
    asked = [step for step in pattern.split("/") if step.startswith(_HIDDEN)]
    return any(
        step.startswith(_HIDDEN) and not any(fnmatch.fnmatchcase(step, each) for each in asked)
        for step in path.split("/")
    )


def _loop_at(folder: str) -> UsageError:
    return UsageError(f"the input folder {folder} links to a folder that holds it")


def _check_searched_folders(pattern: str) -> None:
    """`glob` passes over a folder that it cannot read, and goes round and round a loop of links."""
    steps = pattern.split("/")
    for count, step in enumerate(steps, 1):
        if count == len(steps) and step != "**":
            return
        is_listed = step == "**" or glob.has_magic(steps[count])
        for found in glob.iglob("/".join(steps[:count]) + "/", recursive=True):
            if _is_hidden(found, pattern):
                continue
            if not os.access(found, os.X_OK | is_listed * os.R_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), found)
            is_followed = step == "**" and os.path.islink(link := os.path.abspath(found))
            if is_followed and any(os.path.samefile(link, each) for each in PurePath(link).parents):
                raise _loop_at(found)


class Listing:
    """The files of a run's inputs, in order, and the folders that were read to find them."""

    def __init__(
        self, inputs: Sequence[tuple[str | None, Input]], conf: Mapping[str, str], folder: str
    ) -> None:
        """Relative paths start at `folder`, which the caller may have left since it gave them."""
        self.found: list[Split | ReadOnce] = []
        self.folders: list[str] = []
        self._conf = conf
        for name, given in inputs:
            if not isinstance(given, str | os.PathLike):
                self.found.append(ReadOnce(given, name))
                continue
            path = plain_path(given)
            if not is_url(path) and folder != os.getcwd():
                path = os.path.join(folder, path)
            try:
                self._add(filesystem(path, conf), path, name, isinstance(given, str))
            except OSError as error:
                place = shown(error.filename or path)
                raise UsageError(
                    f"cannot read the input {place}: {error.strerror or error}"
                ) from None
        #: Where in `found` the inputs stand that have yet to be spooled.
        self.read_once = [n for n, each in enumerate(self.found) if isinstance(each, ReadOnce)]

    def _add(self, files: FileSystem, path: str, name: str | None, may_be_glob: bool) -> None:
        entry = files.entry(path)
        if entry and not entry.is_folder and (entry.size < 0 or path.startswith(_CALLERS_OWN)):
            self.found.append(ReadOnce(path, name))
            return
        if entry:
            entries = list(self._walk(files, entry, ()))
        elif may_be_glob and glob.has_magic(path):
            if files is LOCAL:
                _check_searched_folders(path)
            matches = [each for each in files.glob(path) if not _is_hidden(each.path, path)]
            matches.sort(key=lambda each: each.path.split("/"))
            # `**` matches a folder and also the files in it.
            within = (file for match in matches for file in self._walk(files, match, ()))
            entries = list({file.path: file for file in within}.values())
        else:
            raise UsageError(f"the input {shown(path)} does not exist")
        if not entries:
            why = "holds no files (names that start with _ or . are skipped)"
            raise UsageError(f"the input {shown(path)} {why if entry else 'matches no files'}")
        self.found += [
            Split(e.path, 0, e.size, e.size, e.identity, e.modified, name) for e in entries
        ]

    def _walk(self, files: FileSystem, entry: Entry, above: tuple[str, ...]) -> Iterator[Entry]:
        if not entry.is_folder:
            if entry.size < 0:
                raise UsageError(
                    f"{entry.path} is not a regular file: to read it, name it outright"
                )
            yield entry
            return
        if files is LOCAL and entry.identity in above:
            raise _loop_at(entry.path)
        self.folders.append(entry.path)
        children = {base_name(child.path): child for child in files.children(entry.path)}
        for name in sorted(children):
            if name.startswith(_HIDDEN):
                continue
            if (child := children[name]).size >= 0 and not child.is_folder:
                yield child
            else:
                yield from self._walk(files, child, (*above, entry.identity))

    def _real(self, path: str) -> str:
        return filesystem(path, self._conf).real_path(path)

    def check_apart_from(self, output: str, files: FileSystem) -> None:
        """Refuse an output that would replace an input, or be read as one."""
        inside = self._real(output).rstrip("/") + "/"
        for folder in self.folders:
            real = self._real(folder).rstrip("/") + "/"
            if inside.startswith(real) or real.startswith(inside):
                raise UsageError(
                    f"the output {shown(output)} and the input folder {shown(folder)} overlap: "
                    "choose an output outside it"
                )
        if files.entry(output) is None:
            return
        for split in self.found:
            if isinstance(split, Split) and (self._real(split.path) + "/").startswith(inside):
                raise UsageError(f"the output {shown(output)} holds the input {split.name}")
