"""Least squares on main effects and pairs, for studies too large for the structured model."""

from dataclasses import dataclass

import numpy as np

from wwblab.studies._design import Cells, Term, chunks, columns, main_overlaps, terms
from wwblab.studies._estimates import (
    Conditional,
    Estimates,
    Noise,
    Prediction,
    measured_conditionals,
    noise_from_repeats,
)
from wwblab.studies._sheet import some
from wwblab.studies._space import MAX_LISTED_FACTORS, Floats, Masks, Space

_BACKGROUNDS = 256


@dataclass
class Regression:
    """The shortest least-squares fit to the cells' means."""

    space: Space
    cells: Cells
    with_pairs: bool

    def __post_init__(self) -> None:
        space, cells = self.space, self.cells
        self.masks = cells.members(space)
        self.means, products = main_overlaps(space, self.masks)
        # A main effect is the effect at the centre of the codes. Where combinations are invalid,
        # the cube's centre is not that of the valid ones, and the runs' mean stands in for it.
        self.centre = self.means if space.invalid else 0.0
        self.terms = [
            term
            for term in terms(space)
            if len(term) == 1 or (self.with_pairs and self._crossed(products, *term))
        ]
        self.level = cells.means.mean()
        gram, moments = np.zeros((len(self.terms) + 1,) * 2), np.zeros(len(self.terms) + 1)
        for part in chunks(len(cells)):
            block = self._design(self.masks[part])
            gram += block.T @ block
            moments += block.T @ (cells.means[part] - self.level)
        self.inverse = np.linalg.pinv(gram, rcond=1e-10, hermitian=True)
        self.coefficients = self.inverse @ moments
        self.determined = np.einsum("ij,ji->i", self.inverse, gram)
        self.residuals = cells.means - self.predict(self.masks)
        self.freedom = len(cells) - round(self.determined.sum())

    def _crossed(self, products: Floats, i: int, j: int) -> bool:
        """Tell whether two factors were seen in all four combinations."""
        a, b = np.array([1, 1, -1, -1]), np.array([1, -1, 1, -1])
        shares = (1 + a * self.means[i] + b * self.means[j] + a * b * products[i, j]) / 4
        return bool(shares.min() * len(self.cells) > 0.5)

    def _design(self, masks: Masks) -> Floats:
        block = columns(self.space.signs(masks) - self.centre, self.terms)
        return np.column_stack([block, np.ones(len(masks))])

    def predict(self, masks: Masks) -> Floats:
        # As a quadratic form, since a column for each pair would cost far more over a whole cube.
        size = self.space.size
        pairs = np.zeros((size, size))
        for term, coefficient in zip(self.terms[size:], self.coefficients[size:-1], strict=True):
            pairs[term] = coefficient
        blocks = (self.space.signs(masks[part]) - self.centre for part in chunks(len(masks)))
        parts = [((x @ pairs + self.coefficients[:size]) * x).sum(axis=1) for x in blocks]
        return self.level + self.coefficients[-1] + np.concatenate(parts)

    def conditional(self, factor: int, noise: Noise) -> Conditional:
        """Return a factor's fitted effect in a sample of the backgrounds that were run."""
        flag, masks = self.space.flag(factor), self.masks
        off = np.unique(masks[:: len(masks) // _BACKGROUNDS + 1] & ~flag)
        off = off[self.space.valid(off) & self.space.valid(off | flag)]
        off = off[self.space.classes(off) != self.space.classes(off | flag)]
        change = self._design(off | flag) - self._design(off)
        variances = ((change @ self.inverse) * change).sum(axis=1).clip(min=0)
        return Conditional(off, change @ self.coefficients, noise.sd * np.sqrt(variances))

    def noise(self) -> Noise:
        """Take what the fit leaves over as noise; all the spread, if it leaves nothing."""
        if not self.freedom:
            return Noise(float(self.cells.means.std(ddof=1)), 1, "the spread of all runs")
        sd = float(np.sqrt(self.residuals @ self.residuals / self.freedom))
        return Noise(sd, self.freedom, "higher-order interactions")

    def prediction(self) -> Prediction:
        space, cells = self.space, self.cells
        blocks = (self._design(self.masks[part]) for part in chunks(len(cells)))
        slack = 1 - np.concatenate([((block @ self.inverse) * block).sum(1) for block in blocks])
        # A run that alone decides a coefficient can only be predicted by the others' mean.
        alone = (cells.means - self.level) * len(cells) / (len(cells) - 1)
        misses = np.where(slack > 1e-8, self.residuals / slack.clip(min=1e-8), alone)
        listed = space.size <= MAX_LISTED_FACTORS and self.determined.min() > 1 - 1e-6
        masks = space.all_valid() if listed else cells.masks
        model = "least squares" + " with pairs" * self.with_pairs
        return Prediction(model, cells.means - misses, masks, self.predict(masks))


def regress(space: Space, cells: Cells) -> Regression:
    """Fit pairs too, where the runs outnumber them."""
    return Regression(space, cells, space.size < len(terms(space)) <= len(cells) / 1.5)


def regression_estimates(space: Space, cells: Cells) -> Estimates:
    """Read effects off the coefficients, and conditional ones off neighbours if those abound."""
    fit = regress(space, cells)
    noise = fit.noise()
    effects: dict[Term, tuple[float, float]] = {}
    for k, term in enumerate(fit.terms):
        span = 2 ** len(term)
        effects[term] = span * fit.coefficients[k], span * noise.sd * fit.inverse[k, k] ** 0.5
    tied = [term for k, term in enumerate(fit.terms[: space.size]) if fit.determined[k] < 1 - 1e-6]
    notes = (
        [] if fit.with_pairs else ["Too few runs, or too many factors, to estimate interactions."]
    )
    if tied:
        notes.append(
            f"These runs do not separate {some([space.names[i] for (i,) in tied])}, as when "
            "exactly one of a group is on. Their effects are relative to each other."
        )
    neighbours = measured_conditionals(
        space, cells, noise_from_repeats(cells) or noise, cells.masks, np.arange(len(cells))
    )
    if fit.with_pairs and min(len(found.estimates) for found in neighbours) < len(cells) / 8:
        neighbours = [fit.conditional(factor, noise) for factor in range(space.size)]
    aliases = [tied] if tied else []
    return Estimates("least squares", effects, neighbours, noise, fit.prediction(), aliases, notes)
