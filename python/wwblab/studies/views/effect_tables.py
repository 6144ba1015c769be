"""The tables of what each factor does."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from wwblab._pages import Column, Number, Table, numbers, words
from wwblab.studies.inference.designs import STEPWISE
from wwblab.studies.inference.findings import Effect, Findings, Step
from wwblab.studies.views import rounding
from wwblab.studies.views.rounding import columns, scale, shown, spelled

MOST_CONDITIONALS = 200
_MOST_NAMED_IN_BACKGROUND = 16


def is_stepwise(analysis: Findings) -> bool:
    """Tell whether each effect was measured in one background only, as in leave one out."""
    return analysis.method == STEPWISE


def all_two_level(analysis: Findings) -> bool:
    return all(analysis._factor(name).core.size == 2 for name in analysis.levels)


def pairs(analysis: Findings) -> dict[tuple[str, str], Effect]:
    return dict(sorted(analysis.interactions.items(), key=lambda item: -abs(item[1].estimate)))


def region(analysis: Findings, name: str) -> str:
    """Spell the levels of a factor that are about as good as its best."""
    if (found := analysis.best_levels.get(name)) is None or not found.gain.estimate:
        return "" if found is None else "unclear" if any(found.gain) else "any"
    if analysis._factor(name).ordered and len(found.region) > 1:
        return f"{shown(found.region[0])} to {shown(found.region[-1])}"
    return " or ".join(map(shown, [*dict.fromkeys([found.level, *found.region])][:2]))


def importance(analysis: Findings) -> Table:
    names, shares = list(analysis.importance), list(analysis.importance.values())
    best = [analysis.best_levels.get(name) for name in names]
    cells = [Number(f"{x.estimate:.0%} ({100 * x.low:.0f} to {100 * x.high:.0f})") for x in shares]
    data = {key: [getattr(share, key) for share in shares] for key in Effect._fields}
    regions, worst = [region(analysis, n) for n in names], [x and x.worst for x in best]
    return Table(
        f"Each factor's share of all effects on {scale(analysis)}, and what its best level gains "
        f"on its worst{', in one background' if is_stepwise(analysis) else ', on average'}.",
        [
            words("factor", "Factor", names),
            Column("Importance", cells, data, numeric=True),
            Column("Best", regions, {"best": [row and row.level for row in best]}),
            Column("Worst", [shown(x.worst) if x else "" for x in best], {"worst": worst}),
            *columns(analysis, "Gain", [row.gain if row else None for row in best], "gain_"),
        ],
    )


def failures(analysis: Findings) -> Table:
    rows = [(name, row) for name, own in analysis.failures.items() for row in own]
    beyond = [row.beyond_chance for _, row in rows]
    return Table(
        "The runs that failed, by level.",
        [
            *_names(["factor", "level"], [(name, row.level) for name, row in rows], grouped=True),
            words("beyond_chance", "More than chance", beyond, lambda more: "yes" * more),
            numbers("failed", "Failed", (row.failed for _, row in rows), "{:,}".format),
            numbers("runs", "Runs", (row.runs for _, row in rows), "{:,}".format),
        ],
    )


def main_effects(analysis: Findings) -> Table:
    ends = [analysis.level_effects[name] for name in analysis.importance]
    steps = [
        (name, own[0].level, own[-1].level)
        for name, own in zip(analysis.importance, ends, strict=True)
    ]
    first, last = ("off", "on") if all_two_level(analysis) else ("first level", "last level")
    found, heading = _names(["factor", "from", "to"], steps), "Main effect"
    caption = f"Main effects on {scale(analysis)}: {last} minus {first}, averaged over the "
    caption += "settings of the other factors."
    if is_stepwise(analysis):
        heading = "Difference"
        caption = f"Measured differences in {scale(analysis)}, one factor at a time: {last} minus "
        caption += f"{first}. Each holds in one background only, {_background(analysis)}."
        for key, end, at in (("from_mean", first, 0), ("to_mean", last, -1)):
            found.append(numbers(key, f"Mean {end}", (x[at].mean for x in ends), rounding.measured))
    return Table(caption, found + columns(analysis, heading, [own[-1].effect for own in ends]))


def levels(analysis: Findings, names: Sequence[str] | None = None) -> Table:
    rows = [(n, row) for n in names or analysis.importance for row in analysis.level_effects[n]]
    changes = [None if row is analysis.level_effects[n][0] else row.effect for n, row in rows]
    means = columns(analysis, "Mean", [(row.mean, *row.band) for _, row in rows])[0]
    return Table(
        f"Mean {rounding.titled(analysis)} at each level, and its change from the factor's first.",
        [
            *_names(["factor", "level"], [(name, row.level) for name, row in rows], grouped=True),
            replace(means, data={"mean": means.data["estimate"]}),
            *columns(analysis, "Change", changes),
        ],
    )


def interactions(analysis: Findings) -> Table:
    ranked, names = pairs(analysis), _names(["factor", "other"], pairs(analysis))
    change = "goes on." if all_two_level(analysis) else "goes from its first level to its last."
    caption = f"Interactions in {scale(analysis)}: how much one factor's effect changes when the "
    return Table(
        f"{caption}other {change}", names + columns(analysis, "Interaction", [*ranked.values()])
    )


def ranges(analysis: Findings) -> Table:
    """Sum up the conditional effects of every level."""
    found = [analysis._by_background[step] for step in _steps(analysis)]
    figures = _names(["factor", "from", "to"], _steps(analysis))
    for key, share in (("lowest", 0), ("median", 0.5), ("highest", 1)):
        sizes = (np.quantile(own.estimates, share) for own in found)
        figures.append(numbers(key, key.title(), sizes, rounding.change))
    margins = (np.median(own.high - own.low) / 2 for own in found)
    return Table(
        f"Conditional effects on {scale(analysis)}: the range of each change over the settings of "
        "the other factors. Noise widens it: a typical interval reaches the margin to either side.",
        [*figures, numbers("margin", "Margin", margins, "{:.2g}".format)],
    )


def conditional(analysis: Findings) -> Table:
    """List each change in each background. Where they are many, show only each one's extremes."""
    found, steps, effects, settings = analysis._by_background, [], [], []
    abridged = sum(len(own.estimates) for own in found.values()) > MOST_CONDITIONALS
    for step in _steps(analysis):
        order = np.argsort(found[step].estimates, kind="stable").tolist()
        for at in dict.fromkeys([order[0], order[-1]] if abridged else order):
            run, *figures = (column[at] for column in found[step])
            setting = analysis.schema.space.setting(run.tolist())
            steps.append(step)
            effects.append(Effect(*figures))
            settings.append(spelled({n: setting[n] for n in analysis.levels if n != step[0]}))
    where = "where it is lowest and highest" if abridged else "in each setting of the other factors"
    backgrounds = [Column("Background", settings)] * (
        len(analysis.levels) <= _MOST_NAMED_IN_BACKGROUND
    )
    return Table(
        f"Conditional effects on {scale(analysis)}: each change {where}.",
        _names(["factor", "from", "to"], steps)
        + backgrounds
        + columns(analysis, "Effect", effects),
        analysis.conditional_effects,
    )


def among_best(analysis: Findings) -> Table:
    rows = sorted(analysis.among_best.items(), key=lambda item: not item[1].matters)
    answer = {True: "yes", False: "unclear"}
    return Table(
        "What matters among the best settings: each factor's commonest level in them, the share "
        f"that have it, and the loss in {scale(analysis)} at its other levels.",
        [
            *_names(["factor", "level"], [(name, row.level) for name, row in rows]),
            words("matters", "Matters", (row.matters for _, row in rows), answer.get),
            numbers("share", "Share", (row.share for _, row in rows), "{:.0%}".format),
            *columns(analysis, "Loss", [row.loss for _, row in rows]),
        ],
    )


def _steps(analysis: Findings) -> list[Step]:
    return sorted(analysis._by_background, key=lambda step: [*analysis.importance].index(step[0]))


def _names(keys: list[str], rows: Iterable[Sequence], grouped: bool = False) -> list[Column]:
    """Return columns of names and levels. If ``grouped``, the first names a group of rows once."""
    found = [words(k, k.title(), (row[at] for row in rows), shown) for at, k in enumerate(keys)]
    return [found[0].without_repeats(), *found[1:]] if grouped else found


def _background(analysis: Findings) -> str:
    if (reference := analysis.reference) is None:
        return "that of the run next to it"
    if all_two_level(analysis) and all(reference[n] == x[-1] for n, x in analysis.levels.items()):
        return "with every other factor on"
    few = len(reference) <= _MOST_NAMED_IN_BACKGROUND
    return f"that of {spelled(reference) if few else 'the run from which the others differ'}"
