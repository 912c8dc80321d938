"""Making a pack."""

import json
import os
import subprocess
import sys
import tempfile

from pymr.errors import Error, UsageError, require
from pymr.frozen import IS_PACK
from pymr.packing import modules
from pymr.packing.recipe import Recipe

_LOG_LINES_SHOWN = 15


def _check(recipe: Recipe) -> None:
    if IS_PACK:
        raise UsageError("a pack cannot make packs: run pymr pack where pymr is installed")
    require("PyInstaller", "pack")
    for name in recipe.packages:
        if not all(part.isidentifier() for part in name.split(".")) or not modules.locate(name):
            raise UsageError(f"cannot include {name!r}: no such module is installed")
    vital = (modules.OWN_LIBRARIES - {"hdfs_native"}) | sys.stdlib_module_names
    if refused := sorted(modules.top_level(recipe.excluded) & vital):
        raise UsageError(f"cannot exclude {refused[0]}: it is part of pymr or of Python")


def _freeze(recipe: Recipe, work: str) -> str:
    from pymr.packing.freezer import PRODUCT

    # An editable install is on no path that PyInstaller would search.
    places = modules.places(["pymr", *recipe.modules, *recipe.packages])
    folders = dict.fromkeys(filter(None, [recipe.folder, *map(os.path.dirname, places)]))
    freezer = subprocess.run(
        [sys.executable, "-P", "-m", "pymr.packing.freezer"],
        input=json.dumps([recipe, list(folders)]),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        cwd=work,
        env={**os.environ, "PYINSTALLER_CONFIG_DIR": work},
    )
    if freezer.returncode:
        log = "\n".join(freezer.stdout.splitlines()[-_LOG_LINES_SHOWN:])
        raise Error(f"PyInstaller could not make the pack:\n{log}")
    return os.path.join(work, PRODUCT)


def build(target: str | os.PathLike[str], recipe: Recipe = Recipe()) -> None:  # noqa: B008
    """Write a pack for this platform. `target` is replaced only once the new pack is whole."""
    _check(recipe)
    target = os.path.abspath(target)
    try:
        with tempfile.TemporaryDirectory(prefix=".pymr-pack-", dir=os.path.dirname(target)) as work:
            os.replace(_freeze(recipe, work), target)
    except OSError as error:
        raise UsageError(f"cannot write {target}: {error.strerror}") from None
