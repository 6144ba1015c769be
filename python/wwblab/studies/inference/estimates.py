"""What every way of estimating returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from wwbcore._internal import BlockShifts, ContrastVariance
from wwblab.studies.factors import Floats, Pattern, Runs

LEVEL = 0.95
# Beyond this, only the pairs that stand out are reported.
MAX_PAIR_FACTORS = 32

Term = Pattern
"""One factor or two, each with the level that is compared with its first."""


def main_terms(levels: Sequence[int]) -> list[Term]:
    """List every level but the first of each factor."""
    return [((i, level),) for i, count in enumerate(levels) for level in range(1, count)]


def pair_terms(levels: Sequence[int], found: Sequence[tuple[int, int]] = ()) -> list[Term]:
    """List the pairs of last levels: all of them, or those ``found`` among very many factors."""
    pairs = (
        combinations(range(len(levels)), 2) if len(levels) <= MAX_PAIR_FACTORS else sorted(found)
    )
    return [((i, levels[i] - 1), (j, levels[j] - 1)) for i, j in pairs]


def t_quantile(dof: Any, comparisons: float = 1) -> Any:
    """Return how many standard errors an interval spans on each side."""
    return stdtrit(dof, 1 - (1 - LEVEL) / 2 / comparisons)


class Measure(NamedTuple):
    """An estimate, its standard error, and that error's degrees of freedom."""

    estimate: float
    error: float
    dof: float

    def margin(self, comparisons: float = 1) -> float:
        return float(t_quantile(self.dof, comparisons) * self.error)

    def clear(self, comparisons: float = 1) -> bool:
        return abs(self.estimate) > self.margin(comparisons)


@dataclass(frozen=True)
class Noise:
    """The standard deviation of one run, and how it was judged."""

    sd: float
    dof: float
    source: str

    def errors(
        self, variance_parts: ContrastVariance, shifts: BlockShifts | None
    ) -> tuple[Floats, Floats]:
        """Return standard errors and their degrees of freedom, after Satterthwaite.

        An error is infinite where blocks are confounded with a contrast and have no spread left.
        """
        within, dof = (
            self.sd**2 * variance_parts.within,
            np.full(len(variance_parts.within), self.dof),
        )
        if shifts is None or not (hit := variance_parts.between > 0).any():
            return np.sqrt(within), dof
        if not shifts.between_dof:
            return np.where(hit, np.inf, np.sqrt(within)), dof
        variance = within + shifts.between_square * variance_parts.between
        share = np.divide(within, variance, out=np.ones(len(within)), where=variance > 0)
        looseness = share**2 / self.dof + (1 - share) ** 2 / shifts.between_dof
        return np.sqrt(variance), 1 / looseness

    def measures(
        self, sizes: Floats, variance_parts: ContrastVariance, shifts: BlockShifts | None
    ) -> list[Measure]:
        return [
            Measure(*row)
            for row in np.transpose([sizes, *self.errors(variance_parts, shifts)]).tolist()
        ]


@dataclass(frozen=True, eq=False)
class Conditional:
    """The change from a factor's first level to ``level``, in each of some backgrounds."""

    factor: int
    level: int
    backgrounds: Runs
    estimates: Floats
    errors: Floats
    dof: float


@dataclass(frozen=True)
class Estimates:
    """Average effects, and effects in single backgrounds."""

    method: str
    effects: dict[Term, Measure]
    conditionals: list[Conditional]
    noise: Noise
    complete: bool = False
    """Whether every valid combination was run, so that ``conditionals`` are measured."""
    stepwise: bool = False
    """Whether each effect is one measured difference, in one background."""
    reference: Runs | None = None
    """The run whose background all those differences share, if there is one."""
    exact: bool = False
    """Whether effects are plain contrasts of the cells' means."""
    aliases: list[list[Term]] = field(default_factory=list)
    between_blocks: list[Term] = field(default_factory=list)
    """The effects that are, at least in part, judged against the spread between blocks."""
    confounded: list[Term] = field(default_factory=list)
    """The effects that cannot be told from blocks, and are not in ``effects``."""
    notes: list[str] = field(default_factory=list)

    def settled(self) -> "Estimates":
        """Move the effects whose errors are infinite to ``confounded``."""
        lost = {term for term, effect in self.effects.items() if np.isinf(effect.error)}
        return replace(
            self,
            effects={term: effect for term, effect in self.effects.items() if term not in lost},
            between_blocks=[t for t in self.between_blocks if t in self.effects and t not in lost],
            confounded=[*self.confounded, *sorted(lost)],
        )
