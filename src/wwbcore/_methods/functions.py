"""A function of ``Evidence`` as a design or an estimator. It works on places in a table."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from wwbcore._checks import (
    MAX_FACTORS,
    Floats,
    Masks,
    Runs,
    as_array,
    as_table_array,
    as_values,
    name_of,
)
from wwbcore._contract.episodes import Episodes, Outputs
from wwbcore._contract.evidence import PER_RUN, Evidence
from wwbcore._contract.fit import Fit, TableFit
from wwbcore._contract.protocols import Traits
from wwbcore._space.masks import as_masks

Plugin = TypeVar("Plugin")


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


@dataclass(frozen=True, eq=False)
class _Function:
    function: Callable[[Evidence], Any]

    @cached_property
    def traits(self) -> Traits:
        reads_budget = self._declared.reads_budget
        return Traits(
            reads_fit=False, reads_budget=reads_budget, max_cells=2**MAX_FACTORS, cost=1e-4
        )

    @cached_property
    def _declared(self) -> _Calling:
        function = self.function
        while isinstance(function, partial) and not hasattr(function, "_wwb_calling"):
            function = function.func
        of_its_call = getattr(type(function).__call__, "_wwb_calling", _Calling())
        return getattr(function, "_wwb_calling", of_its_call)

    def _ask(self, evidence: Evidence) -> Any:
        """Show the function copies of one episode's arrays."""
        axis = None if self._declared.batched else slice(None)
        arrays = {
            name: getattr(evidence, name) for name in (*PER_RUN, "pending_runs", "failed_runs")
        }
        shown = replace(evidence, **{n: a[axis].copy() for n, a in arrays.items() if a is not None})
        if not self._declared.batched:
            return self.function(shown)
        vars(shown)["candidates"] = evidence.candidates[None].copy()
        answers = self._per_episode(self.function(shown), 1)
        return tuple(part[0] for part in answers) if _has_stds(answers) else answers[0]

    def _ask_each(
        self,
        episodes: Episodes,
        seed: int,
        budget: int,
        seen: tuple[Masks, Floats, Masks],
        check: Callable[[Any, Masks], Any],
        left: int | None = None,
    ) -> Any:
        """Return ``check(answer, candidates)`` for each row of masks, values and candidates."""
        space, bounds, row = episodes.space, episodes.bounds, None
        masks, values, candidates = seen[0].copy(), seen[1], seen[2].copy()
        runs, none = space._at(masks), space._no_runs
        if self._declared.batched:
            none = np.empty((len(runs), *none.shape), none.dtype)
        every = Evidence(
            space, runs, values.copy(), none, none, seed, left, bounds, repeatable=episodes.noisy
        )
        vars(every)["candidates"] = candidates
        try:
            if self._declared.batched:
                return check(self._per_episode(self.function(every), len(runs)), seen[2])
            answers: list[Any] = []
            for row, choices in enumerate(seen[2]):
                # A view would lead to the other episodes' values.
                own = {"runs": runs[row], "values": values[row].copy(), "masks": masks[row]}
                evidence = object.__new__(Evidence)  # A frozen __init__ takes a third of a step.
                vars(evidence).update(vars(every), **own, candidates=candidates[row])
                answers.append(check(self.function(evidence), choices))
            return answers
        except Exception as error:
            error.add_note(episodes.describe(row, budget, seed))
            raise

    def _per_episode(self, answer: Any, count: int) -> Any:
        if _has_stds(answer) and np.ndim(answer[0]) > 1:
            return tuple(self._per_episode(part, count) for part in answer)
        answers = as_array(answer, f"the results of {name_of(self.function)}")
        if answers.shape[:1] != (count,):
            raise ValueError(
                f"{name_of(self.function)} is batched, so it must return one result for each of "
                f"{count} episodes, got shape {answers.shape}"
            )
        return answers


class FunctionEstimator(_Function):
    """Calls a function for a whole table, or for that and its standard deviations."""

    def estimate(self, evidence: Evidence, previous: Fit | None = None) -> TableFit:
        answer, shape = self._ask(evidence), (evidence.space.size,)
        table = self._checked(answer, shape)
        if not _has_stds(answer):
            return TableFit(evidence, table)
        return _UncertainTableFit(
            evidence, table, self._checked(answer[1], shape, "standard deviations")
        )

    def _takes(self, episodes: Episodes) -> bool:
        return True

    def _play(self, episodes: Episodes, orders: Masks, outputs: Outputs) -> None:
        def check(answer: Any, candidates: Masks) -> Floats:
            return self._checked(answer, (*candidates.shape[:-1], episodes.space.size))

        assert outputs.estimates is not None
        for s, seed in enumerate(episodes.seeds.tolist()):
            for b, budget in enumerate(episodes.budgets.tolist()):
                masks, values = episodes.measured(orders[s], budget)
                seen = episodes.canonical(masks), values, masks[:, :0]
                tables = self._ask_each(episodes, seed, budget, seen, check)
                outputs.estimates[b, s] = np.clip(tables, *episodes.bounds)

    def _checked(self, answer: Any, shape: tuple[int, ...], what: str = "predictions") -> Floats:
        name = f"the {what} of {name_of(self.function)}"
        table = as_values(as_table_array(answer[0] if _has_stds(answer) else answer, name), name)
        if table.shape != shape:
            each = "" if len(shape) == 1 else f" for each of {shape[0]} episodes"
            raise ValueError(f"{name} must be {shape[-1]} values{each}, got shape {table.shape}")
        return table.copy()


def _has_stds(answer: Any) -> bool:
    return isinstance(answer, tuple) and len(answer) == 2 and np.ndim(answer[0]) > 0


class _UncertainTableFit(TableFit):
    def __init__(self, evidence: Evidence, table: Floats, stds: Floats) -> None:
        if stds.min() < 0:
            raise ValueError(f"a standard deviation cannot be negative, got {stds.min():g}")
        self.evidence, self._table, self._stds = evidence, table, stds

    def stds_at(self, runs: Runs) -> Floats:
        return self._stds[self.space._index(runs)]


class FunctionDesign(_Function):
    """Calls a function for each purchase, for as long as there are candidates."""

    def propose(self, fit: Fit | None, evidence: Evidence, count: int) -> Runs:
        space, first = evidence.space, len(evidence.pending_runs)
        while len(evidence.pending_runs) < first + count and len(evidence.candidates):
            choices = evidence.candidates
            if evidence.repeatable:
                choices = np.union1d(choices, evidence._taken)
            choice = self._checked(space.size, self._ask(evidence), choices)
            evidence = replace(
                evidence,
                pending_runs=np.vstack([evidence.pending_runs, space.at(choice)]),
                budget=evidence.budget and evidence.budget - 1,
            )
        # A class's lowest run may be forbidden, so each is bought as one that is allowed.
        chosen = evidence.pending[first:]
        if evidence._cube:
            return space._at(evidence._cube.allowed_masks(chosen.tolist()))
        members, classes = space._listed
        return evidence._holding(members[np.searchsorted(classes, chosen)])

    def _takes(self, episodes: Episodes) -> bool:
        return episodes.anchored and episodes.budgets[-1] <= episodes.cube.purchasable

    def _buy(self, episodes: Episodes) -> Masks | None:
        """Advance all episodes of a seed together, so that a batched function is called once."""
        orders, cube = episodes.blank_orders(), episodes.cube
        budget, check = orders.shape[2], partial(self._checked, cube.size)
        still_open = np.flatnonzero(cube.open_masks(cube.canonical(episodes.anchors)))
        for seed, bought in zip(episodes.seeds.tolist(), orders, strict=True):
            candidates = np.tile(still_open, (len(bought), 1))
            for n in range(budget):
                masks, values = episodes.measured(bought, n)
                seen = cube.canonical(masks), values, candidates
                left = budget - n if self._declared.reads_budget else None
                try:
                    bought[:, n] = self._ask_each(episodes, seed, budget, seen, check, left)
                except ValueError:
                    if episodes.noisy:  # it may have chosen a repeat, which the loop can measure
                        return None
                    raise
                candidates = candidates[candidates != bought[:, n, None]].reshape(len(bought), -1)
        return orders

    def _checked(self, size: int, choice: Any, candidates: Masks) -> Any:
        """Check one choice among candidates, which ascend, or one for each row of them."""
        # The full check takes longer than most designs do.
        plain = type(choice) in (int, np.int64) and candidates.ndim == 1
        if plain and candidates.data[bisect_right(candidates.data, int(choice)) - 1] == choice:
            return choice
        name = name_of(self.function)
        try:
            masks = as_masks(choice, (size - 1).bit_length())
        except ValueError as error:
            raise ValueError(f"the design {name} must return a mask: {error}") from None
        fits = masks.shape == candidates.shape[:-1]
        if not fits or (stray := masks[~(candidates == masks[..., None]).any(axis=-1)]).size:
            got = stray[0] if fits else masks
            raise ValueError(f"the design {name} must return one of evidence.candidates, got {got}")
        return masks
