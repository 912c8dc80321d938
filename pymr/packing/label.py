"""What a pack says about itself. It can be read on any platform, without running the pack."""

import json
import mmap
import platform
import re
from typing import NamedTuple

from pymr.errors import UsageError

_MARK = "pymr-pack-label="


class Label(NamedTuple):
    pymr: str
    #: As "CPython 3.11". Bytecode passes only between Pythons that agree in this.
    python: str
    #: As `uname -sm` prints it.
    platform: str
    #: The C library that it was made with, as "glibc 2.36". It may not start on an older one.
    libc: str

    @classmethod
    def here(cls) -> "Label":
        from importlib import metadata

        major, minor, _ = platform.python_version_tuple()
        return cls(
            metadata.version("pymr-engine"),
            f"{platform.python_implementation()} {major}.{minor}",
            f"{platform.system()} {platform.machine()}",
            " ".join(platform.libc_ver()).strip(),
        )

    def as_mark(self) -> str:
        return _MARK + json.dumps(self)

    def __str__(self) -> str:
        return ", ".join(filter(None, [f"pymr {self.pymr} on {self.python}", *self[2:]]))


def read_label(path: str) -> Label:
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            start = content.rfind(_MARK.encode())
            if found := start > 0 and re.match(rb"[^=]+=(\[.*?\])\0", content[start : start + 999]):
                return Label(*json.loads(found[1]))
    except OSError as error:
        raise UsageError(f"cannot read the pack {path}: {error.strerror}") from None
    except ValueError:  # An empty file cannot be mapped.
        pass
    raise UsageError(f"{path} is not a pack: make one with pymr pack")
