"""A linear model as a fit, with the errors that an analysis of variance gives."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wwbcore._checks import Flags, Floats, Runs
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
from wwbcore._models.linear.cell_means import CellMeans
from wwbcore._models.linear.coding import chunks
from wwbcore._models.linear.regression import Regression
from wwbcore._models.linear.selection import ENOUGH_DOF
from wwbcore._space.runs import keys_of

# Lenth gives his error a third of a degree of freedom for each contrast. In simulations that
# covers 98% or more, and this share gives the 95% that is claimed.
_LENTH_DOF = 0.6
_LACK_OF_FIT = 0.01  # the level of its F test


class Noise(NamedTuple):
    """The standard deviation of one run, and how it was judged."""

    sd: float
    dof: float
    source: str


class LinearFit(Fit):
    """Least squares on given terms and blocks, with t intervals.

    Parameters
    ----------
    cells : CellMeans
        Of the evidence's runs, with each kind of block.
    regression : Regression
        Fitted to those cells.
    keeps_means : bool
        A measured run is estimated by its own mean, as in a model with every interaction. The
        regression then only fills in the others, and tells the noise if no repeats do.
    centre : CellMeans
        Further runs, such as centre points, that only lend their pure error.
    unit : float
        The cells hold the values divided by this.
    saturated : bool
        The terms fit any values, and no plan vouches for them. So an unmeasured run may lie off
        the fit by the values' spread.
    """

    def __init__(
        self,
        evidence: Evidence,
        cells: CellMeans,
        regression: Regression,
        keeps_means: bool = False,
        centre: CellMeans | None = None,
        unit: float = 1.0,
        saturated: bool = False,
    ) -> None:
        self.evidence, self.regression, self._unit = evidence, regression, unit
        self._keeps_means, self._means = keeps_means, cells.unshifted(regression)
        self._saturated = saturated
        lent = (0.0, 0) if centre is None else (centre.scatter, centre.dof)
        self._pure = cells.scatter + lent[0], cells.dof + lent[1]
        # A regression on the runs themselves has their pure error in its residuals already.
        self._beyond_residuals = self._pure if cells.connected else lent
        self._row_of = cells.cell if cells.connected else np.arange(len(cells.cell))

    def means_at(self, runs: Runs) -> Floats:
        fitted, cell = self.regression.predict(runs), self._own_cell(runs)
        return self._unit * np.where(cell >= 0, self._means.means[cell], fitted)

    def draws_at(self, runs: Runs, count: int) -> Floats:
        random, regression = np.random.default_rng(self.evidence.seed), self.regression

        def normals(root: Floats) -> Floats:
            return root @ random.normal(size=(root.shape[1], count))

        def scales(sd: float, dof: float) -> Floats:
            return sd * np.sqrt(dof / random.chisquare(dof, count))

        within, between, unknown = regression.roots
        sizes, cell = scales(*self.error[:2]), self._own_cell(runs)
        drawn = regression.predict(runs, normals(within) * sizes)
        if (measured := cell >= 0).any():
            distinct, same = np.unique(cell[measured], return_inverse=True)
            own = random.normal(size=(len(distinct), count)) * sizes
            drawn[measured] = (own / np.sqrt(self._means.counts[distinct, None]))[same]
        if between.size or unknown.size:
            shared = normals(between) * scales(*self._between) + normals(unknown) * self._spread
            drawn += regression.predict(runs, shared)
        if (untested := self._untested(runs)).any():
            distinct, same = np.unique(keys_of(runs[untested]), return_inverse=True)
            drawn[untested] += self._spread * random.normal(size=(len(distinct), count))[same]
        return self.means_at(runs) + self._unit * drawn.T

    def stds_at(self, runs: Runs) -> Floats:
        errors, dof = self.standard_errors(runs)
        return errors * np.sqrt(dof / np.maximum(dof - 2, 1))  # that of Student's t

    def intervals_at(self, runs: Runs, level: float, noisy: Flags | bool) -> tuple[Floats, Floats]:
        from scipy.special import stdtrit

        errors, dof = self.standard_errors(runs)
        errors = np.hypot(errors, np.where(noisy, self.noise, 0))
        means, half_widths = self.means_at(runs), stdtrit(dof, (1 + level) / 2) * errors
        return means - half_widths, means + half_widths

    def standard_errors(self, runs: Runs, weights: Any = None) -> tuple[Floats, Floats]:
        """Return the errors of weighted sums of runs, and Satterthwaite's degrees of freedom.

        ``weights`` is a sparse array with a row for each sum, and a column for each run. By
        default, each run is a sum.
        """
        from scipy import sparse

        weights = sparse.eye_array(len(runs), format="csr") if weights is None else weights
        parts = chunks(weights.shape[0], self.regression.coding.width)
        within, between = np.hstack([self._variances(runs, weights[part]) for part in parts])
        total = within + between
        share = np.divide(within, total, out=np.ones(len(total)), where=total > 0)
        dof = 1 / (share**2 / self.error.dof + (1 - share) ** 2 / self._between[1])
        return self._unit * np.sqrt(total), dof

    @property
    def noise(self) -> float:
        return self._unit * self.error.sd

    @property
    def parameters(self) -> dict[str, Any]:
        return {"noise": self.noise, "pairs": list(map(list, self.regression.coding.pairs))}

    @cached_property
    def held_out(self) -> Floats:
        regression = self.regression
        predicted = regression.data.values - regression.offsets - regression.held_out_errors()
        return self._unit * predicted[self._row_of]

    @cached_property
    def error(self) -> Noise:
        """The noise behind every interval, in the unit of the cells."""
        noise, values = self._noise(), self.evidence.values
        if self.evidence.counts is None and set(np.unique(values)[:3]) == {0, 1}:
            # Passes and fails often agree by chance, so their scatter counts as one disagreement.
            least = (2 * max(noise.dof, ENOUGH_DOF)) ** -0.5 / self._unit
            return noise._replace(sd=max(noise.sd, least))
        return noise

    def _noise(self) -> Noise:
        from scipy.special import fdtrc

        fit, (scatter, dof) = self.regression, self._beyond_residuals
        pure = Noise((self._pure[0] / max(self._pure[1], 1)) ** 0.5, self._pure[1], "repeats")
        if (self._keeps_means and pure.dof >= ENOUGH_DOF) or (not fit.dof and pure.dof >= 2):
            return pure
        if dof and fit.dof >= 2 and not self._keeps_means:
            ratio = fit.variance / max(scatter / dof, 1e-12 * fit.variance, 1e-300)
            if fdtrc(fit.dof, dof, ratio) < _LACK_OF_FIT:  # which no number of repeats shrinks
                return Noise(fit.variance**0.5, fit.dof, "the lack of fit")
        additive_grid = self._keeps_means and self.space.n_factors == 2 and fit.dof > 0
        if fit.dof + dof >= ENOUGH_DOF or dof >= 2 or additive_grid:
            variance = (fit.variance * fit.dof + scatter) / (fit.dof + dof)
            return Noise(variance**0.5, fit.dof + dof, "repeats and " * (dof > 0) + "the residuals")
        # Lenth's pseudo standard error, which assumes that most contrasts are only noise.
        terms = np.eye(fit.coding.width)[1:]
        within, between = fit.contrast_variance(terms)
        usable = (fit.undetermined(terms) == 0) & (between == 0) & (within > 0)
        sizes = abs(fit.coefficients[1:][usable]) / np.sqrt(within[usable])
        sizes = np.append(sizes, [fit.variance**0.5] * fit.dof)
        if not len(sizes):
            return Noise(self._spread, 1, "the spread of all runs")
        small = sizes[sizes <= 2.5 * 1.5 * np.median(sizes)]
        lenth_dof = max(len(sizes) * _LENTH_DOF, 1)
        return Noise(1.5 * float(np.median(small)), lenth_dof, "the smaller effects")

    def _variances(self, runs: Runs, weights: Any) -> Floats:
        """Return the parts of each sum's variance that lie within blocks, and between them."""
        from scipy import sparse

        fit, used = self.regression, np.unique(weights.indices)
        runs, weights = runs[used], weights[:, used].tocsc()
        rows = fit.coding.summed_rows(runs, weights)
        within, between = fit.contrast_variance(rows)
        if (measured := np.flatnonzero((cell := self._own_cell(runs)) >= 0)).size:
            # What a cell's mean has beyond its fitted value is independent of the coefficients.
            places = (np.ones(len(measured)), (measured, cell[measured]))
            on_cells = weights @ sparse.csr_array(places, (len(runs), len(self._means)))
            fitted = fit.coding.summed_rows(runs[measured], weights[:, measured])
            within = within + self._means.contrast_variance(on_cells) - fit.unblocked(fitted)
        unknown = fit.undetermined(rows) + weights.power(2) @ self._untested(runs)
        within = self.error.sd**2 * within.clip(min=0) + self._spread**2 * unknown
        return np.array([within, self._between[0] ** 2 * between])

    def _own_cell(self, runs: Runs) -> Any:
        return self._means.holding(runs) if self._keeps_means else np.full(len(runs), -1)

    def _untested(self, runs: Runs) -> Flags:
        return self._means.holding(runs) < 0 if self._saturated else np.zeros(len(runs), bool)

    @cached_property
    def _spread(self) -> float:
        """What the runs do not determine may be as large as this: equal values give their size."""
        values = self.evidence.values / self._unit
        return float(np.std(values) if np.ptp(values) else abs(values[0]) or 1)

    @cached_property
    def _between(self) -> tuple[float, float]:
        """The root of the mean square between blocks, and its degrees of freedom."""
        shifts = self.regression.shifts
        if shifts is None or not shifts.between_dof:
            return self._spread * len(self.evidence.values) ** 0.5, 1e12
        return shifts.between_square**0.5, shifts.between_dof
