"""Factors that raise the response in some backgrounds and lower it in others."""

from typing import NamedTuple

import numpy as np

from wwblab.studies.factors import Floats, Integers, Level
from wwblab.studies.inference.backgrounds import nearest, whole
from wwblab.studies.inference.effects import Curve
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.parts import BackgroundEffects, Reversal, Side

_NEAR = 0.2  # As a share of a range: a run this close to a number speaks for it.


class _Split(NamedTuple):
    """Two knots of a guard, and how far a step's mean effects there lie on either side of 0."""

    depth: float
    to: int
    guard: int
    knots: Integers


def reversal(
    inquiry: Inquiry,
    name: str,
    curve: Curve,
    steps: dict[tuple[Level, Level], BackgroundEffects],
    floor: float,
) -> Reversal | None:
    """Return the factor's plainest reversal, if it has effects of both signs beyond ``floor``."""
    effects, splits = list(steps.values()), []
    signs = [_signs(effect, floor) for effect in effects]
    for to, (effect, shown) in enumerate(zip(effects, signs, strict=True), 1):
        if {-1, 1} <= set(shown.tolist()):
            codes = nearest(inquiry.space, inquiry.knots, inquiry.view.shorten(effect.backgrounds))
            splits += _splits(codes, effect.estimates, to)
    if not splits:
        return None
    split = max(splits, key=lambda each: round(each.depth / floor, 6))
    pair, knots = (curve.factor, split.guard), list(inquiry.knots)
    chosen = np.ix_(curve.knots[[0, split.to]], split.knots)
    corners = [knots[i][places.ravel()] for i, places in zip(pair, chosen, strict=True)]
    knots[pair[0]], knots[pair[1]] = corners
    panel, surface = inquiry.survey([pair], knots, inquiry.model)
    sides = [whole(places) for places in panel.places(pair).swapaxes(0, 1)]
    if not all(side.size for side in sides):
        return None
    comparisons = sum(len(inquiry.knots[i]) - 1 for i in inquiry.varied)
    off, on = surface.averages(sides, comparisons)
    sure = min(off.high, on.high) < 0 < max(off.low, on.low) and _seen(inquiry, pair, corners)
    effect, shown = effects[split.to - 1], signs[split.to - 1]
    guard = inquiry.view.space.factors[split.guard]
    return Reversal(
        name,
        bool(sure and min(abs(off.estimate), abs(on.estimate)) > floor),
        len(shown),
        _side(inquiry, name, effect, shown, 1),
        _side(inquiry, name, effect, shown, -1),
        guard.name,
        off.estimate,
        on.estimate,
        (curve.levels[0], curve.levels[split.to]),
        (guard.level(corners[1][0]), guard.level(corners[1][1])),
    )


def _signs(effect: BackgroundEffects, floor: float) -> Floats:
    """Keep what exceeds half of what noise alone would reach in so many backgrounds."""
    chance = max(1.0, np.sqrt(np.log(len(effect.estimates)) / 2))
    sizes = effect.estimates
    errors = np.where(sizes > 0, sizes - effect.low, effect.high - sizes) / 2
    return np.where(abs(sizes) > np.maximum(chance * errors, floor), np.sign(sizes), 0)


def _splits(codes: Integers, sizes: Floats, to: int) -> list[_Split]:
    splits = []
    for guard, column in enumerate(codes.T):
        counts = np.bincount(column)
        if len(seen := np.flatnonzero(counts)) > 1:
            means = np.bincount(column, sizes)[seen] / counts[seen]
            ends = sorted([int(np.argmin(means)), len(means) - 1 - int(np.argmax(means[::-1]))])
            splits.append(_Split(min(-means.min(), means.max()), to, guard, seen[ends]))
    return splits


def _seen(inquiry: Inquiry, pair: tuple[int, int], corners: list[Floats]) -> bool:
    """Tell whether the runs vouch for all four combinations, and no alias could be the cause."""
    design, term, near = inquiry.design, tuple(sorted(pair)), []
    if design and (term in design.confounded or any(term == t for t, _ in design.aliases.values())):
        return False
    for i, entries in zip(pair, corners, strict=True):
        factor, column = inquiry.space.factors[i], inquiry.sample.runs[:, i]
        apart = abs(factor.places(entries)[:, None] - factor.places(column))
        near.append(apart <= (0 if factor.has_levels else _NEAR))
    return bool((near[0] @ near[1].T).all())


def _side(inquiry: Inquiry, name: str, effect: BackgroundEffects, shown: Floats, sign: int) -> Side:
    extreme = int(np.argmax(np.where(shown == sign, sign * effect.estimates, -np.inf)))
    background = inquiry.view.whole.setting(effect.backgrounds[extreme].tolist())
    del background[name]
    return Side(int(np.sum(shown == sign)), float(effect.estimates[extreme]), background)
