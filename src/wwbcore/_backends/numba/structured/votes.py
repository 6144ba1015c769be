"""The covariance of the whole mixture: that within each particle, and that between them."""

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.structured.kernel import Priors, at_runs, covariances, decode
from wwbcore._backends.numba.structured.likelihood import Factorised, Warped, factorise, warp
from wwbcore._backends.numba.structured.measurements import TrainingData
from wwbcore._backends.numba.structured.slots import Codes, Particles
from wwbcore._checks import Floats

FLAT_AMPLITUDE = 1e-3  # for equal values, where any will do


@kernel
def mixture_covariance(
    priors: Priors, voters: Particles, data: TrainingData, runs: Codes, design_nugget: float
) -> Floats:
    """Return the covariance of new measurements of the runs, summed over the voters.

    A last row and column of zeros stand for the measured runs.
    """
    m, n, count = len(runs), len(data.runs), voters.shape[1]
    terms, starts = decode(priors, voters, data.runs), np.zeros(m, np.int64)
    warped = warp(terms, data)
    fit = factorise(priors, terms, data, warped)
    points = at_runs(priors, voters, terms.values, terms.tables, runs)
    prior = covariances(priors, points, points, starts, np.arange(1, m + 1))
    solved = covariances(priors, points, terms, starts, starts + n)
    means, variances, level_loadings = _project(fit, prior, solved)
    amplitude = np.full(count, FLAT_AMPLITUDE)
    if data.range != 0:
        amplitude = np.sqrt(fit.squares / (n - 1 + data.dof.sum()))
    scales, offsets, predictive = _unwarp(warped, fit, amplitude, means, variances)

    for a in range(m):
        for j in range(n):
            for p in range(count):
                solved[a, j, p] *= scales[a, p]
    covariance, explained = np.zeros((m + 1, m + 1)), solved.reshape(m, n * count)
    # Real tables are rougher than the particles believe, so every run gets a nugget.
    added = design_nugget * predictive.mean()
    for a in range(m):
        covariance[a, a] = predictive[a] + added
        for b in range(a):
            entry = 0.0
            for p in range(count):
                entry += (
                    (prior[a, b, p] + level_loadings[a, p] * level_loadings[b, p])
                    * scales[a, p]
                    * scales[b, p]
                )
                entry += offsets[a, p] * offsets[b, p]
            for k in range(n * count):
                entry -= explained[a, k] * explained[b, k]
            covariance[a, b] = covariance[b, a] = entry
    return covariance


@kernel
def _project(fit: Factorised, prior: Floats, solved: Floats) -> tuple[Floats, Floats, Floats]:
    """Whiten ``solved``. Return each run's latent mean, variance and share of the unknown level."""
    _, lower, ones, white, level, precision, _, _ = fit
    m, n, count = solved.shape
    means, variances, level_loadings = (
        np.empty((m, count)),
        np.empty((m, count)),
        np.empty((m, count)),
    )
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
            mean, variance, level_loading = level[p], prior[a, a, p], 1.0
            for j in range(n):
                mean += solved[a, j, p] * white[j, p]
                variance -= solved[a, j, p] ** 2
                level_loading -= solved[a, j, p] * ones[j, p]
            means[a, p] = mean
            level_loadings[a, p] = level_loading / np.sqrt(precision[p])
            variances[a, p] = max(variance + level_loadings[a, p] ** 2, 0.0)
    return means, variances, level_loadings


@kernel
def _unwarp(
    warped: Warped, fit: Factorised, amplitude: Floats, means: Floats, variances: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return what takes latent deviations to values, the voters' offsets, and summed variances."""
    (m, count), noise, plain = means.shape, fit.noise.latent, fit.noise.plain
    scales, offsets, predictive = np.empty((m, count)), np.empty((m, count)), np.empty((m, count))

    def value(ratio: float, p: int) -> float:
        return float((ratio - 1) / (ratio * warped.ceiling[p] + warped.floor[p]))

    totals = np.full(count, 1e-20)
    for a in range(m):
        centre = 0.0
        for p in range(count):
            # The warp is taken as straight across one standard deviation either way.
            unit = np.sqrt(variances[a, p] + noise[p])
            ratio, spread = np.exp(min(means[a, p], 60.0)), np.exp(min(unit * amplitude[p], 60.0))
            half = (value(ratio * spread, p) - value(ratio / spread, p)) / 2
            scales[a, p], offsets[a, p] = half / unit, value(ratio, p)
            predictive[a, p] = half**2 + plain[p] * amplitude[p] ** 2
            centre += offsets[a, p] / count
        for p in range(count):
            offsets[a, p] -= centre
            predictive[a, p] += offsets[a, p] ** 2
            totals[p] += predictive[a, p]
    # Each voter has the same say, or the most uncertain would prevail.
    weights, summed = 1 / np.sqrt(totals), np.zeros(m)
    for a in range(m):
        for p in range(count):
            scales[a, p] *= weights[p]
            offsets[a, p] *= weights[p]
            summed[a] += predictive[a, p] * weights[p] ** 2
    return scales, offsets, summed
