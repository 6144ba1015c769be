"""The three plots of `Findings`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from wwblab._pages import GRID, INK, MUTED, PALETTE, short
from wwblab.studies.factors import Floats
from wwblab.studies.inference.findings import Findings

RAISES, LOWERS = PALETTE[:2]
MOST_BACKGROUNDS = 128  # Dots for one factor, evenly spaced in rank so that the extremes show.
MOST_RUNS = 600
MOST_MAPPED_FACTORS = 16

_TEXT: dict[str, Any] = {"parse_math": False}  # A name such as $Base$ is not a formula.


class Plot(NamedTuple):
    draw: Callable[[Figure], None]
    size: tuple[float, float]


def plots(analysis: Findings) -> dict[str, Plot]:
    height = max(2.6, 0.9 + 0.36 * len(analysis.main_effects))
    return {
        "effects": Plot(partial(_effects, analysis), (4.8, height)),
        "interactions": Plot(partial(_interactions, analysis), (4.8, 4.2)),
        "predictions": Plot(partial(_predictions, analysis), (4.8, 3.8)),
    }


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
    ranked = sorted(analysis.main_effects.items(), key=lambda item: -abs(item[1].estimate))
    for row, (name, effect) in enumerate(ranked):
        if name in analysis._conditionals:
            sizes = analysis._conditionals[name].estimates
            sizes = sizes[_thinned(sizes, MOST_BACKGROUNDS)]
            # Steps of the golden ratio spread neighbours evenly, with no random numbers.
            jitter = (np.arange(len(sizes)) * 0.618 + 0.5) % 1 - 0.5
            colours = np.where(sizes > 0, RAISES, np.where(sizes < 0, LOWERS, MUTED))
            area, alpha = (22, 0.65) if len(sizes) <= 32 else (10, 0.45)
            axes.scatter(sizes, row + 0.6 * jitter, area, colours, alpha=alpha, linewidths=0)
        axes.plot([effect.low, effect.high], [row, row], color=INK, linewidth=1.6)
        axes.plot(effect.estimate, row, "D", color=INK, markersize=6, markeredgecolor="white")
    axes.axvline(0, color=MUTED, linewidth=1, zorder=0.8)
    axes.set_yticks(range(len(ranked)), [short(name, 20) for name, _ in ranked], **_TEXT)
    axes.set_ylim(max(len(ranked), 1) - 0.45, -0.55)
    axes.set_xlabel(f"Change in {short(analysis.response, 20)}, on minus off", **_TEXT)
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
    middles, labels = np.arange(len(grid)) + 0.5, [short(name, 16) for name in names]
    font = {"fontsize": 10 if len(names) <= 10 else 8, **_TEXT}
    axes.set_xticks(middles, labels[:-1], rotation=45, ha="right", rotation_mode="anchor", **font)
    axes.set_yticks(middles, labels[1:], **font)
    axes.invert_yaxis()
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(mesh, shrink=0.7, aspect=16).outline.set_edgecolor(GRID)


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
    axes.set_xlabel(f"Measured {short(analysis.response)}", **_TEXT)
    axes.locator_params(nbins=5)
