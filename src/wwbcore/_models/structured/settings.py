"""How the structured model samples, and how much work it may spend."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import MAX_MEASUREMENTS
from wwbcore._models.structured import priors
from wwbcore._models.structured.observations import as_codes, is_spline, knots_of
from wwbcore._models.structured.priors import QUANTILES, FactorSlot, SharedSlot
from wwbcore._space.factors import Factor
from wwbcore._space.panels import Panel, sampled_panel, whole_panel
from wwbcore._space.rules import Rule
from wwbcore._space.space import Space

GROUP = 16  # the backends work on this many particles at a time

# How often a move picks each parameter, whatever the number of factors.
_SHARED_WEIGHTS = {
    SharedSlot.COUPLING: 1.4,
    SharedSlot.SPREAD: 1.4,
    SharedSlot.BOOST: 1.4,
    SharedSlot.SHARED_CENTRE: 0.7,
    SharedSlot.GATING: 0.7,
    SharedSlot.ROUGHNESS: 2,
    SharedSlot.EMPTY_CELL: 0.7,
    SharedSlot.NOISE: 2,
    SharedSlot.PLAIN_NOISE: 1,
    SharedSlot.BLOCK_SHIFT: 2,
    SharedSlot.FLOOR: 2,
    SharedSlot.CEILING: 2,
}
_FACTOR_WEIGHTS = {
    FactorSlot.RELEVANCE: 1.5,
    FactorSlot.GATE: 1.5,
    FactorSlot.SECOND_GATE: 0.5,
    FactorSlot.CENTRE: 0.3,
    FactorSlot.CENTRE_LEVEL: 0.5,
    FactorSlot.ODD_LEVEL: 0.5,
    FactorSlot.ODD_VARIANCE: 0.15,
    FactorSlot.OWN_PART: 0.3,
    FactorSlot.LENGTH: 0.3,
    FactorSlot.BEND: 0.3,
}
# The panel of a space with up to this many cells holds them all. Larger ones take turns at samples.
WHOLE_CELLS = 256
_PANELS, _FACES = 16, 64
_CANDIDATES, _QUICK_CANDIDATES = 128, 24
_QUICK = 0.25  # up to this effort, it buys the most uncertain run and learns from runs in pairs
_MOST_LEARNED = 384
_ONE_GROUP = 512  # above this many observations, a group's matrices take tens of megabytes
_WORK = 2.5e7  # the most multiply-adds for the moves of one stage, with groups counted as one


class StructuredSettings(NamedTuple):
    """What the backends are handed. ``structured/settings.hpp`` gives the shapes."""

    levels: NDArray[np.int32]
    splines: NDArray[np.int32]
    places: NDArray[np.float32]
    priors: NDArray[np.float32]
    move_weights: NDArray[np.float32]
    typical: NDArray[np.uint32]
    efforts: NDArray[np.int32]
    gate_chances: NDArray[np.float32]
    closing: NDArray[np.float32]
    panel_runs: NDArray[np.uint16]
    panel_edges: NDArray[np.int32]
    edge_weights: NDArray[np.float32]
    weighs_effects: bool  # or else it buys the most uncertain run, which is quicker
    panels: int
    candidates: int
    rest_on_chance: float
    most_pending: int = 256  # a purchase allows for the last of the pending runs
    most_learned: int = _MOST_LEARNED  # kernels are learned from this many runs; estimates use all
    bout_factors: int = 8  # with more factors, moves come in bouts on this many
    bout_moves: int = 24
    features: int = 8  # random features in one draw
    resolution: float = 2.0**-20  # values are rounded to this share of their range
    tail_ratio: float = 16.0  # a long tail: the range over the median's distance from an end
    least_scale: float = 1e-4  # keeps a kernel away from zero
    jitter: float = 1e-7  # and from singular, in single precision
    resample_power: float = 0.5  # below 1, weak particles get a chance to recover
    plain_limit: float = 0.25  # 1 / how much a warp's slope can raise the variance of plain noise
    design_nugget: float = 0.3  # a purchase adds this share of the mean variance to every run's
    walk_chance: float = 0.2  # of a step from the present value, in place of a fresh draw
    walk_width: float = 0.215  # as a share of the prior
    further_chance: float = 0.92  # that a move changes one more parameter
    bold_runs: float = 40.0  # so many runs halve that chance
    no_gate_chance: float = 0.3  # that a gate's move proposes none
    least_effect: float = 0.01  # a gate is proposed less, the more measured effect it would deny
    unseen_effect: float = 0.08


def settings(space: Space, effort: float) -> StructuredSettings:
    return _settings(space.factors, space.rules, effort)


@lru_cache(maxsize=16)  # not by the space itself, which may hold large arrays
def _settings(
    factors: tuple[Factor, ...], rules: tuple[Rule, ...], effort: float
) -> StructuredSettings:
    space = Space(factors, rules=rules)
    d, panels = space.n_factors, _panels(space)
    knots, splines = list(map(knots_of, factors)), list(map(is_spline, factors))
    levels = list(map(len, knots))
    quantiles, weights = _slots(list(zip(levels, space.ordered, splines, strict=True)), effort)
    closing = list(map(priors.closing_chances, levels, splines))
    candidates = WHOLE_CELLS if space.size <= WHOLE_CELLS else _CANDIDATES
    if effort <= _QUICK:
        candidates = min(max(min(space.size, 2**20) * 3 // 8, _QUICK_CANDIDATES), _CANDIDATES)
    return StructuredSettings(
        levels=np.array(levels, np.int32),
        splines=np.array(splines, np.int32),
        places=np.concatenate(knots, dtype=np.float32),
        priors=quantiles,
        move_weights=weights,
        typical=_typical(space, quantiles),
        efforts=_efforts(space, effort),
        gate_chances=np.array(priors.GATE_CHANCES if d > 1 else (0, 0), np.float32),
        closing=np.concatenate(closing, dtype=np.float32),
        panel_runs=as_codes(space, np.array([panel.runs for panel in panels])),
        panel_edges=np.array([panel.edges for panel in panels], np.int32),
        edge_weights=panels[0].weights.astype(np.float32),
        rest_on_chance=priors.RESTS_ON,
        panels=len(panels),
        weighs_effects=effort > _QUICK,
        candidates=candidates,
    )


def _slots(
    kinds: list[tuple[int, bool, bool]], effort: float
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return each slot's quantiles, and how often it is moved: never, if it has only one value."""
    d, shared = len(kinds), len(SharedSlot)
    quantiles = np.zeros((shared + d * len(FactorSlot), QUANTILES), np.float32)
    for slot, values in priors.shared_priors(d).items():
        quantiles[slot] = values
    by_factor = quantiles[shared:].reshape(d, len(FactorSlot), QUANTILES)
    for kind in set(kinds):
        for parameter, values in priors.factor_priors(*kind, d).items():
            by_factor[[other == kind for other in kinds], parameter] = values
    guards = np.array([not spline for *_, spline in kinds])
    guarded = guards.sum() > guards
    by_factor[guarded, FactorSlot.GATE : FactorSlot.SECOND_GATE + 1, -1] = 1  # unread, not fixed
    own = np.array(list(_FACTOR_WEIGHTS.values()))
    own[[FactorSlot.GATE, FactorSlot.SECOND_GATE]] *= min(effort, 1) ** 0.5  # few moves find none
    weights = [*_SHARED_WEIGHTS.values(), *np.tile(own, d)]
    varies = (quantiles != quantiles[:, :1]).any(axis=1)
    return quantiles, np.where(varies, weights, 0).astype(np.float32)


def _typical(space: Space, quantiles: NDArray[np.float32]) -> NDArray[np.uint32]:
    """Return the particle that comes closest to the typical kernel. It has no gates."""
    shared, own = priors.typical_values(space.n_factors)
    values = list(shared.values())
    for count in space.levels:
        values += (own | {FactorSlot.CENTRE: 0.5 if count == 2 else 0}).values()
    return abs(quantiles - np.array(values)[:, None]).argmin(axis=1).astype(np.uint32)


def _panels(space: Space) -> list[Panel]:
    random = np.random.default_rng(0)
    if space.size <= WHOLE_CELLS:
        return [whole_panel(space, random)]
    return [sampled_panel(space, _FACES, random) for _ in range(_PANELS)]


def _efforts(space: Space, effort: float) -> NDArray[np.int32]:
    """Return a row for each number of observations, as ``Effort`` in ``settings.hpp``."""
    d, count, quick = space.n_factors, np.arange(MAX_MEASUREMENTS + 1), effort <= _QUICK
    # Later, one more run says little, so the population waits for several.
    stride = 2 ** np.log2(np.maximum(count / (16 * min(effort, 1) ** 0.5), 1 + quick)).astype(int)

    parameters = d + 3 + 2 * sum(levels > 2 for levels in space.levels)
    wanted = 5.5 * parameters * (stride if quick else np.sqrt(stride))
    wanted *= np.clip(48 / space.size, 1, 3)  # in a tiny space, fits cost little
    if quick:
        # Small spaces can afford more moves, and large ones need them. The least is at 64 cells.
        wanted *= min(1 + abs(math.log2(space.size) - 6), 2.5)
    n = np.minimum(count, min(_MOST_LEARNED, space.size))
    fit_cost = 1500 + n**2 * (1.5 * min(d, 10) + 2) + n**3 / 6
    fits = effort * np.minimum(wanted, _WORK / fit_cost)

    # As fits grow dear, give up particles first and moves last: a stuck particle is no use.
    groups = np.clip(fits // (1.5 * parameters), 1, max(round(2 * effort**0.5), 1))
    groups[count > _ONE_GROUP] = 1
    moves = np.maximum(fits / groups, 2)
    voters = np.minimum(groups, max(round(effort**0.5), 1))
    rounds = np.where(count > _ONE_GROUP, 1, 2 if quick else 3)
    # A prediction is made once. Except on small cubes, which are swept in bulk, it takes its time.
    round_moves = moves * (
        0.6 if space.size == 2**d <= WHOLE_CELLS else np.clip(n / 16, 1, 9 / rounds)
    )
    round_moves *= 1 + (d > priors.MANY)  # which of many factors are idle takes long to settle
    columns = groups, np.where(count % stride, 0, moves), voters, rounds, round_moves
    return np.column_stack(columns).astype(np.int32)
