"""Which modules a pack holds, beyond those that PyInstaller finds by reading import statements."""

import importlib.util
import os
import pkgutil
import sys
from collections.abc import Iterable, Iterator
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder

from pymr.packing.recipe import Recipe

#: What pymr itself runs on. Of its extras, only HDFS is light enough to be in every pack.
OWN_LIBRARIES = {
    "backports", "click", "cloudpickle", "hdfs_native", "isal", "msgpack", "msgspec", "pymr",
    "rich", "typing_extensions", "uvloop",
}  # fmt: skip
#: Imported by a computed name, or from compiled code.
_OWN_PACKAGES = ("pymr", "backports.zstd", "isal", "msgspec", "rich._unicode_data", "uvloop")
_NEVER_RUN = {"__main__", "_testbase", "conftest", "test", "tests"}
#: The standard library's desktop programs and its tools for building and installing.
_NOT_FOR_JOBS = {
    "_tkinter", "antigravity", "distutils", "ensurepip", "idlelib", "lib2to3", "pydoc_data", "this",
    "tkinter", "turtle", "turtledemo", "venv",
}  # fmt: skip
#: These bring large system libraries, so a job's pack holds them only if the job imports them.
_ON_DEMAND = {
    "_curses", "_curses_panel", "_dbm", "_gdbm", "_sqlite3", "curses", "dbm", "nis", "readline",
    "shelve", "sqlite3",
}  # fmt: skip


def top_level(names: Iterable[str]) -> set[str]:
    return {name.partition(".")[0] for name in names}


def locate(name: str) -> ModuleSpec | None:
    """Unlike `importlib.util.find_spec`, this imports no parent package."""
    if spec := getattr(sys.modules.get(name), "__spec__", None):
        return spec  # type: ignore[no-any-return]
    if "." not in name:
        return None if name in sys.modules else importlib.util.find_spec(name)
    parent = locate(name.rpartition(".")[0])
    folders = parent and parent.submodule_search_locations
    return PathFinder.find_spec(name, list(folders)) if folders else None


def places(names: Iterable[str]) -> list[str]:
    """The files and folders of these modules' top-level packages."""
    found: list[str] = []
    for spec in filter(None, map(locate, sorted(top_level(names) - sys.stdlib_module_names))):
        found += spec.submodule_search_locations or ([spec.origin] if spec.origin else [])
    return [os.path.abspath(place) for place in found if os.path.exists(place)]


def _with_submodules(name: str) -> Iterator[str]:
    if spec := locate(name):
        yield name
        for child in pkgutil.iter_modules(spec.submodule_search_locations or ()):
            if child.name not in _NEVER_RUN:
                yield from _with_submodules(f"{name}.{child.name}")


def wanted(recipe: Recipe) -> list[str]:
    standard = sys.stdlib_module_names - _NOT_FOR_JOBS - (_ON_DEMAND if recipe.job else set())
    packages = [*standard, *_OWN_PACKAGES, *recipe.packages]
    names = {name for package in packages for name in _with_submodules(package)}
    return sorted(names | set(filter(locate, ["hdfs_native", *recipe.modules])))


def unfollowed(recipe: Recipe) -> dict[str, list[str]]:
    """The imports to ignore, by the package that makes them.

    pymr's libraries each have optional uses for others, such as IPython or pyarrow, which would
    come along merely for being installed. A library that the job uses itself is followed in full.
    """
    # PyInstaller would take tomli from inside setuptools, and all of setuptools with it.
    known = {*metadata.packages_distributions(), *_NOT_FOR_JOBS, "tomli"}
    others = sorted(known - OWN_LIBRARIES)
    asked = top_level([*recipe.modules, *recipe.packages]) - {"pymr"}
    ignored = dict.fromkeys(OWN_LIBRARIES - asked, others)
    return ignored | {"pydoc": ["pydoc_data"]}
