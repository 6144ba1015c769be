"""One whole episode, on a function that measures."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, overload

from wwbcore._checks import Bounds, Floats, Masks, Seed, as_bounds, as_integer, as_number, as_seed
from wwbcore._loop.coding import mask_space
from wwbcore._loop.explorer import Explorer
from wwbcore._loop.fit import Fit
from wwbcore._methods.episodes import ANCHORS
from wwbcore._methods.parts import Parts
from wwbcore._methods.registry import DEFAULT, Method
from wwbcore._space.cube import Cube, cube_of
from wwbcore._space.rules import Rule
from wwbcore._space.space import Space


@dataclass(frozen=True, eq=False)
class Run:
    """A finished episode."""

    table: Floats
    """The estimate of every mask; measured ones hold their measurement."""
    masks: Masks
    """What was measured, in order, the two anchors first."""
    values: Floats

    @property
    def bought(self) -> int:
        """How much of the budget was spent."""
        return len(self.masks) - ANCHORS


@overload
def explore(
    measure: Callable[[int], float],
    n_factors: int,
    budget: int,
    method: Any = ...,
    bounds: Bounds = ...,
    rng: Seed = ...,
    *,
    rules: Iterable[Rule] = ...,
) -> Run: ...
@overload
def explore(
    measure: Callable[[tuple[int, ...]], float],
    n_factors: Space,
    budget: int,
    method: Any = ...,
    bounds: Bounds = ...,
    rng: Seed = ...,
    *,
    rules: Iterable[Rule] = ...,
) -> Fit: ...
def explore(
    measure: Callable[[Any], float],
    n_factors: int | Space,
    budget: int,
    method: Any = DEFAULT,
    bounds: Bounds = None,
    rng: Seed = 0,
    *,
    rules: Iterable[Rule] = (),
) -> Run | Fit:
    """Measure up to ``budget`` runs of the method's choosing, then estimate all the others.

    Parameters
    ----------
    measure : function
        It takes a mask as an integer, or in a ``Space`` a tuple of level codes.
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

    Returns
    -------
    Run, or for a ``Space`` a Fit, which makes its table only when asked.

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
    parts = resolved._parts
    if isinstance(n_factors, Space):
        explorer = Explorer(n_factors, resolved, rules=rules, bounds=bounds, rng=seed)
        budget = min(as_integer(budget, "a budget", 1), n_factors.size)
        parts.check_runs(budget)
        return _played(explorer, measure, budget)

    space = mask_space(n_factors, parts, rules, resolved.equivalence)
    d, cube = space.n_factors, cube_of(space)
    budget = spendable(parts, cube, budget)
    if parts.compiled:

        def check(mask: int, value: Any) -> float:
            return as_number(value, f"the value of mask {mask:0{d}b}")

        model = parts.compiled.kept_model(cube)
        masks, values, table = model.explore(measure, seed, budget, as_bounds(bounds), check)
        return Run(table, masks, values)
    explorer = Explorer(d, resolved, rules=space.rules, bounds=bounds, rng=seed)
    for anchor in (0, space.size - 1):
        explorer.observe(anchor, measure(anchor))
    return Run(_played(explorer, measure, budget).table, explorer.masks, explorer.values)


def _played(explorer: Explorer, measure: Callable[[Any], float], budget: int) -> Fit:
    while budget and (proposal := explorer._propose(1, budget=budget)):
        explorer.observe(proposal[0], measure(proposal[0]))
        budget -= 1
    return explorer._fit()


def check_episode(method: Method, n_factors: int, rules: Iterable[Rule], budget: int) -> None:
    """Raise now what a method's limits would raise once it came to play such a table."""
    space = mask_space(n_factors, method._parts, rules, method.equivalence)
    spendable(method._parts, cube_of(space), budget)


def spendable(parts: Parts, cube: Cube, budget: int) -> int:
    """Return how much of a budget the cube can take."""
    usable = min(as_integer(budget, "a budget"), cube.purchasable)
    if usable > (most := parts.traits.max_runs - ANCHORS):
        raise ValueError(f"a budget may be at most {most:,}, got {budget:,}")
    return usable
