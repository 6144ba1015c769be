"""The episode loop of ``numba/episodes.py``, compiled for kriging, whose steps are short."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends.numba.episodes import NO_MASK, Batch, Model, report
from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.kriging.contrasts import VALUES, Fit, predict, tune
from wwbcore._backends.numba.kriging.hamming_gp import Gains, choose, set_mask
from wwbcore._backends.numba.kriging.stepper import KrigingStepper, is_slow
from wwbcore._backends.numba.threads import Worker, in_parallel, stop_flag
from wwbcore._checks import Flags, Masks


@kernel
def _play(
    settings: Any, batch: Batch, fit: Fit, gains: Gains, stop: Flags, first: int, last: int
) -> None:
    masks, canonical, orders = np.empty(len(fit.masks), np.int64), batch.canonical, batch.orders
    for episode in range(first, last):
        seed, task = divmod(episode, len(batch.tables))
        count: Any = np.int64(0)  # a literal would compile each kernel twice
        still_open, fit.counts[VALUES] = batch.candidates.copy(), 0
        for budget in range(len(batch.budgets)):
            while count < len(batch.anchors) + batch.budgets[budget] and still_open.any():
                if count < len(batch.anchors):
                    mask = batch.anchors[count]
                elif orders.size:
                    mask = orders[seed, task % orders.shape[1], count - len(batch.anchors)]
                else:
                    point = tune(settings, fit, count, stop)
                    mask = choose(settings, canonical, fit, gains, count, point, still_open, stop)
                if mask == NO_MASK:
                    break
                set_mask(fit, gains, count, canonical[mask])
                masks[count], fit.values[count] = mask, batch.tables[task, mask]
                still_open[canonical[mask]], count = 0, count + 1
            if stop[0]:
                raise InterruptedError
            wanted = batch.scores.size or batch.estimates.size
            table = predict(settings, fit, count, stop) if wanted else np.empty(0)
            report(batch, budget, seed, task, masks[:count], table)


@dataclass(frozen=True)
class KrigingModel(Model):
    settings: Any

    def _run(self, batch: Batch, seeds: NDArray[np.uint64], threads: int) -> None:
        settings, longest = self.settings, len(batch.anchors) + int(batch.budgets[-1])

        def make_worker() -> Worker:
            fit = Fit.empty(settings, longest)
            return partial(_play, settings, batch, fit, Gains.empty(settings, fit), stop_flag())

        in_parallel(
            len(batch.tables) * len(seeds), threads, make_worker, is_slow(settings, longest)
        )


def kriging(representative: Masks, settings: Any) -> Model:
    levels = tuple(settings.levels.tolist())
    return KrigingModel(
        levels, representative, lambda _: KrigingStepper(representative, settings), settings
    )
