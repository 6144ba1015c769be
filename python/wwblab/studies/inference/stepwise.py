"""Plain differences of runs that change one factor at a time, as a leave-one-out table does."""

import numpy as np

from wwblab.studies.factors import Runs
from wwblab.studies.inference import noise as noises
from wwblab.studies.inference.estimates import Conditional, Estimates, main_terms
from wwblab.studies.inference.sample import Sample


def stepwise_estimates(sample: Sample) -> Estimates | None:
    """Return each factor's one measured step. None unless the runs are just those steps."""
    cells, terms = sample.cells, main_terms(sample.space.levels)
    if len(cells) != len(terms) + 1 or sample.space.n_factors < 2 or not cells.connected:
        return None
    sides = []
    for [(factor, level)] in terms:
        raised = cells.runs.copy()
        raised[:, factor] = level
        high = cells.holding(raised)
        steps = (cells.runs[:, factor] == 0) & (high >= 0) & (high != np.arange(len(cells)))
        if steps.sum() != 1:
            return None
        sides.append((np.argmax(steps), high[steps][0]))
    low, high = np.transpose(sides)
    sizes, exposure = cells.means[high] - cells.means[low], cells.step_exposure(low, high)
    noise, notes = noises.from_repeats(sample, least=1), []
    if noise is None:
        noise = noises.lenth(sample, sizes / np.sqrt(exposure.within))
        notes.append(
            "No run was repeated, so the noise was not estimated. The intervals only show what "
            "would follow if the smaller differences were all noise."
        )
    measures = noise.measures(sizes, exposure, cells.shifts)
    conditionals = [
        Conditional(*term[0], cells.runs[[at]], *np.array([[m.estimate], [m.error]]), m.freedom)
        for term, at, m in zip(terms, low, measures, strict=True)
    ]
    effects = dict(zip(terms, measures, strict=True))
    return Estimates(
        "one factor at a time", effects, conditionals, noise, stepwise=True, exact=True, notes=notes
    )


def hub(runs: Runs) -> Runs | None:
    """Return the run from which every other differs in one factor, if there is one."""
    commonest = np.array([np.argmax(np.bincount(codes)) for codes in runs.T])
    return commonest if ((runs != commonest).sum(axis=1) <= 1).all() else None
