"""The tables of what each factor does."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from wwblab._pages import Column, Number, Table, numbers, words
from wwblab._text import first_few
from wwblab.studies.factors import Level
from wwblab.studies.inference.designs import STEPWISE
from wwblab.studies.inference.findings import Findings
from wwblab.studies.inference.parts import Effect
from wwblab.studies.views.rounding import (
    INTERVAL,
    Rounding,
    measured,
    scale,
    shown,
    spelled,
    titled,
)
from wwblab.studies.views.setting_tables import setting_columns

MOST_CONDITIONALS = 200
_MOST_NAMED_IN_BACKGROUND = 8

Step = tuple[str, Level, Level]


def is_stepwise(analysis: Findings) -> bool:
    """Tell whether each effect was measured in one background only, as in leave one out."""
    return analysis.method == STEPWISE


def all_two_level(analysis: Findings) -> bool:
    spaced = analysis.schema.space.has_ranges
    return not spaced and all(len(levels) == 2 for levels in analysis.levels.values())


def pairs(analysis: Findings) -> list[tuple[tuple[str, str], Effect]]:
    return sorted(analysis.interactions.items(), key=lambda item: -abs(item[1].estimate))


def region(analysis: Findings, name: str) -> str:
    """Spell the levels of a factor that are about as good as its best."""
    found = analysis.best_levels[name]
    if not found.gain.estimate:
        return "any"
    if analysis._factor(name).ordered and len(found.region) > 1:
        return f"{shown(found.region[0])} to {shown(found.region[-1])}"
    others = [shown(level) for level in found.region if level != found.level]
    return " or ".join([shown(found.level), *others[:1]])


def importance(analysis: Findings) -> Table:
    names, shares = list(analysis.importance), list(analysis.importance.values())
    best = [analysis.best_levels.get(name) for name in names]
    cells = [Number(f"{x.estimate:.0%} ({100 * x.low:.0f} to {100 * x.high:.0f})") for x in shares]
    regions = [region(analysis, name) if name in analysis.best_levels else "" for name in names]
    return Table(
        f"Each factor's share of all effects on {scale(analysis)}, and what its best level gains "
        f"on its worst{', in one background' if is_stepwise(analysis) else ', on average'}.",
        [
            words("factor", "Factor", names),
            Column(
                "Importance",
                cells,
                {key: [getattr(x, key) for x in shares] for key in Effect._fields},
                True,
            ),
            Column("Best", regions, {"best": [row and row.level for row in best]}),
            words(
                "worst",
                "Worst",
                (row.worst if row else "" for row in best),
                lambda x: x if x == "" else shown(x),
            ),
            *Rounding(analysis).effect_columns(
                "Gain", [row.gain if row else None for row in best], "gain_"
            ),
        ],
    )


def failures(analysis: Findings) -> Table:
    rows = [(name, row) for name, own in analysis.failures.items() for row in own]
    return Table(
        "The runs that failed, by level.",
        [
            words("factor", "Factor", (name for name, _ in rows)).without_repeats(),
            words("level", "Level", (row.level for _, row in rows), shown),
            words(
                "beyond_chance",
                "More than chance",
                (row.beyond_chance for _, row in rows),
                {True: "yes", False: ""}.get,
            ),
            numbers("failed", "Failed", (row.failed for _, row in rows), "{:,}".format),
            numbers("runs", "Runs", (row.runs for _, row in rows), "{:,}".format),
        ],
    )


def main_effects(analysis: Findings) -> Table:
    names = list(dict.fromkeys([*analysis.importance, *analysis.levels]))
    first, last = ("off", "on") if all_two_level(analysis) else ("first level", "last level")
    rows = [analysis.level_effects.get(name, []) for name in names]
    ends = [
        [row.level for row in own] or analysis.levels[n] for n, own in zip(names, rows, strict=True)
    ]
    steps = [(name, own[0], own[-1]) for name, own in zip(names, ends, strict=True)]
    columns, heading = _step_columns(steps, first.capitalize(), last.capitalize()), "Main effect"
    caption = f"Main effects on {scale(analysis)}: {last} minus {first}, averaged over the "
    caption += "settings of the other factors."
    if is_stepwise(analysis):
        heading = "Difference"
        caption = f"Measured differences in {scale(analysis)}, one factor at a time: {last} minus "
        caption += f"{first}. Each holds in one background only{_background(analysis)}."
        for key, end, place in (("from_mean", first, 0), ("to_mean", last, -1)):
            means = (own[place].mean if own else None for own in rows)
            columns.append(numbers(key, f"Mean {end}", means, measured))
    effects = [analysis.main_effects.get(name) for name in names]
    sizes, *rest = Rounding(analysis).effect_columns(heading, effects)
    sizes = replace(sizes, cells=[cell or "not estimated" for cell in sizes.cells])
    return Table(caption, [*columns, sizes, *rest])


def levels(analysis: Findings, names: Sequence[str] | None = None) -> Table:
    rounding = Rounding(analysis)
    rows = [
        (name, row, row.effect if place else None)
        for name in names or analysis.importance
        for place, row in enumerate(analysis.level_effects[name])
    ]
    means = [own[0] for own in rounding.spell([(row.mean, *row.band) for _, row, _ in rows])]
    return Table(
        f"Mean {titled(analysis)} at each level, and its change from the factor's first.",
        [
            words("factor", "Factor", (name for name, _, _ in rows)).without_repeats(),
            words("level", "Level", (row.level for _, row, _ in rows), shown),
            Column("Mean", means, {"mean": [row.mean for _, row, _ in rows]}, numeric=True),
            *rounding.effect_columns("Change", [effect for _, _, effect in rows]),
        ],
    )


def interactions(analysis: Findings) -> Table:
    ranked = pairs(analysis)
    change = "goes on." if all_two_level(analysis) else "goes from its first level to its last."
    return Table(
        f"Interactions in {scale(analysis)}: how much one factor's effect changes when the "
        f"other {change}",
        [
            words("factor", "Factor", (pair[0] for pair, _ in ranked)),
            words("other", "With", (pair[1] for pair, _ in ranked)),
            *Rounding(analysis).effect_columns("Interaction", [effect for _, effect in ranked]),
        ],
    )


def ranges(analysis: Findings) -> Table:
    """Sum up the conditional effects of every level."""
    steps, change = _steps(analysis), Rounding(analysis).change
    found = [analysis._by_background[step] for step in steps]
    summaries: dict[str, Callable] = {"lowest": np.min, "median": np.median, "highest": np.max}
    return Table(
        f"Conditional effects on {scale(analysis)}: the range of each change over the "
        "backgrounds, which are the settings of the other factors. Noise widens it: a typical "
        f"{INTERVAL} reaches the margin to either side.",
        [
            *_step_columns(steps),
            *(
                numbers(k, k.title(), (f(x.estimates) for x in found), change)
                for k, f in summaries.items()
            ),
            numbers(
                "margin", "Margin", (np.median(x.high - x.low) / 2 for x in found), "{:.2g}".format
            ),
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
    for step in _steps(analysis):
        own = found[step]
        order = np.argsort(own.estimates, kind="stable").tolist()
        for at in dict.fromkeys([order[0], order[-1]] if abridged else order):
            setting = analysis.schema.space.setting(own.backgrounds[at].tolist())
            steps.append(step)
            effects.append(Effect(own.estimates[at], own.low[at], own.high[at]))
            settings.append({name: setting[name] for name in analysis.levels if name != step[0]})
    changes, sizes = _step_columns(steps), Rounding(analysis).effect_columns("Effect", effects)
    backgrounds = setting_columns(analysis.factors, settings)
    if Table("", [*changes, *backgrounds, *sizes]).width > width:
        backgrounds = [words("background", "Background", map(spelled, settings))]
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
            words("level", "Level", (row.level for _, row in rows), shown),
            words("matters", "Matters", (row.matters for _, row in rows), answer.get),
            numbers("share", "Share", (row.share for _, row in rows), "{:.0%}".format),
            *Rounding(analysis).effect_columns("Loss", [row.loss for _, row in rows]),
        ],
    )


def _steps(analysis: Findings) -> list[Step]:
    return sorted(analysis._by_background, key=lambda step: [*analysis.importance].index(step[0]))


def _step_columns(steps: list[Step], start: str = "From", end: str = "To") -> list[Column]:
    return [
        words("factor", "Factor", (step[0] for step in steps)),
        words("from", start, (step[1] for step in steps), shown),
        words("to", end, (step[2] for step in steps), shown),
    ]


def _background(analysis: Findings) -> str:
    if (reference := analysis.reference) is None:
        return ", that of the run next to it"
    for end, place in (("on", -1), ("off", 0)):
        corner = {name: levels[place] for name, levels in analysis.levels.items()}
        if all_two_level(analysis) and corner.items() <= reference.items():
            return f", with every other factor {end}"
    levels = first_few(
        [spelled({name: level}) for name, level in reference.items()], _MOST_NAMED_IN_BACKGROUND
    )
    return f", with the other factors as in {levels}"
