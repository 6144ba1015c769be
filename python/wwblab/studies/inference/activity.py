"""Which factors do nothing, where the runs could have shown otherwise."""

import numpy as np

from wwblab.studies.factors import Floats
from wwblab.studies.inference.estimates import Estimates
from wwblab.studies.inference.inquiry import Inquiry

# An effect below this share of the strongest factor's typical effect is too small to mention.
NEGLIGIBLE = 0.05


def size_of(values: Floats) -> float:
    """Return the root mean square, or 0 of nothing."""
    return float(np.sqrt(np.mean(values**2))) if len(values) else 0.0


def strongest(estimates: Estimates) -> float:
    """Return the typical effect of the factor that does most."""
    mains = [abs(effect.estimate) for term, effect in estimates.effects.items() if len(term) == 1]
    return max([*mains, *(size_of(effect.estimates) for effect in estimates.conditionals)])


def inactive_factors(inquiry: Inquiry) -> list[int]:
    """List the factors with no effect beyond noise, where the runs could have shown one."""
    estimates, count = inquiry.estimates, len(inquiry.names)
    largest = strongest(estimates)
    floor, active = NEGLIGIBLE * largest, set()
    # A model's estimates are already shrunk; measured differences carry the noise of two runs.
    measured = estimates.complete or inquiry.surface.is_regression
    for effect in estimates.conditionals:
        main = estimates.effects.get(((effect.factor, effect.level),))
        noise = 1.3 * size_of(effect.errors) if measured else 2 * floor
        if (
            main is None
            or abs(main.estimate) > max(floor / 2, main.margin())
            or abs(main.estimate) + main.margin() > largest / 2
            or size_of(effect.estimates) > max(floor, min(noise, largest / 2))
        ):
            active.add(effect.factor)
    for term, pair in estimates.effects.items():
        if len(term) == 2 and abs(pair.estimate) > max(2 * floor, pair.margin(count)):
            active |= {factor for factor, _ in term}
    return sorted(set(range(count)) - active)
