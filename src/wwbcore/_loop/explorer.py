"""One episode, with the user in control of each step."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterable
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
from wwbcore._loop.coding import Coding
from wwbcore._loop.fit import Fit
from wwbcore._loop.state import MethodState
from wwbcore._methods.evidence import Evidence, late_evidence, taken_runs
from wwbcore._methods.protocols import Goal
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
        With a number of two-level factors, runs are masks. With a space, they are tuples of level
        codes, and its rules always hold.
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
        designs, lists and plug-ins take no notice of it.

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
        n_factors: int | Space,
        method: Any = DEFAULT,
        *,
        rules: Iterable[Rule] = (),
        allowed: ArrayLike | None = None,
        bounds: Bounds = None,
        rng: Seed = 0,
        goal: Goal = "effects",
    ) -> None:
        resolved = Method.of(method)
        if goal not in ("effects", "max", "min"):
            raise ValueError(f"goal must be 'effects', 'max' or 'min', got {goal!r:.60}")
        self._coding = Coding.of(n_factors, resolved._parts, rules, resolved.equivalence, allowed)
        self._bounds, self._goal = as_bounds(bounds), goal
        self._state = MethodState(resolved._parts, self._coding.space, as_seed(rng))
        self._measured: list[tuple[Runs, float]] = []
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            state = copy.copy(self._state)
            return {**vars(self), "_measured": list(self._measured), "_state": state, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    @property
    def runs(self) -> Runs:
        """The observed runs, in order, as a row of level codes each."""
        with self._lock:
            runs = np.array([run for run, _ in self._measured], dtype=np.int64)
        return runs.reshape(-1, self._coding.space.n_factors)

    @property
    def masks(self) -> Masks:
        """The observed masks, in order. In any other space, each run's place in the table."""
        return self._coding.space.index(self.runs)

    @property
    def values(self) -> Floats:
        """The observed values, in order."""
        with self._lock:
            return np.array([value for _, value in self._measured], dtype=np.float64)

    def observe(self, mask: int | str | ArrayLike, value: float) -> None:
        """Take one measurement, of a mask or of a row of level codes."""
        run = self._coding.read(mask)
        if run.ndim != 1:
            raise ValueError(f"observe takes one {self._coding.noun}, got {mask!r:.60}")
        value = as_number(value, f"the value of {self._coding.spell(run)}")
        with self._lock:
            self._state.parts.check_runs(len(self._measured) + 1)
            self._measured.append((run, value))

    def propose(self, count: int = 1, pending: Iterable[Any] = ()) -> list[Any]:
        """Pick distinct unmeasured runs, allowing for ``pending`` ones that have no value yet.

        The list is shorter than ``count`` once no candidate is left.
        """
        if isinstance(pending, Iterable) and not self._coding.as_masks:
            pending = list(pending)
        return self._propose(as_integer(count, "count"), self._coding.read(pending))

    def predict(self, runs: ArrayLike | None = None) -> Floats:
        """Estimate some runs, or else every cell. Measured classes hold their mean value."""
        fit = self._fit()
        return fit.table if runs is None else fit.predict(runs)

    def _propose(
        self, count: int, waiting: Runs | None = None, budget: int | None = None
    ) -> list[Any]:
        with self._lock:
            evidence, parts = self._evidence(waiting, budget), self._state.parts
            if len(evidence.runs) + len(evidence.pending_runs) + count > parts.traits.max_runs:
                # Asking for more than is left is no error, so see what is left.
                taken = taken_runs(evidence)
                count = len(evidence.space.sample(min(count, parts.traits.max_runs + 1), 0, taken))
                parts.check_runs(len(taken) + count)
            return self._coding.write(self._state.propose(evidence, count, self._goal))

    def _fit(self) -> Fit:
        with self._lock:
            fitted = self._state.fitted(self._evidence())
            return Fit(fitted, self._coding, self.runs, self.values, self._bounds)

    def _evidence(self, waiting: Runs | None = None, budget: int | None = None) -> Evidence:
        space, runs = self._coding.space, self.runs
        waiting = runs[:0] if waiting is None else waiting.reshape(-1, space.n_factors)
        return late_evidence(
            space,
            self._state.seed,
            runs=space._canonical(runs),
            values=self.values,
            pending_runs=space._canonical(waiting),
            budget=budget,
        )
