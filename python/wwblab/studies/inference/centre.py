"""The curvature that centre points show."""

import numpy as np
from scipy.special import stdtr

from wwblab.studies.inference.findings import Curvature, Effect
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.model import t_quantile
from wwblab.studies.schema import CENTRE


def curvature(inquiry: Inquiry) -> tuple[dict[str, float] | None, Curvature | None]:
    """Compare the centre with what straight lines between the corners give there."""
    sample, surface = inquiry.sample, inquiry.steps[1]
    if (centre := sample.centre) is None:
        return None, None
    shifts, weights = sample.shifts_at(centre.blocks), centre.cells.weights
    mean = float(np.average(centre.values - shifts, weights=weights))
    runs = inquiry.view.shorten(inquiry.centre.runs)
    around = [np.flatnonzero(((surface.runs == x) | (x == CENTRE)).all(axis=1)) for x in runs]
    places = np.concatenate(around) if any(map(len, around)) else np.arange(len(surface.runs))
    [corners], (sd, dof, _) = surface.averages([places[None]]), inquiry.model.noise
    spread = max(corners.high - corners.estimate, corners.estimate - corners.low)
    error = np.hypot(spread / t_quantile(dof), sd / weights.sum() ** 0.5)
    between = float(f"{corners.estimate:.14g}")  # Less the solver's last bits.
    gap, error = mean - between, max(float(error), sample.resolution, 1e-300)
    margin, chance = float(t_quantile(dof)) * error, float(2 * stdtr(dof, -abs(gap) / error))
    points = {"runs": len(runs), "mean": mean, "corner_mean": between}
    return points, Curvature(Effect(gap, gap - margin, gap + margin), chance)
