"""The covariance of the whole mixture: what each particle doubts, and where they disagree."""

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.structured import slots
from wwbcore._backends.numba.structured.kernel import Priors, at_runs, covariances, decode
from wwbcore._backends.numba.structured.likelihood import Factorised, factorise, warp
from wwbcore._backends.numba.structured.measurements import Entries
from wwbcore._backends.numba.structured.slots import Codes, Particles
from wwbcore._checks import Floats

FLAT_AMPLITUDE = 1e-3  # for equal values, where any will do


@kernel
def mixture_covariance(
    priors: Priors, voters: Particles, data: Entries, runs: Codes, own_doubt: float
) -> Floats:
    """Return the covariance of new measurements of the runs, summed over the voters.

    A last row and column of zeros stand for the measured runs.
    """
    m, n, count = len(runs), len(data.runs), voters.shape[1]
    terms, starts = decode(priors, voters, data.runs), np.zeros(m, np.int64)
    fit = factorise(priors, terms, data, warp(terms, data))
    points = at_runs(priors, voters, terms.values, terms.tables, runs)
    prior = covariances(priors, points, points, starts, np.arange(1, m + 1))
    solved = covariances(priors, points, terms, starts, starts + n)
    means, variances, slacks = _project(fit, prior, solved)
    amplitude = np.full(count, FLAT_AMPLITUDE)
    if data.range != 0:
        amplitude = np.sqrt(fit.squares / (n - 1 + data.freedom.sum()))
    scales, offsets, doubts = _unwarp(terms.values, fit, amplitude, means, variances)

    for a in range(m):
        for j in range(n):
            for p in range(count):
                solved[a, j, p] *= scales[a, p]
    covariance, explained = np.zeros((m + 1, m + 1)), solved.reshape(m, n * count)
    # Real tables are rougher than the particles believe, so every run gets some doubt of its own.
    added = own_doubt * doubts.mean()
    for a in range(m):
        covariance[a, a] = doubts[a] + added
        for b in range(a):
            entry = 0.0
            for p in range(count):
                entry += (
                    (prior[a, b, p] + slacks[a, p] * slacks[b, p]) * scales[a, p] * scales[b, p]
                )
                entry += offsets[a, p] * offsets[b, p]
            for k in range(n * count):
                entry -= explained[a, k] * explained[b, k]
            covariance[a, b] = covariance[b, a] = entry
    return covariance


@kernel
def _project(fit: Factorised, prior: Floats, solved: Floats) -> tuple[Floats, Floats, Floats]:
    """Whiten ``solved``. Return each run's hidden mean, variance and share of the unknown level."""
    _, lower, ones, white, level, precision, _, _ = fit
    m, n, count = solved.shape
    means, variances, slacks = np.empty((m, count)), np.empty((m, count)), np.empty((m, count))
    left = np.empty(count)
    for a in range(m):
        for j in range(n):
            for p in range(count):
                left[p] = solved[a, j, p]
            for k in range(j):
                for p in range(count):
                    left[p] -= lower[j, k, p] * solved[a, k, p]
            for p in range(count):
                solved[a, j, p] = left[p] * lower[j, j, p]
        for p in range(count):
            mean, variance, slack = level[p], prior[a, a, p], 1.0
            for j in range(n):
                mean += solved[a, j, p] * white[j, p]
                variance -= solved[a, j, p] ** 2
                slack -= solved[a, j, p] * ones[j, p]
            means[a, p] = mean
            slacks[a, p] = slack / np.sqrt(precision[p])
            variances[a, p] = max(variance + slacks[a, p] ** 2, 0.0)
    return means, variances, slacks


@kernel
def _unwarp(
    values: Floats, fit: Factorised, amplitude: Floats, means: Floats, variances: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return what takes hidden deviations to values, the voters' offsets, and summed variances."""
    (m, count), noise, plain = means.shape, fit.noise.hidden, fit.noise.plain
    scales, offsets, doubts = np.empty((m, count)), np.empty((m, count)), np.empty((m, count))

    def value(ratio: float, p: int) -> float:
        return float(
            (ratio - 1) / (ratio / (1 + values[slots.CEILING, p]) + 1 / values[slots.FLOOR, p])
        )

    totals = np.full(count, 1e-20)
    for a in range(m):
        centre = 0.0
        for p in range(count):
            # The warp is taken as straight across one standard deviation either way.
            unit = np.sqrt(variances[a, p] + noise[p])
            ratio, reach = np.exp(min(means[a, p], 60.0)), np.exp(min(unit * amplitude[p], 60.0))
            half = (value(ratio * reach, p) - value(ratio / reach, p)) / 2
            scales[a, p], offsets[a, p] = half / unit, value(ratio, p)
            doubts[a, p] = half**2 + plain[p] * amplitude[p] ** 2
            centre += offsets[a, p] / count
        for p in range(count):
            offsets[a, p] -= centre
            doubts[a, p] += offsets[a, p] ** 2
            totals[p] += doubts[a, p]
    # Each voter has the same say, or the most doubtful would prevail.
    weights, summed = 1 / np.sqrt(totals), np.zeros(m)
    for a in range(m):
        for p in range(count):
            scales[a, p] *= weights[p]
            offsets[a, p] *= weights[p]
            summed[a] += doubts[a, p] * weights[p] ** 2
    return scales, offsets, summed
