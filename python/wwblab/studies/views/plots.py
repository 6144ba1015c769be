"""The plots of `Findings`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from wwblab._pages import GRID, INK, MUTED, PALETTE, Chart, short
from wwblab.studies.factors import Floats
from wwblab.studies.inference.findings import Findings
from wwblab.studies.views.effect_tables import all_two_level, is_stepwise, pairs
from wwblab.studies.views.rounding import INTERVAL, direction, is_bare, scale, shown, titled, worded

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RAISES, LOWERS = PALETTE[:2]
MOST_BACKGROUNDS = 128  # Dots for one factor, evenly spaced in rank so that the extremes show.
MOST_RUNS = 600
MOST_FACTORS, MOST_MAPPED_FACTORS, MOST_PANELS = 20, 16, 8
_LOG_SPAN = 100
_NUMBERS_APART = 0.06  # As a share of the plot. A point that is nearer the last gets no number.
_TILTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}


def plots(analysis: Findings, every: bool = False) -> dict[str, Chart]:
    """Return the plots. Unless ``every``, levels are drawn only if a factor has more than two."""
    curves = analysis.level_effects and (every or not all_two_level(analysis))
    wanted = {"levels": curves, "failures": analysis.failures, "tradeoffs": analysis.pareto}
    best, bare = worded(analysis, "best", "highest"), is_bare(analysis)
    return {
        name: Chart(partial(draw, analysis), (4.8, 3.6), title.format(best), "" if bare else key)
        for name, (draw, title, key) in PLOTS.items()
        if wanted.get(name, True)
    }


def _with_ends(analysis: Findings, figures: list) -> Floats:
    """Return estimates and the ends of the intervals that are shown, as three rows."""
    return np.reshape(figures, (-1, 3)).T[[0, 0, 0] if is_bare(analysis) else [0, 1, 2]]


def _shortened(names: list[str], width: int) -> list[str]:
    """Cut names short, but not so far that two look alike. Where they still do, number them."""
    for most in range(width, width + 13, 4):
        if len({*(labels := [short(name, most) for name in names])}) == len(names):
            return labels
    return [f"{place}: {short(name, width)}" for place, name in enumerate(names, 1)]


def _thinned(values: Floats, most: int) -> Any:
    """Return the positions of at most ``most`` values, from the lowest to the highest."""
    ranks = np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)
    return np.argsort(values, kind="stable")[ranks]


def _named_rows(axes: Any, labels: list[str], total: int, what: str) -> None:
    """Label a plot that has a row for each of the first of ``total`` things."""
    axes.figure.set_figheight(max(2.2, 0.9 + 0.36 * len(labels)))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(max(len(labels), 1) - 0.45, -0.55)
    if len(labels) < total:
        axes.set_title(f"The first {len(labels)} of {total} {what}")
    axes.locator_params(axis="x", nbins=5)
    axes.grid(False, axis="y")
    axes.tick_params(axis="y", length=0)


def _importance(analysis: Findings, figure: Figure) -> None:
    axes, names = figure.subplots(), list(analysis.importance)[:MOST_FACTORS]
    shares, low, high = 100 * _with_ends(analysis, [analysis.importance[name] for name in names])
    axes.barh(range(len(names)), shares, 0.62, color=RAISES)
    axes.hlines(range(len(names)), low, high, INK, lw=1.4)
    axes.set_xlabel(f"Share of all effects on {short(scale(analysis), 20)}, in %")
    _named_rows(axes, _shortened(names, 20), len(analysis.importance), "factors")


def _failures(analysis: Findings, figure: Figure) -> None:
    """Draw the factors first whose levels differ most."""
    rates = {name: [x.failed / x.runs for x in own] for name, own in analysis.failures.items()}
    names = sorted(rates, key=lambda name: -np.ptp(rates[name]))
    every = [(name, row) for name in names for row in analysis.failures[name]]
    axes, rows = figure.subplots(), every[:MOST_FACTORS]
    colours = [LOWERS if row.beyond_chance else MUTED for _, row in rows]
    lengths = [100 * row.failed / row.runs for _, row in rows]
    bars = axes.barh(range(len(rows)), lengths, 0.62, color=colours)
    axes.bar_label(bars, [f"{row.failed} of {row.runs}" for _, row in rows], padding=3, fontsize=8)
    axes.set(xlabel="Runs that failed, in %", xlim=(0, 1.25 * max(lengths) or 1))
    labels = [f"{short(name, 12)}={short(shown(row.level), 18)}" for name, row in rows]
    _named_rows(axes, labels, len(every), "levels")


def _progress(analysis: Findings, figure: Figure) -> None:
    axes, (rows, values, fine) = figure.subplots(), np.unique(analysis._progress, axis=0).T
    some, running = _thinned(values, MOST_RUNS), np.fmin if analysis.minimize else np.fmax
    axes.scatter(rows[some], values[some], 14, np.where(fine[some], RAISES, MUTED), alpha=0.6, lw=0)
    best = running.accumulate(np.where(fine, values, np.nan))
    turns = np.append(np.flatnonzero(np.diff(best, prepend=np.nan) != 0), -1)
    axes.step(rows[turns], best[turns], where="post", color=INK, lw=1.6)
    axes.set(xlabel="Row" if analysis.schema.source else "Run", ylabel=short(titled(analysis), 25))
    axes.locator_params(axis="x", integer=True)
    _fit_scale(axes, values)


def _fit_scale(axes: Any, values: Floats) -> None:
    """Take a log scale where values span orders of magnitude."""
    if 0 < _LOG_SPAN * values.min() < values.max():
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")


def _effects(analysis: Findings, figure: Figure) -> None:
    axes, names = figure.subplots(), list(analysis.importance)[:MOST_FACTORS]
    labels, switches = _shortened(names, 20), all_two_level(analysis)
    for row, name in enumerate(names):
        first, *others = analysis.level_effects[name]
        step = max(others, key=lambda each: abs(each.effect.estimate))
        if not switches:
            brief = _shortened([shown(each.level) for each in (first, *others)], 10)
            labels[row] += f"\n{brief[0]} \N{RIGHTWARDS ARROW} {brief[1 + others.index(step)]}"
        if not is_stepwise(analysis):
            sizes = analysis._by_background[name, first.level, step.level].estimates
            sizes = sizes[_thinned(sizes, MOST_BACKGROUNDS)]
            # Steps of the golden ratio spread neighbours evenly, with no random numbers.
            jitter = (np.arange(len(sizes)) * 0.618 + 0.5) % 1 - 0.5
            colours = np.where(sizes > 0, RAISES, np.where(sizes < 0, LOWERS, MUTED))
            area, alpha = (22, 0.65) if len(sizes) <= 32 else (10, 0.45)
            axes.scatter(sizes, row + 0.6 * jitter, area, colours, alpha=alpha, linewidths=0)
        axes.plot(_with_ends(analysis, [step.effect])[1:], [row, row], color=INK, linewidth=1.6)
        axes.plot(step.effect.estimate, row, "D", color=INK, markersize=6, markeredgecolor="white")
    axes.axvline(0, color=MUTED, linewidth=1, zorder=0.8)
    axes.set_xlabel(f"Change in {short(scale(analysis), 25)}{', on minus off' * switches}")
    _named_rows(axes, labels, len(analysis.importance), "factors")


def _interactions(analysis: Findings, figure: Figure) -> None:
    axes, ranked = figure.subplots(), pairs(analysis)
    if not (paired := list(dict.fromkeys(name for pair in ranked for name in pair))):
        axes.text(0.5, 0.5, "No interaction was estimated", ha="center", color=MUTED)
        axes.set_axis_off()
        return
    names = [name for name in analysis.factors if name in paired[:MOST_MAPPED_FACTORS]]
    figure.set_figheight(min(1.4 + 0.5 * len(names), 4.2))
    grid = np.full((len(names) - 1,) * 2, np.nan)
    # The scale has a floor, or rounding errors would get the full colour.
    limit = max(abs(next(iter(ranked.values())).estimate), 1e-4 * analysis._spread)
    for (first, second), effect in analysis.interactions.items():
        if first in names and second in names:
            row, column = names.index(second) - 1, names.index(first)
            grid[row, column] = effect.estimate
            if effect.clear:
                colour = "white" if abs(effect.estimate) > 0.6 * limit else INK
                axes.plot(column + 0.5, row + 0.5, "o", color=colour, markersize=3.5)
    mesh = axes.pcolormesh(grid, cmap="RdBu", vmin=-limit, vmax=limit, edgecolors="white", lw=1)
    middles, labels = np.arange(len(grid)) + 0.5, _shortened(names, 16)
    axes.set_xticks(middles, labels[:-1], **_TILTED)
    axes.set_yticks(middles, labels[1:])
    axes.invert_yaxis()
    axes.grid(False)
    axes.tick_params(length=0, labelsize=10 if len(names) <= 10 else 8)
    axes.spines[:].set_visible(False)
    bar = figure.colorbar(mesh, shrink=0.7, aspect=16)
    bar.outline.set_edgecolor(GRID)
    bar.set_label(f"Interaction in {short(scale(analysis), 25)}", fontsize=8)
    if len(names) < len(paired):
        axes.set_title(f"The {len(names)} factors that interact most")


def _predictions(analysis: Findings, figure: Figure) -> None:
    axes, held_out = figure.subplots(), analysis.held_out
    some = _thinned(held_out.measured, MOST_RUNS)
    area = 26 if len(some) <= 100 else 10
    axes.scatter(held_out.measured[some], held_out.predicted[some], area, RAISES, alpha=0.65, lw=0)
    ends = (*axes.get_xlim(), *axes.get_ylim())
    span = min(ends), max(ends)
    axes.plot(span, span, color=MUTED, linewidth=1, zorder=0.8)
    axes.set(xlim=span, ylim=span, ylabel="Predicted from the other runs")
    axes.set_xlabel(f"Measured {short(scale(analysis), 25)}")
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
    axes.set_xlabel(f"{short(titled(second), 24)}, {direction(second.schema.responses[0])}")
    axes.set_ylabel(f"{short(titled(analysis), 24)}, {direction(analysis.schema.responses[0])}")
    axes.locator_params(nbins=5)


def _levels(analysis: Findings, figure: Figure) -> None:
    """Draw each factor's means on one scale. A line joins ordered levels, and no others."""
    names = list(analysis.importance)[:MOST_PANELS]
    most = max(len(analysis.levels[name]) for name in names)
    rows = -(-len(names) // (1 if most > 16 else 2 if most > 6 else 4))
    panels = figure.subplots(min(rows, 4), -(-len(names) // rows), sharey=True, squeeze=False)
    figure.set_size_inches(6.4, 0.4 + 1.9 * len(panels))
    for axes, name in zip(panels.flat, names, strict=False):
        found, factor = analysis.level_effects[name], analysis.schema.space.factor(name).core
        means, low, high = _with_ends(analysis, [(row.mean, *row.band) for row in found])
        labels, room = _shortened([shown(row.level) for row in found], 12), 56 // panels.shape[1]
        places, ticks = np.arange(len(found), dtype=float), slice(None)
        if not factor.has_levels:
            places = 10 * factor.places(np.array([row.level for row in found], float))
            ticks = slice(None, None, max((len(found) - 1) // 2, 1))
        if factor.ordered and len(found) > 2:
            axes.fill_between(places, low, high, color=RAISES, alpha=0.18, lw=0)
            axes.plot(places, means, "o-" if factor.has_levels else "-", color=RAISES, ms=4)
        else:
            axes.vlines(places, low, high, INK, lw=1)
            axes.plot(places, means, "o", color=RAISES, markersize=4.5)
        tilt = _TILTED if (max(map(len, labels[ticks])) + 1) * len(labels[ticks]) > room else {}
        axes.set_xticks(places[ticks], labels[ticks], fontsize=8, **tilt)
        axes.set(xlim=(places[0] - 0.6, places[-1] + 0.6), title=short(name, room))
        axes.grid(False, axis="x")
    for axes in panels.flat[len(analysis.importance) :]:
        axes.set_axis_off()
    figure.supylabel(f"Mean {short(titled(analysis), 18)}", fontsize=10, color=MUTED)
    _fit_scale(axes, np.array([x.mean for own in analysis.level_effects.values() for x in own]))


PLOTS = {
    "importance": (_importance, "Importance", f"A line is the {INTERVAL}."),
    "progress": (_progress, "The {} value so far", "A dot is a run; grey if it is ruled out."),
    "effects": (_effects, "Each factor's largest change", "A dot is one setting of the others."),
    "interactions": (_interactions, "Interaction map", "Blue: more than their sum. A dot: clear."),
    "predictions": (_predictions, "Predicted against measured", ""),
    "levels": (_levels, "The mean at each level", f"Bands and bars are {INTERVAL}s."),
    "failures": (_failures, "Failures by level", "Orange: more than chance would give."),
    "tradeoffs": (_tradeoffs, "The unbeaten settings", "The numbers are those of the table."),
}
