"""The structured model on masks, for the episode loop."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wwbcore._backends.numba.episodes import Model
from wwbcore._backends.numba.structured.mixture import StructuredMixture
from wwbcore._backends.numba.structured.sampler import StructuredSampler
from wwbcore._backends.numba.structured.slots import Codes
from wwbcore._backends.numba.tables.masks import masks_to_bits
from wwbcore._checks import Floats, Masks

GOLDEN = 0x9E3779B97F4A7C15


class MaskLearner:
    def __init__(self, factors: int, representative: Masks, settings: Any, seed: int) -> None:
        self._settings, self._sampler = settings, StructuredSampler(settings, seed)
        self._factors, self._masks = factors, np.arange(2**factors)
        self._classes = representative if len(representative) else self._masks

    def observe(self, mask: int, value: float) -> None:
        self._sampler.observe(self._runs([mask]), np.array([[value, 1, 0, 0, 0]], float))

    def propose(self, open_masks: NDArray[np.uint8], pending: Masks) -> int:
        """Candidates are the first open masks of a walk that visits all, as in ``method.py``."""
        size, count = len(self._masks), self._settings.candidates
        start = self._sampler.turn(len(pending)) * (count + 1) % size
        walk = (start + self._masks) * (GOLDEN >> (64 - self._factors) | 1) % size
        masks, waiting = walk[open_masks[walk] > 0][:count], pending[-self._settings.most_pending :]
        return int(masks[self._sampler.choose(self._runs(masks), self._runs(waiting), 1, False)[0]])

    def predict(self) -> Floats:
        sampler = self._sampler
        mixture = StructuredMixture(
            self._settings, sampler.runs, sampler.table, sampler.particles(True)
        )
        return mixture.predict(self._runs(self._classes))

    def _runs(self, masks: ArrayLike) -> Codes:
        return masks_to_bits(np.asarray(masks, np.int64), self._factors).astype(np.uint16)


def structured(factors: int, representative: Masks, settings: Any) -> Model:
    return Model(
        (2,) * factors, representative, partial(MaskLearner, factors, representative, settings)
    )
