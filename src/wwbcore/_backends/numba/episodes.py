"""Mirrors ``episodes.hpp`` and ``stepper.hpp``.

A stepper is a named tuple of arrays. Its class has four kernels as methods, which the episode loop
and Python both call: ``reset(seed)``, ``observe(mask, value)``, ``propose(open, pending)`` and
``predict(table)``.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba.core.cgutils import unpack_tuple
from numba.extending import intrinsic
from numpy.typing import NDArray

from wwbcore._backends.numba.jit import entry, inline
from wwbcore._backends.numba.tables.scores import Scorer, new_scorer, score_table
from wwbcore._backends.numba.threads import Worker, in_parallel
from wwbcore._checks import Flags, Floats, Masks

NO_MASK = -1
ANCHORS = 2


def _method(name: str) -> Any:
    """Let a kernel call a method of a named tuple's class, as ``name(stepper, (arguments,))``."""

    @intrinsic
    def call(typing: Any, stepper: Any, arguments: Any) -> Any:
        function = getattr(stepper.instance_class, name)
        function.compile((stepper, *arguments))
        compiled = function.overloads[stepper, *arguments]

        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            context.add_linking_libs([compiled.library])
            flat = [values[0], *unpack_tuple(builder, values[1])]
            return context.call_internal(builder, compiled.fndesc, compiled.signature, flat)

        return compiled.signature.return_type(stepper, arguments), build

    return call


_reset, _observe, _propose, _predict = map(_method, ("reset", "observe", "propose", "predict"))


class Batch(NamedTuple):
    """Arrays that are not wanted have no elements."""

    representative: Masks
    tables: Floats
    seeds: NDArray[np.uint64]
    budgets: Masks
    follows_orders: bool
    orders: Masks
    lowest: float
    highest: float
    scores: Floats
    purchases: Masks


@inline
def _canonical(batch: Batch, mask: int) -> int:
    return batch.representative[mask] if len(batch.representative) else mask


@inline
def _finish(batch: Batch, truth: Floats, measured: Masks, table: Floats) -> None:
    for mask in range(len(table)):
        table[mask] = min(max(table[mask], batch.lowest), batch.highest)
    if len(batch.representative):
        for mask in measured:
            table[batch.representative[mask]] = truth[mask]
        for mask in range(len(table)):
            table[mask] = table[batch.representative[mask]]


@entry
def _run(batch: Batch, stepper: Any, scorer: Scorer, stop: Flags, first: int, last: int) -> None:
    count, size = batch.tables.shape
    table, open_masks, known = np.empty(size), np.empty(size, np.uint8), np.zeros(size, np.uint8)
    measured, nothing = np.empty(batch.budgets[-1] + ANCHORS, np.int64), np.empty(0, np.int64)
    for mask in range(size):
        open_masks[mask] = _canonical(batch, mask) == mask
    for episode in range(first, last):
        seed, task = divmod(episode, count)
        truth, n = batch.tables[task], 0
        _reset(stepper, (batch.seeds[seed],))
        for index, budget in enumerate(batch.budgets):
            while n < budget + ANCHORS:
                if n < ANCHORS:
                    mask = n * (size - 1)
                elif batch.follows_orders:
                    mask = batch.orders[seed, task if batch.orders.shape[1] > 1 else 0, n - ANCHORS]
                else:
                    mask = _propose(stepper, (open_masks, nothing))
                if stop[0]:
                    return
                if mask == NO_MASK:
                    break
                open_masks[_canonical(batch, mask)], known[mask] = 0, 1
                measured[n] = mask
                n += 1
                _observe(stepper, (_canonical(batch, mask), truth[mask]))
            if batch.scores.size:
                _predict(stepper, (table,))
                _finish(batch, truth, measured[:n], table)
                score_table(scorer, truth, table, known, batch.scores[:, index, seed, task])
        for i in range(batch.purchases.shape[2]):
            batch.purchases[seed, task, i] = measured[i + ANCHORS] if i + ANCHORS < n else NO_MASK
        for i in range(n):
            open_masks[_canonical(batch, measured[i])], known[measured[i]] = 1, 0


@dataclass(frozen=True)
class Model:
    """A method's settings on one cube: it starts steppers, and runs batches of episodes."""

    factors: int
    representative: Masks
    # Makes a stepper with room for so many masks, for a batch or not.
    allocate: Callable[[int, bool], Any]
    # A lone stepper that outgrows this is made again, twice as large, from its observations.
    first_capacity: int = 64

    def start(self, seed: int) -> "GrowingStepper":
        return GrowingStepper(self, seed)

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
    ) -> None:
        no_masks = np.empty((0, 0, 0), np.int64)
        # Read-only tables are a type of their own to Numba; always passing them saves a compile.
        tables = tables.view()
        tables.flags.writeable = False
        batch = Batch(
            self.representative,
            tables,
            seeds,
            budgets,
            orders is not None,
            no_masks if orders is None else orders,
            *bounds,
            np.empty((0, 0, 0, 0)) if scores is None else scores,
            no_masks if purchases is None else purchases,
        )

        def make_worker(stop: Flags) -> Worker:
            stepper = self.allocate(int(budgets[-1]) + ANCHORS, True)
            scorer = new_scorer(self.factors, settings)
            return lambda first, last: _run(batch, stepper, scorer, stop, first, last)

        in_parallel(len(tables) * len(seeds), threads, make_worker)


class GrowingStepper:
    """A stepper for Python, which cannot say in advance how many masks it will bring."""

    def __init__(self, model: Model, seed: int) -> None:
        self._model, self._seed = model, np.uint64(seed)
        self._observed: list[tuple[int, float]] = []
        self._capacity = 0
        self._make_room(model.first_capacity)

    def observe(self, mask: int, value: float) -> None:
        self._make_room(len(self._observed) + 1)
        self._observed.append((mask, value))
        self._stepper.observe(mask, value)

    def propose(self, open_masks: NDArray[np.uint8], pending: Masks) -> int:
        self._make_room(len(self._observed) + len(pending))
        return int(self._stepper.propose(open_masks, pending))

    def predict(self) -> Floats:
        table = np.empty(2**self._model.factors)
        self._stepper.predict(table)
        return table

    def _make_room(self, count: int) -> None:
        if count > self._capacity:
            self._capacity = max(count, 2 * self._capacity)
            self._stepper = self._model.allocate(self._capacity, False)
            self._stepper.reset(self._seed)
            for mask, value in self._observed:
                self._stepper.observe(mask, value)
