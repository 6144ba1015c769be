"""Simulated experiments: truths that are known, and the layouts of their runs."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.linalg import hadamard

from wwblab.studies import Range, Study
from wwblab.studies.factors import as_factors
from wwblab.studies.space import NamedSpace

RESPONSES = ("Gaussian", "heavy-tailed", "rounded", "pass/fail")
ITEMS = 50  # A rounded response is an accuracy on this many items.


@dataclass(frozen=True)
class Truth:
    """Main effects and two pairs on some of the factors, scaled to lie within 0.1 to 0.9.

    A range runs from 0 to 2, along the parabola through three steps.
    """

    steps: list[np.ndarray]
    pairs: dict[tuple[int, int], float]
    noise: float

    @classmethod
    def draw(cls, levels: list[int], rng: np.random.Generator) -> "Truth":
        active = rng.permutation(len(levels))[: min(len(levels) - 1, 3 + len(levels) // 8)]
        steps = [np.zeros(count) for count in levels]
        for factor in active:
            shape = rng.permutation(np.linspace(-1, 1, levels[factor]))
            steps[factor] = shape * np.exp(rng.uniform(np.log(0.15), 0))
        candidates = list(combinations(sorted(active.tolist()), 2))
        chosen = rng.permutation(len(candidates))[: rng.integers(3)]
        pairs = {candidates[k]: rng.normal(0, 0.3) for k in chosen}
        scale = 0.4 / (sum(step.max() for step in steps) + sum(map(abs, pairs.values())))
        return cls(
            [step * scale for step in steps],
            {pair: size * scale for pair, size in pairs.items()},
            float(np.exp(rng.uniform(np.log(0.005), np.log(0.15)))),
        )

    def means(self, runs: np.ndarray) -> np.ndarray:
        signs = 2 * runs / [len(step) - 1 for step in self.steps] - 1
        values = 0.5 + sum(map(self.along, self.steps, runs.T))
        return values + sum(size * signs[:, i] * signs[:, j] for (i, j), size in self.pairs.items())

    @staticmethod
    def along(step: np.ndarray, entries: np.ndarray) -> np.ndarray:
        if len(step) == 3 and step.any():
            return np.polyval(np.polyfit(range(3), step, 2), entries)
        return step[entries.astype(int)]

    def main_effect(self, factor: int, levels: list[list[float]]) -> float:
        """Go from a factor's first level to its last, among the ``levels`` that have a value."""
        runs = np.tile([np.mean(own) for own in levels], (2, 1))
        runs[:, factor] = levels[factor][0], levels[factor][-1]
        return float(np.diff(self.means(runs))[0])

    def shares(self, runs: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return each factor's importance, from what it changes between random runs."""
        sizes = []
        for own in np.eye(runs.shape[1], dtype=bool):
            changes = self.means(np.where(own, others, runs)) - self.means(runs)
            sizes.append(abs(changes)[(runs != others)[:, own].ravel()].mean())
        return np.array(sizes) / sum(sizes)

    def measure(self, runs: np.ndarray, response: str, rng: np.random.Generator) -> np.ndarray:
        means = self.means(runs)
        if response == "Gaussian":
            return means + self.noise * rng.normal(size=len(runs))
        if response == "heavy-tailed":
            return means + self.noise * rng.standard_t(3, size=len(runs)) / 3**0.5
        items = ITEMS if response == "rounded" else 1
        return rng.binomial(items, means) / items

    def flat(self) -> "Truth":
        return Truth([0 * step for step in self.steps], {}, self.noise)


class Layout(NamedTuple):
    """A design: its levels, and how to get runs and values from a way to measure."""

    kind: str
    name: str
    levels: list[int]
    play: Callable[..., tuple[np.ndarray, np.ndarray]]
    seeds: int = 1
    share: float = 1
    """Its part of the trials: a wide design costs more, and gives more intervals."""
    ranges: int = 0
    """How many of its first factors are ranges."""
    fails: bool = False
    """Whether every run fails that has the last level of the last factor."""


def grid(levels: list[int]) -> np.ndarray:
    return np.array(list(product(*map(range, levels))))


def fixed(runs: np.ndarray) -> Callable:
    return lambda layout, measure, rng, method: (runs, measure(runs))


def scattered(count: int) -> Callable:
    def play(layout, measure, rng, method):
        runs = NamedSpace.of(as_factors(factors_of(layout))).core.sample(count, rng)
        return runs, measure(runs)

    return play


def bought(batches: int, size: int, goal: str = "effects") -> Callable:
    def play(layout, measure, rng, method):
        study = Study(factors_of(layout), method=method, goal=goal, seed=rng.integers(2**31))
        runs, values = [], []
        for _ in range(batches):
            for run in study.ask(size):
                runs.append(list(run.values()))
                values.append(measure(np.array(runs[-1:]))[0])
                if failing(layout, np.array(runs[-1])):
                    study.tell_crashed(run)
                else:
                    study.tell(run, values[-1])
        return np.array(runs), np.array(values)

    return play


def factors_of(layout: Layout) -> dict:
    kinds = [Range(0, 2)] * layout.ranges + [range(n) for n in layout.levels[layout.ranges :]]
    return {f"x{i}": kind for i, kind in enumerate(kinds)}


def failing(layout: Layout, runs: np.ndarray) -> np.ndarray:
    return layout.fails & (runs[..., -1] == layout.levels[-1] - 1)


def composite(factors: int, centres: int) -> np.ndarray:
    """A rotatable central composite design, whose axial points are the ends of the ranges."""
    corners, axial = (2 * grid([2] * factors) - 1) / 2 ** (factors / 4), np.eye(factors)
    return 1 + np.vstack([corners, axial, -axial, np.zeros((centres, factors))])


def folded(factors: int, half: int) -> np.ndarray:
    """A fraction whose main effects are clear of pairs: a Hadamard matrix and its negative."""
    signs = hadamard(half)[:, :factors]
    return (np.vstack([signs, -signs]) + 1) // 2


HALF = grid([2] * 5)[grid([2] * 5).sum(axis=1) % 2 == 1]
LAYOUTS = [
    Layout("complete", "4 factors", [2] * 4, fixed(grid([2] * 4))),
    Layout("complete", "6 factors", [2] * 6, fixed(grid([2] * 6))),
    Layout(
        "complete", "3x3x2x2, 2 seeds", [3, 3, 2, 2], fixed(np.tile(grid([3, 3, 2, 2]), (2, 1))), 2
    ),
    Layout("fractional", "5 factors, 16 runs", [2] * 5, fixed(HALF)),
    Layout("fractional", "12 factors, 32 runs", [2] * 12, fixed(folded(12, 16)), share=0.4),
    Layout("irregular", "4 factors, 15 runs", [2] * 4, scattered(15)),
    Layout("irregular", "8 mixed, 40 runs", [4, 3, 3] + [2] * 5, scattered(40)),
    Layout("irregular", "40 factors, 100 runs", [2] * 40, scattered(100), share=0.2),
    Layout("irregular", "7 factors, 9 runs", [2] * 7, scattered(9)),
    Layout("irregular", "24 factors, 20 runs", [2] * 24, scattered(20), share=0.2),
    Layout("adaptive", "6 factors, 24 runs", [2] * 6, bought(4, 6)),
    Layout("adaptive", "12 factors, 40 runs", [2] * 12, bought(4, 10), share=0.4),
    Layout("ranges", "central composite", [3] * 3, fixed(composite(3, 6)), ranges=3, share=0.5),
    Layout("ranges", "3 ranges of 5, 40 runs", [3, 3, 3, 2, 2], scattered(40), ranges=3),
    Layout(
        "failures", "a grid, a level fails", [2, 2, 3, 4], fixed(grid([2, 2, 3, 4])), fails=True
    ),
    Layout(
        "failures", "6 mixed, 48 runs", [2, 2, 2, 3, 3, 4], scattered(48), fails=True, share=0.5
    ),
    Layout("search", "7 mixed, 32 runs", [4, 3, 3] + [2] * 4, bought(8, 4, "best"), share=0.5),
    Layout(
        "search",
        "2 ranges of 5, 32 runs, failures",
        [3, 3, 2, 2, 4],
        bought(8, 4, "best"),
        share=0.5,
        ranges=2,
        fails=True,
    ),
]
