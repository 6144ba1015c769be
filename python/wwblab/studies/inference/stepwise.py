"""Plain differences of runs that change one factor at a time, as a leave-one-out table does."""

import numpy as np

from wwblab.studies.factors import Integers, Runs
from wwblab.studies.inference import noise as noises
from wwblab.studies.inference.estimates import Conditional, Estimates, main_terms
from wwblab.studies.inference.sample import Sample


def hub_of(sample: Sample) -> Runs | None:
    """Find the run from which every other differs in one factor, or else in all of them."""
    runs = sample.cells.runs
    commonest = np.array([np.argmax(np.bincount(codes)) for codes in runs.T])
    apart = np.sum(runs != commonest, axis=1)
    opposite = (apart == len(commonest)) & (len(commonest) > 2)
    return commonest if ((apart <= 1) | opposite).all() and opposite.sum() <= 1 else None


def stepwise_estimates(sample: Sample, reference: Runs | None) -> Estimates | None:
    """Return each factor's one measured step. None unless the runs are laid out for that."""
    cells, terms = sample.cells, main_terms(sample.space.levels)
    if sample.space.n_factors < 2 or not cells.connected:
        return None
    sides = None if reference is None else _around(sample, reference)
    if sides is None:
        reference, sides = None, _along(sample)
    if sides is None:
        return None
    low, high = sides
    sizes, variance_parts = (
        cells.means[high] - cells.means[low],
        cells.difference_variance(low, high),
    )
    noise, notes = noises.from_repeats(sample, least=1), []
    if noise is None:
        noise = noises.lenth(sample, sizes / np.sqrt(variance_parts.within))
        notes.append(
            "No run was repeated, so the noise was not estimated. The intervals only show what "
            "would follow if the smaller differences were all noise."
        )
    effects = dict(zip(terms, noise.measures(sizes, variance_parts, cells.shifts), strict=True))
    conditionals = [
        Conditional(factor, level, cells.runs[[at]], np.array([size]), np.array([error]), dof)
        for (((factor, level),), (size, error, dof)), at in zip(effects.items(), low, strict=True)
    ]
    return Estimates(
        "one factor at a time",
        effects,
        conditionals,
        noise,
        stepwise=True,
        reference=reference,
        exact=True,
        notes=notes,
    )


def _around(sample: Sample, reference: Runs) -> Integers | None:
    """Return the two cells of each step in the reference's background, if all were measured."""
    terms = main_terms(sample.space.levels)
    runs = np.tile(reference, (2, len(terms), 1))
    for k, [(factor, level)] in enumerate(terms):
        runs[:, k, factor] = 0, level
    sides = sample.cells.holding(runs)
    return sides if (sides >= 0).all() and (sides[0] != sides[1]).all() else None


def _along(sample: Sample) -> Integers | None:
    """Return the two cells of each step, where each run is one step from another and no more."""
    cells, terms, sides = sample.cells, main_terms(sample.space.levels), []
    if len(cells) != len(terms) + 1:
        return None
    for [(factor, level)] in terms:
        raised = cells.runs.copy()
        raised[:, factor] = level
        high = cells.holding(raised)
        steps = (cells.runs[:, factor] == 0) & (high >= 0) & (high != np.arange(len(cells)))
        if steps.sum() != 1:
            return None
        sides.append((np.argmax(steps), high[steps][0]))
    return np.transpose(sides)
