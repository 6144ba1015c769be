"""Factors that raise the response in some backgrounds and lower it in others."""

import numpy as np

from wwblab.studies.factors import Floats
from wwblab.studies.inference.activity import NEGLIGIBLE, strongest
from wwblab.studies.inference.backgrounds import Averager
from wwblab.studies.inference.estimates import Conditional, t_quantile
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.irregular import measures_of, regression_noise
from wwblab.studies.inference.model import FALLBACK, Surface
from wwblab.studies.inference.noise import REPEATS
from wwblab.studies.inference.parts import Reversal, Side

_MANY_BACKGROUNDS = 16

Split = tuple[int, list[int], list[float]]
"""A guard, two of its levels, and the mean effect at each."""


def reversals(inquiry: Inquiry, inactive: list[int]) -> list[Reversal]:
    """List the factors with effects of both signs, the surest first."""
    sample, estimates, surface = inquiry.sample, inquiry.estimates, inquiry.surface
    floor = max(NEGLIGIBLE * strongest(estimates), sample.resolution)
    effects = estimates.conditionals
    if not estimates.complete:
        # A regression's effects differ between backgrounds by its noise, unless a pair is clear.
        # Where one is, the regression may see what the method's model missed.
        paired = {
            i for pair in inquiry.clean.regression.clear_pairs(sample.resolution) for i in pair
        }
        if surface.is_regression:
            effects = [effect for effect in effects if effect.factor in paired]
        elif paired:
            plain = Surface(inquiry.clean, FALLBACK, 0).conditionals()
            effects = effects + [effect for effect in plain if effect.factor in paired]
    # What blocks are confounded with shows up in single backgrounds as if it were an interaction.
    skipped = {*inactive, *(factor for term in estimates.confounded for factor, _ in term)}
    found: dict[str, Reversal] = {}
    for effect in effects:
        # Half of what noise alone would reach in the most extreme of so many backgrounds.
        chance = max(1.0, np.sqrt(np.log(max(len(effect.estimates), 1)) / 2))
        visible = np.abs(effect.estimates) > np.maximum(chance * effect.errors, floor)
        shown = np.where(visible, np.sign(effect.estimates), 0)
        if effect.factor not in skipped and {-1, 1} <= set(shown):
            new = _reversal(inquiry, effect, shown)
            found[new.factor] = max(found.get(new.factor, new), new, key=_strength)
    order = inquiry.view.whole.index
    return sorted(found.values(), key=lambda item: (not item.beyond_noise, order(item.factor)))


def _strength(reversal: Reversal) -> tuple[bool, float]:
    return reversal.beyond_noise, abs(reversal.when_on - reversal.when_off)


def _reversal(inquiry: Inquiry, effect: Conditional, shown: Floats) -> Reversal:
    factors = inquiry.view.space.factors
    guard, levels, means = split = _guard(effect)
    factor, labels = factors[effect.factor], factors[guard].levels
    return Reversal(
        factor.name,
        _in_single_backgrounds(inquiry, effect) or _on_average(inquiry, effect, split),
        len(shown),
        _side(inquiry, effect, shown, 1),
        _side(inquiry, effect, shown, -1),
        factors[guard].name,
        means[0],
        means[1],
        (factor.levels[0], factor.levels[effect.level]),
        (labels[levels[0]], labels[levels[1]]),
    )


def _in_single_backgrounds(inquiry: Inquiry, effect: Conditional) -> bool:
    """Tell whether measured differences of both signs are beyond noise, among so many."""
    estimates = inquiry.estimates
    if not estimates.complete or not inquiry.sample.cells.connected:
        return False
    comparisons = len(effect.estimates) * len(estimates.conditionals) ** 0.5
    sure = np.abs(effect.estimates) > t_quantile(effect.dof, comparisons) * effect.errors
    # Among many backgrounds, one wild run for each sign is too likely.
    least = 2 if len(sure) >= _MANY_BACKGROUNDS else 1
    return bool(
        min(np.sum(effect.estimates[sure] > 0), np.sum(effect.estimates[sure] < 0)) >= least
    )


def _on_average(inquiry: Inquiry, effect: Conditional, split: Split) -> bool:
    """Tell whether a regression finds a clear effect of each sign, at two levels of the guard."""
    sample, estimates, (guard, levels, _) = inquiry.sample, inquiry.estimates, split
    fit = sample.regression.with_pair((min(effect.factor, guard), max(effect.factor, guard)))
    term, averager = ((effect.factor, effect.level),), Averager(sample.space)
    rows = [averager.contrast(fit.coding, term, ((guard, level),)) for level in levels]
    if any(row is None for row in rows) or not fit.determines(np.array(rows)).all():
        return False
    noise = regression_noise(sample, fit)
    if estimates.complete and (estimates.noise.source == REPEATS or estimates.noise.sd < noise.sd):
        noise = estimates.noise
    one, other = measures_of(sample, fit, noise, np.array(rows))
    comparisons = len(estimates.conditionals)
    return one.estimate * other.estimate < 0 and one.clear(comparisons) and other.clear(comparisons)


def _side(inquiry: Inquiry, effect: Conditional, shown: Floats, sign: int) -> Side:
    extreme = int(np.argmax(np.where(shown == sign, sign * effect.estimates, -np.inf)))
    view = inquiry.view
    background = {
        name: level
        for name, level in view.setting(effect.backgrounds[extreme]).items()
        if view.source[name][0] != effect.factor
    }
    return Side(int(np.sum(shown == sign)), float(effect.estimates[extreme]), background)


def _guard(effect: Conditional) -> Split:
    """Find the other factor whose level moves the effect most."""
    splits = []
    for guard, codes in enumerate(effect.backgrounds.T):
        counts = np.bincount(codes)
        if len(seen := np.flatnonzero(counts)) > 1:
            means = np.bincount(codes, effect.estimates)[seen] / counts[seen]
            ends = sorted([int(np.argmin(means)), len(means) - 1 - int(np.argmax(means[::-1]))])
            splits.append((guard, seen[ends].tolist(), means[ends].tolist()))
    widest = max(abs(means[1] - means[0]) for _, _, means in splits)
    return next(s for s in splits if abs(s[2][1] - s[2][0]) >= widest * (1 - 1e-9))
