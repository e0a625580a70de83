"""The results of evaluate as one picture: a panel of paired bars for each section."""

import warnings
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import matplotlib.figure
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from codeeraser.api.commands import printable, writing
from codeeraser.evaluate.results import Evaluation, Figure
from codeeraser_cli.render.evaluation import TITLES, sections

_SIDES = (("Before", "#9aa5b1", -0.2), ("After", "#1f6fb2", 0.2))
_LONGEST_LABEL = 48
# A user's "$" is no formula.
_STYLE = {"text.parse_math": False, "svg.fonttype": "none", "font.size": 9}


def write_plot(evaluation: Evaluation, heading: str, path: Path) -> None:
    panels = [
        (title, list(group))
        for title, figures in sections(evaluation)
        for _, group in groupby((f for f in figures if f.before is not None), lambda f: f.unit)
    ]
    heights = [0.32 * len(panel) + 0.1 for _, panel in panels]
    with matplotlib.style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        size = 8, sum(heights) + 0.6 * len(panels) + 0.7
        picture = matplotlib.figure.Figure(figsize=size, layout="constrained")
        grid = picture.subplots(len(panels), squeeze=False, height_ratios=heights)
        for [axes], panel in zip(grid, panels, strict=True):
            _draw(axes, *panel)
        picture.suptitle(heading, wrap=True)
        picture.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
        with writing(path):
            picture.savefig(path, dpi=120)


def _draw(axes: Axes, title: str, panel: Sequence[Figure]) -> None:
    unit = panel[0].unit
    sides = (
        [(f.before or 0, f.before_interval) for f in panel],
        [(f.after, f.after_interval) for f in panel],
    )
    for (name, color, shift), values in zip(_SIDES, sides, strict=True):
        places = [row + shift for row in range(len(panel))]
        axes.barh(places, [value for value, _ in values], 0.38, color=color, label=name)
        for place, (value, interval) in zip(places, values, strict=True):
            low, high = interval or (value, value)
            axes.hlines(place, low, high, color="black", linewidth=0.8)
            # A bar of no length would look like a missing figure.
            text = f" {value:.0%}" if unit == "share" else f" {value:.3g}"
            axes.text(max(value, high), place, text, va="center", fontsize=7)
    axes.set_yticks(range(len(panel)), [printable(f.label)[-_LONGEST_LABEL:] for f in panel])
    axes.set_ylim(len(panel) - 0.5, -0.5)
    axes.set_title(title, loc="left", fontweight="bold")
    axes.spines[["top", "right"]].set_visible(False)
    if unit != "number":
        axes.set_xlim(0, 1.07)
    if unit == "share":
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    if title == TITLES["membership"]:
        axes.axvline(0.5, color="black", linestyle=":", linewidth=0.8)
