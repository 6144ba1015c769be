"""Plays one method's batch of episodes: by the speed-ups that its parts offer, or in the loop."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwbcore._checks import Flags, Floats, Masks
from wwbcore._contract.episodes import NO_MASK, Episodes, Outputs
from wwbcore._contract.evidence import Goal
from wwbcore._contract.fit import Fit
from wwbcore._contract.protocols import traits_of
from wwbcore._designs.orders import Order
from wwbcore._loop.explorer import Explorer
from wwbcore._loop.noise import Noise
from wwbcore._loop.notation import Notation
from wwbcore._loop.truth import Truth, value_of
from wwbcore._methods.registry import Method
from wwbcore._models.compiled import Compiled
from wwbcore._tables.scores import BEST_RUN_ROW

INTERVAL_SCORES = ("coverage", "interval_width", "interval_score")
_PART_CELLS = 2**20  # estimates are made and scored this many at a time
_INTERVAL_RUNS = 500
_UNSEEN = 2**32  # the number of a repeat that no method buys


class _Part(NamedTuple):
    """Some episodes of a batch, as one seed on a clean table for each."""

    episodes: Episodes
    rows: Masks
    """Each one's table in the batch."""
    noise: Noise | None


@dataclass(frozen=True, eq=False)
class Player:
    """One method, under the conditions of a sweep."""

    method: Method
    truth: Truth
    goal: Goal
    batch: int
    noise: float
    intervals: float | None

    @property
    def searches(self) -> bool:
        return self.goal != "effects" and not isinstance(self.method._design, Order)

    @property
    def seeded(self) -> bool:
        """Whether the seed can change what the method does. A search draws its candidates."""
        return self.method.seeded or self.searches

    def play(self, episodes: Episodes, scores: Floats, keep: bool) -> NDArray[Any] | None:
        """Fill the scores. Return the purchases, unless they were neither wanted nor needed."""
        shared, estimator = self._shared_orders(episodes), self.method._estimator
        plain = episodes.anchored and self.goal == "effects" and not (self.noise or self.intervals)
        if plain and isinstance(estimator, Compiled) and self._offers(estimator, episodes):
            if shared is not None:
                estimator._play(episodes, shared, Outputs(scores))
                return shared
            if self.method._compiled and self._buys(episodes):
                kept = episodes.blank_orders() if keep else None
                estimator._play(episodes, None, Outputs(scores, purchases=kept))
                return kept
        purchases = self.truth.blank_purchases(*scores.shape[2:], episodes.budgets[-1])
        for seeds, rows, part in self._parts(episodes):
            found, bought = self._play_part(part, None if shared is None else shared[seeds][:1])
            scores[:, :, seeds, rows] = found.reshape(scores[:, :, seeds, rows].shape)
            place = purchases[seeds, rows]
            place[:] = bought.reshape(place.shape) if shared is None else shared[seeds]
        return purchases

    def _offers(self, part: Any, episodes: Episodes) -> bool:
        fits = len(episodes.anchors) + episodes.budgets[-1] <= episodes.tables.shape[1]
        listed = not self.truth.functions
        return listed and fits and hasattr(part, "_takes") and part._takes(episodes)

    def _buys(self, episodes: Episodes) -> bool:
        design = self.method._design
        unchanged = isinstance(design, Order) or (self.goal == "effects" and self.batch == 1)
        return unchanged and self._offers(design, episodes)

    def _bought(self, episodes: Episodes) -> Masks | None:
        design: Any = self.method._design
        return design._buy(episodes) if self._buys(episodes) else None

    def _shared_orders(self, episodes: Episodes) -> Masks | None:
        """Return the purchases as (seeds, 1, last budget), if they are the same on every table."""
        method, design = self.method, self.method._design
        if method.traits.reads_values or self.searches or self.truth.functions:
            return None
        # A design that reads another's fit is as seeded as that is.
        seeded = method.seeded if method._guide is method._estimator else traits_of(design).seeded
        seeds = episodes.seeds[: None if seeded else 1]
        blank = replace(episodes, tables=np.zeros((1, episodes.space.size)), seeds=seeds)
        if (orders := self._bought(blank)) is None:
            orders = blank.blank_orders()
            for order, seed in zip(orders, seeds.tolist(), strict=True):
                explorer = self._explorer(blank, seed, lambda run: 0.0)
                with _noted(episodes.describe(None, orders.shape[2], seed)):
                    self._spend(explorer, lambda run: 0.0, orders.shape[2])
                masks = explorer.masks[len(blank.anchors) :]
                order[0, : len(masks)] = masks
        return orders if seeded else np.repeat(orders, len(episodes.seeds), axis=0)

    def _parts(self, episodes: Episodes) -> Iterator[tuple[slice, slice, _Part]]:
        """Cut a batch by seeds and tables. Where only the noise has a seed, seeds go together."""
        count, cells = episodes.tables.shape
        step = max(1, _PART_CELLS // cells // len(episodes.budgets))
        together = 1 if self.seeded else max(1, step // count)
        for s, t in product(range(0, len(episodes.seeds), together), range(0, count, step)):
            own_seeds, tables = episodes.seeds[s : s + together], episodes.tables[t : t + step]
            rows = np.tile(np.arange(t, t + len(tables)), len(own_seeds))
            seeds = np.repeat(own_seeds, len(tables))

            def describe(row: int | None, budget: int, seed: int, of: Any = (rows, seeds)) -> str:
                table, seed = (None, seed) if row is None else (of[0][row], of[1][row])
                return episodes.describe(table, budget, seed)

            tables = episodes.tables[rows] if len(own_seeds) > 1 else tables
            own = replace(episodes, tables=tables, seeds=own_seeds[:1], describe=describe)
            allowed = self.truth.scorer.allowed
            noise = Noise(tables, allowed, self.noise, seeds) if self.noise else None
            yield slice(s, s + together), slice(t, t + step), _Part(own, rows, noise)

    def _play_part(self, part: _Part, orders: Masks | None) -> tuple[Floats, NDArray[Any]]:
        """Return the scores as (scores, budgets, episodes), and each episode's purchases."""
        episodes = part.episodes
        estimator: Any = self.method._estimator
        shown = episodes
        if part.noise:
            shown = replace(episodes, tables=part.noise.measurements(), noisy=True)
        at_once = self._offers(estimator, shown) and not self.intervals
        if orders is not None:  # a speed-up would find one value in every repeat of a run
            masks = episodes.canonical(episodes.measured(orders[0], orders.shape[2])[0][0])
            at_once &= len(set(masks)) == len(masks)
        estimates = np.empty((len(episodes.budgets), 1, *episodes.tables.shape))
        if orders is None and at_once and self.method._compiled and self._buys(shown):
            orders = shown.blank_orders()
            estimator._play(shown, None, Outputs(None, estimates, orders))
        elif (orders := self._bought(shown) if orders is None else orders) is not None and at_once:
            estimator._play(shown, orders, Outputs(None, estimates))
        else:
            played = [self._episode(part, row, orders) for row in range(len(part.rows))]
            return np.stack([each[0] for each in played], axis=2), np.array([p[1] for p in played])
        scores = [
            self._scores(episodes, episodes.tables, own[0], orders[0, :, :budget])
            for own, budget in zip(estimates, episodes.budgets, strict=True)
        ]
        return np.stack(scores, axis=1), orders[0]

    def _episode(self, part: _Part, row: int, orders: Masks | None) -> tuple[Floats, NDArray[Any]]:
        """Play one episode in the loop. With ``orders``, its purchases are already known."""
        episodes, truth = part.episodes, self.truth
        space, table, seed = episodes.space, episodes.tables[row], episodes.seeds.item(0)
        notation, first = Notation(space, episodes.anchored), len(episodes.anchors)
        function = truth.functions[part.rows[row]] if truth.functions else None
        repeats, clean_values = Counter[int](), list[float]()

        def measure(run: Any) -> float:
            if function:  # with no cells to go by, noise follows the number of the measurement
                value, place = value_of(function, run), len(clean_values) % len(table)
            else:
                place = run if episodes.anchored else int(space._index(np.array(run)))
                value = table.item(place)
            clean_values.append(value)
            repeats[place] += 1
            return value + (part.noise.error(repeats[place] - 1, row, place) if part.noise else 0)

        explorer, scores, spent = self._explorer(episodes, seed, measure), [], 0
        for budget in episodes.budgets.tolist():
            with _noted(episodes.describe(row, budget, seed)):
                if orders is None:
                    self._spend(explorer, measure, budget - spent)
                else:
                    masks = orders[0, row % orders.shape[1], spent:budget]
                    for run in notation.write(space._at(masks[masks != NO_MASK])):
                        explorer.observe(run, measure(run))
                scores.append(self._fit_scores(part, row, explorer.fit(), clean_values))
            spent = budget
        purchases, bought = truth.blank_purchases(spent), explorer.runs[first:]
        purchases[: len(bought)] = bought if function else space._index(bought)
        return np.stack(scores, axis=1), purchases

    def _explorer(self, episodes: Episodes, seed: int, measure: Callable[[Any], float]) -> Explorer:
        notation = Notation(episodes.space, as_masks=episodes.anchored)
        explorer = Explorer(notation, self.method, bounds=episodes.bounds, rng=seed, goal=self.goal)
        explorer._repeatable = self.noise > 0
        explorer._play(measure, 0, episodes.anchored)
        return explorer

    def _spend(self, explorer: Explorer, measure: Callable[[Any], float], budget: int) -> None:
        wanted = len(explorer.values) + budget
        explorer._play(measure, budget, batch=self.batch)
        short = len(explorer.values) < wanted and not isinstance(self.method._design, Order)
        if short and len(explorer._evidence().sample(1)):
            raise ValueError("the design proposed nothing, though there were runs left to buy")

    def _fit_scores(self, part: _Part, row: int, fit: Fit, clean_values: list[float]) -> Floats:
        episodes, truth = part.episodes, self.truth
        table, panel = episodes.tables[row : row + 1], truth.scorer.panel
        if panel:
            estimates = fit.means_at(panel.runs).clip(*episodes.bounds)[None]
            known = fit.evidence._measured(panel.runs)
            scores = self._signed_scores(table, estimates, known[None])[:, 0]
            best_run = max(truth.sign * value for value in clean_values)
            scores[BEST_RUN_ROW] = max(truth.bests[part.rows[row]] - best_run, 0)
        else:
            estimates = fit._mean_table().clip(*episodes.bounds)[None]
            scores = self._scores(episodes, table, estimates, fit.masks[None])[:, 0]
            known = np.isin(episodes.canonical(np.arange(table.size)), fit.evidence.masks)
        if self.intervals is None:
            return scores
        return np.append(scores, self._interval_scores(part, row, fit, known, self.intervals))

    def _scores(
        self, episodes: Episodes, truth: Floats, estimates: Floats, bought: Masks
    ) -> Floats:
        """Score tables, which may be overwritten. One row of ``bought`` may serve them all."""
        # An order that ended early is padded with NO_MASK, which marks the spare last column.
        flags = np.zeros((len(truth), truth.shape[1] + 1), bool)
        flags.ravel()[np.arange(0, flags.size, flags.shape[1])[:, None] + bought] = True
        flags[:, episodes.anchors] = True
        measured = np.ascontiguousarray(flags[:, :-1])
        if episodes.space.rules:
            if not self.noise:
                rows, masks = np.nonzero(measured)
                estimates[rows, episodes.space._representative[masks]] = truth[measured]
            estimates = estimates.take(episodes.space._representative, axis=1)
        return self._signed_scores(truth, estimates, measured, episodes.threads)

    def _signed_scores(
        self, truth: Floats, estimates: Floats, measured: Flags, threads: int = 1
    ) -> Floats:
        if self.goal == "min":
            truth, estimates = -truth, -estimates
        estimates = np.ascontiguousarray(estimates, float)
        return self.truth.scorer(truth, estimates, measured, self.noise > 0, threads)

    def _interval_scores(self, part: _Part, row: int, fit: Fit, known: Flags, level: float) -> Any:
        """Judge the intervals for a new measurement, at the runs where that is not known."""
        episodes, scorer = part.episodes, self.truth.scorer
        places = np.flatnonzero(scorer.allowed & (~known | (self.noise > 0)))
        if not (fit.uncertain and len(places)):
            return [np.nan] * len(INTERVAL_SCORES)
        places = np.random.default_rng(0).permutation(places)[:_INTERVAL_RUNS]
        runs = scorer.panel.runs[places] if scorer.panel else episodes.space._at(places)
        _, low, high = fit.predict(places if episodes.anchored else runs, level)
        values = episodes.tables[row, places]
        if part.noise:  # intervals end at the bounds, which a noisy value may pass
            values = (values + part.noise.error(_UNSEEN, row, places)).clip(*episodes.bounds)
        misses = np.maximum(low - values, 0) + np.maximum(values - high, 0)
        width = np.mean(high - low)
        # Gneiting and Raftery's interval score, which is least for the true quantiles.
        return np.mean(misses == 0), width, width + 2 / (1 - level) * misses.mean()


@contextmanager
def _noted(note: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(note)
        raise
