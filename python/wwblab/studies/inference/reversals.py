"""Factors that raise the response in some backgrounds and lower it in others."""

import numpy as np

from wwblab.studies.factors import Floats, Runs
from wwblab.studies.inference.backgrounds import nearest, whole
from wwblab.studies.inference.designs import GRID
from wwblab.studies.inference.effects import Curve
from wwblab.studies.inference.findings import BackgroundEffects, Reversal, Side
from wwblab.studies.inference.inquiry import Inquiry

_NEAR = 0.2  # As a share of a range: a run this close to a number speaks for it.


def reversal(inquiry: Inquiry, curve: Curve, floor: float) -> Reversal | None:
    """Return a factor's plainest reversal, if it has effects of both signs beyond ``floor``."""
    effects, splits = list(curve.by_background.values()), []
    signs = [_signs(effect, floor) for effect in effects]
    for step in (at for at, shown in enumerate(signs) if shown.min() < 0 < shown.max()):
        runs = inquiry.view.shorten(effects[step].backgrounds)
        for guard, column in enumerate(nearest(inquiry.space, inquiry.knots, runs).T):
            seen, group, counts = np.unique(column, return_inverse=True, return_counts=True)
            means = np.bincount(group, effects[step].estimates) / counts
            ends = seen[sorted([means.argmin(), len(means) - 1 - means[::-1].argmax()])]
            depth = round(min(-means.min(), means.max()) / floor, 6)
            splits += [(depth, step, guard, ends)] * (len(seen) > 1)
    if not splits:
        return None
    _, step, guard, ends = max(splits, key=lambda split: split[0])
    pair, knots = (curve.factor, guard), list(inquiry.knots)
    knots[curve.factor], knots[guard] = (
        knots[pair[0]][curve.knots[[0, step + 1]]],
        knots[guard][ends],
    )
    panel, surface = inquiry.survey([pair], knots)
    sides = [whole(places) for places in panel.places(pair).swapaxes(0, 1)]
    if not all(side.size for side in sides):
        return None
    off, on = surface.averages(sides, sum(len(entries) - 1 for entries in inquiry.knots))
    margin = 0 if not surface.shrunk else floor
    sure = min(off.high, on.high) < -margin and margin < max(off.low, on.low)
    sure &= min(abs(off.estimate), abs(on.estimate)) > floor and _seen(inquiry, pair, knots)
    if inquiry.method == GRID and inquiry.sample.cells.connected:  # Each background was measured.
        count = len(inquiry.sample.cells) * len(inquiry.varied)
        _, low, high = inquiry.steps[1].each(curve.step(step + 1), comparisons=count)
        sure |= high.min() < 0 < low.max()
    raises, lowers = (_side(inquiry, curve.name, effects[step], signs[step] * s) for s in (1, -1))
    named, levels = inquiry.view.space.factors[guard], (curve.levels[0], curve.levels[step + 1])
    where = named.name, off.estimate, on.estimate, levels
    guards = named.level(knots[guard][0]), named.level(knots[guard][1])
    return Reversal(curve.name, bool(sure), len(signs[step]), raises, lowers, *where, guards)


def _signs(effect: BackgroundEffects, floor: float) -> Floats:
    """Keep what exceeds half of what noise alone would reach in so many backgrounds."""
    sizes, chance = effect.estimates, max(1.0, np.sqrt(np.log(len(effect.estimates)) / 2))
    errors = np.where(sizes > 0, sizes - effect.low, effect.high - sizes) / 2
    return np.where(abs(sizes) > np.maximum(chance * errors, floor), np.sign(sizes), 0)


def _seen(inquiry: Inquiry, pair: tuple[int, int], knots: list[Runs]) -> bool:
    """Tell whether the runs vouch for all four combinations, and no alias could be the cause."""
    design, near = inquiry.design, []
    if design and tuple(sorted(pair)) in [*design.confounded, *design.aliases]:
        return False
    for i in pair:
        factor, column = inquiry.space.factors[i], inquiry.sample.runs[:, i]
        apart = abs(factor.places(knots[i])[:, None] - factor.places(column))
        near.append(apart <= (0 if factor.has_levels else _NEAR))
    return bool((near[0] @ near[1].T).all())


def _side(inquiry: Inquiry, name: str, effect: BackgroundEffects, signs: Floats) -> Side:
    extreme = int(np.argmax(abs(effect.estimates) * (signs > 0)))
    background = inquiry.view.whole.setting(effect.backgrounds[extreme].tolist())
    del background[name]
    return Side(int(np.sum(signs > 0)), float(effect.estimates[extreme]), background)
