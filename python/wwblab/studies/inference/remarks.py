"""The notes of an analysis: what a reader must know before trusting its figures."""

from collections.abc import Iterator

import numpy as np

from wwblab._text import first_few
from wwblab.studies.factors import Level, describe, label
from wwblab.studies.inference.backgrounds import Averager
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.naming import main_effects, spelled
from wwblab.studies.inference.parts import Outlier


def remarks(
    inquiry: Inquiry, outliers: list[Outlier], reference: dict[str, Level] | None
) -> list[str]:
    return [
        *inquiry.notes,
        *_on_outliers(inquiry, outliers),
        *_on_steps(inquiry, reference),
        *_on_blocks(inquiry),
        *_on_missing_effects(inquiry),
        *inquiry.view.notes,
        *inquiry.estimates.notes,
        *_on_model(inquiry),
    ]


def _on_outliers(inquiry: Inquiry, outliers: list[Outlier]) -> Iterator[str]:
    if not outliers:
        return
    word = "row" if inquiry.schema.source else "run"
    for outlier in outliers:
        yield (
            f"An outlier in {word} {outlier.row}: {inquiry.response.name} is {outlier.value:.6g}, "
            f"where the other runs suggest about {outlier.expected:.4g}. Check it or rerun it."
        )
    fit, averager, levels = (
        inquiry.clean.regression,
        Averager(inquiry.clean.space),
        inquiry.clean.space.levels,
    )
    sizes = {}
    for name, (i, flipped) in inquiry.view.source.items():
        row = averager.contrast(fit.coding, ((i, levels[i] - 1),))
        if row is not None and fit.determines(row[None])[0]:
            size = float(row @ fit.coefficients)
            sizes[name] = (
                0.0 if abs(size) <= inquiry.clean.resolution else -size if flipped else size
            )
    note = (
        "Outliers still count in the effects and the best measured value, but not in predictions."
    )
    if sizes:
        listed = [
            f"{name} {sizes[name]:+.3g}" for name in sorted(sizes, key=lambda n: -abs(sizes[n]))
        ]
        note += f" Without them, the main effects are about {first_few(listed, 8)}."
    yield note


def _on_steps(inquiry: Inquiry, reference: dict[str, Level] | None) -> Iterator[str]:
    if inquiry.estimates.stepwise:
        where = "the run next to it" if reference is None else f"({describe(reference)})"
        steps = [f"{name} {effect.estimate:+.4g}" for name, effect in main_effects(inquiry).items()]
        yield (
            "These runs change one factor at a time. The measured differences, on minus off, are "
            f"{first_few(steps)}. Each holds in one background only, with the other factors as in "
            f"{where}."
        )


def _on_blocks(inquiry: Inquiry) -> Iterator[str]:
    estimates, blocks = inquiry.estimates, inquiry.corners.blocks
    if not (estimates.between_blocks or estimates.confounded):
        return
    shifts = inquiry.sample.cells.shifts
    name = blocks[(shifts and shifts.whole_plots) or 0].name
    if estimates.confounded:
        yield (
            f"Not estimated, since they are confounded with {name}: "
            f"{first_few(spelled(inquiry, estimates.confounded), 30)}."
        )
    if estimates.between_blocks:
        yield (
            f"Constant within each {name}, or partly confounded with it, so judged against the "
            f"spread between its blocks: {first_few(spelled(inquiry, estimates.between_blocks))}."
        )


def _on_missing_effects(inquiry: Inquiry) -> Iterator[str]:
    estimates, view, stuck, unseen = inquiry.estimates, inquiry.view, [], []
    for name, (i, _) in view.source.items():
        labels = view.space.factors[i].levels
        missing = np.bincount(inquiry.sample.runs[:, i], minlength=len(labels)) == 0
        unseen += [f"{name}={label(labels[code])}" for code in np.flatnonzero(missing)]
        term = ((i, len(labels) - 1),)
        if not (term in estimates.effects or term in estimates.confounded or missing.any()):
            stuck.append(name)
    if stuck:
        yield f"No two valid runs differ only in {first_few(stuck)}, so no effect is given."
    if unseen:
        yield f"No run has {first_few(unseen)}, so effects that need it were not estimated."


def _on_model(inquiry: Inquiry) -> Iterator[str]:
    if inquiry.response.log:
        yield (
            f"Effects are of the natural logarithm of {inquiry.response.name}: +0.1 multiplies it "
            "by 1.105. The values of settings are geometric means, in its own units."
        )
    yield from inquiry.surface.notes
