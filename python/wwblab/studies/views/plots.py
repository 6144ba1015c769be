"""The plots of `Findings`."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from wwblab._pages import GRID, INK, MUTED, PALETTE, Chart, short
from wwblab.studies.factors import Floats, label
from wwblab.studies.inference.findings import Findings
from wwblab.studies.views.effect_tables import all_two_level, by_size, is_stepwise, largest_step
from wwblab.studies.views.rounding import INTERVAL, scale, titled
from wwblab.studies.views.setting_tables import direction

RAISES, LOWERS = PALETTE[:2]
MOST_BACKGROUNDS = 128  # Dots for one factor, evenly spaced in rank so that the extremes show.
MOST_RUNS = 600
MOST_FACTORS, MOST_MAPPED_FACTORS, MOST_PANELS = 20, 16, 8
_LEVELS_IN_A_ROW = 18  # A factor with more has a row of panels to itself.
_NUMBERS_APART = 0.06  # As a share of the plot. A point that is nearer the last gets no number.
_TILTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}


def plots(analysis: Findings, every: bool = False) -> dict[str, Chart]:
    """Return the plots. Unless ``every``, levels are drawn only if a factor has more than two."""
    paired = len({name for pair in analysis.interactions for name in pair})
    found = {
        "effects": _effects_chart(analysis),
        "interactions": Chart(
            partial(_interactions, analysis),
            (4.8, min(1.4 + 0.5 * paired, 4.2)),
            "Interaction map",
            "Blue: together they give more than the sum of each alone. Orange: less. "
            "A dot marks an interval that leaves out zero, and a blank pair has no estimate.",
        ),
        "predictions": Chart(
            partial(_predictions, analysis), (4.8, 3.8), "Predicted against measured"
        ),
    }
    if analysis.level_effects and (every or not all_two_level(analysis)):
        rows = _panel_rows(analysis)
        texts = "The mean at each level", "A line joins levels that are in order."
        found["levels"] = Chart(
            partial(_levels, analysis, rows), (6.4, 0.5 + 2 * len(rows)), *texts
        )
    if analysis.pareto:
        texts = "The unbeaten settings", "The numbers are those of the table."
        found["tradeoffs"] = Chart(partial(_tradeoffs, analysis), (4.8, 3.8), *texts)
    return found


def figures(analysis: Findings) -> dict[str, Figure]:
    return {name: chart.figure() for name, chart in plots(analysis).items()}


def _effects_chart(analysis: Findings) -> Chart:
    draw = partial(_effects, analysis)
    size = 4.8, max(2.6, 0.9 + 0.4 * min(len(analysis.level_effects), MOST_FACTORS))
    if is_stepwise(analysis):
        return Chart(draw, size, "Each difference", "Each holds in one background only.")
    caption = "A dot is the effect in one background: one setting of the other factors."
    if not all_two_level(analysis):
        caption += " Each factor shows its largest change from its first level."
    legend = [("raises it", RAISES), ("lowers it", LOWERS), ("average and interval", INK)]
    return Chart(draw, size, "Each factor across backgrounds", caption, legend)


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


def _effects(analysis: Findings, figure: Figure) -> None:
    axes = figure.subplots()
    names = [name for name in by_size(analysis) if name in analysis.level_effects]
    ranked = names[:MOST_FACTORS]
    labels = _shortened(ranked, 20)
    switches = all(len(analysis.levels[name]) == 2 for name in ranked)
    for row, name in enumerate(ranked):
        step, levels = largest_step(analysis, name), analysis.levels[name]
        effect, key = step.effect, (name, levels.index(step.level))
        if not switches:
            brief = _shortened([label(level) for level in levels], 10)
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
    axes.set_yticks(range(len(ranked)), labels)
    axes.set_ylim(max(len(ranked), 1) - 0.45, -0.55)
    axes.set_xlabel(f"Change in {short(scale(analysis), 25)}{', on minus off' * switches}")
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
    grid = np.full((len(names) - 1,) * 2, np.nan)
    # The scale has a floor, or rounding errors would get the full colour.
    limit = max(*strength.values(), 1e-4 * np.ptp(analysis.held_out.measured)) or 1.0
    for (first, second), effect in analysis.interactions.items():
        if first in names and second in names:
            row, column = names.index(second) - 1, names.index(first)
            grid[row, column] = effect.estimate
            if effect.clear:
                colour = "white" if abs(effect.estimate) > 0.6 * limit else INK
                axes.plot(column + 0.5, row + 0.5, "o", color=colour, markersize=3.5)
    shades = LinearSegmentedColormap.from_list("signed", [LOWERS, "#f2f3f5", RAISES], 65)
    mesh = axes.pcolormesh(grid, cmap=shades, vmin=-limit, vmax=limit, edgecolors="white", lw=1)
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
    axes.set_xlabel(f"{short(titled(second), 24)}, {direction(second)}")
    axes.set_ylabel(f"{short(titled(analysis), 24)}, {direction(analysis)}")
    axes.locator_params(nbins=5)


def _panel_rows(analysis: Findings) -> list[list[str]]:
    """Deal the largest factors into rows of up to four panels."""
    names = [name for name in by_size(analysis) if name in analysis.level_effects][:MOST_PANELS]
    rows: list[list[str]] = [[]]
    for name in names:
        count = sum(len(analysis.levels[each]) for each in (*rows[-1], name))
        if len(rows[-1]) == 4 or (rows[-1] and count > _LEVELS_IN_A_ROW):
            rows.append([])
        rows[-1].append(name)
    return rows[:5]


def _levels(analysis: Findings, rows: list[list[str]], figure: Figure) -> None:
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
            labels = _shortened([label(level) for level in levels], 12)
            room = 56 * count / sum(counts)  # In characters.
            tilt = _TILTED if (max(map(len, labels)) + 1) * len(labels) > room else {}
            axes.set_xticks(range(len(levels)), labels, fontsize=8, **tilt)
            axes.set_xlim(-0.6, len(levels) - 0.4)
            axes.set_title(short(name, max(int(room), 6)))
            axes.grid(False, axis="x")
            axes.tick_params(labelleft=axes is panels[0])
        panels[0].set_ylabel(f"Mean {short(titled(analysis), 18)}")
    drawn, count = sum(map(len, rows)), len(analysis.level_effects)
    remark = f"Bars: the {INTERVAL} of the change from the first level."
    if drawn < count:
        remark += f" The {drawn} largest of {count} factors."
    figure.supxlabel(remark, fontsize=8, color=MUTED)
