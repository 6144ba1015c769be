"""Plays one method's batch of episodes: by the speed-ups that its parts offer, or in the loop."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from wwbcore._backends import backend
from wwbcore._checks import Floats, Masks
from wwbcore._contract.episodes import ANCHORS, Episodes, Outputs, tables_of
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.protocols import traits_of
from wwbcore._loop.explorer import Explorer
from wwbcore._loop.notation import Notation
from wwbcore._loop.state import MethodState
from wwbcore._methods.registry import Method
from wwbcore._tables.scores import SETTINGS

_PART_CELLS = 2**22  # estimates are made and scored this many at a time


def play(method: Method, episodes: Episodes, outputs: Outputs) -> Masks | None:
    """Fill the outputs. Return the orders, unless they were neither wanted nor needed."""
    if method._compiled:
        method._compiled._play(episodes, None, outputs)
        return outputs.purchases
    orders = _orders(method, episodes)
    estimate = getattr(method._estimator, "_play", partial(_estimate, method))
    estimate(episodes, orders, replace(outputs, purchases=None))
    return orders


def _orders(method: Method, episodes: Episodes) -> Masks:
    """Return the purchases as (seeds, tables or 1, last budget). No episode is played twice."""
    batch, design = episodes, method._design
    # A design that reads another's fit is as seeded as that is.
    seeded = method.seeded if method._guide is method._estimator else traits_of(design).seeded
    if not seeded:
        batch = replace(batch, seeds=batch.seeds[:1])
    if not method.traits.reads_values:
        batch = replace(batch, tables=np.zeros((1, batch.cube.size)))
    orders = getattr(design, "_buy", partial(buy_in_the_loop, method))(batch)
    return orders if seeded else np.repeat(orders, len(episodes.seeds), axis=0)


def buy_in_the_loop(method: Method, episodes: Episodes) -> Masks:
    orders, notation = episodes.blank_orders(), Notation(episodes.space, as_masks=True)
    for s, t in np.ndindex(orders.shape[:2]):
        seed, measure = episodes.seeds.item(s), episodes.tables[t].item
        explorer = Explorer(notation, method, bounds=episodes.bounds, rng=seed)
        try:
            explorer._play(measure, orders.shape[2], anchored=True)
            if len(explorer.values) < ANCHORS + orders.shape[2]:
                raise ValueError("the design proposed nothing, though there were runs left to buy")
        except Exception as error:
            error.add_note(episodes.describe(t, orders.shape[2], seed))
            raise
        orders[s, t] = explorer.masks[ANCHORS:]
    return orders


def _estimate(method: Method, episodes: Episodes, orders: Masks, outputs: Outputs) -> None:
    tables_from = getattr(method._estimator, "_tables", partial(_fitted_tables, method))
    for rows, part in episodes.in_parts(_PART_CELLS):
        own_orders = tables_of(orders, rows)
        for s, seed in enumerate(part.seeds.tolist()):
            for b, budget in enumerate(part.budgets.tolist()):
                masks, values = part.measured(own_orders[s], budget)
                tables = tables_from(part, seed, budget, masks, values).clip(*part.bounds)
                if outputs.estimates is not None:
                    outputs.estimates[b, s, rows] = tables
                if outputs.scores is not None:
                    tables = part.with_measurements(tables, masks, values)
                    outputs.scores[:, b, s, rows] = _scores(part, tables, masks)


def _fitted_tables(
    method: Method, episodes: Episodes, seed: int, budget: int, masks: Masks, values: Floats
) -> Floats:
    space, tables, none = episodes.space, np.empty(episodes.tables.shape), episodes.space._no_runs
    for t, runs in enumerate(space._at(episodes.cube.canonical(masks))):
        evidence = Evidence(space, runs, values[t].copy(), none, none, seed, bounds=episodes.bounds)
        try:
            tables[t] = MethodState(method).fit(evidence)._mean_table()
        except Exception as error:
            error.add_note(episodes.describe(t, budget, seed))
            raise
    return tables


def _scores(episodes: Episodes, tables: Floats, masks: Masks) -> Floats:
    """Return the kernel's rows of scores, for each table's estimate and measured masks."""
    measured = np.zeros(tables.shape, np.uint8)
    np.put_along_axis(measured, masks, 1, axis=1)
    estimates, d = np.ascontiguousarray(tables), episodes.cube.n_factors
    return backend().score(episodes.tables, estimates, measured, d, SETTINGS, episodes.threads)
