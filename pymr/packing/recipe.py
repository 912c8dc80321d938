"""What is asked of a pack."""

from collections.abc import Sequence
from typing import NamedTuple

#: The program's name inside a pack that is an archive.
EXECUTABLE = "pymr-pack"


class Recipe(NamedTuple):
    """With no job, the pack is pymr's whole command line."""

    #: The job as `pymr run` would name it from inside `folder`.
    job: str = ""
    #: The folder of the job's own modules and data.
    folder: str = ""
    #: The job's file, if it is in one, and its data: files and folders, relative to `folder`.
    script: str = ""
    data: Sequence[str] = ()
    #: Modules to hold, with whatever they import.
    modules: Sequence[str] = ()
    #: Modules to hold with all of their submodules and data files as well.
    packages: Sequence[str] = ()
    excluded: Sequence[str] = ()
    #: A .tar.gz of a folder that holds `EXECUTABLE`, which then starts without unpacking.
    as_archive: bool = False
