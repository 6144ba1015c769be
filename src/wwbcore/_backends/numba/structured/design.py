"""Buys the run that most lowers the summed standard deviation of some conditional effects."""

from typing import Any

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.structured.kernel import Priors
from wwbcore._backends.numba.structured.measurements import TrainingData, hashes_of
from wwbcore._backends.numba.structured.slots import Codes, Particles
from wwbcore._backends.numba.structured.votes import mixture_covariance
from wwbcore._checks import Floats, Masks

ROUNDING = 1e-4  # the share of a run's variance that earlier choices cannot use up


def choose(
    settings: Any,
    priors: Priors,
    voters: Particles,
    data: TrainingData,
    measured: Codes,
    candidates: Codes,
    pending: Codes,
    panel: int | None,
    count: int,
) -> Masks:
    """Return the positions of the candidates to buy, which are neither measured nor pending."""
    ends, edges = settings.panel_runs[panel or 0], settings.panel_edges[panel or 0]
    if panel is None:
        ends, edges = ends[:0], edges[:0]
    runs = np.concatenate([measured, candidates, pending, ends])
    points, numbers = _number(runs, len(measured))
    covariance = mixture_covariance(priors, voters, data, runs[points], settings.design_nugget)
    open_points, rest = numbers[: len(candidates)], numbers[len(candidates) :]
    waiting, pairs = rest[: len(pending)], rest[len(pending) :][edges]
    return _greedy(
        covariance, pairs, settings.edge_weights, open_points, waiting, min(count, len(candidates))
    )


def _number(runs: Codes, measured: int) -> tuple[Masks, Masks]:
    """Return where each distinct unmeasured run first is, and the number of each later run.

    Measured runs come first, and have the number -1.
    """
    _, first, same = np.unique(hashes_of(runs), return_index=True, return_inverse=True)
    points = np.sort(first[first >= measured])
    return points, np.where(first < measured, -1, points.searchsorted(first))[same[measured:]]


@kernel
def _greedy(
    covariance: Floats,
    edges: Masks,
    weights: Floats,
    candidates: Masks,
    pending: Masks,
    count: int,
) -> Masks:
    """Choose in turn. Without edges, the most uncertain run is best."""
    rounding, chosen = ROUNDING * np.diag(covariance), np.empty(count, np.int64)
    for point in pending:
        _condition_on(covariance, point, rounding[point])
    for turn in range(count):
        remaining, precisions = np.zeros(len(covariance)), np.zeros(len(covariance))
        for c in candidates:
            if covariance[c, c] > rounding[c]:
                precisions[c] = 1 / (covariance[c, c] + rounding[c])
        for edge in range(len(edges)):
            a, b, weight = edges[edge, 0], edges[edge, 1], weights[edge]
            variance = covariance[a, a] + covariance[b, b] - 2 * covariance[a, b]
            for c in range(len(covariance)):
                left = variance - (covariance[a, c] - covariance[b, c]) ** 2 * precisions[c]
                remaining[c] += weight * np.sqrt(left if left > 0 else 0.0)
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
