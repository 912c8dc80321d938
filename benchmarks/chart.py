"""Draws the results as an SVG file: a panel of bars for each workload."""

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
        columns, sizes = min(COLUMNS, len(panels)), list(map(len, panels.values()))
        heights = [max(sizes[at : at + columns]) for at in range(0, len(sizes), columns)]
        inches = (3.5 * columns, 0.4 + 0.45 * len(heights) + 0.19 * sum(heights))
        page = Figure(inches, layout="constrained")
        page.supxlabel(
            "Seconds on two cores; each panel has its own scale", color="#57606a", size=9
        )
        grid = page.add_gridspec(len(heights), columns, height_ratios=heights, hspace=0.06)
        for number, (title, bars) in enumerate(panels.items()):
            names = sorted(bars, key=bars.__getitem__)
            times = [bars[name] for name in names]
            colours = [OURS if name.startswith("pymr") else PEER for name in names]
            axes = page.add_subplot(grid[number])
            axes.bar_label(axes.barh(names, times, color=colours), map(figure, times), padding=3)
            axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
            axes.set(
                xlim=(0, times[-1] * 1.2), ylim=(heights[number // columns] - 0.4, -0.6), xticks=[]
            )
            axes.tick_params(length=0)
            axes.spines[:].set_visible(False)
        page.savefig(path, metadata={"Date": None, "Creator": None})
