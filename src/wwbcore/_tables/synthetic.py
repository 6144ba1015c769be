"""Seeded generators of tables with a known kind of structure.

Inside this module a batch has the shape (2**d, count), so that every loop runs along the tables.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Floats, Seed, as_factor_count, as_generator, as_integer, check_size

_CHUNK_CELLS = 1 << 17  # stays in the cache


def synthetic_tables(
    count: int, n_factors: int, kind: str = "mixed", *, rng: Seed | Sequence[int] = 0
) -> Floats:
    """Draw ``count`` tables, each running from 0 to 1. Shape: ``(count, 2**n_factors)``.

    ``sparse``: about half of the factors matter, and a few pairs of those interact.
    ``gated``: at least one factor is inactive while another has a given level.
    ``saturating``: the factors add up on a hidden scale that has a floor and a ceiling.
    ``noisy``: a sparse table with noise in every cell, and sometimes one outlier.
    ``mixed``: each table is of one of those four kinds.

    >>> synthetic_tables(3, 4, "gated", rng=1).shape
    (3, 16)
    """
    if kind not in ("mixed", *_KINDS):
        raise ValueError(f"unknown kind {kind!r}: use mixed, {', '.join(_KINDS)}")
    count, d = as_integer(count, "count"), as_factor_count(n_factors)
    check_size(count << d, "the tables")

    random = as_generator(rng)
    makers = list(_KINDS.values()) if kind == "mixed" else [_KINDS[kind]]
    tables = np.empty((count, 1 << d))
    step = max(1, len(makers) * _CHUNK_CELLS >> d)
    for first in range(0, count, step):
        chunk = tables[first : first + step]
        chosen = random.integers(len(makers), size=len(chunk))
        for index in np.unique(chosen):
            rows = np.flatnonzero(chosen == index)
            chunk[rows] = _to_unit_range(makers[index](random, d, len(rows))).T
    return tables


def _sparse(random: np.random.Generator, d: int, count: int) -> Floats:
    active = random.random((d, count)) < 0.45
    active[random.integers(d, size=count), np.arange(count)] = True
    batch = _additive(_weights(random, d, count) * active)
    if d == 1:
        return batch
    for _ in range(d // 2):
        pair = np.argsort(random.random((d, count)) - active, axis=0)[:2]
        strength = random.normal(0, 0.7, count) * np.take_along_axis(active, pair, 0).all(0)
        both = (1 << (d - 1 - pair)).sum(0, dtype=np.int32)
        corner = random.integers(1 << d, size=count, dtype=np.int32) & both
        batch += strength * (_masks(d) & both == corner)
    return batch


def _gated(random: np.random.Generator, d: int, count: int) -> Floats:
    batch = _additive(_weights(random, d, count))
    batch *= _additive(random.normal(0, 0.4, (d, count))) + 1
    if d == 1:
        return batch
    # Guards and gated factors come from opposite ends of a shuffle, so no gate undoes another.
    bits = (1 << np.argsort(random.random((d, count)), axis=0)).astype(np.int32)
    masks = np.repeat(_masks(d), count, axis=1)
    for i in range(max(1, d // 3)):
        guard = bits[random.integers(d // 2, d, size=count), np.arange(count)]
        level = guard * (random.random(count) < 0.3)
        gated = bits[i] * (i == 0 or random.random(count) < 0.6)
        masks &= ~(gated * (masks & guard == level))
    return np.take_along_axis(batch, masks, 0)


def _saturating(random: np.random.Generator, d: int, count: int) -> Floats:
    weights = np.abs(_weights(random, d, count))
    weights[random.random((d, count)) < 0.2] *= -1
    hidden = _to_unit_range(_additive(weights))
    hidden -= random.uniform(0, 0.7, count)
    hidden *= random.uniform(2, 5, count)
    return np.tanh(hidden, out=hidden)


def _noisy(random: np.random.Generator, d: int, count: int) -> Floats:
    batch = _to_unit_range(_sparse(random, d, count))
    batch += random.standard_normal(batch.shape) * random.uniform(0.01, 0.08, count)
    outlier = random.normal(0, 0.4, count) * (random.random(count) < 0.25)
    batch[random.integers(1 << d, size=count), np.arange(count)] += outlier
    return batch


_KINDS: dict[str, Callable[[np.random.Generator, int, int], Floats]] = {
    "sparse": _sparse,
    "gated": _gated,
    "saturating": _saturating,
    "noisy": _noisy,
}


def _masks(d: int) -> NDArray[np.int32]:
    return np.arange(1 << d, dtype=np.int32)[:, None]


def _weights(random: np.random.Generator, d: int, count: int) -> Floats:
    """Return main effects of either sign, a few of them much larger than the rest."""
    return random.lognormal(0, 0.8, (d, count)) * random.choice([-1.0, 1.0], (d, count))


def _additive(weights: Floats) -> Floats:
    """Return, for each mask, the sum of the weights of the factors that are on."""
    batch = np.zeros((1 << len(weights), weights.shape[1]))
    for i, weight in enumerate(weights[::-1]):
        np.add(batch[: 1 << i], weight, out=batch[1 << i : 2 << i])
    return batch


def _to_unit_range(batch: Floats) -> Floats:
    batch -= batch.min(0)
    batch /= batch.max(0)
    return batch
