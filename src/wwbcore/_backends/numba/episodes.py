"""The episode loop: anchors, purchases, and an estimate at each budget."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.tables.scores import SCORE_COUNT, score_table
from wwbcore._backends.numba.threads import checkpoint, in_parallel
from wwbcore._checks import MAX_MAGNITUDE, Floats, Masks

NO_MASK = -1
NOTHING_PENDING = np.empty(0, np.int64)


class Stepper(Protocol):
    """One method, advanced a measurement at a time. ``stepper.hpp`` states the contract."""

    def observe(self, mask: int, value: float, /) -> None: ...
    def propose(self, open_masks: NDArray[np.uint8], pending: Masks, /) -> int: ...
    def predict(self) -> Floats: ...


class Batch(NamedTuple):
    """The arguments of ``Model.run``. Orders and outputs that were not given are empty."""

    factors: int
    canonical: Masks
    candidates: NDArray[np.uint8]
    anchors: Masks
    tables: Floats
    budgets: Masks
    orders: Masks
    bounds: tuple[float, float]
    scoring: Any
    scores: Floats
    purchases: Masks
    estimates: Floats


@kernel
def clipped(table: Floats, bounds: tuple[float, float], canonical: Masks) -> Floats:
    """Clip an estimator's table, and give each class one value."""
    out = np.empty(len(table))
    for mask in range(len(table)):
        out[mask] = min(max(table[canonical[mask]], bounds[0]), bounds[1])
    return out


@kernel
def put_measurements(table: Floats, canonical: Masks, masks: Masks, values: Floats) -> None:
    for i in range(len(masks)):
        table[canonical[masks[i]]] = values[i]
    for mask in range(len(table)):
        table[mask] = table[canonical[mask]]


@kernel
def report(batch: Batch, budget: int, seed: int, task: int, masks: Masks, table: Floats) -> None:
    """Write what an episode has bought by one budget. ``table`` is empty unless it is wanted."""
    if batch.purchases.size:
        for i, place in enumerate(range(len(batch.anchors), len(masks))):
            batch.purchases[seed, task, i] = masks[place]
    truth, table = batch.tables[task], clipped(table, batch.bounds, batch.canonical)
    if batch.estimates.size:
        for mask in range(len(table)):
            batch.estimates[budget, seed, task, mask] = table[mask]
    if batch.scores.size:
        known, values = np.zeros(len(table), np.uint8), np.empty(len(masks))
        for i, mask in enumerate(masks):
            known[mask], values[i] = 1, truth[mask]
        put_measurements(table, batch.canonical, masks, values)
        scores = score_table(truth, table, known, batch.factors, batch.scoring)
        for row in range(SCORE_COUNT):
            batch.scores[row, budget, seed, task] = scores[row]


@dataclass(frozen=True)
class Model:
    """A method's settings on one cube: it starts steppers, and runs episodes."""

    levels: tuple[int, ...]
    representative: Masks
    start: Callable[[int], Stepper]  # from a seed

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
        anchored: bool = True,
        allowed: NDArray[np.uint8] | None = None,
    ) -> None:
        if purchases is not None:
            purchases.fill(NO_MASK)
        no_masks, no_floats = np.empty((0, 0, 0), np.int64), np.empty((0, 0, 0, 0))
        batch = Batch(
            len(self.levels),
            self._canonical,
            self._classes if allowed is None else self._classes & allowed,
            self._anchors if anchored else self._anchors[:0],
            tables,
            budgets,
            no_masks if orders is None else np.ascontiguousarray(orders),
            (float(bounds[0]), float(bounds[1])),
            settings,
            no_floats if scores is None else scores,
            no_masks if purchases is None else purchases,
            no_floats if estimates is None else estimates,
        )
        self._run(batch, seeds, threads)

    def explore(
        self,
        measure: Callable[[int], Any],
        seed: int,
        budget: int,
        bounds: tuple[float, float],
        check: Callable[[int, Any], float],
    ) -> tuple[Masks, Floats, Floats]:
        def value_of(mask: int) -> float:
            result = measure(mask)
            if isinstance(result, float) and abs(result) <= MAX_MAGNITUDE:
                return float(result)
            return check(mask, result)

        stepper, start = self.start(seed), (self._anchors, self._classes)
        masks, values = self._play(stepper, *start, None, [budget], value_of, lambda *_: None)
        table = clipped(stepper.predict(), (float(bounds[0]), float(bounds[1])), self._canonical)
        put_measurements(table, self._canonical, masks, values)
        return masks, values, table

    def _run(self, batch: Batch, seeds: NDArray[np.uint64], threads: int) -> None:
        def reached(stepper: Stepper, seed: int, task: int, budget: int, masks: Masks) -> None:
            wanted = batch.scores.size or batch.estimates.size
            report(batch, budget, seed, task, masks, stepper.predict() if wanted else np.empty(0))

        def worker(first: int, last: int) -> None:
            opening, budgets = (batch.anchors, batch.candidates), batch.budgets.tolist()
            for episode in range(first, last):
                seed, task = divmod(episode, len(batch.tables))
                stepper, orders = self.start(seeds.item(seed)), batch.orders
                order = orders[seed, task % orders.shape[1]] if orders.size else None
                tell = partial(reached, stepper, seed, task)
                self._play(stepper, *opening, order, budgets, batch.tables[task].item, tell)

        in_parallel(len(batch.tables) * len(seeds), threads, lambda: worker)

    def _play(
        self,
        stepper: Stepper,
        anchors: Masks,
        candidates: NDArray[np.uint8],
        order: Masks | None,
        budgets: Sequence[int],
        measure: Callable[[int], float],
        reached: Callable[[int, Masks], None],
    ) -> tuple[Masks, Floats]:
        """Call ``reached(i, masks)`` once budget i is spent. An ``order`` replaces the design."""
        masks, values, still_open = list[int](), list[float](), candidates.copy()
        for index, budget in enumerate(budgets):
            while (spent := len(masks) - len(anchors)) < budget and still_open.any():
                checkpoint()
                if spent < 0:
                    mask = anchors.item(spent)
                elif order is None:
                    mask = int(stepper.propose(still_open, NOTHING_PENDING))
                elif (mask := order.item(spent)) == NO_MASK:
                    break
                masks.append(mask)
                values.append(measure(mask))
                still_open[self._canonical[mask]] = 0
                stepper.observe(self._canonical.item(mask), values[-1])
            checkpoint()
            reached(index, np.array(masks, np.int64))
        return np.array(masks, np.int64), np.array(values)

    @cached_property
    def _canonical(self) -> Masks:
        return (
            self.representative if self.representative.size else np.arange(math.prod(self.levels))
        )

    @cached_property
    def _classes(self) -> NDArray[np.uint8]:
        return np.equal(self._canonical, np.arange(len(self._canonical))).astype(np.uint8)

    @property
    def _anchors(self) -> Masks:
        return np.array([0, len(self._canonical) - 1])
