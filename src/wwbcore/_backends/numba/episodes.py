"""The episode loop: anchors, purchases, and an estimate at each budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.tables.scores import score_table
from wwbcore._backends.numba.threads import Worker, checkpoint, in_parallel
from wwbcore._checks import MAX_MAGNITUDE, Floats, Masks

NO_MASK = -1
ANCHORS = 2
NOTHING_PENDING = np.empty(0, np.int64)


class Stepper(Protocol):
    """One method, advanced a measurement at a time. ``stepper.hpp`` states the contract."""

    def reset(self, seed: int, /) -> None: ...
    def observe(self, mask: int, value: float, /) -> None: ...
    def propose(self, open_masks: NDArray[np.uint8], pending: Masks, /) -> int: ...
    def predict(self) -> Floats: ...


class EpisodeLoop:
    """One episode at a time."""

    def __init__(self, model: "Model") -> None:
        self._stepper = model.new_stepper()
        every_mask = np.arange(2**model.factors)
        self._canonical = model.representative if len(model.representative) else every_mask
        self._classes = (self._canonical == every_mask).astype(np.uint8)
        self._class_count = int(np.count_nonzero(self._classes))

    def play(
        self,
        seed: int,
        budgets: Sequence[int],
        order: Masks | None,
        measure: Callable[[int], float],
        reached: Callable[[int], None],
    ) -> None:
        """Call ``reached(i)`` once budget i is spent. An ``order`` replaces the design."""
        self.masks: list[int] = []
        self.values: list[float] = []
        self.known, self._open = np.zeros(len(self._classes), np.uint8), self._classes.copy()
        self._stepper.reset(seed)
        for anchor in (0, len(self._classes) - 1):
            self._take(anchor, measure(anchor))
        for index, budget in enumerate(budgets):
            while len(self.masks) < min(budget + ANCHORS, self._class_count):
                checkpoint()
                if order is None:
                    mask = int(self._stepper.propose(self._open, NOTHING_PENDING))
                else:
                    mask = order.item(len(self.masks) - ANCHORS)
                if mask == NO_MASK:
                    break
                self._take(mask, measure(mask))
            checkpoint()
            reached(index)

    def estimate(self, bounds: tuple[float, float]) -> Floats:
        """Return the estimator's own table, clipped, with one value for each class."""
        lowest, highest = bounds
        return np.minimum(np.maximum(self._stepper.predict(), lowest), highest)[self._canonical]

    def with_measurements(self, table: Floats) -> Floats:
        table[self._canonical[self.masks]] = self.values
        return table[self._canonical]

    def _take(self, mask: int, value: float) -> None:
        representative = self._canonical.item(mask)
        self._open[representative], self.known[mask] = 0, 1
        self.masks.append(mask)
        self.values.append(value)
        self._stepper.observe(representative, value)


@dataclass(frozen=True)
class Model:
    """A method's settings on one cube: it starts steppers, and runs episodes."""

    factors: int
    representative: Masks
    new_stepper: Callable[[], Stepper]

    def start(self, seed: int) -> Stepper:
        stepper = self.new_stepper()
        stepper.reset(seed)
        return stepper

    def run(
        self,
        tables: Floats,
        seeds: NDArray[np.uint64],
        budgets: Masks,
        orders: Masks | None,
        bounds: tuple[float, float],
        settings: Any,
        scores: Floats | None,
        purchases: Masks | None,
        threads: int,
        estimates: Floats | None = None,
    ) -> None:
        def play(loop: EpisodeLoop, seed: int, task: int) -> None:
            truth = tables[task]

            def report(budget: int) -> None:
                if scores is None and estimates is None:
                    return
                table = loop.estimate(bounds)
                if estimates is not None:
                    estimates[budget, seed, task] = table
                if scores is not None:
                    table = loop.with_measurements(table)
                    scores[:, budget, seed, task] = score_table(
                        truth, table, loop.known, self.factors, *settings
                    )

            order = None if orders is None else orders[seed, task % orders.shape[1]]
            loop.play(seeds.item(seed), budgets.tolist(), order, truth.item, report)
            if purchases is not None:
                purchases[seed, task] = NO_MASK
                purchases[seed, task, : len(loop.masks) - ANCHORS] = loop.masks[ANCHORS:]

        def make_worker() -> Worker:
            loop = EpisodeLoop(self)

            def worker(first: int, last: int) -> None:
                for episode in range(first, last):
                    play(loop, *divmod(episode, len(tables)))

            return worker

        in_parallel(len(tables) * len(seeds), threads, make_worker)

    def explore(
        self,
        measure: Callable[[int], Any],
        seed: int,
        budget: int,
        bounds: tuple[float, float],
        check: Callable[[int, Any], float],
        order: Masks | None = None,
    ) -> tuple[Masks, Floats, Floats]:
        def value_of(mask: int) -> float:
            result = measure(mask)
            if isinstance(result, float) and abs(result) <= MAX_MAGNITUDE:
                return float(result)
            return check(mask, result)

        loop = EpisodeLoop(self)
        loop.play(seed, [budget], order, value_of, lambda _: None)
        table = loop.with_measurements(loop.estimate(bounds))
        return np.array(loop.masks, np.int64), np.array(loop.values), table
