"""What every way of estimating returns."""

from dataclasses import dataclass, field

import numpy as np

from wwblab.studies._design import Cells, Indices, Term, edges
from wwblab.studies._space import Floats, Masks, Space

# With fewer degrees of freedom than this, an estimate of the noise is too loose to prefer.
ENOUGH_FREEDOM = 4


@dataclass(frozen=True)
class Noise:
    """A standard deviation: of one run if it comes from repeats, else of one cell's mean."""

    sd: float
    freedom: float
    source: str

    def variances(self, cells: Cells) -> Floats:
        """Return the variance of each cell's mean."""
        return self.sd**2 / (cells.counts if self.source == "repeats" else np.ones(len(cells)))


@dataclass(frozen=True)
class Conditional:
    """One factor's effect and its standard error in each background, named by its off mask."""

    backgrounds: Masks
    estimates: Floats
    errors: Floats


@dataclass(frozen=True)
class Prediction:
    """A model's view: each cell predicted from the others, and its values for ``masks``."""

    model: str
    held_out: Floats
    masks: Masks
    values: Floats


@dataclass(frozen=True)
class Estimates:
    """Each effect as (estimate, standard error); the errors have ``noise.freedom`` degrees."""

    method: str
    effects: dict[Term, tuple[float, float]]
    conditionals: list[Conditional]
    noise: Noise
    prediction: Prediction
    aliases: list[list[Term]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def noise_from_repeats(cells: Cells, least: int = ENOUGH_FREEDOM) -> Noise | None:
    """Return the pooled scatter of repeats, if there are at least ``least``."""
    if cells.repeats < least:
        return None
    return Noise((cells.scatter / cells.repeats) ** 0.5, cells.repeats, "repeats")


def measured_conditionals(
    space: Space, cells: Cells, noise: Noise, masks: Masks, cell: Indices
) -> list[Conditional]:
    """Return the differences between ``masks`` that differ in one factor. ``cell`` locates them."""
    variances, found = noise.variances(cells), []
    for factor in range(space.size):
        off, on = edges(masks, space.flag(factor))
        low, high = cell[off], cell[on]
        errors = np.sqrt(variances[low] + variances[high]) * (low != high)
        found.append(Conditional(masks[off], cells.means[high] - cells.means[low], errors))
    return found
