"""What a paper needs of a report: a measure against budget, and the paired comparisons."""

import math
import textwrap
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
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
    short,
    to_latex,
)
from wwblab._text import first_few
from wwblab.reports.ranking.boards import Board
from wwblab.reports.ranking.curves import Curve, curves
from wwblab.reports.ranking.paired import differences
from wwblab.reports.ranking.statistics import DRAW
from wwblab.reports.views.charts import draw_curve

# In inches: one column of a two-column paper, and its whole width.
COLUMN, PAGE = 3.4, 6.9
PANEL_HEIGHT = 2.3
MAX_PANELS, MAX_CONTESTANTS = 24, 40
LABEL_WIDTH = 40
# Their counts share no factor with that of the colours, so lines stay apart, in grey too.
MARKERS = "osD^vPX"
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)))


def write_figures(boards: list[Board], folder: Path, against: str | None, rng: int) -> list[Path]:
    """Write the figure and the tables into ``folder``, and return their paths."""
    panels = curves(boards, rng)
    names = sorted({entrant.contestant for board in boards for entrant in board.entrants})
    if not panels:
        raise ValueError("no attempt has a score, so there is nothing to draw")
    if against is not None and against not in names:
        choices = first_few(names, spell=repr)
        raise ValueError(f"unknown contestant {against!r}: these results have {choices}")
    if len(panels) > MAX_PANELS or len(names) > MAX_CONTESTANTS:
        raise ValueError(
            f"a figure takes {MAX_PANELS} panels and {MAX_CONTESTANTS} contestants, and these "
            f"results have {len(panels)} and {len(names)}: give fewer paths or tracks"
        )
    stem = panels[0].measure.name
    paths = [folder / name for name in (f"{stem}.svg", f"{stem}.pdf", "comparisons.tex")]
    _chart(panels).save(paths[:2])
    write_text(paths[2], "\n".join(to_latex(_table(panel, against, rng)) for panel in panels))
    return paths


def _chart(panels: list[Curve]) -> Chart:
    names = list(dict.fromkeys(name for panel in panels for name in panel.contestants))
    # By name, so that a method looks the same in the figures of every measure.
    looks = zip(sorted(names), cycle(PALETTE), cycle(MARKERS), cycle(DASHES), strict=False)
    styles: dict[str, dict[str, Any]] = {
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
            draw_curve(axes, panel, styles)
            title = textwrap.fill(short(panel.title, 120), int(14 * width / columns))
            axes.set_title(title[0].upper() + title[1:])
        for axes in grid.flat[len(panels) :]:
            axes.remove()
        for axes in grid[:, 1:].flat:
            axes.set_ylabel("")
        if panels[0].measure.is_share:
            grid[0, 0].set_ylim(np.clip(grid[0, 0].get_ylim(), -0.02, 1.02))
        lines = [Line2D([], [], **styles[name]) for name in names]
        legend = {"ncols": per_row, "handlelength": 2.4, "columnspacing": 1.0}
        figure.legend(lines, labels, loc="outside lower center", **legend)

    return Chart(draw, (width, rows * PANEL_HEIGHT + 0.1 + 0.17 * legend_rows))


def _table(panel: Curve, against: str | None, rng: int) -> Table:
    """Return every contestant's difference from one of them, at each budget."""
    order = panel.contestants
    if against not in order:
        budgets = panel.points["contestant"].value_counts()
        against = max(order, key=budgets.get)
    order.sort(key=lambda name: name != against)
    caption = (
        f"{panel.measure.label} on {panel.title}, and each paired difference from {against}. "
        "Intervals cover the variation between sources and between seeds. The last column counts "
        "sources won, drawn and lost."
    )
    if any(one.basis == "unknown" for board in panel.boards for one in board.seeds.values()):
        caption += " \N{DAGGER}One seed only: the variation between seeds is unknown, and left out."
    headings = ["Budget", "Method", panel.measure.label, "Difference", "95% interval", "W/D/L"]
    rows = [row for board in panel.boards for row in _rows(board, order, rng)]
    columns = [Column(h, [row[i] for row in rows], numeric=i > 1) for i, h in enumerate(headings)]
    return Table(caption, columns)


def _rows(board: Board, order: list[str], rng: int) -> Iterator[list[str]]:
    entrants = {entrant.contestant: entrant for entrant in board.entrants}
    measure, digits = board.terms.measure, board.terms.measure.digits
    for place, name in enumerate(name for name in order if name in entrants):
        budget = "" if place else board.terms.budget_text
        cells = [budget, short(name, LABEL_WIDTH), Number(f"{board.mean(entrants[name]):{digits}}")]
        if name == order[0] or order[0] not in entrants:
            yield [*cells, "", "", ""]
            continue
        row, _ = differences(board, entrants[name], entrants[order[0]], rng)
        interval = (
            MISSING
            if math.isnan(row["low"])
            else f"{row['low']:+{digits}} to {row['high']:+{digits}}"
        )
        if row["seed_variation"] == "unknown":
            interval += "\N{DAGGER}"
        least = 0.0005 if measure.is_share else DRAW * board.unit  # as the interval is printed
        excludes_zero = row["low"] > least or row["high"] < -least
        difference = (Significant if excludes_zero else Number)(f"{row['difference']:+{digits}}")
        yield [*cells, difference, Number(interval), "{wins}/{draws}/{losses}".format(**row)]
