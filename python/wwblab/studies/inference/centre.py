"""Centre points: their pure error, and the curvature that they show."""

import numpy as np
from scipy.special import stdtr

from wwblab.studies.factors import Floats, Runs
from wwblab.studies.inference.findings import Curvature, Effect
from wwblab.studies.inference.model import Model, Surface, t_quantile
from wwblab.studies.inference.sample import on_scale
from wwblab.studies.schema import CENTRE, Schema


class CentrePoints:
    """The rows of a schema that are centre points. ``runs`` are coded as the corners' are."""

    def __init__(self, schema: Schema, runs: Runs) -> None:
        self._schema, self._runs = schema, runs
        self._blocks = [block.codes for block in schema.blocks]
        counts = schema.responses[0].counts
        self._counts: Floats = np.ones(len(runs)) if counts is None else counts.astype(float)

    def error(self, log: bool) -> tuple[float, int]:
        """Return the sum of squares among those of one setting and block, and its dof."""
        values, variances = on_scale(self._schema, log)
        keys = np.column_stack([self._runs, *self._blocks])
        group = np.unique(keys, axis=0, return_inverse=True)[1]
        means = np.bincount(group, self._counts * values) / np.bincount(group, self._counts)
        scatter, dof = self._counts @ (values - means[group]) ** 2, len(group) - len(means)
        if variances is not None:
            scatter += np.sum((self._counts - 1) * self._counts * variances)
            dof += int(np.sum(self._counts - 1))
        return float(scatter), dof

    def curvature(self, model: Model, surface: Surface) -> tuple[dict[str, float], Curvature]:
        """Compare the centre with what straight lines between the corners give there."""
        shifts = model.sample.shifts_at(self._blocks) if self._blocks else 0.0
        mean = float(np.average(on_scale(self._schema)[0] - shifts, weights=self._counts))
        around = [
            np.flatnonzero(((surface.runs == run) | (run == CENTRE)).all(axis=1))
            for run in self._runs
        ]
        places = np.concatenate(around) if any(map(len, around)) else np.arange(len(surface.runs))
        [corners], (sd, dof, _) = surface.averages([places[None]]), model.noise
        spread = max(corners.high - corners.estimate, corners.estimate - corners.low)
        error = np.hypot(spread / t_quantile(dof), sd / self._counts.sum() ** 0.5)
        between = float(f"{corners.estimate:.14g}")  # Less the solver's last bits.
        gap, error = mean - between, max(float(error), model.sample.resolution, 1e-300)
        margin, chance = float(t_quantile(dof)) * error, float(2 * stdtr(dof, -abs(gap) / error))
        points = {"runs": len(self._runs), "mean": mean, "corner_mean": between}
        return points, Curvature(Effect(gap, gap - margin, gap + margin), chance)
