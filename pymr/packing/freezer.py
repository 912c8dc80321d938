"""The process that drives PyInstaller, whose settings and logging are global."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path
from typing import Any

from pymr.packing import modules
from pymr.packing.label import Label
from pymr.packing.recipe import EXECUTABLE, Recipe

#: The name of the finished pack in the working folder.
PRODUCT = "product"
#: The name in the pack, the file that it comes from, and PyInstaller's word for its kind.
Entry = tuple[str, str, str]


def _write_hooks(recipe: Recipe) -> str:
    os.mkdir(folder := os.path.abspath("hooks"))
    for package, ignored in modules.unfollowed(recipe).items():
        Path(folder, f"hook-{package}.py").write_text(f"excludedimports = {ignored!r}", "utf-8")
    return folder


def _data(recipe: Recipe) -> list[tuple[str, str]]:
    """Each file, with the folder that it goes to."""
    from PyInstaller.utils.hooks import collect_data_files, copy_metadata

    files = copy_metadata("pymr-engine") + collect_data_files("pymr.ui", excludes=["**/*.pyi"])
    for package in recipe.packages:
        files += collect_data_files(package)
    for name in filter(None, [recipe.script, *recipe.data]):
        path = os.path.join(recipe.folder, name)
        files.append((path, name if os.path.isdir(path) else os.path.dirname(name) or "."))
    return files  # type: ignore[no-any-return]


def _stripped(binary: Entry) -> Entry:
    """Debugging symbols are most of a pack's size, and so of the time that it takes to start."""
    name, source, kind = binary
    # strip can ruin the libraries that a wheel brings along, so only known ones are touched.
    is_known = name.startswith(("libpython", "python3")) or Path(name).parts[0] in (
        modules.OWN_LIBRARIES
    )
    if kind == "SYMLINK" or not is_known or sys.platform != "linux" or not shutil.which("strip"):
        return binary
    (copy := Path("stripped", name).absolute()).parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["strip", "-o", copy, source], check=True)
    return name, str(copy), kind


def _sources(analysis: Any, folder: str) -> list[Entry]:
    """The job's own modules go in as source as well, so that a traceback can quote them."""
    installed = (sysconfig.get_path("stdlib"), *modules.places(["pymr"]))
    return [
        (os.path.relpath(source, folder), source, "DATA")
        for name, source, _ in analysis.pure
        if source.startswith(os.path.join(folder, name.partition(".")[0]))
        and not source.startswith(tuple(place + os.sep for place in installed))
    ]


def assemble(recipe: Recipe, paths: list[str]) -> None:
    """Runs as PyInstaller's spec file."""
    from PyInstaller.building.api import COLLECT, EXE, PYZ
    from PyInstaller.building.build_main import Analysis

    entry = Path("pymr_pack_entry.py").absolute()
    label = Label.here()
    entry.write_text(f"from pymr.cli.packed import main\nmain({recipe.job!a}, {str(label)!a})")
    # The job's file is analysed for what it imports, but it is run by `pymr run`.
    jobs = [shutil.copy(Path(recipe.folder, recipe.script), "pymr_job.py")] if recipe.script else []
    analysis = Analysis(
        [str(entry), *jobs],
        pathex=paths,
        datas=_data(recipe),
        hiddenimports=modules.wanted(recipe),
        hookspath=[_write_hooks(recipe)],
        excludes=list(recipe.excluded),
        optimize=0,
    )
    files = [*map(_stripped, analysis.binaries), *analysis.datas]
    files += _sources(analysis, recipe.folder) if recipe.folder else []
    # A pack ignores PYTHONHASHSEED. The launcher passes over an option that it does not know.
    options = [(option, None, "OPTION") for option in ("hash_seed=0", label.as_mark())]
    scripts = [script for script in analysis.scripts if script[0] != "pymr_job"]
    program = PYZ(analysis.pure), scripts, options
    if not recipe.as_archive:
        os.rename(EXE(*program, files, name=EXECUTABLE).name, PRODUCT)
        return
    folder = COLLECT(EXE(*program, name=EXECUTABLE, exclude_binaries=True), files, name="folder")
    with tarfile.open(PRODUCT, "w:gz", compresslevel=4) as archive:
        for path in Path(folder.name).iterdir():
            archive.add(path, path.name)


def main() -> None:
    """Reads a recipe and the folders of its modules from stdin. Works in the current folder."""
    from PyInstaller.__main__ import run

    fields, folders = json.load(sys.stdin)
    paths = [folder for folder in folders if folder not in sys.path]
    sys.path[:0] = paths
    Path("pack.spec").write_text(
        "from pymr.packing.freezer import Recipe, assemble\n"
        f"assemble(Recipe(*{fields!a}), {paths!a})"
    )
    run(["--log-level", "WARN", "pack.spec"])


if __name__ == "__main__":
    main()
