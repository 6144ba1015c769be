"""The plot of each factor's levels, in a panel for each factor."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from wwblab._pages import INK, MUTED, short
from wwblab.studies.factors import label
from wwblab.studies.inference.findings import Findings
from wwblab.studies.views.effect_tables import by_size
from wwblab.studies.views.labels import AS_TEXT, RAISES, shortened
from wwblab.studies.views.rounding import INTERVAL, titled

MOST_PANELS = 8
_LEVELS_IN_A_ROW = 18  # A factor with more has a row of panels to itself.


def panel_rows(analysis: Findings) -> list[list[str]]:
    """Deal the largest factors into rows of up to four panels."""
    names = [name for name in by_size(analysis) if name in analysis.level_effects][:MOST_PANELS]
    rows: list[list[str]] = [[]]
    for name in names:
        count = sum(len(analysis.levels[each]) for each in (*rows[-1], name))
        if len(rows[-1]) == 4 or (rows[-1] and count > _LEVELS_IN_A_ROW):
            rows.append([])
        rows[-1].append(name)
    return rows[:5]


def draw_levels(analysis: Findings, rows: list[list[str]], figure: Figure) -> None:
    """Draw each factor's means on one scale. A line joins ordered levels, and no others."""
    ordered = {factor.name for factor in analysis.schema.space.factors if factor.ordered}
    shared = None
    for names, part in zip(rows, figure.subfigures(len(rows), squeeze=False).flat, strict=True):
        counts = [len(analysis.levels[name]) + 1 for name in names]
        panels = part.subplots(1, len(names), squeeze=False, width_ratios=counts)[0]
        part.set_facecolor("none")
        for name, axes, count in zip(names, panels, counts, strict=True):
            # Before anything is drawn, so that the scale takes in every panel.
            if shared is not None:
                axes.sharey(shared)
            shared = shared or axes
            found, levels = analysis.level_effects[name], analysis.levels[name]
            places = [levels.index(row.level) for row in found]
            means = np.array([row.mean for row in found])
            margins = np.array([row.effect.high - row.effect.estimate for row in found])
            if analysis.log:
                axes.vlines(places, means * np.exp(-margins), means * np.exp(margins), INK, lw=1)
            else:
                axes.vlines(places, means - margins, means + margins, INK, lw=1)
            style = "o-" if name in ordered and len(levels) > 2 else "o"
            axes.plot(places, means, style, color=RAISES, markersize=4.5)
            labels = shortened([label(level) for level in levels], 12)
            room = 56 * count / sum(counts)  # In characters.
            tilt: dict[str, Any] = {}
            if (max(map(len, labels)) + 1) * len(labels) > room:
                tilt = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
            axes.set_xticks(range(len(levels)), labels, fontsize=8, **tilt, **AS_TEXT)
            axes.set_xlim(-0.6, len(levels) - 0.4)
            axes.set_title(short(name, max(int(room), 6)), **AS_TEXT)
            axes.grid(False, axis="x")
            axes.tick_params(labelleft=axes is panels[0])
        panels[0].set_ylabel(f"Mean {short(titled(analysis), 18)}", **AS_TEXT)
    drawn, count = sum(map(len, rows)), len(analysis.level_effects)
    remark = f"Bars: the {INTERVAL} of the change from the first level."
    if drawn < count:
        remark += f" The {drawn} largest of {count} factors."
    figure.supxlabel(remark, fontsize=8, color=MUTED)
