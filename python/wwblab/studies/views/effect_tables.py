"""The tables of what each factor does."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from wwblab._pages import Column, Table, numbers, words
from wwblab._text import first_few
from wwblab.studies.factors import describe, label
from wwblab.studies.inference.findings import Findings
from wwblab.studies.inference.parts import Effect, LevelEffect
from wwblab.studies.views.rounding import INTERVAL, Rounding, scale, titled
from wwblab.studies.views.setting_tables import setting_columns

MOST_CONDITIONALS = 200
_MOST_NAMED_IN_BACKGROUND = 8


def is_stepwise(analysis: Findings) -> bool:
    """Tell whether each effect was measured in one background only, as in leave one out."""
    return analysis.method == "one factor at a time"


def all_two_level(analysis: Findings) -> bool:
    return all(len(levels) == 2 for levels in analysis.levels.values())


def by_size(analysis: Findings) -> list[str]:
    """Order the factors by the gap between their highest and lowest level, the widest first."""

    def gap(name: str) -> float:
        sizes = [row.effect.estimate for row in analysis.level_effects.get(name, ())]
        return max(sizes) - min(sizes) if sizes else -1.0

    return sorted(analysis.factors, key=gap, reverse=True)


def largest_step(analysis: Findings, name: str) -> LevelEffect:
    """Return the level that differs most from a factor's first."""
    return max(analysis.level_effects[name][1:], key=lambda row: abs(row.effect.estimate))


def main_effects(analysis: Findings) -> Table:
    names, rounding = by_size(analysis), Rounding(analysis)
    first, last = ("off", "on") if all_two_level(analysis) else ("first level", "last level")
    steps = [(name, -1) for name in names]
    columns = _step_columns(analysis, steps, first.capitalize(), last.capitalize())
    caption = f"Main effects on {scale(analysis)}: {last} minus {first}, averaged over the "
    caption += "settings of the other factors."
    heading = "Main effect"
    if is_stepwise(analysis):
        heading = "Difference"
        caption = f"Measured differences in {scale(analysis)}, one factor at a time: {last} minus "
        caption += f"{first}. Each holds in one background only{_background(analysis)}."
        for key, end, place in (("from_mean", first, 0), ("to_mean", last, -1)):
            rows = (analysis.level_effects.get(name) for name in names)
            means = (row[place].mean if row else None for row in rows)
            columns.append(numbers(key, f"Mean {end}", means, rounding.value))
    effects = [analysis.main_effects.get(name) for name in names]
    sizes, *rest = rounding.effect_columns(heading, effects)
    sizes = replace(sizes, cells=[cell or "not estimated" for cell in sizes.cells])
    return Table(caption, [*columns, sizes, *rest])


def levels(
    analysis: Findings, names: Sequence[str] | None = None, most: int | None = None
) -> Table:
    """List the levels of some factors. Past ``most``, keep a factor's first, highest and lowest."""
    rounding, listed, abridged = Rounding(analysis), [], []
    caption = f"Mean {titled(analysis)} at each level, and its change from the factor's first."
    for name in by_size(analysis) if names is None else names:
        rows = analysis.level_effects.get(name, [])
        if most is not None and len(rows) > most:
            ranked = sorted(rows[1:], key=lambda row: row.mean)
            kept = [rows[0], *ranked[: most // 2], *ranked[-((most - 1) // 2) :]]
            abridged.append(name)
            rows = [row for row in rows if any(row is other for other in kept)]
        listed += [(name, row, row.effect if place else None) for place, row in enumerate(rows)]
    if abridged:
        caption += (
            f" Of {first_few(abridged)}, only the first, highest and lowest levels are shown."
        )
    return Table(
        caption,
        [
            words("factor", "Factor", (name for name, _, _ in listed)).without_repeats(),
            words("level", "Level", (row.level for _, row, _ in listed), label),
            numbers("mean", "Mean", (row.mean for _, row, _ in listed), rounding.value),
            *rounding.effect_columns("Change", [effect for _, _, effect in listed]),
        ],
    )


def interactions(analysis: Findings) -> Table:
    ranked = sorted(analysis.interactions.items(), key=lambda item: -abs(item[1].estimate))
    caption = f"Interactions in {scale(analysis)}: how much one factor's effect changes when the "
    if all_two_level(analysis):
        caption += "other goes on."
    else:
        caption += "other goes from its first level to its last. Levels between may differ."
    return Table(
        caption,
        [
            words("factor", "Factor", (pair[0] for pair, _ in ranked)),
            words("other", "With", (pair[1] for pair, _ in ranked)),
            *Rounding(analysis).effect_columns("Interaction", [effect for _, effect in ranked]),
        ],
    )


def ranges(analysis: Findings, names: Collection[str] | None = None) -> Table:
    """Sum up the conditional effects of every level, or of some factors' largest steps."""
    steps, rounding = _steps(analysis), Rounding(analysis)
    if names is not None:
        steps = [
            (name, code)
            for name, code in steps
            if name in names
            and name in analysis.level_effects
            and analysis.levels[name][code] == largest_step(analysis, name).level
        ]
    sizes = [analysis._by_background[step].estimates for step in steps]
    margins = [np.median(analysis._by_background[step].margins) for step in steps]
    return Table(
        f"Conditional effects on {scale(analysis)}: the range of each change over the "
        "backgrounds, which are the settings of the other factors. Noise widens it: a typical "
        f"{INTERVAL} reaches the margin to either side.",
        [
            *_step_columns(analysis, steps),
            numbers("lowest", "Lowest", map(np.min, sizes), rounding.change),
            numbers("median", "Median", map(np.median, sizes), rounding.change),
            numbers("highest", "Highest", map(np.max, sizes), rounding.change),
            numbers("margin", "Margin", margins, rounding.size),
        ],
    )


def conditional(analysis: Findings, width: int) -> Table:
    """List each change in each background. Where they are many, show only each one's extremes."""
    found, caption = analysis._by_background, f"Conditional effects on {scale(analysis)}: "
    abridged = sum(len(step.estimates) for step in found.values()) > MOST_CONDITIONALS
    if abridged:
        caption += "each change in the backgrounds where it is lowest and highest."
    else:
        caption += "each change in each setting of the other factors."
    steps, effects, settings = [], [], []
    for name, code in _steps(analysis):
        step = found[name, code]
        order = np.argsort(step.estimates, kind="stable").tolist()
        for at in dict.fromkeys([order[0], order[-1]] if abridged else order):
            size, margin = float(step.estimates[at]), float(step.margins[at])
            codes = zip(analysis.levels.items(), step.backgrounds[at], strict=True)
            steps.append((name, code))
            effects.append(Effect(size, size - margin, size + margin))
            settings.append({n: labels[c] for (n, labels), c in codes if n != name})
    changes = _step_columns(analysis, steps)
    sizes = Rounding(analysis).effect_columns("Effect", effects)
    backgrounds = setting_columns(analysis.factors, settings)
    if Table("", [*changes, *backgrounds, *sizes]).width > width:
        backgrounds = [words("background", "Background", map(describe, settings))]
    if len(analysis.factors) > 2 * _MOST_NAMED_IN_BACKGROUND:
        backgrounds, caption = [], caption + " The CSV file names the backgrounds."
    return Table(caption, [*changes, *backgrounds, *sizes], analysis.conditional_effects)


def among_best(analysis: Findings) -> Table:
    rows = sorted(analysis.among_best.items(), key=lambda item: not item[1].matters)
    answer = {True: "yes", False: "unclear"}
    return Table(
        "What matters among the best settings: each factor's commonest level in them, the share "
        f"that have it, and the loss in {scale(analysis)} at its other levels.",
        [
            words("factor", "Factor", (name for name, _ in rows)),
            words("level", "Level", (row.level for _, row in rows), label),
            words("matters", "Matters", (row.matters for _, row in rows), answer.get),
            numbers("share", "Share", (row.share for _, row in rows), "{:.0%}".format),
            *Rounding(analysis).effect_columns("Loss", [row.loss for _, row in rows]),
        ],
    )


def _steps(analysis: Findings) -> list[tuple[str, int]]:
    places = {name: place for place, name in enumerate(by_size(analysis))}
    steps = (step for step, found in analysis._by_background.items() if len(found.estimates))
    return sorted(steps, key=lambda step: (places[step[0]], step[1]))


def _step_columns(
    analysis: Findings, steps: list[tuple[str, int]], start: str = "From", end: str = "To"
) -> list[Column]:
    """Name each step, which goes from a factor's first level to the one with the given code."""
    return [
        words("factor", "Factor", (name for name, _ in steps)),
        words("from", start, (analysis.levels[name][0] for name, _ in steps), label),
        words("to", end, (analysis.levels[name][code] for name, code in steps), label),
    ]


def _background(analysis: Findings) -> str:
    if (reference := analysis.reference) is None:
        return ", that of the run next to it"
    for end, place in (("on", 1), ("off", 0)):
        corner = {name: levels[place] for name, levels in analysis.levels.items()}
        if all_two_level(analysis) and corner.items() <= reference.items():
            return f", with every other factor {end}"
    if len(reference) > _MOST_NAMED_IN_BACKGROUND:
        return ", that of the run from which all the others differ"
    return f", with the other factors as in {describe(reference)}"
