"""The page as one HTML file, which holds its style, its script and a job's state."""

import base64
import hashlib
import html
import json
import pkgutil
from string import Template
from typing import TYPE_CHECKING

from pymr.errors import StorageError
from pymr.ui.destination import SIGNATURE, check_destination
from pymr.ui.state import describe

if TYPE_CHECKING:
    from pymr.engine.tracker import Tracker


def _asset(name: str) -> str:
    return (pkgutil.get_data("pymr.ui", f"assets/{name}") or b"").decode()


def _only(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


_TEMPLATE = Template(_asset("page.html"))
_STYLE = _asset("page.css")
_SCRIPT = "\n".join(map(_asset, ("elements.js", "charts.js", "page.js")))
#: Only this script and this style run, and the script cannot turn text into markup.
POLICY = (
    f"default-src 'none'; script-src {_only(_SCRIPT)}; style-src {_only(_STYLE)}; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'"
)


def state_of(tracker: "Tracker") -> str:
    """One line of ASCII JSON."""
    return json.dumps(describe(tracker), separators=(",", ":"))


def render(state: str, live: bool) -> str:
    return SIGNATURE + _TEMPLATE.substitute(
        policy=POLICY,
        style=_STYLE,
        script=_SCRIPT,
        mode="live" if live else "saved",
        state=html.escape(state, quote=False),
    )


def save(tracker: "Tracker", path: str) -> None:
    text = render(state_of(tracker), live=False)
    try:
        check_destination(path)
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise StorageError(f"cannot save the report as {path}: {error.strerror}") from None
