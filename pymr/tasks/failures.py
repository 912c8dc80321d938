"""Turning an exception into text that can cross a channel, with only the user's frames."""

import os
from types import GeneratorType

from pymr import frozen
from pymr._fold import KeyChanged
from pymr.errors import Error
from pymr.formats.encodings import UNDECODABLE
from pymr.segments import DamagedRun
from pymr.tasks.messages import Failure

#: What is worth another attempt.
TRANSIENT = (ConnectionError, TimeoutError)
_PLUMBING = ("contextlib", "importlib")
_OWN_FOLDERS = (os.path.dirname(os.path.dirname(__file__)) + os.sep, "pymr/", "<stringsource>")


def explain(error: BaseException) -> str:
    """One sentence on what went wrong."""
    if isinstance(error, UnicodeDecodeError) and not user_frames(error):
        is_marked = error.object.startswith(UNDECODABLE, error.start)
        what = "a byte" if is_marked else f"byte {error.object[error.start]:#04x}"
        text = (
            f"{what} is not valid in the file's encoding. Name the "
            "right one in the input format, as in Csv(encoding='cp1252') or "
            "Text(encoding='utf-16'), or read it with Bytes(). "
            "A compressed file needs its suffix, such as .gz"
        )
    elif isinstance(error, Error) and type(error).__module__.startswith("pymr."):
        text = str(error)
    else:
        import traceback

        summary = traceback.TracebackException(type(error), error, None)
        summary.__notes__ = None
        text = "".join(summary.format_exception_only()).strip()
    return " ".join([text, *map(str, getattr(error, "__notes__", None) or ())])


def user_frames(error: BaseException) -> list[tuple[str, int, str, None]]:
    import traceback

    frames = list(traceback.walk_tb(error.__traceback__))
    emitter = getattr(error, "emitter", None)
    if isinstance(emitter, GeneratorType) and emitter.gi_frame:
        frames.insert(0, (emitter.gi_frame, emitter.gi_frame.f_lineno))
    return [
        (frame.f_code.co_filename, line, frame.f_code.co_name, None)
        for frame, line in frames
        if not frame.f_code.co_filename.startswith(_OWN_FOLDERS)
        and frame.f_globals.get("__name__", "").partition(".")[0] not in _PLUMBING
    ]


def _user_traceback(error: BaseException) -> str:
    import traceback

    report = link = traceback.TracebackException.from_exception(error)
    current: BaseException | None = error
    has_frames = False
    while link and current:
        link.stack = traceback.StackSummary.from_list(user_frames(current))
        has_frames |= bool(link.stack)
        if link.__cause__:
            link, current = link.__cause__, current.__cause__
        elif link.__context__ and not link.__suppress_context__:
            link, current = link.__context__, current.__context__
        else:
            break
    return "".join(report.format()) if has_frames else ""


def describe_failure(error: BaseException, where: str) -> Failure:
    if remedy := frozen.remedy(error):
        error.add_note(remedy)
    return Failure(
        explain(error),
        where,
        _user_traceback(error),
        transient=isinstance(error, (*TRANSIENT, DamagedRun)),
        damaged_run=error.path if isinstance(error, DamagedRun) else None,
        changed_key=isinstance(error, KeyChanged),
    )
