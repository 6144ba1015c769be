"""Read the estimates: which effects reverse, which factors do nothing, whether to go on."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from wwblab.studies._design import Cells
from wwblab.studies._estimates import Conditional, Estimates
from wwblab.studies._space import Floats, Level, Space

LEVEL = 0.95
# An effect below this share of the strongest factor's typical effect is too small to mention.
NEGLIGIBLE = 0.05
# Runs are enough once the expected error is this share of the effects' size.
GOOD_ENOUGH = 0.25


@dataclass(frozen=True)
class Side:
    """The backgrounds in which an effect has one sign: how many, and the most extreme."""

    count: int
    effect: float
    background: dict[str, Level]


@dataclass(frozen=True)
class Reversal:
    """A factor that raises the response in some backgrounds and lowers it in others.

    ``depends_on`` is the other factor that moves the effect most, and ``when_off`` and ``when_on``
    are the mean effect at its levels. ``beyond_noise`` allows for the number of backgrounds.
    """

    factor: str
    beyond_noise: bool
    backgrounds: int
    raises: Side
    lowers: Side
    depends_on: str
    when_off: float
    when_on: float


def reach(estimates: Estimates, comparisons: int = 1) -> float:
    """Return how many standard errors an interval spans on each side."""
    return float(stdtrit(estimates.noise.freedom, 1 - (1 - LEVEL) / 2 / comparisons))


def _size(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2))) if len(values) else 0.0


def _strongest(estimates: Estimates) -> float:
    mains = [abs(size) for term, (size, _) in estimates.effects.items() if len(term) == 1]
    return max([*mains, *(_size(effect.estimates) for effect in estimates.conditionals)])


def inactive_factors(estimates: Estimates) -> list[int]:
    """List the factors with no effect beyond noise, where the runs could have shown one."""
    strongest, found = _strongest(estimates), []
    floor, span = NEGLIGIBLE * strongest, reach(estimates)
    # A model's estimates are already shrunk; measured differences carry the noise of two runs.
    measured = (
        estimates.method == "complete factorial" or estimates.prediction.model != "structured"
    )
    for factor, effect in enumerate(estimates.conditionals):
        if (factor,) not in estimates.effects:
            continue
        size, error = estimates.effects[factor,]
        noise = 1.3 * _size(effect.errors) if measured else 2 * floor
        in_pairs = any(
            abs(pair) > max(2 * floor, reach(estimates, len(estimates.conditionals)) * pair_error)
            for term, (pair, pair_error) in estimates.effects.items()
            if len(term) == 2 and factor in term and measured
        )
        if (
            abs(size) <= max(floor / 2, span * error)
            and abs(size) + span * error <= strongest / 2
            and _size(effect.estimates) <= max(floor, min(noise, strongest / 2))
            and not in_pairs
        ):
            found.append(factor)
    return found


def reversals(space: Space, estimates: Estimates, inactive: list[int]) -> list[Reversal]:
    """List the factors with effects of both signs, the surest first."""
    floor, found = NEGLIGIBLE * _strongest(estimates), []
    for factor, effect in enumerate(estimates.conditionals):
        signs = np.sign(effect.estimates)
        # Half of what noise alone would reach in the most extreme of so many backgrounds.
        chance = max(1.0, np.sqrt(np.log(max(len(signs), 1)) / 2))
        shown = signs * (np.abs(effect.estimates) > np.maximum(chance * effect.errors, floor))
        if factor in inactive or not {-1, 1} <= set(np.unique(shown)):
            continue
        sure = signs[np.abs(effect.estimates) > reach(estimates, len(signs)) * effect.errors]
        guard, means = _guard(space, effect)
        pair = estimates.effects.get((min(factor, guard), max(factor, guard)), (0.0, np.inf))
        # The mean over half the backgrounds has the pair's standard error over the root of two.
        margin = reach(estimates, space.size) * pair[1] / 2**0.5
        split = min(means) < -margin and max(means) > margin
        found.append(
            Reversal(
                space.names[factor],
                bool(split or {-1, 1} <= set(np.unique(sure))),
                len(signs),
                _side(space, factor, effect, shown, 1),
                _side(space, factor, effect, shown, -1),
                space.names[guard],
                *means,
            )
        )
    return sorted(found, key=lambda reversal: not reversal.beyond_noise)


def _side(space: Space, factor: int, effect: Conditional, shown: Floats, sign: int) -> Side:
    extreme = int(np.argmax(np.where(shown == sign, sign * effect.estimates, -np.inf)))
    background = space.setting(int(effect.backgrounds[extreme]), ~space.flag(factor))
    return Side(int((shown == sign).sum()), float(effect.estimates[extreme]), background)


def _guard(space: Space, effect: Conditional) -> tuple[int, tuple[float, float]]:
    splits = {}
    for other in range(space.size):
        on = effect.backgrounds & space.flag(other) != 0
        if on.any() and not on.all():
            splits[other] = float(effect.estimates[~on].mean()), float(effect.estimates[on].mean())
    return max(splits.items(), key=lambda split: abs(split[1][1] - split[1][0]))


def verdict(cells: Cells, estimates: Estimates, held_out: float) -> tuple[bool, str]:
    """Say whether more runs are needed, and why. ``held_out`` is the root mean squared error."""
    if not np.ptp(cells.means):
        complete = estimates.method == "complete factorial"
        return not complete, "every run gave the same value; check that the factors take effect."
    span = reach(estimates)
    clear = any(abs(size) > span * error for size, error in estimates.effects.values())
    if estimates.method == "complete factorial":
        advice = (
            "" if clear else " No effect stands out from the noise, though; repeats would help."
        )
        return False, "every valid combination has been measured." + advice
    if any(len(term) == 1 for group in estimates.aliases for term in group):
        return True, "main effects are aliased, so these runs cannot say which is at work."
    if not clear:
        return True, "no effect stands out from the uncertainty yet."
    missed = held_out / cells.means.std()
    repeats = estimates.noise.source == "repeats" and held_out <= 1.5 * estimates.noise.sd
    if missed > 2 * GOOD_ENOUGH and not repeats:
        return True, f"runs left out of the fit are missed by {missed:.0%} of the values' spread."
    if estimates.prediction.model == "structured":
        kind = "the effects in each background"
        sizes = np.concatenate([effect.estimates for effect in estimates.conditionals])
        errors = np.concatenate([effect.errors for effect in estimates.conditionals])
    else:
        kind = "the main effects"
        sizes, errors = np.array([pair for t, pair in estimates.effects.items() if len(t) == 1]).T
    doubt = _size(errors) / _size(sizes) if sizes.any() else 1.0
    if doubt > GOOD_ENOUGH:
        return True, f"{kind} are still uncertain by about {doubt:.0%} of their size."
    return False, f"{kind} are known to about {doubt:.0%} of their size."
