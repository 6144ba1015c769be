"""The fast path of the contract, for parts that are written in Python."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from wwbcore._backends import backend
from wwbcore._checks import Floats, Masks
from wwbcore._methods.episodes import ANCHORS, Episodes, Outputs, tables_of
from wwbcore._methods.evidence import Evidence, late_evidence
from wwbcore._tables.scores import SETTINGS

_PART_CELLS = 2**22  # estimates are made and scored this many at a time


@dataclass(frozen=True)
class Seeded:
    """The state of a design that reads the evidence afresh at each call."""

    seed: int

    def observe(self, evidence: Evidence) -> None:
        """There is nothing to keep."""


class Interpreted:
    """Gives a part ``buy`` and ``estimate``, from its ``start`` and ``propose``."""

    def buy(self: Any, episodes: Episodes) -> Masks:
        orders, cube = episodes.blank_orders(), episodes.cube
        budget = orders.shape[2]
        for s, t in np.ndindex(orders.shape[:2]):
            seed, masks = int(episodes.seeds[s]), [0, cube.size - 1]
            state = self.start(cube.space, seed)
            try:
                for left in range(budget, 0, -1):
                    values = episodes.tables[t, masks]
                    evidence = shown(episodes, seed, np.array(masks), values, left)
                    state.observe(evidence)
                    masks += cube.space.index(self.propose(state, evidence, 1, "effects")).tolist()
            except Exception as error:
                error.add_note(episodes.describe(t, budget, seed))
                raise
            orders[s, t] = masks[ANCHORS:]
        return orders

    def estimate(self, episodes: Episodes, orders: Masks, outputs: Outputs) -> None:
        for rows, part in episodes.in_parts(_PART_CELLS):
            own_orders = tables_of(orders, rows)
            for s, seed in enumerate(part.seeds.tolist()):
                for b, budget in enumerate(part.budgets.tolist()):
                    masks, values = part.measured(own_orders[s], budget)
                    tables = self.tables(part, seed, budget, masks, values)
                    np.clip(tables, *part.bounds, out=tables)
                    if outputs.estimates is not None:
                        outputs.estimates[b, s, rows] = tables
                    if outputs.scores is not None:
                        tables = part.with_measurements(tables, masks, values)
                        outputs.scores[:, b, s, rows] = scored(part, tables, masks)

    def tables(
        self: Any, episodes: Episodes, seed: int, budget: int, masks: Masks, values: Floats
    ) -> Floats:
        """Return a new array with an estimated table for each row of measurements."""
        tables = np.empty(episodes.tables.shape)
        for t in range(len(tables)):
            try:
                state = self.start(episodes.cube.space, seed)
                state.observe(shown(episodes, seed, masks[t], values[t]))
                tables[t] = state.fitted().table()
            except Exception as error:
                error.add_note(episodes.describe(t, budget, seed))
                raise
        return tables


def shown(
    episodes: Episodes, seed: int, masks: Masks, values: Floats, budget: int | None = None
) -> Evidence:
    cube = episodes.cube
    return late_evidence(
        cube.space,
        seed,
        masks=cube.canonical(masks),
        values=values,
        pending=np.empty(0, np.int64),
        budget=budget,
    )


def scored(episodes: Episodes, tables: Floats, masks: Masks) -> Floats:
    """Return the kernel's rows of scores, for each table's estimate and measured masks."""
    measured = np.zeros(tables.shape, np.uint8)
    np.put_along_axis(measured, masks, 1, axis=1)
    estimates, d = np.ascontiguousarray(tables), episodes.cube.n_factors
    return backend().score(episodes.tables, estimates, measured, d, SETTINGS, episodes.threads)
