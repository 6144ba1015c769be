"""Exact effects of an orthogonal fraction, with their aliases."""

import numpy as np

from wwbcore._internal import ContrastVariance, LinearModel, Regression, WeightedRuns, sightings
from wwblab.studies.factors import Floats, Runs
from wwblab.studies.inference import noise as noises
from wwblab.studies.inference.complete import contrasts_of, partly_confounded, standardized
from wwblab.studies.inference.estimates import Estimates, Noise, Term, main_terms, pair_terms
from wwblab.studies.inference.sample import Sample

_PARTLY = (
    "Pair interactions are partly aliased with other effects, as in a Plackett-Burman "
    "design: a large main effect shows up in the contrasts of pairs, and the reverse."
)
_MOST_VALUES = 2**24


def fraction_estimates(sample: Sample) -> Estimates | None:
    """Return plain contrasts, without conditional effects. None unless the runs are orthogonal."""
    space, cells = sample.space, sample.cells
    if sample.constrained:
        return None
    if _orthogonal(space.levels, cells.runs):
        shares = np.ones(len(cells))
    # A few columns of a Plackett-Burman design repeat a cell, and are orthogonal only run by run.
    elif np.ptp(cells.counts) and _orthogonal(space.levels, sample.runs):
        shares = np.bincount(cells.cell).astype(float)
    else:
        return None
    mains = main_terms(space.levels)
    wanted = mains + pair_terms(space.levels, sample.regression.coding.pairs)
    if len(wanted) * len(cells) > _MOST_VALUES:
        return None  # A regression gives the same main effects, in parts.
    columns = np.array([_signs(cells.runs, term) for term in wanted])
    weights = columns * shares
    weights *= [[2 ** len(term)] for term in wanted] / np.abs(weights).sum(axis=1, keepdims=True)
    _, sizes, variance_parts = contrasts_of(sample, zip(wanted, weights, strict=True))
    if partly_confounded(variance_parts):
        return None
    leaders, mixed = _overlaps(wanted, columns * np.sqrt(shares))
    distinct = leaders == np.arange(len(wanted))
    basis = distinct & (~mixed | (np.arange(len(wanted)) < len(mains)))
    noise = noises.from_repeats(sample)
    if noise is None:
        pairs = [
            (term[0][0], term[1][0])
            for term, kept in zip(wanted, basis, strict=True)
            if kept and len(term) == 2
        ]
        free = ContrastVariance(variance_parts.within[basis], variance_parts.between[basis])
        residual = _residual(sample, pairs, by_run=bool(np.ptp(shares)))
        noise = noises.with_few_repeats(sample, residual, standardized(sizes[basis], free))
    groups = [
        [wanted[k] for k in np.flatnonzero(leaders == first)] for first in np.flatnonzero(distinct)
    ]
    return Estimates(
        "orthogonal fraction",
        dict(zip(wanted, noise.measures(sizes, variance_parts, cells.shifts), strict=True)),
        [],
        noise,
        exact=True,
        aliases=[group for group in groups if len(group) > 1],
        between_blocks=[
            term for term, part in zip(wanted, variance_parts.between, strict=True) if part
        ],
        notes=[_PARTLY] if mixed.any() else [],
    )


def _orthogonal(levels: tuple[int, ...], runs: Runs) -> bool:
    """Tell whether every two factors show each combination of their levels equally often."""
    factor, count = np.repeat(np.arange(len(levels)), levels), np.repeat(levels, levels)
    even = sightings(levels, runs) * np.outer(count, count) == len(runs)
    return len(levels) > 1 and bool(even[factor[:, None] != factor].all())


def _signs(runs: Runs, term: Term) -> Floats:
    """Return +1 or -1 for the runs that a term compares, and 0 for the others."""
    signs = np.ones(len(runs))
    for factor, level in term:
        signs *= np.select([runs[:, factor] == level, runs[:, factor] == 0], [1, -1])
    return signs


def _overlaps(wanted: list[Term], columns: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Return the first term that each is fully aliased with, and which are partly aliased."""
    units = columns / np.linalg.norm(columns, axis=1, keepdims=True)
    strength = np.abs(units @ units.T).round(9)
    partial = strength % 1 > 0
    # Two levels of one factor share its first level, which is no aliasing.
    owners = np.array([term[0][0] if len(term) == 1 else -1 - k for k, term in enumerate(wanted)])
    return np.argmax(strength == 1, axis=1), (partial & (owners[:, None] != owners)).any(axis=1)


def _residual(sample: Sample, pairs: list[tuple[int, int]], by_run: bool) -> Noise:
    """Return what mutually orthogonal contrasts, and pairs that stand out, leave over."""
    fit = sample.regression
    coding = LinearModel(sample.space, tuple(sorted({*pairs, *fit.coding.pairs})))
    if not by_run:
        return noises.from_residuals(sample, Regression(coding, fit.data))
    fit = Regression(
        coding, WeightedRuns(sample.runs, sample.values, sample.cells.weights, sample.blocks)
    )
    return Noise(fit.variance**0.5, fit.dof, noises.RESIDUALS)
