"""One whole episode, on a function that measures."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from wwbcore._checks import Bounds, Seed, as_bounds, as_integer, as_number, as_seed
from wwbcore._contract.episodes import ANCHORS
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit, Handover
from wwbcore._loop.explorer import Explorer
from wwbcore._loop.notation import Notation, mask_space
from wwbcore._methods.registry import DEFAULT, Method
from wwbcore._space.rules import Rule
from wwbcore._space.space import Space


def explore(
    measure: Callable[[Any], float],
    n_factors: int | Space,
    budget: int,
    method: Any = DEFAULT,
    bounds: Bounds = None,
    rng: Seed = 0,
    *,
    rules: Iterable[Rule] = (),
) -> Fit:
    """Measure up to ``budget`` runs of the method's choosing, then estimate all the others.

    Parameters
    ----------
    measure : function
        It takes a mask as an integer, or in a ``Space`` a tuple.
    n_factors : int or Space
        With a number of two-level factors, all off and all on are measured first, and are free.
        A space has no such anchors.
    budget : int
    method : str, Method or model
        As for ``Method.of``.
    bounds : (low, high)
        Estimates are clipped to them.
    rng : int or Generator
        The seed.
    rules : list of Rule
        Only ``-equiv`` methods use them.

    Examples
    --------
    >>> run = explore(lambda mask: mask.bit_count(), 4, budget=4, method="ridge-main")
    >>> run.masks, round(float(run.table[0b0111]), 2)
    (array([ 0, 15,  3,  5,  6,  8]), 3.0)
    >>> explore(sum, Space([3, 4, 2]), 10, "ridge-main").predict([[2, 3, 1]]).round(2)
    array([6.])
    """
    if not callable(measure):
        raise ValueError(f"measure must be a function of a mask, got {type(measure).__name__}")
    resolved, seed = Method.of(method), as_seed(rng)
    if isinstance(n_factors, Space):
        explorer = Explorer(n_factors, resolved, rules=rules, bounds=bounds, rng=seed)
        budget = min(as_integer(budget, "a budget", 1), n_factors.size)
        resolved._check_limits(n_factors, budget)
        explorer._play(measure, budget)
        return explorer.fit()

    space = mask_space(n_factors, resolved, rules, resolved.equivalence)
    budget = spendable(resolved, space, budget)
    if resolved._compiled:
        return _compiled_episode(resolved, space, measure, budget, as_bounds(bounds), seed)
    explorer = Explorer(Notation(space, as_masks=True), resolved, bounds=bounds, rng=seed)
    explorer._play(measure, budget, anchored=True)
    return explorer.fit()._handed_over(Handover(explorer.runs, True, ANCHORS))


def _compiled_episode(
    method: Method,
    space: Space,
    measure: Callable[[int], float],
    budget: int,
    bounds: tuple[float, float],
    seed: int,
) -> Fit:
    def check(mask: int, value: Any) -> float:
        return as_number(value, f"the value of mask {mask:0{space.n_factors}b}")

    assert method._compiled
    assert space._cube
    model = method._compiled._kept_model(space._cube)
    masks, values, table = model.explore(measure, seed, budget, bounds, check)
    runs, none = space._at(masks), space._no_runs
    evidence = Evidence(space, space._canonical(runs), values, none, none, seed, None, bounds)
    # The compiled models fit only when asked, so one that is given its table costs nothing more.
    fit = method._estimator.estimate(evidence, None)
    vars(fit).update(table=table, _handover=Handover(runs, True, ANCHORS))
    return fit


def spendable(method: Method, space: Space, budget: int) -> int:
    """Return how much of a budget a space of masks can take."""
    assert space._cube
    usable = min(as_integer(budget, "a budget"), space._cube.purchasable)
    if usable > (most := method.traits.max_runs - ANCHORS):
        raise ValueError(f"a budget may be at most {most:,}, got {budget:,}")
    return usable
