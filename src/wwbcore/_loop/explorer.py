"""The ask-and-tell loop."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._checks import (
    Bounds,
    Floats,
    Masks,
    Runs,
    Seed,
    as_bounds,
    as_integer,
    as_number,
    as_seed,
)
from wwbcore._contract.evidence import Evidence, Goal, as_goal
from wwbcore._contract.fit import Fit, Handover
from wwbcore._loop.notation import Notation
from wwbcore._loop.state import MethodState
from wwbcore._methods.registry import DEFAULT, Method
from wwbcore._space.rules import Rule
from wwbcore._space.space import Space


class Explorer:
    """A method advanced one measurement at a time: observe, propose, predict.

    Any runs may be observed, in any order and more than once. Threads may share an explorer, and
    their calls then act as if they came in turn.

    Parameters
    ----------
    n_factors : int or Space
        With a number of two-level factors, runs are masks. With a space, they are tuples, and
        its rules always hold.
    method : str, Method or model
        As for ``Method.of``.
    rules : list of Rule
        Only ``-equiv`` methods use them.
    allowed : array of bool
        One for each mask; only these masks are proposed.
    bounds : (low, high)
        Estimates are clipped to them.
    rng : int or Generator
        The seed.
    goal : "effects", "max" or "min"
        Whether to learn the effects, or to search for the highest or the lowest value. Random
        designs and lists take no notice of it.

    Examples
    --------
    >>> explorer = Explorer(3, "gp-effect")
    >>> explorer.observe(0b000, 0.2)
    >>> explorer.observe(0b111, 0.9)
    >>> explorer.propose(2)
    [1, 2]
    """

    def __init__(
        self,
        n_factors: int | Space | Notation,
        method: Any = DEFAULT,
        *,
        rules: Iterable[Rule] = (),
        allowed: ArrayLike | None = None,
        bounds: Bounds = None,
        rng: Seed = 0,
        goal: Goal = "effects",
    ) -> None:
        resolved = Method.of(method)
        self._notation = Notation.of(n_factors, resolved, rules, resolved.equivalence, allowed)
        self._bounds, self._goal, self._seed = as_bounds(bounds), as_goal(goal), as_seed(rng)
        self._state, self._repeatable = MethodState(resolved), False
        # These arrays are replaced and never changed, so a copy of the explorer may share them.
        self._runs = self._failed = self._notation.space._no_runs
        self._values: Floats = np.empty(0)
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {**vars(self), "_state": copy.copy(self._state), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    @property
    def runs(self) -> Runs:
        """The runs that gave a value, in order, as a row each."""
        return self._runs.copy()

    @property
    def masks(self) -> Masks:
        """The same as masks. In any other space, each run's place in the table."""
        return self._notation.space._index(self.runs)

    @property
    def values(self) -> Floats:
        """The observed values, in order."""
        return self._values.copy()

    def observe(self, mask: int | str | ArrayLike, value: float | None) -> None:
        """Take one measurement, of a mask or of a row. A value of None says that the run failed."""
        notation = self._notation
        run = notation.read(mask)
        if run.ndim != 1:
            noun = "mask" if notation.as_masks else "run"
            raise ValueError(f"observe takes one {noun}, got {mask!r:.60}")
        if value is not None:
            value = as_number(value, f"the value of {notation.spell(run)}")
        with self._lock:
            count = len(self._runs) + len(self._failed) + 1
            self._state.method._check_limits(notation.space, count)
            if value is None:
                self._failed = np.concatenate([self._failed, run[None]])
            else:
                runs = np.concatenate([self._runs, run[None]])
                self._runs, self._values = runs, np.concatenate([self._values, [value]])

    def propose(
        self, count: int = 1, pending: Iterable[Any] = (), fixed: Mapping[int, float] | None = None
    ) -> list[Any]:
        """Pick distinct new runs, allowing for ``pending`` ones that have no value yet.

        ``fixed`` maps factors to the entries that they must have. The list is shorter than
        ``count`` once no candidate is left.
        """
        notation = self._notation
        listed = (
            list(pending) if np.iterable(pending) and not isinstance(pending, str) else [pending]
        )
        held = notation.space._checked_entries(fixed or {})
        waiting = notation.read(listed) if listed else None
        return self._propose(as_integer(count, "count"), waiting, fixed=held)

    def fit(self) -> Fit:
        """Return the estimator's fit to all that has been observed."""
        with self._lock:
            fit = self._state.fit(self._evidence())
            return fit._handed_over(Handover(self.runs, self._notation.as_masks))

    def predict(self, runs: ArrayLike | None = None) -> Floats:
        """Estimate some runs, or else every cell, as ``fit`` does."""
        return self.fit().table if runs is None else self.fit().predict(runs)

    def _play(
        self, measure: Callable[[Any], float], budget: int, anchored: bool = False, batch: int = 1
    ) -> None:
        """Ask, measure and tell until the budget is spent. The anchors come first, and are free."""
        notation = self._notation

        def tell(runs: list[Any]) -> None:
            for run in runs:
                # A function that returns None has more likely forgotten its value than failed.
                if (value := measure(run)) is None:
                    raise ValueError(f"the value of {notation.spell(notation.read(run))} is None")
                self.observe(run, value)

        if anchored:
            tell(notation.write(np.repeat([[0], [1]], notation.space.n_factors, axis=1)))
        while budget and (runs := self._propose(min(batch, budget), budget=budget)):
            tell(runs)
            budget -= len(runs)

    def _propose(
        self, count: int, pending: Runs | None = None, budget: int | None = None, fixed: Any = ()
    ) -> list[Any]:
        with self._lock:
            evidence, method = self._evidence(pending, budget, fixed), self._state.method
            if (taken := len(evidence.taken_runs)) + count > method.traits.max_runs:
                # Asking for more than is left is no error, so see what is left.
                wanted = min(count, method.traits.max_runs + 1)
                count = len(evidence.sample(wanted, np.random.default_rng(0)))
                method._check_limits(evidence.space, taken + count)
            return self._notation.write(self._state.propose(evidence, count))

    def _evidence(
        self, pending: Runs | None = None, budget: int | None = None, fixed: Any = ()
    ) -> Evidence:
        space = self._notation.space
        pending = space._no_runs if pending is None else pending.reshape(-1, space.n_factors)
        return Evidence(
            space,
            runs=space._canonical(self.runs),
            values=self.values,
            pending_runs=space._canonical(pending),
            failed_runs=space._canonical(self._failed.copy()),
            seed=self._seed,
            budget=budget if self._state.method.traits.reads_budget else None,
            bounds=self._bounds,
            goal=self._goal,
            repeatable=self._repeatable,
            fixed=fixed,
        )
