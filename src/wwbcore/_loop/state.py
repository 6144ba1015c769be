"""The states of a method's two parts, kept alive while the evidence grows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from wwbcore._checks import Runs
from wwbcore._methods.evidence import Evidence
from wwbcore._methods.parts import Parts
from wwbcore._methods.protocols import Fitted, Goal
from wwbcore._space.cube import cube_of, is_cube
from wwbcore._space.space import Space


class MethodState:
    """Answers for any evidence in one space, and updates where it extends the evidence before.

    It takes no lock. A copy starts from nothing, since compiled states cannot be copied.
    """

    def __init__(self, parts: Parts, space: Space, seed: int) -> None:
        parts.check_space(space)
        self.parts, self.space, self.seed = parts, space, seed
        self._kept: dict[str, tuple[Any, Evidence]] = {}
        # While this is held, the parts do not list a large cube's classes again at each step.
        self._cube = cube_of(space) if is_cube(space) else None

    def __reduce__(self) -> tuple[Any, ...]:
        return MethodState, (self.parts, self.space, self.seed)

    def propose(self, evidence: Evidence, count: int, goal: Goal = "effects") -> Runs:
        """Return ``count`` allowed runs that are not measured or pending, or all that are left."""
        if not count:
            return np.empty((0, self.space.n_factors), np.int64)
        with self._caught_up("design", evidence) as state:
            return self.parts.design.propose(state, evidence, count, goal)

    def fitted(self, evidence: Evidence) -> Fitted:
        if not len(evidence.values):
            raise ValueError("nothing has been measured, so there is nothing to predict from")
        with self._caught_up("design" if self.parts.shared else "estimator", evidence) as state:
            return state.fitted()

    @contextmanager
    def _caught_up(self, role: str, evidence: Evidence) -> Iterator[Any]:
        self.parts.check_runs(len(evidence.values))
        # Taken out meanwhile, so that Ctrl-C cannot leave a state that is half updated.
        kept = self._kept.pop(role, None)
        if kept is not None and _extends(evidence, kept[1]):
            state = kept[0]
        else:
            state = getattr(self.parts, role).start(self.space, self.seed)
        state.observe(evidence)
        yield state
        self._kept[role] = state, evidence


def _extends(evidence: Evidence, earlier: Evidence) -> bool:
    for name in ("values", "runs", "blocks", "counts", "variances"):
        now, before = getattr(evidence, name), getattr(earlier, name)
        if (now is None) != (before is None):
            return False
        if now is not None and not np.array_equal(now[: len(before)], before):
            return False
    return True
