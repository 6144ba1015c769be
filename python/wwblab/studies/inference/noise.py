"""Ways to judge the noise, from the most direct to the least."""

import numpy as np

from wwbcore._internal import ENOUGH_FREEDOM, CellMeans, Regression
from wwblab.studies.factors import Floats
from wwblab.studies.inference.estimates import Noise
from wwblab.studies.inference.sample import Sample

REPEATS = "repeats"
RESIDUALS = "higher-order interactions"


def from_repeats(cells: CellMeans, least: int = ENOUGH_FREEDOM) -> Noise | None:
    """Return the pure error, if it has at least ``least`` degrees of freedom."""
    if cells.freedom < least:
        return None
    return Noise((cells.scatter / cells.freedom) ** 0.5, cells.freedom, REPEATS)


def from_residuals(sample: Sample, fit: Regression) -> Noise:
    """Take what a regression leaves over as noise, on the scale of one run."""
    return Noise((fit.variance * repeats_in_unit(sample)) ** 0.5, fit.freedom, RESIDUALS)


def repeats_in_unit(sample: Sample) -> float:
    """Return how many runs an observation of weight 1 stands for in the sample's regressions."""
    cells = sample.cells
    return float(1 / np.mean(1 / cells.counts)) if cells.connected else 1.0


def without_repeats(cells: CellMeans, residual: Noise, sizes: Floats) -> Noise:
    """Choose among weak estimates. ``sizes`` are contrasts, scaled to the variance of one run."""
    if residual.freedom >= ENOUGH_FREEDOM:
        return residual
    return from_repeats(cells, least=max(1, len(sizes) // 3)) or _lenth(sizes)


def _lenth(sizes: Floats) -> Noise:
    """Lenth's pseudo standard error, which assumes that most contrasts are only noise."""
    sizes = np.abs(sizes) if len(sizes) else np.zeros(1)
    small = sizes[sizes <= 2.5 * 1.5 * np.median(sizes)]
    return Noise(1.5 * float(np.median(small)), max(len(sizes) / 3, 1), "the smaller effects")
