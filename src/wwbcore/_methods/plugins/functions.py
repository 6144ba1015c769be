"""What a function of ``Evidence`` may declare, and how it is called."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

from wwbcore._checks import MAX_FACTORS, as_array
from wwbcore._methods.evidence import Evidence, late_evidence
from wwbcore._methods.interpreted import Interpreted
from wwbcore._methods.protocols import Traits
from wwbcore._space.space import Space

Plugin = TypeVar("Plugin")

PLUGIN_TRAITS = Traits(seeded=True, max_cells=2**MAX_FACTORS, cost=1e-4)
_PER_RUN = ("blocks", "counts", "variances")


class _Calling(NamedTuple):
    batched: bool = False
    reads_budget: bool = False


def declare(*, batched: bool = False, reads_budget: bool = False) -> Callable[[Plugin], Plugin]:
    """Return a decorator that says how a function of ``Evidence``, or its class, is to be called.

    Parameters
    ----------
    batched : bool
        It takes many episodes at once. Every array of the evidence, and the result, has a leading
        axis with one entry for each. The episodes share a seed and a number of measurements.
    reads_budget : bool
        The design reads ``Evidence.budget``, so a sweep plays it anew for each budget.

    Examples
    --------
    >>> import numpy as np
    >>> @declare(batched=True)
    ... def mean_fill(evidence):
    ...     return evidence.values.mean(axis=1, keepdims=True) + np.zeros(2**evidence.n_factors)
    >>> check_method(Method("random", mean_fill))
    """

    def decorate(plugin: Plugin) -> Plugin:
        try:
            plugin._wwb_calling = _Calling(bool(batched), bool(reads_budget))  # type: ignore[attr-defined]
        except AttributeError:
            raise ValueError(
                f"declare takes a function or a class, not {type(plugin).__name__}"
            ) from None
        return plugin

    return decorate


def name_of(plugin: object) -> str:
    return getattr(plugin, "__name__", type(plugin).__name__)


@dataclass(frozen=True, eq=False)
class UserFunction(Interpreted):
    function: Callable[[Evidence], Any]

    @property
    def _declared(self) -> _Calling:
        function = self.function
        while isinstance(function, partial) and not hasattr(function, "_wwb_calling"):
            function = function.func
        of_its_call = getattr(type(function).__call__, "_wwb_calling", _Calling())
        return getattr(function, "_wwb_calling", of_its_call)

    def _ask(self, space: Space, seed: int, budget: int | None, **arrays: Any) -> Any:
        """Show the function copies of one episode's arrays."""
        if self._declared.batched:
            arrays = {name: array[None] for name, array in arrays.items()}
        copies = {name: array.copy() for name, array in arrays.items()}
        answer = self.function(late_evidence(space, seed, budget=budget, **copies))
        return self._per_episode(answer, 1)[0] if self._declared.batched else answer

    def _per_episode(self, answer: Any, count: int) -> Any:
        answers = as_array(answer, f"the results of {name_of(self.function)}")
        if answers.shape[:1] != (count,):
            raise ValueError(
                f"{name_of(self.function)} is batched, so it must return one result for each of "
                f"{count} episodes, got shape {answers.shape}"
            )
        return answers


def measurements_of(evidence: Evidence) -> dict[str, Any]:
    arrays = {name: getattr(evidence, name) for name in ("masks", "values", *_PER_RUN)}
    return {name: array for name, array in arrays.items() if array is not None}
