"""Finding a command's program before the job starts, and saying why it cannot run."""

import os
import re
import shutil

from pymr.errors import UsageError

# Hadoop uses no shell. A quote ends a word, and nothing escapes one.
_WORD = re.compile(r"""'([^']*)'?|"([^"]*)"?|([^ '"]+)""")
_LONGEST_FIRST_LINE = 512


def resolve(role: str, command: str, folder: str, path: str) -> list[str]:
    """The arguments that start `command` in `folder`, where the PATH variable is `path`."""
    words = [word for groups in _WORD.findall(command) if (word := "".join(groups))]
    if not words:
        raise UsageError(f"-{role} needs a command")
    name = words[0]
    nearby = [os.path.join(place, name) for place in (folder, os.getcwd())]
    program = next(filter(os.path.isfile, nearby), None) or _on_path(name, folder, path)
    if not program:
        raise UsageError(f"the {role}'s program {name} is not in the working folder or on the PATH")
    if not os.access(program, os.X_OK):
        raise UsageError(
            f"the {role} {name} has no run bit: run chmod +x {name}, or ship it with -files"
        )
    return [*_launcher(f"the {role} {name}", program, folder, path), program, *words[1:]]


def _on_path(name: str, folder: str, path: str) -> str | None:
    """The PATH's relative entries start at `folder`, as they do for the command itself."""
    places = [os.path.join(folder, place) for place in path.split(os.pathsep)]
    return shutil.which(name, path=os.pathsep.join(places))


def _launcher(title: str, program: str, folder: str, path: str) -> list[str]:
    """Checks a script's first line. As in Java, a script with no #! line goes to the shell."""
    if not os.access(program, os.R_OK):
        return []
    with open(program, "rb") as file:
        first = file.readline(_LONGEST_FIRST_LINE)
    if first.startswith(b"#!"):
        _check_interpreter(title, os.fsdecode(first[2:]), folder, path)
    elif program.endswith(".py"):
        raise UsageError(f"{title} does not start with a #! line, such as #!/usr/bin/env python3")
    elif b"\0" not in first:
        return ["/bin/sh"]
    return []


def _check_interpreter(title: str, line: str, folder: str, path: str) -> None:
    if "\r" in line:
        raise UsageError(
            f"{title} has a Windows line end (CRLF) on its #! line: save it with LF line ends"
        )
    interpreter, *arguments = line.split() or [""]
    found = shutil.which(os.path.join(folder, interpreter))
    if found and found.endswith("/env") and arguments and re.fullmatch(r"\w[\w.-]*", arguments[0]):
        interpreter = arguments[0]
        found = _on_path(interpreter, folder, path)
    if not found:
        raise UsageError(f"the interpreter {interpreter!r} on the #! line of {title} is missing")
