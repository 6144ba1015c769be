"""Estimates by the user's names, in the order of the user's columns."""

import numpy as np

from wwblab.studies.inference.estimates import Measure, Term, t_quantile
from wwblab.studies.inference.findings import BackgroundEffects
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.parts import Effect, LevelEffect, effect_of


def names_of(inquiry: Inquiry, term: Term) -> tuple[str, ...]:
    return tuple(sorted((inquiry.names[i] for i, _ in term), key=inquiry.view.whole.index))


def spelled(inquiry: Inquiry, terms: list[Term]) -> list[str]:
    """Name terms as ``A`` or ``A:B``, each once, main effects first."""
    names = {names_of(inquiry, term) for term in terms}
    return [":".join(term) for term in sorted(names, key=lambda term: _place(inquiry, term))]


def main_effects(inquiry: Inquiry) -> dict[str, Effect]:
    effects, levels = inquiry.estimates.effects, inquiry.sample.space.levels
    return {
        name: effect_of(effects[term], flipped)
        for name, (i, flipped) in inquiry.view.source.items()
        if (term := ((i, levels[i] - 1),)) in effects
    }


def level_effects(inquiry: Inquiry) -> dict[str, list[LevelEffect]]:
    view, estimates, found = inquiry.view, inquiry.estimates, {}
    starts = {effect.factor: effect.backgrounds for effect in estimates.conditionals}
    for name, (i, flipped) in view.source.items():
        labels = view.whole.factors[view.whole.index(name)].levels
        steps = {0: effect_of(Measure(0.0, 0.0, 1))} | {
            level: effect_of(estimates.effects[term], flipped)
            for level in range(1, len(labels))
            if (term := ((i, level),)) in estimates.effects
        }
        if len(steps) == 1:
            continue
        cells = inquiry.sample.unshifted
        if (estimates.complete or estimates.stepwise) and not flipped:
            first = cells.means[cells.holding(starts[i])].mean()
        else:
            first = _overall(inquiry) - np.mean([step.estimate for step in steps.values()])
        found[name] = [
            LevelEffect(labels[level], inquiry.in_units(first + step.estimate), step)
            for level, step in steps.items()
        ]
    return found


def interactions(inquiry: Inquiry) -> dict[tuple[str, str], Effect]:
    effects = inquiry.estimates.effects
    pairs = {names_of(inquiry, term): effects[term] for term in effects if len(term) == 2}
    order = sorted(pairs, key=lambda pair: _place(inquiry, pair))
    return {(pair[0], pair[1]): effect_of(pairs[pair]) for pair in order}


def aliases(inquiry: Inquiry) -> list[list[str]]:
    def first(group: list[Term]) -> tuple[int, ...]:
        return min(_place(inquiry, names_of(inquiry, term)) for term in group)

    groups = sorted(inquiry.estimates.aliases, key=first)
    return inquiry.view.aliases + [spelled(inquiry, group) for group in groups]


def by_background(inquiry: Inquiry) -> dict[tuple[str, int], BackgroundEffects]:
    view = inquiry.view
    places, flips = map(np.array, zip(*view.source.values(), strict=True))
    found = {}
    for name, (factor, flipped) in view.source.items():
        for effect in inquiry.estimates.conditionals:
            if effect.factor == factor:
                codes = effect.backgrounds[:, places].astype(np.int8)
                found[name, effect.level] = BackgroundEffects(
                    np.where(flips, 1 - codes, codes),
                    -effect.estimates if flipped else effect.estimates,
                    t_quantile(effect.dof) * effect.errors,
                )
    return found


def _overall(inquiry: Inquiry) -> float:
    """Return the response averaged over all settings."""
    sample = inquiry.sample
    if inquiry.estimates.exact:
        return float(sample.unshifted.means.mean())
    if sample.constrained or not sample.regression.dof:
        return float(inquiry.surface.values.mean())
    return float(sample.regression.coefficients[0])


def _place(inquiry: Inquiry, names: tuple[str, ...]) -> tuple[int, ...]:
    return len(names), *map(inquiry.view.whole.index, names)
