"""Finds the modules that a program needs, without running it."""

import dis
import importlib.util
import io
import linecache
import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from itertools import chain
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from pymr.formats import Parquet
from pymr.packing.modules import locate
from pymr.tasks.code_objects import with_nested
from pymr.tasks.pickling import pickler_class


class Needs(NamedTuple):
    #: The user's own modules: each one's source, by its path in a zip file.
    sources: dict[str, bytes]
    #: The modules of libraries, the standard one included.
    libraries: set[str]
    #: The text of the scripts and notebook cells whose code travels by value, for tracebacks.
    lines: dict[str, list[str]]


def _imports(code: CodeType, package: str) -> Iterator[str]:
    """Every module that the code might import. Some are only names inside a module."""
    before: list[Any] = [0, None]
    for step in chain.from_iterable(map(dis.get_instructions, with_nested(code))):
        if step.opname == "IMPORT_NAME":
            level, names = before
            if package or not level:
                module = importlib.util.resolve_name("." * level + step.argval, package)
                yield from [module, *(f"{module}.{name}" for name in names or ())]
        if step.opname != "EXTENDED_ARG":
            before = [before[1], step.argval]


def _named_by(program: object, lines: dict[str, list[str]]) -> set[str]:
    found: set[str] = set()

    class Finder(pickler_class()):  # type: ignore[misc]
        def persistent_id(self, thing: object) -> None:
            if isinstance(thing, ModuleType):
                found.add(thing.__name__)
            elif isinstance(thing, Parquet):
                found.add("pyarrow.parquet")
            elif isinstance(thing, CodeType):
                lines[thing.co_filename] = linecache.getlines(thing.co_filename)
            elif isinstance(thing, FunctionType):
                found.update(_imports(thing.__code__, thing.__globals__.get("__package__") or ""))
            if callable(thing) and isinstance(module := getattr(thing, "__module__", None), str):
                found.add(module)

    Finder(io.BytesIO()).gather(program)
    return found


def _is_users(spec: ModuleSpec) -> bool:
    if spec.name.partition(".")[0] in (*sys.stdlib_module_names, "pymr"):
        return False
    places = [spec.origin] if spec.origin else list(spec.submodule_search_locations or ())
    is_source = not spec.origin or (spec.origin.endswith(".py") and os.path.exists(spec.origin))
    return is_source and not any("-packages/" in place for place in places)


def needs_of(program: object) -> Needs:
    needs = Needs({}, set(), {})
    waiting, seen = _named_by(program, needs.lines), {"__main__", ""}
    while waiting := waiting - seen:
        seen.add(name := waiting.pop())
        waiting.add(name.rpartition(".")[0])
        if not (spec := locate(name)):
            continue
        if not _is_users(spec):
            needs.libraries.add(name)
            continue
        source = b""
        if spec.origin:
            with open(spec.origin, "rb") as stream:
                source = stream.read()
        is_package = spec.submodule_search_locations is not None
        needs.sources[name.replace(".", "/") + ("/__init__.py" if is_package else ".py")] = source
        waiting.update(_imports(compile(source, spec.origin or name, "exec"), spec.parent or ""))
    return needs
