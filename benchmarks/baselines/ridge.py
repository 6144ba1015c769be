"""The ``random-pair`` episode two ways. Each returns final tables, and neither pays for scoring."""

from functools import cache

import numpy as np

from .gp import finished, least_loss
from .tables import bit_rows, factor_count

PENALTIES = np.array([10, 1, 0.1, 1e-3, 1e-5])
FIRST_SEED = 20260907


@cache
def _features(d: int) -> np.ndarray:
    codes = 2.0 * bit_rows(d) - 1
    first, second = np.triu_indices(d, 1)
    return np.column_stack([np.ones(2**d), codes, codes[:, first] * codes[:, second]])


def _masks(size: int, budget: int, seed: int) -> np.ndarray:
    order = np.random.default_rng(FIRST_SEED + seed).permutation(np.arange(1, size - 1))
    return np.array([0, size - 1, *order[:budget]])


def plain(truth: np.ndarray, budget: int, seed: int) -> np.ndarray:
    """One episode, with a fit for each penalty and each left-out point."""
    features, masks = _features(factor_count(truth)), _masks(len(truth), budget, seed)
    x, y = features[masks], truth[masks]
    priors = [np.diag([0] + [penalty] * (x.shape[1] - 1)) for penalty in PENALTIES]
    misses = np.empty((len(priors), len(y)))
    for i, others in enumerate(~np.eye(len(y), dtype=bool)):
        kept = x[others]
        for p, prior in enumerate(priors):
            misses[p, i] = y[i] - x[i] @ np.linalg.solve(kept.T @ kept + prior, kept.T @ y[others])
    prior = priors[least_loss(np.square(misses).mean(1), y)]
    return finished(features @ np.linalg.solve(x.T @ x + prior, x.T @ y), masks, y)


def batched(truths: np.ndarray, budget: int, seed: int) -> np.ndarray:
    """One seed's episodes on many tables, which share their inverses and never refit."""
    features = _features(factor_count(truths))[:, 1:]
    masks = _masks(truths.shape[1], budget, seed)
    cross, values = features[masks] @ features.T, truths[:, masks]
    inverses = np.linalg.inv(cross[:, masks] + PENALTIES[:, None, None] * np.eye(len(masks)))
    row_sums = inverses.sum(-1)
    shares = row_sums / row_sums.sum(-1, keepdims=True)
    centred = inverses - row_sums[:, :, None] * shares[:, None]
    weights = (values - values[:, :1]) @ centred
    losses = np.square(weights / np.diagonal(centred, 0, 1, 2)[:, None]).mean(-1)
    point = least_loss(losses.T, values)
    level = (shares[point] * values).sum(-1, keepdims=True)
    mean = level + weights[point, np.arange(len(truths))] @ cross
    return finished(mean, masks[None], values)
