"""A batch of episodes on known two-level tables, which a built-in part may play in one call.

That is a speed-up, and gives what the ask-and-tell loop would. A design offers it as
``_buy(episodes)``, and an estimator as ``_play(episodes, orders, outputs)`` or ``_tables(...)``.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Floats, Masks, check_size
from wwbcore._space.cube import Cube
from wwbcore._space.space import Space

NO_MASK = -1
ANCHORS = 2


@dataclass(frozen=True, eq=False)
class Episodes:
    """Every seed on every table. Each measures both anchors, then buys up to the last budget.

    Only adapters see this. They read a table where the method has bought a mask, and nowhere else.
    """

    space: Space
    tables: Floats
    seeds: NDArray[np.uint64]
    budgets: Masks
    """Ascending, and no more than the cube can take."""
    bounds: tuple[float, float]
    threads: int
    describe: Callable[[int | None, int, int], str]
    """Names an episode in an error, from its table (None for all), its budget and its seed."""

    @property
    def cube(self) -> Cube:
        assert self.space._cube is not None
        return self.space._cube

    def blank_orders(self) -> Masks:
        """Return room for purchases, as ``(seeds, tables, last budget)``, filled with NO_MASK."""
        shape = len(self.seeds), len(self.tables), int(self.budgets[-1])
        check_size(math.prod(shape), "the purchases")
        return np.full(shape, NO_MASK)

    def measured(self, orders: Masks, budget: int) -> tuple[Masks, Floats]:
        """Return each table's masks and values, anchors first, from one seed's orders."""
        bought = orders[:, :budget][:, orders[0, :budget] != NO_MASK]
        masks = np.empty((len(self.tables), ANCHORS + bought.shape[1]), np.int64)
        masks[:, :ANCHORS], masks[:, ANCHORS:] = (0, self.cube.size - 1), bought
        return masks, np.take_along_axis(self.tables, masks, axis=1)

    def with_measurements(self, estimates: Floats, masks: Masks, values: Floats) -> Floats:
        """Put each measured class at its value, in tables that may be overwritten."""
        np.put_along_axis(estimates, self.cube.canonical(masks), values, axis=1)
        return estimates[:, self.cube.representative] if self.cube.rules else estimates

    def in_parts(self, cells: int) -> Iterator[tuple[slice, Episodes]]:
        """Cut the batch by tables, so that a part has about so many cells."""
        step = max(1, cells // self.cube.size)
        for first in range(0, len(self.tables), step):

            def describe(table: int | None, budget: int, seed: int, first: int = first) -> str:
                return self.describe(None if table is None else first + table, budget, seed)

            rows = slice(first, first + step)
            yield rows, replace(self, tables=self.tables[rows], describe=describe)


def tables_of(orders: Masks, rows: slice) -> Masks:
    """Return the orders of some tables. One row of orders may serve all tables."""
    return orders if orders.shape[1] == 1 else np.ascontiguousarray(orders[:, rows])


@dataclass(frozen=True, eq=False)
class Outputs:
    """Where a batch's results go. Those that are not wanted are None."""

    scores: Floats | None = None
    """As ``(scores, budgets, seeds, tables)``, with measured masks at their values."""
    estimates: Floats | None = None
    """As ``(budgets, seeds, tables, masks)``: clipped, with measured masks as estimated."""
    purchases: Masks | None = None
