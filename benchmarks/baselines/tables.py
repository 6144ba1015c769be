"""Scores and interactions in NumPy, batched over leading axes."""

from itertools import combinations

import numpy as np


def factor_count(tables: np.ndarray) -> int:
    return tables.shape[-1].bit_length() - 1


def bit_rows(d: int) -> np.ndarray:
    return np.indices((2,) * d).reshape(d, -1).T


def effects_of(tables: np.ndarray, factor: int) -> np.ndarray:
    """Return one factor's conditional effects: ``(..., 2**d)`` to ``(..., 2**(d - 1))``."""
    halves = tables.reshape(*tables.shape[:-1], 2**factor, 2, -1)
    return (halves[..., 1, :] - halves[..., 0, :]).reshape(*tables.shape[:-1], -1)


def pair_interactions(tables: np.ndarray) -> np.ndarray:
    """Average the second difference of each pair, straight from the definition."""
    pairs = combinations(range(factor_count(tables)), 2)
    return np.stack([effects_of(effects_of(tables, j), i).mean(-1) for i, j in pairs], axis=-1)


def pair_interactions_by_product(tables: np.ndarray) -> np.ndarray:
    """The same from matrix products over the table's two halves: NumPy's fastest way."""
    d = factor_count(tables)
    high, low = 2.0 * bit_rows(d - d // 2) - 1, 2.0 * bit_rows(d // 2) - 1
    square = tables.reshape(*tables.shape[:-1], len(high), len(low))
    across = high.T @ square @ low
    moments = np.block(
        [
            [high.T * square.sum(-1)[..., None, :] @ high, across],
            [across.swapaxes(-1, -2), low.T * square.sum(-2)[..., None, :] @ low],
        ]
    )
    return moments[(..., *np.triu_indices(d, 1))] * 4 / 2**d


def score(truth: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
    """Return the main scores. Leaving out ties and the unmeasured error favours NumPy."""
    d = factor_count(truth)
    error = predicted - truth
    size = mean_error = worst = 0.0
    for factor in range(d):
        missed = np.abs(effects_of(error, factor))
        mean_error = mean_error + missed.mean(-1) / d
        worst = np.maximum(worst, missed.max(-1))
        size = size + np.abs(effects_of(truth, factor)).mean(-1) / d
    chosen = np.take_along_axis(truth, predicted.argmax(-1)[..., None], -1)[..., 0]
    return {
        "recovery": np.maximum(0, 1 - mean_error / size),
        "effect_mae": mean_error,
        "interaction_mae": np.abs(pair_interactions(error)).mean(-1),
        "grid_mae": np.abs(error).mean(-1),
        "regret": truth.max(-1) - chosen,
        "strict": worst <= 0.1 * np.ptp(truth, axis=-1),
    }
