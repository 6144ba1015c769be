"""A Gaussian process with the user's own kernels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._checks import Floats, Runs, as_values, name_of
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
from wwbcore._contract.protocols import Traits
from wwbcore._models.kriging.covariance import Kernel
from wwbcore._models.kriging.fits import KernelGrid, KrigedFit
from wwbcore._models.kriging.models import HammingGP, as_grid, check_grid
from wwbcore._space.space import Space

UserKernel = Callable[[Runs, Runs], ArrayLike]

_ROUNDING = 1e-6  # a kernel may work in single precision


@dataclass(frozen=True)
class KernelGP(KernelGrid):
    """As ``HammingGP``, with your own kernels. It runs in NumPy.

    Parameters
    ----------
    kernels : function, or list of functions
        Each takes runs as ``(n, d)`` and ``(m, d)`` level codes, and returns their ``(n, m)``
        covariances, as scikit-learn's kernels do. Leave-one-out picks one of them.
    nuggets : list of float
        The variances of a measurement to pick from, on the kernels' scale.
    target : "effect" or "grid"
        What it lowers the variance of, as a design.

    Examples
    --------
    >>> linear = KernelGP(lambda a, b: a @ b.T, nuggets=[1e-9])
    >>> fit(["00", "01", "10"], [1.0, 2.0, 4.0], 2, linear).table.round(2)
    array([1., 2., 4., 5.])
    """

    kernels: UserKernel | Sequence[UserKernel]
    nuggets: Sequence[float] = HammingGP.nuggets
    target: Literal["effect", "grid"] = "effect"

    traits = Traits(seeded=False, cost=5e-3)

    def __post_init__(self) -> None:
        given: Any = self.kernels
        kernels = tuple(given) if isinstance(given, list | tuple) else (given,)
        if not kernels or not all(map(callable, kernels)):
            raise ValueError(f"kernels must be a function or a list of them, got {given!r:.60}")
        object.__setattr__(self, "kernels", kernels)
        object.__setattr__(self, "nuggets", as_grid(self.nuggets, "nuggets"))
        check_grid(self.target, len(kernels) * len(self.nuggets))

    def __repr__(self) -> str:
        # A method is named by this, so it holds no function's address.
        names = ", ".join(map(name_of, self._functions))
        return f"KernelGP([{names}], nuggets={self.nuggets}, target={self.target!r})"

    def estimate(self, evidence: Evidence, previous: Fit | None = None) -> KrigedFit:
        """Fit the evidence, as an ``Estimator``."""
        fit = KrigedFit(evidence, self)
        fit.kernel(evidence.runs, evidence.runs)  # so that a bad kernel is refused now
        return fit

    @property
    def _functions(self) -> tuple[UserKernel, ...]:
        assert isinstance(self.kernels, tuple)
        return self.kernels

    def _buying(self, fit: KrigedFit) -> tuple[str, Kernel, float]:
        return self.target, fit.kernel, fit.nugget

    def _kernels(self, space: Space) -> list[Kernel]:
        return [partial(_checked, kernel) for kernel in self._functions]

    @property
    def _nuggets(self) -> tuple[float, ...]:
        return tuple(self.nuggets)

    def _named(self, kernel: int, nugget: float) -> dict[str, Any]:
        return {"kernel": kernel, "nugget": nugget}


def _checked(kernel: UserKernel, first: Runs, second: Runs) -> Floats:
    shape = len(first), len(second)
    if 0 in shape:
        return np.empty(shape)
    matrix = as_values(kernel(first.copy(), second.copy()), "a kernel's covariances")
    if matrix.shape != shape:
        raise ValueError(f"a kernel must return the shape {shape} here, got {matrix.shape}")
    if np.array_equal(first, second):
        _check_covariance(matrix)
    return matrix


def _check_covariance(matrix: Floats) -> None:
    """Refuse what would give negative variances, which would otherwise be clipped to zero."""
    margin = _ROUNDING * len(matrix) * (np.abs(matrix).max() or 1.0)
    if np.abs(matrix - matrix.T).max() > margin:
        raise ValueError("a kernel must be symmetric, and this one is not")
    try:
        np.linalg.cholesky(matrix + margin * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        raise ValueError(
            "a kernel must be positive semidefinite, and this one gives a negative variance: "
            "is it a distance, and not a covariance?"
        ) from None
