"""Centre points: their pure error, and the curvature that they show."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from wwbcore._internal import AVERAGED
from wwblab.studies.factors import Floats, Runs
from wwblab.studies.inference.estimates import Noise
from wwblab.studies.inference.noise import from_repeats, repeats_in_unit
from wwblab.studies.inference.parts import Curvature, effect_of
from wwblab.studies.inference.sample import Sample, on_scale
from wwblab.studies.schema import CENTRE, Schema


class CentrePoints:
    """The rows of a schema that are centre points. ``runs`` are coded as the corners' are."""

    def __init__(self, schema: Schema, runs: Runs) -> None:
        self._runs = np.where(runs == CENTRE, AVERAGED, runs)
        self._blocks = [block.codes for block in schema.blocks]
        self._values, self._variances = on_scale(schema)
        counts = schema.responses[0].counts
        self._counts: Floats = np.ones(len(runs)) if counts is None else counts.astype(float)

    def added_to(self, sample: Sample) -> Sample:
        """Give a sample the scatter among centre points of one setting and block."""
        keys = np.column_stack([self._runs, *self._blocks])
        group = np.unique(keys, axis=0, return_inverse=True)[1]
        means = np.bincount(group, self._counts * self._values) / np.bincount(group, self._counts)
        scatter = self._counts @ (self._values - means[group]) ** 2
        dof = len(group) - len(means)
        if self._variances is not None:
            scatter += np.sum((self._counts - 1) * self._counts * self._variances)
            dof += int(np.sum(self._counts - 1))
        return replace(sample, centre_error=(float(scatter), dof))

    def curvature(self, sample: Sample, fallback: Noise) -> tuple[dict[str, float], Curvature]:
        """Compare the centre with what straight lines between the corners give there."""
        fit, shares = sample.regression, self._counts / self._counts.sum()
        shifts = sample.shifts_at(self._blocks) if self._blocks else 0.0
        contrast = (shares @ fit.coding.rows(self._runs))[None]
        mean = float(shares @ (self._values - shifts))
        between = float(f"{contrast[0] @ fit.coefficients:.14g}")  # Less the solver's last bits.
        noise = from_repeats(sample, least=2) or fallback
        corners = fit.contrast_variance(contrast)._replace(between=np.zeros(1))
        if sample.blocks:  # Each block is compared within itself, so its shift cancels.
            within = np.array([1 / sample.cells.counts.sum()])
        else:
            within = corners.within / repeats_in_unit(sample)
        variance_parts = corners._replace(within=within + 1 / self._counts.sum())
        [gap] = noise.measures(np.array([mean - between]), variance_parts, None)
        size, error = abs(gap.estimate), max(gap.error, sample.resolution, 1e-300)
        points = {"runs": len(self._runs), "mean": mean, "corner_mean": between}
        return points, Curvature(effect_of(gap), float(2 * stdtr(gap.dof, -size / error)))
