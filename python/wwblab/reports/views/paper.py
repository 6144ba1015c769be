"""What a paper needs of a report: recovery against budget, and the paired comparisons."""

import math
import textwrap
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wwblab._files import write_text
from wwblab._pages import (
    MISSING,
    PALETTE,
    Chart,
    Column,
    Number,
    Significant,
    Table,
    number,
    short,
    to_latex,
)
from wwblab._text import first_few
from wwblab.reports.ranking.boards import Board
from wwblab.reports.ranking.curves import Curve, best_first, curves
from wwblab.reports.ranking.paired import differences
from wwblab.reports.views.charts import budget_axis

# In inches: one column of a two-column paper, and its whole width.
COLUMN, PAGE = 3.4, 6.9
PANEL_HEIGHT = 2.3
MAX_PANELS, MAX_CONTESTANTS = 24, 40
LABEL_WIDTH = 40
# Their counts share no factor with that of the colours, so lines stay apart, in grey too.
MARKERS = "osD^vPX"
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)))

Style = dict[str, Any]


class CurvePanel(NamedTuple):
    curve: Curve
    points: pd.DataFrame


def write_figures(boards: list[Board], folder: Path, against: str | None, rng: int) -> list[Path]:
    """Write the figure and the tables into ``folder``, and return their paths."""
    found = curves(boards)
    names = sorted({entrant.contestant for board in boards for entrant in board.entrants})
    if not found:
        raise ValueError("no attempt has a score, so there is nothing to draw")
    if against is not None and against not in names:
        choices = first_few(names, spell=repr)
        raise ValueError(f"unknown contestant {against!r}: these results have {choices}")
    if len(found) > MAX_PANELS or len(names) > MAX_CONTESTANTS:
        raise ValueError(
            f"a figure takes {MAX_PANELS} panels and {MAX_CONTESTANTS} contestants, and these "
            f"results have {len(found)} and {len(names)}: give fewer paths or tracks"
        )
    panels = [CurvePanel(curve, curve.points(rng)) for curve in found]
    paths = [folder / name for name in ("recovery.svg", "recovery.pdf", "comparisons.tex")]
    _recovery_chart(panels).save(paths[:2])
    write_text(paths[2], "\n".join(to_latex(_table(panel, against, rng)) for panel in panels))
    return paths


def _recovery_chart(panels: list[CurvePanel]) -> Chart:
    names = list(dict.fromkeys(name for panel in panels for name in best_first(panel.points)))
    looks = zip(names, cycle(PALETTE), cycle(MARKERS), cycle(DASHES), strict=False)
    styles: dict[str, Style] = {
        name: {"color": colour, "marker": marker, "linestyle": dashes, "markersize": 3.5}
        for name, colour, marker, dashes in looks
    }
    labels = [short(name, LABEL_WIDTH) for name in names]
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows, width = math.ceil(len(panels) / columns), COLUMN if len(panels) == 1 else PAGE
    # A character of the legend takes about 0.06 inches, and an entry's line and gaps 0.47.
    fitting = max(1, int(width / (0.06 * max(map(len, labels)) + 0.47)))
    legend_rows = math.ceil(len(names) / fitting)
    per_row = math.ceil(len(names) / legend_rows)

    def draw(figure: Figure) -> None:
        grid = figure.subplots(rows, columns, sharey=True, squeeze=False)
        for axes, panel in zip(grid.flat, panels, strict=False):
            _draw_panel(axes, panel, styles)
            title = textwrap.fill(short(panel.curve.title, 120), int(14 * width / columns))
            axes.set_title(title[0].upper() + title[1:])
        for axes in grid.flat[len(panels) :]:
            axes.remove()
        for axes in grid[:, 0]:
            axes.set_ylabel("Recovery (95% interval)")
        low, high = grid[0, 0].get_ylim()
        grid[0, 0].set_ylim(max(low, -0.02), min(high, 1.02))
        lines = [Line2D([], [], **styles[name]) for name in names]
        legend = {"ncols": per_row, "handlelength": 2.4, "columnspacing": 1.0}
        figure.legend(lines, labels, loc="outside lower center", **legend)

    return Chart(draw, (width, rows * PANEL_HEIGHT + 0.1 + 0.17 * legend_rows))


def _draw_panel(axes: Axes, panel: CurvePanel, styles: dict[str, Style]) -> None:
    names, budgets = best_first(panel.points), [board.terms.budget for board in panel.curve.boards]
    budget_axis(axes, budgets, panel.curve.boards[0].terms.relative)
    shade = min(0.15, 0.5 / len(names))  # Many bands must not add up to a blot.
    for place, name in enumerate(names):
        own, style = panel.points[panel.points["contestant"] == name], styles[name]
        at, colour = own["budget"], style["color"]
        if len(own) > 1:
            axes.fill_between(at, own["low"], own["high"], color=colour, alpha=shade, lw=0)
        else:
            if len(budgets) == 1:  # Side by side, or the bars would hide each other.
                at = at + (place - (len(names) - 1) / 2) / len(names)
            axes.vlines(at, own["low"], own["high"], color=colour, lw=0.9)
        axes.plot(at, own["recovery"], zorder=3 - place / len(names), **style)
    if len(budgets) == 1:
        axes.set_xlim(budgets[0] - 0.7, budgets[0] + 0.7)


def _table(panel: CurvePanel, against: str | None, rng: int) -> Table:
    """Return every contestant's difference from one of them, at each budget."""
    order = best_first(panel.points)
    if against not in order:
        budgets = panel.points["contestant"].value_counts()
        against = max(order, key=budgets.get)
    order.sort(key=lambda name: name != against)
    caption = (
        f"Recovery on {panel.curve.title}, and each paired difference from {against}. Intervals "
        "cover the variation between sources and between seeds. The last column counts sources "
        "won, drawn and lost."
    )
    if (panel.points["seed_variation"] == "unknown").any():
        caption += " \N{DAGGER}One seed only: the variation between seeds is unknown, and left out."
    headings = ["Budget", "Method", "Recovery", "Difference", "95% interval", "W/D/L"]
    rows = [row for board in panel.curve.boards for row in _rows(board, panel.points, order, rng)]
    columns = [Column(h, [row[i] for row in rows], numeric=i > 1) for i, h in enumerate(headings)]
    return Table(caption, columns)


def _rows(board: Board, points: pd.DataFrame, order: list[str], rng: int) -> Iterator[list[str]]:
    entrants = {entrant.contestant: entrant for entrant in board.entrants}
    means = points[points["budget"] == board.terms.budget].set_index("contestant")["recovery"]
    for place, name in enumerate(name for name in order if name in entrants):
        budget = "" if place else board.terms.budget_text
        cells = [budget, short(name, LABEL_WIDTH), number(means[name])]
        if name == order[0] or order[0] not in entrants:
            yield [*cells, "", "", ""]
            continue
        row, _ = differences(board, entrants[name], entrants[order[0]], rng)
        interval = MISSING if math.isnan(row["low"]) else "{low:+.3f} to {high:+.3f}".format(**row)
        if row["seed_variation"] == "unknown":
            interval += "\N{DAGGER}"
        excludes_zero = row["low"] > 0.0005 or row["high"] < -0.0005  # as the interval is printed
        difference = (Significant if excludes_zero else Number)(f"{row['difference']:+.3f}")
        yield [*cells, difference, Number(interval), "{wins}/{draws}/{losses}".format(**row)]
