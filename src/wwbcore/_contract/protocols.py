"""The contract of a method: a design that proposes runs, and an estimator that learns from them.

At each step of an episode, the loop calls ``estimate`` and then ``propose``. Neither keeps anything
between calls: what is worth keeping goes in the ``Fit``, which comes back as ``previous``.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from numpy.typing import ArrayLike

from wwbcore._checks import MAX_FACTORS, MAX_MEASUREMENTS
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit


@runtime_checkable
class Estimator(Protocol):
    """Learns the value of every run from a few. It may declare ``traits``."""

    def estimate(self, evidence: Evidence, previous: Fit | None) -> Fit:
        """Return a fit that depends on the evidence alone, its seed included.

        Parameters
        ----------
        evidence : Evidence
            It has at least one value.
        previous : Fit or None
            This estimator's last fit, if the evidence begins with the measurements of that one.
            It serves to save work, and must go on giving the answers that it gave.
        """


@runtime_checkable
class Design(Protocol):
    """Chooses runs. It may declare ``traits``."""

    def propose(self, fit: Fit | None, evidence: Evidence, count: int) -> ArrayLike:
        """Return ``count`` runs that can be bought together, or fewer where no more are left.

        Parameters
        ----------
        fit : Fit or None
            The design's own fit if it is an ``Estimator`` too, and else that of the estimator
            which it is paired with. It is None until there is a value.
        evidence : Evidence
            Its ``sample`` and ``purchasable`` give runs that can be bought.
        count : int
        """


@dataclass(frozen=True)
class Traits:
    """What a design or an estimator declares about itself, as its attribute ``traits``."""

    seeded: bool = True
    """The seed can change what it does."""
    reads_values: bool = True
    """As a design for the effects, it may buy other runs on another table."""
    reads_fit: bool = True
    """As a design, it uses the fit. If not, it is given None, and none is made."""
    reads_budget: bool = False
    """As a design, it reads ``Evidence.budget``, so a sweep plays it anew for each budget."""
    max_runs: int = MAX_MEASUREMENTS
    """The most measurements that it takes."""
    max_cells: int | None = None
    """The largest space, for a part that has to list it."""
    max_columns: int | None = None
    """The most columns that the factors may be coded as, for a regressor."""
    max_mask_factors: int = MAX_FACTORS
    """The most factors where runs are masks, and so the answer is a whole table."""
    cost: float = 1e-3
    """Roughly the seconds that one purchase takes at six factors, for planning work."""


def estimate_from(last: Fit | None, estimator: Estimator, evidence: Evidence) -> Fit:
    """Fit the evidence, handing the estimator its ``last`` fit only if that is still of use."""
    return estimator.estimate(evidence, last if last and evidence._extends(last.evidence) else None)


def traits_of(part: Design | Estimator) -> Traits:
    return getattr(part, "traits", None) or Traits()
