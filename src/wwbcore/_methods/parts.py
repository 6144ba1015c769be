"""A method as everything above the registry sees it: two parts, and what they declare."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from wwbcore._methods.compiled import Compiled
from wwbcore._methods.protocols import Design, Estimator, Traits
from wwbcore._space.space import Space


@dataclass(frozen=True, eq=False)
class Parts:
    name: str
    design: Design
    estimator: Estimator
    design_name: str | None
    """The built-in name of the design, or None for a user's own or one with other settings."""
    estimator_name: str | None

    @cached_property
    def traits(self) -> Traits:
        """What holds of the two together."""
        design, estimator = self.design.traits, self.estimator.traits
        listed = [part.max_cells for part in (design, estimator) if part.max_cells is not None]
        return Traits(
            seeded=design.seeded or estimator.seeded,
            reads_values=design.reads_values,
            reads_budget=design.reads_budget,
            uncertain=estimator.uncertain,
            max_factors=min(design.max_factors, estimator.max_factors),
            max_mask_factors=min(design.max_mask_factors, estimator.max_mask_factors),
            max_cells=min(listed, default=None),
            max_columns=estimator.max_columns,
            max_runs=min(design.max_runs, estimator.max_runs),
            cost=max(design.cost, estimator.cost),
        )

    @cached_property
    def shared(self) -> bool:
        """Whether one state both buys and estimates."""
        return self.design == self.estimator

    @cached_property
    def compiled(self) -> Compiled | None:
        """The one part that plays whole episodes in its backend, if the method is such a part."""
        return self.design if self.shared and isinstance(self.design, Compiled) else None

    def check_masks(self, n_factors: int) -> None:
        if n_factors > (most := self.traits.max_mask_factors):
            raise ValueError(
                f"{self.name} takes at most {most} factors, got {n_factors}. That limit is for "
                "masks: for more, give a Space, and runs as rows of level codes"
            )

    def check_space(self, space: Space) -> None:
        if space.n_factors > (most := self.traits.max_factors):
            raise ValueError(f"{self.name} takes at most {most} factors, got {space.n_factors}")
        if self.traits.max_cells is not None and space.size > self.traits.max_cells:
            raise ValueError(
                f"{self.name} has to list every cell, so it takes at most "
                f"{self.traits.max_cells:,} of them, and this space has {space.size:.3g}"
            )
        if self.traits.max_columns is not None and space._columns > self.traits.max_columns:
            raise ValueError(
                f"{self.name} takes at most {self.traits.max_columns} columns, one for each "
                f"factor or categorical level, got {space._columns}"
            )

    def check_runs(self, count: int) -> None:
        if count > (most := self.traits.max_runs):
            raise ValueError(f"one fit takes at most {most:,} measurements, got {count:,}")
