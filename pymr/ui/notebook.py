"""A finished job in a notebook's cell: no script, and the notebook's own colours."""

import html
from typing import TYPE_CHECKING

from pymr.ui.findings import findings
from pymr.ui.state import totals
from pymr.ui.units import clipped, counted, duration

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from pymr.engine.tracker import Tracker

_FAINT = "opacity:.7"
_ROWS = 20


class _Markup(str):
    """Any other string is text."""


def _tag(name: str, style: str, *children: str) -> _Markup:
    inner = "".join(each if isinstance(each, _Markup) else _escape(each) for each in children)
    return _Markup(f'<{name} style="{style}">{inner}</{name}>')


def _escape(text: str) -> str:
    # Notebooks typeset what stands between two dollars, unless an element parts them.
    escaped = html.escape(text.encode(errors="backslashreplace").decode())
    return escaped.replace("$", "<span>$</span>")


def _folded(title: str, rows: "Iterable[Sequence[str]]", last: str = "right") -> _Markup:
    lines = (
        _tag(
            "tr",
            "",
            *(_tag("td", "text-align:left", cell) for cell in row[:-1]),
            _tag("td", f"text-align:{last}", row[-1]),
        )
        for row in rows
    )
    summary = _tag("summary", "cursor:pointer", title)
    return _tag("details", "margin-top:6px", summary, _tag("table", "", *lines))


def _title(number: int, noun: str) -> str:
    return counted(number, noun) + (f" (the first {_ROWS})" if number > _ROWS else "")


def summary(tracker: "Tracker", pairs: "Sequence[tuple[object, object]]") -> str:
    timings = tracker.timings()
    phases = ", ".join(f"{n} {duration(timings[n])}" for n in ("map", "reduce") if n in timings)
    tiles = (
        _tag(
            "div",
            "",
            _tag("div", _FAINT, name),
            _tag("div", "font-size:1.3em;font-weight:600", amount),
            _tag("div", _FAINT, note),
        )
        for name, amount, note in totals(tracker)
    )
    blocks = [
        _tag(
            "div",
            "",
            _tag("b", "font-size:1.15em", clipped(tracker.name, 200)),
            f" finished in {duration(tracker.elapsed)} ",
            _tag("span", _FAINT, f"({phases})"),
        ),
        _tag("div", "display:flex;flex-wrap:wrap;gap:8px 32px;margin:10px 0", *tiles),
    ]
    for finding in findings(tracker):
        subject = [": ", _tag("code", "", finding.subject)] if finding.subject else []
        words = f". {finding.evidence} ", _tag("span", _FAINT, finding.advice)
        blocks.append(_tag("div", "margin:6px 0", _tag("b", "", finding.title), *subject, *words))
    if pairs:
        shown = ([clipped(repr(half), 200) for half in pair] for pair in pairs[:_ROWS])
        blocks.append(_folded(_title(len(pairs), "pair"), shown, last="left"))
    if tracker.skipped:
        title = _title(len(tracker.skipped), "skipped record")
        blocks.append(_folded(title, tracker.skipped[:_ROWS], last="left"))
    if keys := [(key, f"{n:,}") for stage in tracker.stages for n, key in stage.heavy_keys]:
        blocks.append(_folded("Heaviest keys, by the values left after combining", keys))
    counters = tracker.counters().items()
    rows = ((group, name, f"{n:,}") for group, names in counters for name, n in names.items())
    blocks.append(_folded("Counters", rows))
    frame = "border:1px solid #8884;border-radius:8px;padding:12px 16px;max-width:760px"
    return str(_tag("div", f"{frame};line-height:1.45;overflow-wrap:anywhere", *blocks))
