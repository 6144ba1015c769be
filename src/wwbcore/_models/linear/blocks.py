"""Blocks as additive shifts, estimated within what the treatments leave unexplained.

With T the treatments' columns, B the blocks' indicators and W the weights, the shifts solve the
reduced normal equations C b = Q, where C = B'WB - B'WT (T'WT)^+ T'WB and Q = B'W (residuals on T).
A difference between blocks that the treatments could explain lies in the null space of C.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wwbcore._checks import Floats, Masks

MAX_BLOCKS = 2048
_NULL = 1e-9


class ContrastVariance(NamedTuple):
    """The variance of contrasts, as multiples of two variances."""

    within: Floats
    """Times the variance of a run of weight 1."""
    between: Floats
    """Times the mean square between blocks. It is 0 unless blocks are confounded with it."""


def indicators(blocks: Sequence[Masks]) -> Any:
    """Return a sparse array with a row for each run and a column for each block."""
    from scipy import sparse

    codes = [np.unique(column, return_inverse=True)[1] for column in blocks]
    if (total := sum(int(column.max()) + 1 for column in codes)) > MAX_BLOCKS:
        raise ValueError(f"at most {MAX_BLOCKS:,} blocks can be fitted, got {total:,}")
    rows = np.arange(len(codes[0]))
    parts = [sparse.csr_array((np.ones(len(rows)), (rows, column))) for column in codes]
    return sparse.hstack(parts, format="csr")


def split_range(matrix: Floats, scale: float) -> tuple[Floats, Floats]:
    """Return a symmetric matrix's pseudo-inverse, and an orthonormal basis of its null space."""
    sizes, vectors = np.linalg.eigh(matrix)
    kept = sizes > _NULL * scale
    return vectors[:, kept] / sizes[kept] @ vectors[:, kept].T, vectors[:, ~kept]


def root_of(covariance: Floats) -> Floats:
    sizes, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(sizes.clip(min=0))


class BlockShifts:
    """The shift of each block, and what not knowing it adds to a contrast's variance.

    Parameters
    ----------
    blocks : list of arrays
        Each kind of block (seed, day), as a number for each run.
    gram, explained, totals : arrays
        B'WB, the part of it that the treatments explain, and Q.
    """

    def __init__(
        self, blocks: Sequence[Masks], gram: Floats, explained: Floats, totals: Floats
    ) -> None:
        self._scale, self._reduced, self._totals = gram.max(), gram - explained, totals
        self.inverse, self._null = split_range(self._reduced, self._scale)
        self.values = self.inverse @ totals
        self.rank = len(totals) - self._null.shape[1]
        null_inverse, idle = split_range(self._null.T @ gram @ self._null, self._scale)
        self.between_root = self._null @ root_of(null_inverse)
        self.connected = self._null.shape[1] - idle.shape[1] <= 1
        """Whether every shift can be told from the treatments, but for one overall level."""
        sizes = [len(np.unique(column)) for column in blocks]
        self._kinds = np.repeat(np.arange(len(blocks)), sizes)
        self.whole_plots = None if self.connected else self._finest_confounded()
        """The kind of block against whose spread confounded contrasts are judged."""
        self.between_square, self.between_dof = self._between()

    def contrast_variance(self, unblocked: Floats, loads: Floats) -> ContrastVariance:
        """Correct the variances of contrasts, given the weight that each puts on every block."""
        within = unblocked + np.sum(loads @ self.inverse * loads, axis=1)
        between = np.sum((loads @ self.between_root) ** 2, axis=1)
        between = np.where(between > _NULL * unblocked, between, 0.0)
        return ContrastVariance(np.maximum(within - between, 0.0), between)

    def _explained_by(self, chosen: Any) -> tuple[float, int]:
        """Return the sum of squares that some of the blocks explain, and its degrees of freedom."""
        inverse, null = split_range(self._reduced[np.ix_(chosen, chosen)], self._scale)
        totals = self._totals[chosen]
        return float(totals @ inverse @ totals), len(totals) - null.shape[1]

    def _finest_confounded(self) -> int:
        sizes = np.bincount(self._kinds).tolist()
        lost = [size - 1 - self._explained_by(self._kinds == k)[1] for k, size in enumerate(sizes)]
        return max(range(len(sizes)), key=lambda kind: (lost[kind] > 0, sizes[kind]))

    def _between(self) -> tuple[float, int]:
        if self.whole_plots is None:
            return 0.0, 0
        others, taken = self._explained_by(self._kinds != self.whole_plots)
        dof = self.rank - taken
        squares = max(float(self._totals @ self.values) - others, 0.0)
        return squares / max(dof, 1), dof
