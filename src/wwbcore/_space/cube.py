"""What a compiled design or estimator provides, and the cube that it works on."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from wwbcore._checks import MAX_MEASUREMENTS, Flags, Floats, Masks
from wwbcore._space.rules import Rule, representatives

if TYPE_CHECKING:
    from wwbcore._backends import BackendModel

# Ridge and GP designs weigh every candidate up to 12 factors, and a sample of this size above.
POOL_SIZE = 4096


@dataclass(frozen=True, eq=False)
class Space:
    """A cube of masks, its classes, and which masks may be bought."""

    n_factors: int
    rules: tuple[Rule, ...] = ()
    allowed: Flags | None = None
    extra: frozenset[int] = field(default_factory=frozenset)  # masks that the pool must hold

    @property
    def size(self) -> int:
        return 2**self.n_factors

    @cached_property
    def representative(self) -> Masks:
        """Each mask's representative, or nothing where there are no rules."""
        return representatives(self.n_factors, self.rules) if self.rules else np.empty(0, np.int64)

    def canonical(self, masks: Any) -> Any:
        return self.representative[masks] if self.rules else masks

    @cached_property
    def classes(self) -> Masks:
        """The representatives, ascending."""
        masks = np.arange(self.size)
        return masks[self.canonical(masks) == masks]

    @cached_property
    def candidates(self) -> Masks:
        """The representatives of classes that have an allowed mask."""
        if self.allowed is None:
            return self.classes
        return np.unique(self.canonical(np.flatnonzero(self.allowed)))

    @property
    def sampled(self) -> bool:
        return self.size > POOL_SIZE

    @cached_property
    def pool(self) -> Masks:
        if not self.sampled:
            return self.classes
        # One fixed sample, so that these designs stay free of the seed.
        count = min(POOL_SIZE, len(self.candidates))
        sample = np.random.default_rng(0).choice(self.candidates, count, replace=False)
        return np.union1d(sample, [0, self.canonical(self.size - 1), *self.extra])

    def with_pool_holding(self, masks: Iterable[int]) -> Space:
        """Return this space, or a wider one if its pool lacks any of the representatives."""
        missing = np.setdiff1d(list(masks), self.pool).tolist() if self.sampled else []
        return replace(self, extra=self.extra | set(missing)) if missing else self

    def count_purchasable(self) -> int:
        """Count the classes that are left once the anchors are measured."""
        if self.canonical(self.size - 1) == 0:
            raise ValueError(
                "contradictory rules: they put the all-off and all-on anchors in one class"
            )
        return len(self.classes) - 2


class Model(ABC):
    """A design and an estimator that both backends implement."""

    _max_factors: ClassVar[int]
    _seeded: ClassVar[bool] = False
    _pooled: ClassVar[bool] = False  # its design buys from Space.pool
    _adaptive: ClassVar[bool] = True  # its design reads the values, and predicts as well

    @property
    def _max_measurements(self) -> int:
        return MAX_MEASUREMENTS

    @abstractmethod
    def _design(self, space: Space) -> BackendModel: ...

    def _estimator(self, space: Space) -> BackendModel:
        return self._design(space)

    @abstractmethod
    def _parameters(self, space: Space, masks: Masks, values: Floats, seed: int) -> dict[str, Any]:
        """Describe a fit to measurements of representatives."""

    @abstractmethod
    def _std(self, space: Space, masks: Masks, values: Floats, seed: int) -> Floats:
        """Return the posterior standard deviation of each mask; only representatives are read."""
