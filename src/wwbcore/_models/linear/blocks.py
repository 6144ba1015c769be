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


class ReducedInverse:
    """A generalised inverse of C = ``gram - left @ right``, in time that is linear in the blocks.

    The blocks of the largest kind meet each other only through the treatments. So C, scaled by the
    diagonal D of ``gram``, is the identity outside the span of ``left`` and of the other kinds,
    and only that span is decomposed. That gives 1/D + W diag(excess) W', whose solution is the
    shortest when each block counts by its size.
    """

    __array_ufunc__ = None  # NumPy then leaves ``array @ self`` to us.

    def __init__(self, gram: Any, left: Any, right: Any, kinds: Masks) -> None:
        from scipy import sparse

        self._diagonal = gram.diagonal()[:, None]
        others = np.flatnonzero(kinds != np.bincount(kinds).argmax())
        root, units = np.sqrt(self._diagonal), sparse.identity(len(kinds), format="csc")
        span = sparse.hstack([sparse.csc_array(left), gram[:, others], units[:, others]])
        basis = (
            np.linalg.qr(span.toarray() / root)[0]
            if span.shape[1] < len(kinds)
            else units.toarray()
        )
        basis = basis / root
        sizes, vectors = np.linalg.eigh(basis.T @ (gram @ basis - left @ (right @ basis)))
        kept, self._vectors = sizes > _NULL, basis @ vectors
        self._excess = (kept / sizes.clip(min=_NULL) - 1)[:, None]
        self.null = np.linalg.qr(self._vectors[:, ~kept])[0]
        self.rank = len(kinds) - self.null.shape[1]

    def __matmul__(self, given: Floats) -> Floats:
        columns = given[:, None] if given.ndim == 1 else given
        inside = self._vectors @ (self._excess * (self._vectors.T @ columns))
        return (columns / self._diagonal + inside).reshape(given.shape)

    def __rmatmul__(self, rows: Floats) -> Floats:
        return (self @ rows.T).T

    def squares(self, rows: Any) -> Floats:
        """Return the quadratic form of each row of a sparse array."""
        inside = (rows @ self._vectors) ** 2 @ self._excess
        return (rows.power(2) @ (1 / self._diagonal) + inside)[:, 0]


class BlockShifts:
    """The shift of each block, and what not knowing it adds to a contrast's variance.

    Parameters
    ----------
    blocks : list of arrays
        Each kind of block (seed, day), as a number for each run.
    gram, left, right, totals : arrays
        The sparse B'WB; two factors of the part of it that the treatments explain; and Q.
    """

    def __init__(
        self, blocks: Sequence[Masks], gram: Any, left: Any, right: Any, totals: Floats
    ) -> None:
        self._parts, self._totals = (gram, left, right), totals
        self._kinds = np.repeat(np.arange(len(blocks)), [len(np.unique(b)) for b in blocks])
        self.inverse = ReducedInverse(gram, left, right, self._kinds)
        self.values, self.rank, null = self.inverse @ totals, self.inverse.rank, self.inverse.null
        null_inverse, idle = split_range(null.T @ (gram @ null), gram.max())
        self.between_root = null @ root_of(null_inverse)
        self.connected = null.shape[1] - idle.shape[1] <= 1
        """Whether every shift can be told from the treatments, but for one overall level."""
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
        (gram, left, right), at = self._parts, np.flatnonzero(chosen)
        if not len(at):
            return 0.0, 0
        inverse = ReducedInverse(gram[at][:, at], left[at], right[:, at], self._kinds[at])
        return float(self._totals[at] @ (inverse @ self._totals[at])), inverse.rank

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
