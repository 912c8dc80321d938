"""What differs inside a pack, where pymr and its interpreter are one executable."""

import os
import sys

IS_PACK: bool = getattr(sys, "frozen", False)
#: The first argument that turns a pack into a worker.
PACKED_WORKER = "--pymr-worker"
#: With these, a pack starts again from the files that it has already unpacked.
launcher_variables: dict[str, str] = {}


def hide_launcher_variables() -> None:
    """Other programs must load their own libraries, not the pack's."""
    for name in list(os.environ):
        if name.startswith("_PYI_"):
            launcher_variables[name] = os.environ.pop(name)
    if sys.platform == "linux":
        launcher_variables["LD_LIBRARY_PATH"] = os.environ.pop("LD_LIBRARY_PATH", "")
        if (original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None)) is not None:
            launcher_variables["LD_LIBRARY_PATH_ORIG"] = os.environ["LD_LIBRARY_PATH"] = original


def remedy(error: BaseException) -> str:
    """What to do about a module that this pack lacks. Empty for any other error."""
    if not (IS_PACK and isinstance(error, ModuleNotFoundError) and error.name):
        return ""
    return f"This pack lacks {error.name}: make it again with pymr pack --include {error.name}"
