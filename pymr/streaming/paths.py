"""Paths as Hadoop reads them: lists with commas, globs with braces, and a default file system."""

import glob
import posixpath
import re
from collections.abc import Iterable

from pymr.storage import filesystem, is_url
from pymr.storage.base import base_name
from pymr.streaming.properties import Properties

_INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")
_LOCAL = re.compile("file:(//(?=/))?")


def qualified(path: str, properties: Properties) -> str:
    """A path with no scheme is local, unless the command line itself names a file system."""
    if local := _LOCAL.match(path):
        return path[local.end() :]
    default = properties.get("fs.defaultFS", "")
    if is_url(path) or not is_url(default) or _LOCAL.match(default):
        return re.sub("^hdfs:/(?!/)", "hdfs:///", path)
    from pymr.storage.hadoop_conf import user_name

    home = f"/user/{user_name()}"
    return default.rstrip("/") + posixpath.join(home, path.removeprefix("hdfs:"))


def _split_at_commas(text: str) -> list[str]:
    paths, depth = [""], 0
    for character in text:
        depth += (character == "{") - (character == "}")
        if character == "," and not depth:
            paths.append("")
        else:
            paths[-1] += character
    return paths


def _without_braces(pattern: str) -> list[str]:
    if not (braces := _INNERMOST_BRACES.search(pattern)):
        return [pattern]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    choices = [before + choice + after for choice in braces[1].split(",")]
    return [each for choice in choices for each in _without_braces(choice)]


def _matches(pattern: str, properties: Properties) -> list[str]:
    files = filesystem(pattern, properties)
    found = files.glob(pattern) if glob.has_magic(pattern) else [files.entry(pattern)]
    return [entry.path for entry in found if entry]


def input_paths(given: Iterable[str], properties: Properties) -> list[str]:
    """What pymr's engine takes as inputs. It reports those that match nothing."""
    paths = []
    for path in [path for text in given for path in _split_at_commas(text)]:
        pattern = re.sub(r"\*+", "*", qualified(path, properties)).replace("[^", "[!")
        if len(choices := _without_braces(pattern)) > 1:
            # Only one choice needs to match, and a file that two match is read once.
            found = {match for choice in choices for match in _matches(choice, properties)}
            choices = sorted(filter(_is_shown, found)) or [pattern]
        paths += choices
    return paths


def _is_shown(path: str) -> bool:
    return not base_name(path).startswith(("_", "."))
