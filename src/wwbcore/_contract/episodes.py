"""A batch of episodes on known tables, which a built-in part may play in one call.

That is a speed-up, and gives what the ask-and-tell loop would. A part that has one says with
``_takes(episodes)`` which batches it serves, and then offers either or both of these:

- as a design, ``_buy(episodes)`` returns the orders, or None to leave them to the loop;
- as an estimator, ``_play(episodes, orders, outputs)`` fills the outputs.

The goal, batches of runs and intervals are the caller's business. A design is asked only
where it would buy as it does for the effects, one run at a time.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Floats, Masks, check_size
from wwbcore._space.cube import Cube
from wwbcore._space.space import Space

NO_MASK = -1
ANCHORS = 2


@dataclass(frozen=True, eq=False)
class Episodes:
    """Every seed on every table. A *mask* is a cell's place in a table, in any listed space.

    Only adapters see this. They read a table where the method has bought a mask, and nowhere else.
    """

    space: Space
    tables: Floats
    """As ``(tables, cells)``, in C order: what measuring each cell gives."""
    seeds: NDArray[np.uint64]
    budgets: Masks
    """Ascending, and no more than the space has classes left to buy."""
    bounds: tuple[float, float]
    threads: int
    describe: Callable[[int | None, int, int], str]
    """Names an episode in an error, from its table (None for all), its budget and its seed."""
    anchored: bool = True
    """Whether all off and all on are measured first, for free. Only a cube can be anchored."""
    noisy: bool = False
    """Whether the tables hold noise. A design that then repeats a run leaves it to the loop."""

    @property
    def cube(self) -> Cube:
        assert self.space._cube is not None
        return self.space._cube

    @cached_property
    def anchors(self) -> Masks:
        return np.array([0, self.space.size - 1] if self.anchored else [], np.int64)

    def canonical(self, masks: Masks) -> Masks:
        """Return the lowest mask of each one's class."""
        return self.space._representative[masks] if self.space.rules else masks

    def blank_orders(self) -> Masks:
        """Return room for purchases, as ``(seeds, tables, last budget)``, filled with NO_MASK."""
        shape = len(self.seeds), len(self.tables), int(self.budgets[-1])
        check_size(math.prod(shape), "the purchases")
        return np.full(shape, NO_MASK)

    def measured(self, orders: Masks, budget: int) -> tuple[Masks, Floats]:
        """Return each table's masks and values, anchors first, from one seed's orders."""
        bought = orders[:, : np.count_nonzero(orders[0, :budget] != NO_MASK)]
        first = len(self.anchors)
        masks = np.empty((len(self.tables), first + bought.shape[1]), np.int64)
        masks[:, :first], masks[:, first:] = self.anchors, bought
        return masks, self.tables[np.arange(len(masks))[:, None], masks]


@dataclass(frozen=True, eq=False)
class Outputs:
    """Where a batch's results go. Those that are not wanted are None."""

    scores: Floats | None = None
    """As ``(scores, budgets, seeds, tables)``. Only a backend is asked, on an anchored batch."""
    estimates: Floats | None = None
    """As ``(budgets, seeds, tables, masks)``: clipped, with measured masks as estimated. Only each
    class's lowest mask has to be right."""
    purchases: Masks | None = None
    """As ``(seeds, tables, last budget)``. Orders may also have one row for all tables."""
