"""Plays one method's batch of episodes, with no more work than its parts' traits call for."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from wwbcore._checks import Masks
from wwbcore._methods.episodes import Episodes, Outputs
from wwbcore._methods.parts import Parts
from wwbcore._methods.protocols import Design


def play(parts: Parts, episodes: Episodes, outputs: Outputs) -> Masks | None:
    """Fill the outputs. Return the orders, unless they were neither wanted nor needed."""
    if parts.compiled:
        parts.compiled.estimate(episodes, None, outputs)
        return outputs.purchases
    orders = _orders(parts.design, episodes)
    parts.estimator.estimate(episodes, orders, replace(outputs, purchases=None))
    return orders


def _orders(design: Design, episodes: Episodes) -> Masks:
    """Return a design's purchases as (seeds, tables or 1, last budget)."""
    batch = episodes
    if not design.traits.seeded:
        batch = replace(batch, seeds=batch.seeds[:1])
    if not design.traits.reads_values:
        batch = replace(batch, tables=np.zeros((1, batch.cube.size)))
    orders = design.buy(batch)
    return orders if design.traits.seeded else np.repeat(orders, len(episodes.seeds), axis=0)
