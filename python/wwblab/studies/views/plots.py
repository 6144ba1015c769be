"""The plots of `Findings`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from wwblab._pages import GRID, INK, MUTED, short
from wwblab.studies.factors import Floats, label
from wwblab.studies.inference.findings import Findings
from wwblab.studies.views.effect_tables import by_size, is_stepwise, largest_step
from wwblab.studies.views.labels import AS_TEXT, LOWERS, RAISES, scale_of, shortened
from wwblab.studies.views.level_plot import draw_levels, panel_rows
from wwblab.studies.views.rounding import titled
from wwblab.studies.views.setting_tables import direction

MOST_BACKGROUNDS = 128  # Dots for one factor, evenly spaced in rank so that the extremes show.
MOST_RUNS = 600
MOST_FACTORS = 20
MOST_MAPPED_FACTORS = 16
_NUMBERS_APART = 0.06  # As a share of the plot. A point that is nearer the last gets no number.


class Plot(NamedTuple):
    draw: Callable[[Figure], None]
    size: tuple[float, float]


def plots(analysis: Findings, every: bool = False) -> dict[str, Plot]:
    """Return the plots. Unless ``every``, levels are drawn only if a factor has more than two."""
    height = max(2.6, 0.9 + 0.4 * min(len(analysis.level_effects), MOST_FACTORS))
    paired = len({name for pair in analysis.interactions for name in pair})
    found = {
        "effects": Plot(partial(_effects, analysis), (4.8, height)),
        "interactions": Plot(partial(_interactions, analysis), (4.8, min(1.4 + 0.5 * paired, 4.2))),
        "predictions": Plot(partial(_predictions, analysis), (4.8, 3.8)),
    }
    several = any(len(levels) > 2 for levels in analysis.levels.values())
    if analysis.level_effects and (every or several):
        rows = panel_rows(analysis)
        found["levels"] = Plot(partial(draw_levels, analysis, rows), (6.4, 0.5 + 2.0 * len(rows)))
    if analysis.pareto:
        found["tradeoffs"] = Plot(partial(_tradeoffs, analysis), (4.8, 3.8))
    return found


def figures(analysis: Findings) -> dict[str, Figure]:
    drawn = {}
    for name, plot in plots(analysis).items():
        drawn[name] = Figure(figsize=plot.size, layout="constrained")
        plot.draw(drawn[name])
    return drawn


def _thinned(values: Floats, most: int) -> Any:
    """Return the positions of at most ``most`` values, from the lowest to the highest."""
    ranks = np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)
    return np.argsort(values, kind="stable")[ranks]


def _effects(analysis: Findings, figure: Figure) -> None:
    axes = figure.subplots()
    names = [name for name in by_size(analysis) if name in analysis.level_effects]
    ranked = names[:MOST_FACTORS]
    labels = shortened(ranked, 20)
    switches = all(len(analysis.levels[name]) == 2 for name in ranked)
    for row, name in enumerate(ranked):
        step, levels = largest_step(analysis, name), analysis.levels[name]
        effect, key = step.effect, (name, levels.index(step.level))
        if not switches:
            brief = shortened([label(level) for level in levels], 10)
            labels[row] += f"\n{brief[0]} \N{RIGHTWARDS ARROW} {brief[key[1]]}"
        if key in analysis._by_background and not is_stepwise(analysis):
            sizes = analysis._by_background[key].estimates
            sizes = sizes[_thinned(sizes, MOST_BACKGROUNDS)]
            # Steps of the golden ratio spread neighbours evenly, with no random numbers.
            jitter = (np.arange(len(sizes)) * 0.618 + 0.5) % 1 - 0.5
            colours = np.where(sizes > 0, RAISES, np.where(sizes < 0, LOWERS, MUTED))
            area, alpha = (22, 0.65) if len(sizes) <= 32 else (10, 0.45)
            axes.scatter(sizes, row + 0.6 * jitter, area, colours, alpha=alpha, linewidths=0)
        axes.plot([effect.low, effect.high], [row, row], color=INK, linewidth=1.6)
        axes.plot(effect.estimate, row, "D", color=INK, markersize=6, markeredgecolor="white")
    axes.axvline(0, color=MUTED, linewidth=1, zorder=0.8)
    axes.set_yticks(range(len(ranked)), labels, **AS_TEXT)
    axes.set_ylim(max(len(ranked), 1) - 0.45, -0.55)
    axes.set_xlabel(
        f"Change in {scale_of(analysis)}{', on minus off' if switches else ''}", **AS_TEXT
    )
    if len(ranked) < len(names):
        axes.set_title(f"The {len(ranked)} largest of {len(names)} factors")
    axes.locator_params(axis="x", nbins=5)
    axes.grid(False, axis="y")
    axes.tick_params(axis="y", length=0)


def _interactions(analysis: Findings, figure: Figure) -> None:
    axes = figure.subplots()
    strength: dict[str, float] = {}
    for pair, effect in analysis.interactions.items():
        for name in pair:
            strength[name] = max(strength.get(name, 0.0), abs(effect.estimate))
    if not strength:
        axes.text(0.5, 0.5, "No interaction was estimated", ha="center", color=MUTED)
        axes.set_axis_off()
        return
    strongest = sorted(strength, key=lambda name: -strength[name])[:MOST_MAPPED_FACTORS]
    names = [name for name in analysis.factors if name in strongest]
    grid, limit = np.full((len(names) - 1,) * 2, np.nan), max(strength.values()) or 1.0
    for (first, second), effect in analysis.interactions.items():
        if first in names and second in names:
            row, column = names.index(second) - 1, names.index(first)
            grid[row, column] = effect.estimate
            if effect.clear:
                colour = "white" if abs(effect.estimate) > 0.6 * limit else INK
                axes.plot(column + 0.5, row + 0.5, "o", color=colour, markersize=3.5)
    shades = LinearSegmentedColormap.from_list("signed", [LOWERS, "#f2f3f5", RAISES], 65)
    mesh = axes.pcolormesh(grid, cmap=shades, vmin=-limit, vmax=limit, edgecolors="white", lw=1)
    middles, labels = np.arange(len(grid)) + 0.5, shortened(names, 16)
    font = {"fontsize": 10 if len(names) <= 10 else 8, **AS_TEXT}
    axes.set_xticks(middles, labels[:-1], rotation=45, ha="right", rotation_mode="anchor", **font)
    axes.set_yticks(middles, labels[1:], **font)
    axes.invert_yaxis()
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    scale = figure.colorbar(mesh, shrink=0.7, aspect=16)
    scale.outline.set_edgecolor(GRID)
    scale.set_label(f"Interaction in {scale_of(analysis)}", fontsize=8, **AS_TEXT)
    if len(names) < len(strength):
        axes.set_title(f"The {len(names)} factors that interact most")


def _predictions(analysis: Findings, figure: Figure) -> None:
    axes, held_out = figure.subplots(), analysis.held_out
    shown = _thinned(held_out.measured, MOST_RUNS)
    area = 26 if len(shown) <= 100 else 10
    axes.scatter(
        held_out.measured[shown], held_out.predicted[shown], area, RAISES, alpha=0.65, lw=0
    )
    ends = (*axes.get_xlim(), *axes.get_ylim())
    span = min(ends), max(ends)
    axes.plot(span, span, color=MUTED, linewidth=1, zorder=0.8)
    axes.set(xlim=span, ylim=span, ylabel="Predicted from the other runs")
    axes.set_xlabel(f"Measured {scale_of(analysis)}", **AS_TEXT)
    axes.locator_params(nbins=5)


def _tradeoffs(analysis: Findings, figure: Figure) -> None:
    """Draw the unbeaten settings in the first two responses, numbered as in their table."""
    axes, second = figure.subplots(), next(iter(analysis.other_responses.values()))
    across, up = (
        [row.values[each.response] for row in analysis.pareto] for each in (second, analysis)
    )
    if len(analysis.other_responses) == 1:
        axes.plot(across, up, drawstyle="steps-pre", color=MUTED, linewidth=1)
    axes.plot(across, up, "o", color=RAISES, markersize=6)
    points = np.column_stack([across, up])
    places, last = points / np.maximum(np.ptp(points, axis=0), 1e-300), None
    for row, place in enumerate(places):
        if last is None or np.abs(place - last).max() > _NUMBERS_APART:
            axes.annotate(str(row + 1), points[row], (4, 4), textcoords="offset points", fontsize=8)
            last = place
    axes.margins(0.1)
    axes.set_xlabel(f"{short(titled(second), 24)}, {direction(second)}", **AS_TEXT)
    axes.set_ylabel(f"{short(titled(analysis), 24)}, {direction(analysis)}", **AS_TEXT)
    axes.locator_params(nbins=5)
