"""Which factors do nothing, where the runs could have shown otherwise."""

import numpy as np

from wwblab.studies.factors import Floats
from wwblab.studies.inference import noise as noises
from wwblab.studies.inference.estimates import Estimates
from wwblab.studies.inference.inquiry import Inquiry

# An effect below this share of the strongest factor's typical effect is too small to mention.
NEGLIGIBLE = 0.05
# An inactive factor's whole interval lies within this share of the effects that count,
_MOST_EFFECT = 0.25
# and what the model leaves unexplained could hide no more than this share of the strongest.
_MOST_HIDDEN = 0.3
# The runs must outnumber a model's terms by this much to check it.
_LEAST_SPARE_RUNS = 4


def size_of(values: Floats) -> float:
    """Return the root mean square, or 0 of nothing."""
    return float(np.sqrt(np.mean(values**2))) if len(values) else 0.0


def strongest(estimates: Estimates) -> float:
    """Return the typical effect of the factor that does most."""
    mains = [abs(effect.estimate) for term, effect in estimates.effects.items() if len(term) == 1]
    return max([*mains, *(size_of(effect.estimates) for effect in estimates.conditionals)])


def why_blind(inquiry: Inquiry) -> str | None:
    """Say why these runs could not show any factor to be inactive, if they could not."""
    estimates, fit = inquiry.estimates, inquiry.sample.regression
    if estimates.complete:
        return None
    if fit.dof < _LEAST_SPARE_RUNS:
        return "there are too few runs to check a model against"
    if _hidden(inquiry) > _MOST_HIDDEN * strongest(estimates):
        return "too much is unexplained to rule out that a factor acts together with others"
    return None


def inactive_factors(inquiry: Inquiry, mattering: set[int]) -> list[int]:
    """List the factors with no effect beyond noise. ``mattering`` do among the best settings."""
    estimates, sample = inquiry.estimates, inquiry.sample
    largest, count = strongest(estimates), len(inquiry.names)
    # One huge effect must not hide those that decide among the good settings.
    scores = np.sort(inquiry.sign * sample.unshifted.means)
    yardstick = min(largest, 4 * float(scores[len(scores) // 2 :].std()))
    floor = max(NEGLIGIBLE * yardstick, sample.resolution)
    most, active = max(_MOST_EFFECT * yardstick, sample.resolution), set(mattering)
    for effect in estimates.conditionals:
        main = estimates.effects.get(((effect.factor, effect.level),))
        # Measured differences carry the noise of two runs. A model's are shrunk, and may be more.
        size, error = size_of(effect.estimates), size_of(effect.errors)
        if estimates.complete or inquiry.surface.is_regression:
            varies = size > max(floor, min(1.3 * error, _MOST_HIDDEN * largest))
        else:
            varies = np.hypot(size, error) > 2 * NEGLIGIBLE * largest
        if (
            main is None
            or abs(main.estimate) > max(floor / 2, main.margin())
            or abs(main.estimate) + main.margin() > most
            or varies
        ):
            active.add(effect.factor)
    for term, pair in estimates.effects.items():
        if len(term) == 2 and abs(pair.estimate) > max(2 * floor, pair.margin(count)):
            active |= {factor for factor, _ in term}
    if not estimates.complete:  # Its middle levels may interact where its ends do not.
        fit, levels = sample.regression, sample.space.levels
        active |= {
            i
            for pair in fit.clear_pairs(sample.resolution)
            for i in pair
            if max(levels[j] for j in pair) > 2
        }
    for group in estimates.aliases:
        active |= {term[0][0] for term in group if len(term) == 1}
    return sorted(set(range(count)) - active)


def _hidden(inquiry: Inquiry) -> float:
    """Return the largest typical effect that could lie in what the runs leave unexplained."""
    sample, surface = inquiry.sample, inquiry.surface
    missed = surface.squared_miss(sample)
    unexplained = min(sample.regression.variance, missed)
    if pure := noises.from_repeats(sample):
        unexplained -= pure.sd**2 / noises.repeats_in_unit(sample)
    return 2 * float(np.sqrt(max(unexplained, 0.0)))
