"""The charts of a report. Each takes rows of its frames, and returns a `Chart`."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from wwblab._pages import GRID, INK, MUTED, PALETTE, Chart, short
from wwblab._text import counted
from wwblab.reports.audit.checks import SCRIPT
from wwblab.reports.inputs.entrants import TOLERANCES
from wwblab.reports.inputs.measures import Measure
from wwblab.reports.ranking.boards import Board
from wwblab.reports.ranking.curves import Curve

WIDTH = 5.2
MAX_ROWS = 40
# Beside agents, methods are grey, and only these and the best one get a line.
_GREYS = {SCRIPT: "#c2c9d2", "gp-effect": "#8792a1"}


class Charts:
    """Draws with one colour for each contestant throughout a page."""

    def __init__(self, boards: list[Board], measure: Measure) -> None:
        entrants = {one.contestant: one for board in boards for one in board.entrants}
        self.measure = measure
        self.agents = [name for name, one in entrants.items() if one.kind == "agent"]
        methods = {n: one.identity.built_in for n, one in entrants.items() if n not in self.agents}
        self.greys = {name: _GREYS[real] for name, real in methods.items() if real in _GREYS}
        self.colours = dict(zip(self.agents, cycle(PALETTE[:-1])))
        for name, hue in zip(methods, cycle(PALETTE)):
            self.colours[name] = self.greys.get(name, INK) if self.agents else hue

    def ranking(self, rows: pd.DataFrame) -> Chart:
        top, measure = rows.head(MAX_ROWS), self.measure
        means = top[f"shared_{measure.name}"]

        def draw(figure: Figure) -> None:
            axes = _rows_of(figure, top["contestant"], measure)
            for y, row in enumerate(top.itertuples()):
                muted = self.agents and row.kind != "agent"
                colour = "#8792a1" if muted else self.colours[row.contestant]
                axes.plot([row.shared_low, row.shared_high], [y, y], color=colour, alpha=0.45, lw=4)
                axes.plot(means.iloc[y], y, "o", color=colour, ms=7, clip_on=False)
            values = axes.secondary_yaxis("right")
            values.set_yticks(range(len(top)), [f"{x:{measure.digits}}" for x in means])
            values.tick_params(length=0, pad=8)
            values.spines[:].set_visible(False)

        tasks = counted(rows["shared_tasks"].iloc[0], "task")
        caption = f"Family-macro mean over {tasks}, with its 95% interval over sources and seeds."
        if (top["seed_variation"] == "unknown").any():
            caption += " The notes name the methods for which one seed is all that is known."
        if self.agents:
            caption += " Methods are grey."
        if len(top) < len(rows):
            caption += f" The first {len(top)} of {len(rows)}."
        size = WIDTH, max(0.8 + 0.24 * len(top), 3.2)
        return Chart(draw, size, measure.label, caption)

    def tolerances(self, rows: pd.DataFrame, order: pd.Series) -> Iterator[Chart]:
        wide = rows.pivot(index="tolerance", columns="contestant", values="strict")
        names = self._lines([name for name in order if wide[name].notna().all()])

        def draw(figure: Figure) -> None:
            axes = figure.subplots()
            for name in reversed(names):
                axes.plot(wide[name], "o-", color=self.colours[name], ms=4)
            axes.set_ylim(-0.03, 1.03)
            axes.set(xscale="log", xlabel="Tolerance, as a share of the range", ylabel="Passes")
            axes.set_xticks(TOLERANCES, [f"{tolerance:g}" for tolerance in TOLERANCES])
            axes.minorticks_off()
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.axvline(0.1, color=MUTED, lw=1, ls=":")

        title = "Strict passes against tolerance"
        caption = "An attempt passes if every effect is within the tolerance; strict uses 0.1."
        if names:
            yield Chart(draw, (WIDTH, 3.2), title, caption, self._legend(names))

    def budgets(self, curve: Curve) -> Chart:
        names = self._lines(curve.contestants)

        def draw(figure: Figure) -> None:
            axes = figure.subplots()
            draw_curve(axes, curve, {n: {"color": self.colours[n], "marker": "."} for n in names})
            if curve.measure.is_share:
                axes.set_ylim(-0.03, 1.03)

        title = f"{curve.measure.label} against budget: {min(curve.boards[0].tracks)}"
        caption = f"The same at every budget: {curve.title}."
        return Chart(draw, (WIDTH, 3.2), title, caption, self._legend(names))

    def tasks(self, rows: pd.DataFrame, order: pd.Series) -> Iterator[Chart]:
        if rows.empty or rows["shared"].sum() > MAX_ROWS * len(order):
            return
        wide = rows[rows["shared"]].pivot(
            index="task", columns="contestant", values=self.measure.name
        )
        names = self._lines(list(order))
        wide = wide.loc[
            self.measure.merit(wide.mean(axis=1)).sort_values(ascending=False).index, names
        ]

        def draw(figure: Figure) -> None:
            axes = _rows_of(figure, wide.index, self.measure)
            axes.hlines(range(len(wide)), wide.min(axis=1), wide.max(axis=1), color=GRID, lw=3)
            for name in reversed(names):
                axes.plot(
                    wide[name], range(len(wide)), "o", color=self.colours[name], ms=5, clip_on=False
                )
            axes.tick_params("y", labelsize=9.5)

        title, size = f"{self.measure.label} per task", (WIDTH, max(0.7 + 0.2 * len(wide), 3.2))
        caption = "Each dot is a mean over repeats. The easiest task is at the top."
        yield Chart(draw, size, title, caption, self._legend(names))

    def _lines(self, names: list[str]) -> list[str]:
        """Choose, from contestants in order of merit, as many as a reader can tell apart."""
        agents = [name for name in names if name in self.agents][: len(PALETTE) - 1]
        methods = [name for name in names if name not in self.agents]
        if self.agents:
            best = [name for name in methods if name not in self.greys][:1]
            return agents + [name for name in methods if name in (*best, *self.greys)]
        return methods[: len(PALETTE)]

    def _legend(self, names: list[str]) -> list[tuple[str, str]]:
        return [(name, self.colours[name]) for name in names]


def draw_curve(axes: Axes, curve: Curve, styles: dict[str, dict[str, Any]]) -> None:
    """Draw the measure against budget, with its interval, for the contestants that have a style."""
    names = [name for name in curve.contestants if name in styles]
    budgets = [board.terms.budget for board in curve.boards]
    _budget_axis(axes, budgets, curve.boards[0].terms.relative)
    measure = curve.measure
    axes.set_ylabel(measure.label + " (95% interval)" * (not measure.is_time))
    if measure.is_time:
        axes.set_yscale("log")
    if measure.name == "coverage":
        axes.axhline(measure.ideal, color=MUTED, lw=1, ls=":")
    shade = min(0.15, 0.5 / len(names))  # Many bands must not hide the lines.
    for place, name in enumerate(names):
        own, style = curve.points[curve.points["contestant"] == name], styles[name]
        at, colour = own["budget"], style["color"]
        if len(own) > 1:
            axes.fill_between(at, own["low"], own["high"], color=colour, alpha=shade, lw=0)
        else:
            if len(budgets) == 1:  # Side by side, or the bars would hide each other.
                at = at + (place - (len(names) - 1) / 2) / len(names)
            axes.vlines(at, own["low"], own["high"], color=colour, lw=0.9)
        axes.plot(at, own[measure.name], zorder=3 - place / len(names), **style)
    if len(budgets) == 1:
        axes.set_xlim(budgets[0] - 0.7, budgets[0] + 0.7)


def _budget_axis(axes: Axes, budgets: list[float], relative: bool) -> None:
    """Label the x axis, with a tick at each budget where they have room."""
    if len(budgets) == 1 or np.diff(budgets).min() >= np.ptp(budgets) / 16:
        axes.set_xticks(budgets)
    elif not relative:
        axes.locator_params("x", integer=True)
    if relative:
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.set_xlabel("Budget (share of the table)" if relative else "Budget (runs bought)")


def _rows_of(figure: Figure, names: pd.Series | pd.Index, measure: Measure) -> Axes:
    """Return axes with a row for each name, from the top down, and the measure along them."""
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), [short(name, 26) for name in names])
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=measure.label)
    if measure.is_share:
        axes.set_xlim(-0.02, 1.02)
    axes.tick_params("y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(False, axis="y")
    return axes
