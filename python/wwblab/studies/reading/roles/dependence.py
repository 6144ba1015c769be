"""How far columns predict each other, by their ranks or their levels."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from wwblab.studies.factors import Floats, Integers
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.roles.evidence import has_levels

MOST_RUNS = 2_000
_MOST_DUMMIES, _RIDGE = 32, 0.02


class Dependence:
    """The ``shares`` that each two variables explain of each other, and those of ``chance``."""

    def __init__(self, variables: Sequence[Column | Floats], runs: Integers) -> None:
        bases, squared = zip(*(_basis(each, runs) for each in variables), strict=True)
        terms, ends = np.hstack(bases), np.cumsum([basis.shape[1] for basis in bases])
        # A search gathers all its settings near their best values, so two squares go together.
        squares = np.isin(np.arange(ends[-1]), (ends - 1)[[*squared]])
        compared, starts = ~np.outer(squares, squares), np.append(0, ends[:-1])
        self.shares, self.chance = (
            np.add.reduceat(np.add.reduceat(each * compared, starts), starts, axis=1)
            * (1 - np.eye(len(bases)))
            for each in ((terms.T @ terms) ** 2, 1 / max(len(runs) - 1, 1))
        )
        self.correlations = terms[:, starts].T @ terms[:, starts] / (1 + _RIDGE)
        np.fill_diagonal(self.correlations, 1)
        self.runs = len(runs)

    def among(self, places: Integers) -> tuple[float, float]:
        """Return some variables' total correlation, and the most that the rest predict of one.

        Both are beyond chance.
        """
        own = self.correlations[np.ix_(places, places)]
        by_chance = np.arange(len(places)) / max(self.runs - 1, 1)
        total = np.log(np.fmax(1 - by_chance, _RIDGE)).sum() - np.linalg.slogdet(own)[1]
        return total, 1 - 1 / np.diag(np.linalg.inv(own)).max() - by_chance[-1]


def share_explained(column: Column, others: Sequence[Column]) -> float:
    """Return the share of a column's ranks that others predict, or 0 if chance could do as well."""
    runs = np.flatnonzero(~np.isnan(column.values))
    if len(column.labels) > 12:  # The repeats of one draw are no further evidence.
        runs = runs[np.unique(column.codes[runs], return_index=True)[1]]
    runs = runs[:: len(runs) // MOST_RUNS + 1]
    ranks, *terms = (_basis(c, runs)[0][:, : 1 if c.numeric else None] for c in [column, *others])
    design = np.hstack([0 * ranks, *terms])
    fitted, _, rank, _ = np.linalg.lstsq(design, ranks)
    share, spare = min(float(np.sum((design @ fitted) ** 2)), 1), len(runs) - rank - 1
    return share if spare > 0 and special.betaincc(rank / 2, spare / 2, share) < 0.002 else 0


def _basis(variable: Column | Floats, runs: Integers) -> tuple[Floats, bool]:
    """Return orthonormal terms, and whether the last is the square of the ranks. Blanks are 0."""
    if not isinstance(variable, Column):
        held, ordered = variable[runs], True
    elif ordered := variable.numeric:
        held = variable.values[runs]
    else:  # Names that hardly recur would explain anything.
        held = np.asarray(variable.codes[runs] * has_levels(variable), float)
    known = ~np.isnan(held)
    _, codes, counts = np.unique(held[known], return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return np.zeros((len(runs), 1)), False
    ranks = (np.cumsum(counts) - counts / 2)[codes] / len(codes) - 0.5
    terms = np.c_[ranks, ranks**2] if ordered else codes[:, None] == np.arange(_MOST_DUMMIES)
    terms = terms[:, : len(counts) - 1]
    basis = np.zeros((len(runs), terms.shape[1]))
    basis[known] = np.linalg.qr(terms - terms.mean(axis=0))[0]
    return basis, ordered and len(counts) > 2
