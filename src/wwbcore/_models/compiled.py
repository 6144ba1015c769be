"""What the models that the backends implement have in common."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, ClassVar

from numpy.typing import NDArray

from wwbcore._backends import backend, load_backend
from wwbcore._checks import Masks
from wwbcore._contract.episodes import Episodes, Outputs
from wwbcore._space.cube import Cube
from wwbcore._tables.scorer import SETTINGS

MAX_COMPILED_FACTORS = 20  # each prediction on masks is a whole table


class Compiled(ABC):
    """A model whose backend plays whole episodes on masks, as the loop would. It is hashable."""

    _buyer_estimates: ClassVar[bool] = True
    """Whether the backend's design is its estimator too, so that one pass serves both."""

    @abstractmethod
    def _design_model(self, cube: Cube) -> backend.Model:
        """Hand the design's settings for this cube to the backend."""

    def _estimator_model(self, cube: Cube) -> backend.Model:
        """The same for the estimator, in episodes where another design buys."""
        return self._design_model(cube)

    def _kept_model(self, cube: Cube) -> backend.Model:
        """As ``_design_model``. On a small cube that costs more than an episode, so it is kept."""
        return self._design_model(cube) if cube.sampled else _kept_model(self, cube, load_backend())

    def _takes(self, episodes: Episodes) -> bool:
        return episodes.anchored

    def _buy(self, episodes: Episodes) -> Masks:
        orders = episodes.blank_orders()
        self._play(episodes, None, Outputs(purchases=orders))
        return orders

    def _play(self, episodes: Episodes, orders: Masks | None, outputs: Outputs) -> None:
        """Fill ``outputs``. Each episode buys its row of ``orders`` or, without any, for itself."""
        cube = episodes.space._grid
        assert cube is not None
        model = self._kept_model(cube) if orders is None else self._estimator_model(cube)
        model.run(
            episodes.tables,
            episodes.seeds,
            episodes.budgets,
            orders,
            episodes.bounds,
            SETTINGS,
            outputs.scores,
            outputs.purchases,
            episodes.threads,
            outputs.estimates,
            episodes.anchored,
            cube.candidate_flags if cube.forbidden else None,
        )


@lru_cache(maxsize=8)
def _kept_model(model: Compiled, cube: Cube, kernels: object) -> backend.Model:
    return model._design_model(cube)


class Incremental:
    """A backend's state, which a line of fits shares, and which is told only what is new.

    Its answers depend on the measurements alone. So for a fit that it has passed, and in a copy,
    it starts again.
    """

    def __init__(self) -> None:
        self._kept: tuple[Any, object, tuple[NDArray[Any], ...]] | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Incremental, ()

    @contextmanager
    def caught_up(
        self,
        start: Callable[[], Any],
        observe: Callable[..., None],
        columns: tuple[NDArray[Any], ...],
        settings: object = None,
    ) -> Iterator[Any]:
        """Give the state, after ``observe(state, *rows)`` of the rows that it has not been told.

        A state that was started under other ``settings`` is not used.
        """
        with self._lock:
            # Taken out meanwhile, so that Ctrl-C cannot leave a state that is half updated.
            kept, self._kept = self._kept, None
            state, told = None, 0
            if kept is not None and kept[1] == settings:
                pairs = zip(columns, kept[2], strict=True)
                if all(now[: len(before)].tobytes() == before.tobytes() for now, before in pairs):
                    state, told = kept[0], len(kept[2][0])
            state = start() if state is None else state
            observe(state, *(column[told:] for column in columns))
            yield state
            self._kept = state, settings, columns
