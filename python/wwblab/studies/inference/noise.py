"""Ways to judge the noise, from the most direct to the least."""

import numpy as np
from scipy.special import fdtrc

from wwbcore._internal import ENOUGH_DOF, Regression
from wwblab.studies.factors import Floats
from wwblab.studies.inference.estimates import Noise
from wwblab.studies.inference.sample import Sample

REPEATS = "repeats"
RESIDUALS = "higher-order interactions"

# Residuals are pooled with pure error unless chance would make them so large less often than this.
_POOLING = 0.25
# Lenth gives his error a third of a degree of freedom for each contrast. In simulations that
# covers 98% or more, and this share gives the 95% that is claimed.
_LENTH_DOF = 0.6
_BEYOND_CHANCE = 8


def from_repeats(sample: Sample, least: int = ENOUGH_DOF) -> Noise | None:
    """Return the pure error, if it has at least ``least`` degrees of freedom."""
    scatter = sample.cells.scatter + sample.centre_error[0]
    dof = sample.cells.dof + sample.centre_error[1]
    if dof < least:
        return None
    return _noise(sample, scatter / dof, dof, REPEATS)


def from_residuals(sample: Sample, fit: Regression) -> Noise:
    """Take what a regression leaves over as noise, on the scale of one run."""
    return _noise(sample, fit.variance * repeats_in_unit(sample), fit.dof, RESIDUALS)


def repeats_in_unit(sample: Sample) -> float:
    """Return how many runs an observation of weight 1 stands for in the sample's regressions."""
    cells = sample.cells
    return float(1 / np.mean(1 / cells.counts)) if cells.connected else 1.0


def pooled(sample: Sample, residual: Noise) -> Noise | None:
    """Pool residuals with pure error. None if there is none, or the model seems to lack terms."""
    pure = from_repeats(sample, least=1)
    # A regression on the runs themselves has their pure error in its residuals already.
    if pure is None or (sample.cells.dof and not sample.cells.connected):
        return None
    if not residual.dof:
        return pure
    if not pure.sd or fdtrc(residual.dof, pure.dof, (residual.sd / pure.sd) ** 2) < _POOLING:
        return None
    dof = residual.dof + pure.dof
    variance = (residual.dof * residual.sd**2 + pure.dof * pure.sd**2) / dof
    return Noise(variance**0.5, dof, f"{REPEATS} and {residual.source}")


def with_few_repeats(sample: Sample, residual: Noise, sizes: Floats) -> Noise:
    """Choose among weak estimates. ``sizes`` are contrasts, scaled to the variance of one run."""
    both = pooled(sample, residual)
    if both and both.dof >= min(2, len(sizes) // 3):
        return both
    if residual.dof >= ENOUGH_DOF:
        return residual
    return from_repeats(sample, least=2) or lenth(sample, sizes)


def lenth(sample: Sample, sizes: Floats) -> Noise:
    """Lenth's pseudo standard error, which assumes that most contrasts are only noise."""
    sizes = np.abs(sizes) if len(sizes) else np.zeros(1)
    small = sizes[sizes <= 2.5 * 1.5 * np.median(sizes) + sample.resolution]
    sd = 1.5 * float(np.median(small))
    return _noise(sample, sd**2, max(len(sizes) * _LENTH_DOF, 1), "the smaller effects")


def _noise(sample: Sample, variance: float, dof: float, source: str) -> Noise:
    return Noise(float(max(variance, least_variance(sample, dof))) ** 0.5, dof, source)


def least_variance(sample: Sample, dof: float) -> float:
    """Passes and fails often agree by chance, so their scatter counts as one disagreement or more.

    Two values that a regression explains exactly, in too many runs for chance, are no such thing.
    """
    values = sample.values
    low, high, fit = values.min(), values.max(), sample.regression
    if sample.counts is not None or ((values != low) & (values != high)).any():
        return 0.0
    if (
        fit.dof >= _BEYOND_CHANCE * (1 + len(fit.coding.pairs)) ** 0.5
        and fit.variance**0.5 <= sample.resolution
    ):
        return 0.0
    return float((high - low) ** 2 / 2 / max(dof, ENOUGH_DOF))
