"""All that a method is shown."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._checks import MAX_FACTORS, Floats, Masks, Runs, as_values
from wwbcore._space.cube import cube_of, is_cube, two_level_space
from wwbcore._space.space import Space


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a method knows: the runs bought so far and their values, and nothing else.

    A design written as a function of it returns one of ``candidates``, and an estimator returns a
    table. The arrays are the function's own copies. Under rules, each run stands for its class.
    A function marked as ``batched`` gets arrays with a leading axis of episodes.
    """

    n_factors: int
    masks: Masks
    """Each run's place in the table. On two levels, that is its mask."""
    values: Floats
    candidates: Masks
    """The masks that can still be bought, ascending; empty for an estimator."""
    pending: Masks
    """Masks that are chosen but have no value yet."""
    rng: np.random.Generator
    """Fresh at each call, from the episode's seed and the number of masks so far."""
    budget: int | None = None
    """The purchases left, this one included, for a design that declares ``reads_budget``."""
    space: Space = None  # type: ignore[assignment]
    """The factors and their rules. Unless it is given, they have two levels and no rules."""
    blocks: Masks | None = None
    """Where there are any, a number from 0 for each run's seed, fold or day."""
    counts: Masks | None = None
    """Where values are means, how many repeats went into each."""
    variances: Floats | None = None
    """Where it is known, the variance of each value."""

    def __post_init__(self) -> None:
        if self.space is None:
            object.__setattr__(self, "space", two_level_space(self.n_factors))

    @cached_property
    def runs(self) -> Runs:
        """The measured runs, as a row of level codes each."""
        return self.space.at(self.masks)

    @cached_property
    def pending_runs(self) -> Runs:
        """The runs that are chosen but have no value yet."""
        return self.space.at(self.pending)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            # Most methods read few fields, and a large space has no masks, so each is made late.
            if name not in _LATE_FIELDS:
                raise AttributeError(f"'Evidence' object has no attribute {name!r}")
            return vars(self).setdefault(name, _LATE_FIELDS[name](self))


def late_evidence(space: Space, seed: int, **known: Any) -> Evidence:
    """Make evidence from trusted runs or masks. Its other fields follow when they are read."""
    evidence = object.__new__(Evidence)
    vars(evidence).update(known, space=space, n_factors=len(space.levels), _seed=seed)
    return evidence


def evidence_of(
    space: Space,
    runs: ArrayLike,
    values: ArrayLike,
    *,
    pending: ArrayLike = (),
    budget: int | None = None,
    blocks: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    variances: ArrayLike | None = None,
    seed: int = 0,
) -> Evidence:
    """Check runs and what is known of each, and let each run stand for its class."""
    lowest = space.canonical(runs)
    columns = {"values": values, "blocks": blocks, "counts": counts, "variances": variances}
    known: dict[str, Any] = {}
    for name, column in columns.items():
        if column is None:
            continue
        known[name] = as_values(column, "measured values" if name == "values" else name).copy()
        if lowest.ndim != 2 or known[name].shape != lowest.shape[:1]:
            raise ValueError(
                f"each run needs one of the {name}, "
                f"got shapes {lowest.shape} and {known[name].shape}"
            )
        if name in ("blocks", "counts"):
            known[name] = known[name].astype(np.int64)
    waiting = space.canonical(pending).reshape(-1, space.n_factors)
    return late_evidence(space, seed, runs=lowest, pending_runs=waiting, budget=budget, **known)


def taken_runs(evidence: Evidence) -> Runs:
    """Return the runs that are measured or pending."""
    return np.vstack([evidence.runs, evidence.pending_runs])


def _candidates(evidence: Evidence) -> Masks:
    space = evidence.space
    if space.size > 2**MAX_FACTORS:
        raise ValueError(f"a space of {space.size:.3g} cells is too large to list the candidates")
    if is_cube(space):
        return np.flatnonzero(
            cube_of(space).open_masks(evidence.masks, evidence.pending).view(bool)
        )
    return space.index(space.canonical(space.sample(space.size, excluding=taken_runs(evidence))))


def _generator(evidence: Any) -> np.random.Generator:
    known = vars(evidence)
    pending = known["pending"].shape[-1] if "pending" in known else len(known["pending_runs"])
    count = evidence.values.shape[-1] + pending
    return np.random.default_rng([evidence._seed, count])


_LATE_FIELDS = {
    "masks": lambda evidence: evidence.space._index(vars(evidence)["runs"]),
    "pending": lambda evidence: evidence.space._index(vars(evidence)["pending_runs"]),
    "candidates": _candidates,
    "rng": _generator,
}
