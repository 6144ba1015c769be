"""One episode, driven from Python."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from wwbcore._checks import (
    Bounds,
    Floats,
    Masks,
    Seed,
    as_array,
    as_bounds,
    as_integer,
    as_number,
    as_seed,
)
from wwbcore._methods.orders import Order
from wwbcore._methods.plugins import PluginStepper
from wwbcore._methods.registry import DEFAULT, Method
from wwbcore._space.cube import Model, Space
from wwbcore._space.masks import as_masks
from wwbcore._space.rules import Rule, mean_by_mask

if TYPE_CHECKING:
    from wwbcore._backends import Stepper


class Explorer:
    """A method advanced one measurement at a time: observe, propose, predict.

    Any masks may be observed, in any order and more than once. ``allowed`` has a boolean for each
    mask, and limits what is proposed. Only ``-equiv`` methods use ``rules``.

    >>> explorer = Explorer(3, "gp-effect")
    >>> explorer.observe(0b000, 0.2)
    >>> explorer.observe(0b111, 0.9)
    >>> explorer.propose(2)
    [1, 2]
    """

    def __init__(
        self,
        n_factors: int,
        method: Any = DEFAULT,
        *,
        rules: Iterable[Rule] = (),
        allowed: ArrayLike | None = None,
        bounds: Bounds = None,
        rng: Seed = 0,
    ) -> None:
        self._method = Method.of(method)
        flags = None if allowed is None else as_array(allowed, "allowed").copy()
        self._space = self._method._space(n_factors, rules, flags)
        if flags is not None and (flags.dtype != bool or flags.shape != (self._space.size,)):
            raise ValueError(f"allowed must be {self._space.size} booleans, one for each mask")
        self._bounds, self._seed = as_bounds(bounds), as_seed(rng)
        self._masks: list[int] = []
        self._values: list[float] = []
        self._open = np.zeros(self._space.size, dtype=np.uint8)
        self._open[self._space.candidates] = 1
        # Each stepper is started when first needed, and kept with how much it has been told.
        self._steppers: dict[str, tuple[Stepper, int]] = {}
        design = self._method.design
        if isinstance(design, Order):
            self._order = self._space.canonical(design.masks(self._space.n_factors, self._seed))

    def __getstate__(self) -> dict[str, Any]:
        # Compiled steppers cannot be copied or pickled; new ones learn from the measurements.
        return {**vars(self), "_steppers": {}}

    @property
    def masks(self) -> Masks:
        """The observed masks, in order."""
        return np.array(self._masks, dtype=np.int64)

    @property
    def values(self) -> Floats:
        """The observed values, in order."""
        return np.array(self._values, dtype=np.float64)

    def observe(self, mask: int | str, value: float) -> None:
        """Take one measurement."""
        d = self._space.n_factors
        checked = as_masks(mask, d)
        if checked.ndim:
            raise ValueError(f"observe takes one mask, got {mask!r:.60}")
        value = as_number(value, f"the value of mask {int(checked):0{d}b}")
        self._check_room(len(self._masks) + 1)
        self._masks.append(int(checked))
        self._values.append(value)
        self._open[self._space.canonical(checked)] = 0

    def propose(self, count: int = 1, pending: Iterable[int] = ()) -> list[int]:
        """Pick distinct unmeasured masks, allowing for ``pending`` ones that have no value yet.

        The list is shorter than ``count`` once no candidate is left.
        """
        count = as_integer(count, "count")
        waiting = self._space.canonical(as_masks(pending, self._space.n_factors)).ravel().tolist()
        still_open = self._open.copy()
        still_open[waiting] = 0
        count = min(count, int(np.count_nonzero(still_open)))
        self._check_room(len(self._masks) + len(waiting) + count)
        chosen: list[int] = []
        for _ in range(count):
            if isinstance(self._method.design, Order):
                left = self._order[still_open[self._order] == 1]
                if not left.size:
                    break
                mask = int(left[0])
            else:
                mask = self._design(waiting).propose(
                    still_open, np.array(waiting + chosen, np.int64)
                )
            still_open[mask] = 0
            chosen.append(mask)
        return [self._allowed_member(mask) for mask in chosen]

    def predict(self) -> Floats:
        """Return the estimate of every mask, clipped, with measured classes at their mean value."""
        if not self._masks:
            raise ValueError("nothing has been measured, so there is nothing to predict from")
        shares = self._method._one_stepper and "design" in self._steppers
        stepper = self._design([]) if shares else self._caught_up("estimator")
        table = np.clip(stepper.predict(), *self._bounds)
        classes, means = mean_by_mask(self._space.canonical(self.masks), self.values)
        table[classes] = means
        return table[self._space.representative] if self._space.rules else table

    def _design(self, pending: list[int]) -> Stepper:
        if getattr(self._method.design, "_pooled", False) and self._space.sampled:
            wider = self._space.with_pool_holding([*self._space.canonical(self.masks), *pending])
            if wider is not self._space:
                self._space = wider
                self._steppers.pop("design", None)
        return self._caught_up("design")

    def _caught_up(self, role: str) -> Stepper:
        # Taken out meanwhile, so that Ctrl-C cannot leave one that knows more than it is said to.
        kept = self._steppers.pop(role, None)
        stepper, told = kept or (self._start(role), 0)
        for mask, value in zip(self._masks[told:], self._values[told:], strict=True):
            stepper.observe(int(self._space.canonical(mask)), value)
        self._steppers[role] = stepper, len(self._masks)
        return stepper

    def _start(self, role: str) -> Stepper:
        part = getattr(self._method, role)
        if not isinstance(part, Model):
            return PluginStepper(part, self._space.n_factors, self._seed)
        compiled = part._design(self._space) if role == "design" else part._estimator(self._space)
        return compiled.start(self._seed)

    def _allowed_member(self, representative: int) -> int:
        allowed = self._space.allowed
        if allowed is None or allowed[representative]:
            return representative
        return int(np.argmax(allowed & (self._space.representative == representative)))

    def _play(self, measure: Callable[[int], float], budget: int) -> None:
        """Measure the anchors, then buy until the budget or the candidates run out."""
        budget = spendable(self._method, self._space, budget)
        for anchor in (0, self._space.size - 1):
            self.observe(anchor, measure(anchor))
        while budget and (proposal := self.propose()):
            self.observe(proposal[0], measure(proposal[0]))
            budget -= 1

    def _check_room(self, count: int) -> None:
        if count > (most := self._method._max_measurements):
            raise ValueError(f"one fit takes at most {most:,} measurements, not {count:,}")


def spendable(method: Method, space: Space, budget: int) -> int:
    """Return how much of a budget the cube can take."""
    usable = min(as_integer(budget, "a budget"), space.count_purchasable())
    if usable > (most := method._max_measurements - 2):
        raise ValueError(f"a budget may be at most {most:,}, got {budget:,}")
    return usable


@dataclass(frozen=True, eq=False)
class Run:
    """A finished episode."""

    table: Floats
    """The estimate of every mask; measured ones hold their measurement."""
    masks: Masks
    """What was measured, in order, the two anchors first."""
    values: Floats

    @property
    def bought(self) -> int:
        """How much of the budget was spent."""
        return len(self.masks) - 2


def explore(
    measure: Callable[[int], float],
    n_factors: int,
    budget: int,
    method: Any = DEFAULT,
    bounds: Bounds = None,
    rng: Seed = 0,
    *,
    rules: Iterable[Rule] = (),
) -> Run:
    """Measure all off, all on and up to ``budget`` other masks, then estimate the whole table.

    ``measure`` takes a mask as an integer. Nothing is clipped unless ``bounds`` is given.

    >>> run = explore(lambda mask: mask.bit_count(), 4, budget=4, method="ridge-main")
    >>> run.masks, round(float(run.table[0b0111]), 2)
    (array([ 0, 15,  3,  5,  6,  8]), 3.0)
    """
    if not callable(measure):
        raise ValueError(f"measure must be a function of a mask, got {type(measure).__name__}")
    explorer = Explorer(n_factors, method, rules=rules, bounds=bounds, rng=rng)
    explorer._play(measure, budget)
    return Run(explorer.predict(), explorer.masks, explorer.values)
