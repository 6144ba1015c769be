"""Exact effects of a complete factorial, from the cells' means."""

from collections.abc import Iterable

import numpy as np

from wwbcore._internal import (
    ENOUGH_DOF,
    MAX_PAIR_COLUMNS,
    ContrastVariance,
    LinearModel,
    Regression,
    crossed_pairs,
)
from wwblab.studies.factors import Floats, Integers
from wwblab.studies.inference import noise as noises
from wwblab.studies.inference.backgrounds import MAX_LISTED_CELLS, Lattice, Steps
from wwblab.studies.inference.estimates import (
    Conditional,
    Estimates,
    Noise,
    Term,
    main_terms,
    pair_terms,
)
from wwblab.studies.inference.sample import Sample

_MOST_CELLS = 2**20


def complete_estimates(sample: Sample, names: list[str]) -> Estimates | None:
    """Average each effect over all its backgrounds. None unless every valid run was measured."""
    space, cells = sample.space, sample.cells
    most = min(max(MAX_LISTED_CELLS * 8, 64 * len(cells)), _MOST_CELLS)
    if space.size > (most if sample.constrained else len(cells)):
        return None
    lattice = Lattice(space)
    if ((cell := cells.holding(lattice.runs)) < 0).any():
        return None
    compared = (
        (term, *lattice.compared(term))
        for term in main_terms(space.levels) + pair_terms(space.levels)
    )
    terms, sizes, variance_parts = contrasts_of(
        sample,
        (
            (term, np.bincount(cell[places].ravel(), np.repeat(signs, count), len(cells)) / count)
            for term, signs, places in compared
            if (count := places.shape[1])
        ),
    )
    if partly_confounded(variance_parts):
        return None
    steps = Steps.listed(space, lattice)
    noise = noises.from_repeats(sample)
    if noise is None:
        noise = noises.with_few_repeats(
            sample, _residual(sample), standardized(sizes, variance_parts)
        )
        noise = _steadiest(sample, steps, cell, noise, names)
    return Estimates(
        "complete factorial",
        dict(zip(terms, noise.measures(sizes, variance_parts, cells.shifts), strict=True)),
        measured_conditionals(sample, steps, cell, noise),
        noise,
        complete=True,
        exact=True,
        between_blocks=[
            term for term, part in zip(terms, variance_parts.between, strict=True) if part
        ],
    )


def contrasts_of(
    sample: Sample, weighted: Iterable[tuple[Term, Floats]]
) -> tuple[list[Term], Floats, ContrastVariance]:
    """Apply each term's weights to the cells' means."""
    cells, terms, rows = sample.cells, [], []
    centred = cells.means - cells.means[0]
    for term, weights in weighted:
        terms.append(term)
        rows.append([weights @ centred, *np.ravel(cells.contrast_variance(weights))])
    sizes, within, between = np.reshape(rows, (-1, 3)).T
    return terms, sizes, ContrastVariance(within, between)


def partly_confounded(variance_parts: ContrastVariance) -> bool:
    """Tell whether blocks cut across a contrast unevenly, so that a regression does better."""
    return bool(
        np.any(
            (variance_parts.between > 0) & (variance_parts.within > 1e-6 * variance_parts.between)
        )
    )


def standardized(sizes: Floats, variance_parts: ContrastVariance) -> Floats:
    """Scale the contrasts that are free of blocks to the variance of one run."""
    free = (variance_parts.between == 0) & (variance_parts.within > 0)
    return np.asarray(sizes[free] / np.sqrt(variance_parts.within[free]))


def measured_conditionals(
    sample: Sample, steps: Steps, cell: Integers, noise: Noise
) -> list[Conditional]:
    """Return the differences between the cells of neighbouring runs. ``cell`` locates the runs."""
    cells, found = sample.unshifted, []
    for ((factor, level),), sides in steps.sides.items():
        low, high = cell[sides]
        errors, _ = noise.errors(cells.difference_variance(low, high), cells.shifts)
        change = cells.means[high] - cells.means[low]
        found.append(Conditional(factor, level, steps.runs[sides[0]], change, errors, noise.dof))
    return found


def _residual(sample: Sample) -> Noise:
    """Return what is left beside the main effects and all pairs."""
    fit = sample.regression
    pairs = tuple(crossed_pairs(sample.space, sample.cells.runs))
    coding = LinearModel(sample.space, pairs)
    if set(pairs) != set(fit.coding.pairs) and coding.width <= 2 * MAX_PAIR_COLUMNS:
        fit = Regression(coding, fit.data)
    return noises.from_residuals(sample, fit)


def _steadiest(
    sample: Sample, steps: Steps, cell: Integers, noise: Noise, names: list[str]
) -> Noise:
    """Lower the noise where one factor's effect varies far less than so much noise would allow.

    That is the mark of exact values, whose higher-order interactions are real.
    """
    bounds, means = [noise], sample.unshifted.means
    for ((factor, _),), sides in steps.sides.items():
        low, high = np.unique(cell[sides], axis=1) if sample.space.rules else cell[sides]
        changes = (means[high] - means[low])[low != high]
        if len(changes) >= 2 * ENOUGH_DOF:
            sd = float(np.std(changes, ddof=1)) / 2**0.5
            if sd < noise.sd / 3:
                source = f"how little the effect of {names[factor]} varies"
                bounds.append(Noise(sd, len(changes) - 1, source))
    return min(bounds, key=lambda bound: bound.sd)
