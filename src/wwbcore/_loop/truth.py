"""What a sweep's methods measure, and are scored against: tables, or functions of a run."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Floats, Masks, Runs, as_number, check_size
from wwbcore._contract.episodes import NO_MASK
from wwbcore._loop.notation import Notation
from wwbcore._space.panels import sampled_panel
from wwbcore._space.space import LISTED_CELLS, Space, two_level_space
from wwbcore._tables.batches import checked_tables
from wwbcore._tables.scorer import Scorer
from wwbcore._tables.scores import as_space, space_tables

Function = Callable[[Any], float]

_FACES = 512  # of the sample, each with four runs and four conditional effects
_CLIMBS, _TRIES = 32, 32


class Truth(NamedTuple):
    scorer: Scorer
    tables: Floats
    """As ``(tables, cells)``, or each function's values at the runs of the scorer's panel."""
    shape: tuple[int, ...]
    """The axes that the tables came in."""
    sign: int
    """It is -1 where lower is better, and else 1."""
    functions: tuple[Function, ...] = ()
    """Only where the space is not listed."""
    bests: tuple[float, ...] = ()
    """The best value that is known of each function, signed so that higher is better."""

    def blank_purchases(self, *shape: int) -> NDArray[Any]:
        """Return room for masks or, where the space is not listed, for runs."""
        entries = (self.scorer.space.n_factors,) if self.functions else ()
        check_size(math.prod((*shape, *entries)), "the purchases")
        return np.full((*shape, *entries), np.nan if self.functions else NO_MASK)

    def bought(self, purchases: NDArray[Any]) -> Masks:
        """Count the purchases of each episode."""
        made = ~np.isnan(purchases[..., 0]) if self.functions else purchases != NO_MASK
        return np.count_nonzero(made, axis=-1)


def truth_of(given: Any, space: Space | None, sign: int) -> Truth:
    functions = [given] if callable(given) else given
    is_list = isinstance(functions, list | tuple) and (functions or space)
    if not (is_list and all(map(callable, functions))):
        if space is None:
            tables, d = checked_tables(given)
            space = two_level_space(d)
        else:
            tables = space_tables(given, space, "a table's values")
        return Truth(Scorer(space), tables.reshape(-1, space.size), tables.shape[:-1] or (1,), sign)
    space = as_space(space)
    listed = space._has_levels and space.size <= LISTED_CELLS
    panel = None if listed else sampled_panel(space, _FACES, np.random.default_rng(0))
    scorer, runs = Scorer(space, panel), panel.runs if panel else space._at(np.arange(space.size))
    if not scorer.allowed.any():
        raise ValueError("the space forbids every run that a function would be scored on")
    runs = np.where(scorer.allowed[:, None], runs, runs[scorer.allowed.argmax()])
    tables = np.array([values_of(function, space, runs) for function in functions]).reshape(
        -1, len(runs)
    )
    if listed:
        return Truth(scorer, tables, (len(tables),), sign)
    starts = runs[(sign * tables).argmax(axis=1)]
    bests = [_climbed(f, space, start, sign) for f, start in zip(functions, starts, strict=True)]
    return Truth(scorer, tables, (len(tables),), sign, tuple(functions), tuple(bests))


def value_of(function: Function, run: tuple[float, ...]) -> float:
    return as_number(function(run), f"the value of run {run}")


def values_of(function: Function, space: Space, runs: Runs) -> Floats:
    return np.array([value_of(function, run) for run in Notation(space, False).write(runs)])


def _climbed(function: Function, space: Space, run: Runs, sign: int) -> float:
    """Search on from the sample's best run, which a method would soon beat."""
    random = np.random.default_rng(0)
    for _ in range(_CLIMBS):
        runs = np.tile(run, (_TRIES, 1))
        for place, factor in enumerate(space.factors):
            moved = 1 + np.flatnonzero(random.random(_TRIES - 1) < 1.5 / (space.n_factors + 1))
            runs[moved, place] = factor.nearby(runs[moved, place], random)
        runs = runs[space._allows(runs)]
        values = sign * values_of(function, space, runs)
        run = runs[values.argmax()]
    return float(values.max())
