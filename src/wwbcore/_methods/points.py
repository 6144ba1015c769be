"""The state and the fit of estimators that give a value for each run, and no uncertainty."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from wwbcore._checks import Floats, Runs
from wwbcore._methods.evidence import Evidence
from wwbcore._methods.protocols import Fitted
from wwbcore._space.cube import lowest_cells
from wwbcore._space.space import Space


class PointFit(Fitted):
    def __init__(self, space: Space, estimate: Callable[[Runs], Floats], name: str) -> None:
        self.space, self._estimate, self._name = space, estimate, name

    @property
    def parameters(self) -> dict[str, Any]:
        return {}

    @property
    def noise(self) -> float:
        self._refuse()

    def predict(self, runs: Runs) -> Floats:
        return self._estimate(self.space._canonical(runs))

    def std(self, runs: Runs, noisy: bool = False) -> Floats:
        self._refuse()

    def draws(self, runs: Runs, count: int) -> Floats:
        self._refuse()

    def held_out(self) -> Floats:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise ValueError(f"{self._name} gives no standard deviation")


class TableFit(PointFit):
    """A whole table, of which only each class's lowest cell is read."""

    def __init__(self, space: Space, table: Floats, name: str) -> None:
        super().__init__(space, self._look_up, name)
        self._table = table

    def table(self) -> Floats:
        return self._table[lowest_cells(self.space)] if self.space.rules else self._table.copy()

    def _look_up(self, runs: Runs) -> Floats:
        return self._table[self.space._index(runs)]


@dataclass
class Refitting:
    """The state of an estimator that starts from nothing at each fit."""

    fit: Callable[[Evidence, int], Fitted]
    seed: int

    def observe(self, evidence: Evidence) -> None:
        self._evidence = evidence

    def fitted(self) -> Fitted:
        return self.fit(self._evidence, self.seed)
