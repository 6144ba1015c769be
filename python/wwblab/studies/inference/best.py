"""The best settings."""

import numpy as np

from wwbcore._internal import first_of_each
from wwblab.studies.factors import Floats, Runs, mask_of
from wwblab.studies.inference.backgrounds import with_neighbours
from wwblab.studies.inference.findings import Pick
from wwblab.studies.inference.inquiry import Inquiry

_CLIMBERS = 8
_MOST_STEPS = 64


def best_measured(inquiry: Inquiry) -> Pick:
    cells = inquiry.sample.unshifted
    return _pick(inquiry, cells.runs, cells.means)


def best_predicted(inquiry: Inquiry) -> Pick:
    return _pick(inquiry, *_candidates(inquiry))


def _candidates(inquiry: Inquiry) -> tuple[Runs, Floats]:
    """Return runs among which the model's best is sought, with their estimates."""
    surface, sample = inquiry.surface, inquiry.sample
    fit, runs = sample.regression, sample.cells.runs
    if surface.is_regression and not fit.determines(np.eye(fit.coding.width)).all():
        return runs, surface.predict(runs)
    if surface.steps.lattice is not None:
        return surface.steps.runs, surface.values
    sign, values = -1 if inquiry.response.minimize else 1, surface.predict(runs)
    for _ in range(_MOST_STEPS):
        leaders = runs[np.argsort(-sign * values, kind="stable")[:_CLIMBERS]]
        best, near = np.max(sign * values), with_neighbours(sample.space, leaders)[0]
        runs = near[first_of_each(near)]
        values = surface.predict(runs)
        if np.max(sign * values) <= best + 1e-6 * np.ptp(sample.values):
            break
    return runs, values


def _pick(inquiry: Inquiry, runs: Runs, values: Floats) -> Pick:
    """Choose the best run. Ties go to the lower levels, as in wwbcore."""
    scores, cells = -values if inquiry.response.minimize else values, inquiry.sample.cells
    tied = np.flatnonzero(scores >= scores.max() - 1e-9 * np.ptp(scores))
    at = tied[np.argmin(runs[tied].sum(axis=1))]
    [cell] = cells.holding(runs[[at]])
    # Of equivalent runs, name one that was made.
    run, count = (runs[at], 0) if cell < 0 else (cells.runs[cell], int(cells.counts[cell]))
    mask = mask_of(list(inquiry.view.lengthen(run).values()))
    return Pick(inquiry.view.setting(run), mask, float(values[at]), count)
