"""Draws the results as an SVG file: a panel of bars for each workload."""

import math
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.report import figure

COLUMNS = 3
OURS, PEER, INK = "#1a73e8", "#b8bec6", "#24292f"


def draw(panels: dict[str, dict[str, float]], path: Path) -> None:
    panels = {title: bars for title, bars in panels.items() if bars}
    if not panels:
        return
    style = {"font.size": 9, "text.color": INK, "ytick.color": INK, "svg.hashsalt": "pymr"}
    with matplotlib.rc_context(style):
        columns = min(COLUMNS, len(panels))
        rows = math.ceil(len(panels) / columns)
        most = max(map(len, panels.values()))
        page = Figure((3.5 * columns, 0.4 + (0.4 + 0.19 * most) * rows), layout="constrained")
        page.suptitle("Seconds on two cores (shorter is better)", color="#57606a")
        for number, (title, bars) in enumerate(panels.items(), start=1):
            names = sorted(bars, key=bars.__getitem__)
            times = [bars[name] for name in names]
            colours = [OURS if name.startswith("pymr") else PEER for name in names]
            axes = page.add_subplot(rows, columns, number)
            axes.bar_label(axes.barh(names, times, color=colours), map(figure, times), padding=3)
            axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
            axes.set(xlim=(0, times[-1] * 1.2), ylim=(most - 0.4, -0.6), xticks=[])
            axes.tick_params(length=0)
            axes.spines[:].set_visible(False)
        page.savefig(path, metadata={"Date": None, "Creator": None})
