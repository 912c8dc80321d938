"""Where a report may be saved."""

import os

from pymr.errors import UsageError

#: How every report begins.
SIGNATURE = "<!doctype html><!-- pymr report -->"


def check_destination(path: str) -> None:
    folder = os.path.dirname(os.path.abspath(path))
    refusal = f"cannot save the report as {path}"
    if os.path.isdir(path):
        raise UsageError(f"{refusal}: it is a folder; name a file, such as report.html")
    if not os.path.isdir(folder):
        raise UsageError(f"{refusal}: there is no folder {folder}")
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise UsageError(f"{refusal}: permission denied")
    # As after `--report a.html b.html`, where the report's name was forgotten.
    if os.path.isfile(path):
        with open(path, "rb") as file:
            if file.read(len(SIGNATURE)) not in (b"", SIGNATURE.encode()):
                raise UsageError(f"{refusal}: that would replace a file that is not a report")
