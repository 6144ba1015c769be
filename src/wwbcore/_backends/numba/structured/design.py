"""Buys the run that most lowers the summed standard deviation of a panel of conditional effects.

The covariance is that of the whole mixture: what each particle doubts, and where they disagree.
"""

from typing import Any

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.structured.conditioned import Conditioned
from wwbcore._backends.numba.structured.kernel import Priors
from wwbcore._backends.numba.structured.measurements import Entries, hashes_of
from wwbcore._backends.numba.structured.slots import Codes, Particles
from wwbcore._checks import Floats, Masks

ROUNDING = 1e-4  # the share of a run's variance that earlier choices cannot use up


def choose(
    settings: Any,
    priors: Priors,
    voters: Particles,
    data: Entries,
    candidates: Codes,
    pending: Codes,
    panel: int,
    count: int,
) -> Masks:
    """Return the positions of the candidates to buy, which are neither measured nor pending."""
    # While all values agree, the most doubtful run is best: that makes an opening D-optimal.
    ends, edges = settings.panel_runs[panel], settings.panel_edges[panel]
    if not settings.weighs_effects or data.range == 0:
        ends, edges = ends[:0], edges[:0]
    runs = np.concatenate([data.runs, candidates, pending, ends])
    _, first, numbers = np.unique(hashes_of(runs), return_index=True, return_inverse=True)
    unknown = np.flatnonzero(first >= len(data.runs))
    doubts = _covariance(Conditioned(priors, voters, data), runs[first[unknown]])
    # Real tables are rougher than the particles believe, so every run gets some doubt of its own.
    doubts += np.eye(len(doubts)) * (settings.own_doubt * doubts.trace() / len(doubts))
    covariance = np.zeros((len(first), len(first)))
    covariance[unknown[:, None], unknown] = doubts
    open_points, rest = (
        numbers[len(data.runs) :][: len(candidates)],
        numbers[len(data.runs) + len(candidates) :],
    )
    waiting, pairs = rest[: len(pending)], rest[len(pending) :][edges]
    return _greedy(
        covariance, pairs, settings.edge_weights, open_points, waiting, min(count, len(candidates))
    )


def _covariance(fitted: Conditioned, runs: Codes) -> Floats:
    """Return the covariance of new measurements of the runs, summed over the particles."""
    seen, noise, amplitude = fitted.project(runs), fitted.noise, fitted.amplitude
    # The warp is taken as straight across one standard deviation either way.
    unit = np.sqrt(seen.variances + noise.hidden[:, None])
    low, medians, high = fitted.value(seen.means + np.multiply.outer([-1, 0, 1], unit * amplitude))
    half = (high - low) / 2
    offsets = medians - medians.mean(axis=0)
    doubts = half**2 + offsets**2 + noise.plain[:, None] * amplitude**2
    # Each voter has the same say, or the most doubtful would prevail.
    weights = 1 / np.sqrt(doubts.sum(axis=1, keepdims=True) + 1e-20)
    scales, offsets = weights * half / unit, weights * offsets
    prior = fitted.kernel(seen.terms, seen.terms, np.arange(len(runs)) + 1)
    explained = (seen.solved * scales[..., None]).transpose(1, 0, 2).reshape(len(runs), -1)
    added = np.vstack([seen.slacks * scales, offsets])
    covariance = (
        _scaled_sum(prior.transpose(1, 2, 0), scales.T.copy())
        - explained @ explained.T
        + added.T @ added
    )
    np.fill_diagonal(covariance, (doubts * weights**2).sum(axis=0))
    return covariance


@kernel
def _scaled_sum(lower: Floats, scales: Floats) -> Floats:
    total = np.empty(lower.shape[:2])
    for a in range(len(lower)):
        for b in range(a + 1):
            entry = 0.0
            for p in range(lower.shape[2]):
                entry += lower[a, b, p] * scales[a, p] * scales[b, p]
            total[a, b] = total[b, a] = entry
    return total


@kernel
def _greedy(
    covariance: Floats,
    edges: Masks,
    weights: Floats,
    candidates: Masks,
    pending: Masks,
    count: int,
) -> Masks:
    """Choose in turn. Without edges, the most doubtful run is best."""
    rounding, chosen = ROUNDING * np.diag(covariance), np.empty(count, np.int64)
    for point in pending:
        _condition_on(covariance, point, rounding[point])
    for turn in range(count):
        remaining, precisions = np.zeros(len(covariance)), np.zeros(len(covariance))
        for c in candidates:
            if covariance[c, c] > rounding[c]:
                precisions[c] = 1 / (covariance[c, c] + rounding[c])
        for edge in range(len(edges)):
            a, b = edges[edge, 0], edges[edge, 1]
            variance = covariance[a, a] + covariance[b, b] - 2 * covariance[a, b]
            for c in range(len(covariance)):
                shared = covariance[a, c] - covariance[b, c]
                remaining[c] += weights[edge] * np.sqrt(
                    max(variance - shared**2 * precisions[c], 0.0)
                )
        if not len(edges):
            remaining = -np.diag(covariance)
        remaining[candidates[chosen[:turn]]] = np.inf
        chosen[turn] = remaining[candidates].argmin()
        if turn + 1 < count:
            _condition_on(covariance, candidates[chosen[turn]], rounding[candidates[chosen[turn]]])
    return chosen


@kernel
def _condition_on(covariance: Floats, point: int, rounding: float) -> None:
    """A measurement lowers the covariance by the same amount whatever its value turns out to be."""
    shared = covariance[point].copy()
    if shared[point] > rounding:
        for a in range(len(shared)):
            slope = shared[a] / (shared[point] + rounding)
            for b in range(len(shared)):
                covariance[a, b] -= slope * shared[b]
