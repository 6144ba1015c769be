"""The tables of what each factor does."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wwblab._pages import Column, Number, Table, numbers, words
from wwblab.studies.inference.designs import STEPWISE
from wwblab.studies.inference.findings import Effect, Findings
from wwblab.studies.views import rounding
from wwblab.studies.views.rounding import columns, is_bare, names, scale, shown, spelled, worded

MOST_CONDITIONALS = 200
_MOST_NAMED_IN_BACKGROUND = 16
VAGUE = ("", "any", "unclear")  # What stands for a best level that cannot be named.
SLIGHT = 0.1  # A gain below this share of an interval's width does not say which is better.


def is_stepwise(analysis: Findings) -> bool:
    """Tell whether each effect was measured in one background only, as in leave one out."""
    return analysis.method == STEPWISE


def all_two_level(analysis: Findings) -> bool:
    return all(analysis.schema.space.factor(name).core.size == 2 for name in analysis.levels)


def pairs(analysis: Findings) -> dict[tuple[str, str], Effect]:
    return dict(sorted(analysis.interactions.items(), key=lambda item: -abs(item[1].estimate)))


def region(analysis: Findings, name: str) -> str:
    """Spell the levels of a factor that are about as good as its best."""
    if (found := analysis.best_levels.get(name)) is None:
        return ""
    if found.level == found.worst:
        return f"only {shown(found.level)}"
    if not any(found.gain):
        return "any"
    if found.gain.estimate < SLIGHT * (found.gain.high - found.gain.low) and not is_bare(analysis):
        return "unclear"
    if analysis.schema.space.factor(name).ordered and len(found.region) > 1:
        return f"{shown(found.region[0])} to {shown(found.region[-1])}"
    return " or ".join(map(shown, [*dict.fromkeys([found.level, *found.region])][:2]))


def importance(analysis: Findings) -> Table:
    shares, best = analysis.importance, list(map(analysis.best_levels.get, analysis.importance))
    gains = [row.gain if row and row.level != row.worst else None for row in best]
    form = "{:.0f}%" if is_bare(analysis) else "{:.0f}% ({:.0f} to {:.0f})"
    cells = [Number(form.format(*100 * np.array(share))) for share in shares.values()]
    data = {key: [getattr(share, key) for share in shares.values()] for key in Effect._fields}
    regions = [region(analysis, name) for name in shares]
    levels, worst = [x.level if x else None for x in best], [x.worst if x else None for x in best]
    against = [
        "" if text in VAGUE or gain is None else shown(level)
        for text, level, gain in zip(regions, worst, gains, strict=True)
    ]
    gap = worded(analysis, "what its best level gains on its worst", "the gap between its levels")
    return Table(
        f"Each factor's share of all effects on {scale(analysis)}, and {gap}"
        f"{', in one background' if is_stepwise(analysis) else ', on average'}.",
        [
            words("factor", "Factor", shares),
            Column("Importance", cells, data, numeric=True),
            Column(worded(analysis, "Best", "Highest at"), regions, {"best": levels}),
            Column(worded(analysis, "Worst", "Lowest at"), against, {"worst": worst}),
            *columns(analysis, worded(analysis, "Gain", "Gap"), gains, "gain_"),
        ],
    )


def failures(analysis: Findings) -> Table:
    rows = [(name, row) for name, own in analysis.failures.items() for row in own]
    beyond = [row.beyond_chance for _, row in rows]
    return Table(
        "The runs that failed, by level.",
        [
            *names(["factor", "level"], [(name, row.level) for name, row in rows], grouped=True),
            words("beyond_chance", "More than chance", beyond, lambda more: "yes" * more),
            numbers("failed", "Failed", (row.failed for _, row in rows), "{:,}".format),
            numbers("runs", "Runs", (row.runs for _, row in rows), "{:,}".format),
        ],
    )


def main_effects(analysis: Findings) -> Table:
    ends = [analysis.level_effects[name] for name in analysis.importance]
    steps = [(n, x[0].level, x[-1].level) for n, x in zip(analysis.importance, ends, strict=True)]
    first, last = ("off", "on") if all_two_level(analysis) else ("first level", "last level")
    found, heading = names(["factor", "from", "to"], steps), "Main effect"
    caption = f"Main effects on {scale(analysis)}: {last} minus {first}, averaged over the "
    caption += "settings of the other factors."
    if is_stepwise(analysis):
        heading = "Difference"
        caption = f"Measured differences in {scale(analysis)}, one factor at a time: {last} minus "
        caption += f"{first}. Each holds in one background only, {_background(analysis)}."
        for key, end, at in (("from_mean", first, 0), ("to_mean", last, -1)):
            found.append(numbers(key, f"Mean {end}", (x[at].mean for x in ends), rounding.measured))
    return Table(caption, found + columns(analysis, heading, [own[-1].effect for own in ends]))


def levels(analysis: Findings, only: Sequence[str] = ()) -> Table:
    rows = [(n, row) for n in only or analysis.importance for row in analysis.level_effects[n]]
    changes = [None if row is analysis.level_effects[n][0] else row.effect for n, row in rows]
    means = columns(analysis, "Mean", [(row.mean, *row.band) for _, row in rows])[0]
    return Table(
        f"Mean {rounding.titled(analysis)} at each level, and its change from the factor's first.",
        [
            *names(["factor", "level"], [(name, row.level) for name, row in rows], grouped=True),
            replace(means, data={"mean": means.data["estimate"]}),
            *columns(analysis, "Change", changes),
        ],
    )


def interactions(analysis: Findings) -> Table:
    ranked = pairs(analysis)
    change = "goes on." if all_two_level(analysis) else "goes from its first level to its last."
    caption = f"Interactions in {scale(analysis)}: how much one factor's effect changes when the "
    sizes = columns(analysis, "Interaction", [*ranked.values()])
    return Table(f"{caption}other {change}", names(["factor", "other"], ranked) + sizes)


def ranges(analysis: Findings) -> Table:
    """Sum up the conditional effects of every level."""
    found = analysis._by_background.values()
    figures = names(["factor", "from", "to"], analysis._by_background)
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
    for step, own in found.items():
        order = np.argsort(own.estimates, kind="stable").tolist()
        for at in dict.fromkeys([order[0], order[-1]] if abridged else order):
            run, *figures = (column[at] for column in own)
            setting = analysis.schema.space.setting(run.tolist())
            steps.append(step)
            effects.append(Effect(*figures))
            settings.append(spelled({n: setting[n] for n in analysis.levels if n != step[0]}))
    where = "where it is lowest and highest" if abridged else "in each setting of the other factors"
    listed = names(["factor", "from", "to"], steps)
    if len(analysis.levels) <= _MOST_NAMED_IN_BACKGROUND:
        listed.append(Column("Background", settings))
    caption, sizes = (
        f"Conditional effects on {scale(analysis)}",
        columns(analysis, "Effect", effects),
    )
    return Table(f"{caption}: each change {where}.", listed + sizes, analysis.conditional_effects)


def among_best(analysis: Findings) -> Table:
    rows = sorted(analysis.among_best.items(), key=lambda item: not item[1].matters)
    answer = {True: "yes", False: "unclear"}
    best, loss = worded(analysis, "best", "highest"), worded(analysis, "loss", "drop")
    return Table(
        f"What matters among the {best} settings: each factor's commonest level in them, the share "
        f"that have it, and the {loss} in {scale(analysis)} at its other levels.",
        [
            *names(["factor", "level"], [(name, row.level) for name, row in rows]),
            words("matters", "Matters", (row.matters for _, row in rows), answer.get),
            numbers("share", "Share", (row.share for _, row in rows), "{:.0%}".format),
            *columns(analysis, loss.title(), [row.loss for _, row in rows]),
        ],
    )


def _background(analysis: Findings) -> str:
    if (reference := analysis.reference) is None:
        return "that of the run next to it"
    if all_two_level(analysis) and all(reference[n] == x[-1] for n, x in analysis.levels.items()):
        return "with every other factor on"
    few = len(reference) <= _MOST_NAMED_IN_BACKGROUND
    return f"that of {spelled(reference) if few else 'the run from which the others differ'}"
