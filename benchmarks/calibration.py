"""How often the claims of an analysis hold, on simulated experiments whose truth is known.

    python -m benchmarks.calibration [--trials N] [--method NAME] [--details]

prints the table in docs/evidence.md, and fails if a claim does not hold. Each trial draws a new
truth for one design and one kind of response, and analyses it, then pure noise on the same runs.
"""

import argparse
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.linalg import hadamard

from wwblab.studies import Analysis, Range, Study
from wwblab.studies.analysis import analysis_of
from wwblab.studies.factors import as_factors
from wwblab.studies.schema import Block, Response, Schema
from wwblab.studies.space import NamedSpace

RESPONSES = ("Gaussian", "heavy-tailed", "rounded", "pass/fail")
ITEMS = 50  # A rounded response is an accuracy on this many items.
LEAST_CASES = 20  # With fewer, a kind of design or response counts only in the total.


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


def analysed(layout: Layout, runs: np.ndarray, values: np.ndarray, method: str) -> Analysis:
    rows = np.arange(len(runs))
    seeds = Block("seed", tuple("abcd"), rows * layout.seeds // len(runs))
    schema = Schema(
        NamedSpace.of(as_factors(factors_of(layout))),
        runs,
        (Response("y", np.where(failing(layout, runs), np.nan, values + 0.2 * seeds.codes)),),
        np.where(failing(layout, runs), "failed", "done"),
        rows + 1,
        "simulated",
        blocks=(seeds,) if layout.seeds > 1 else (),
        planned=True,
    )
    return analysis_of(schema, method)


def is_precise(analysis: Analysis, truth: Truth) -> bool:
    """Tell whether effects in each background are within the stated share of their size."""
    table = analysis.conditional_effects()
    low, high = (table[analysis.factors].to_numpy() for _ in range(2))
    changing = np.equal.outer(table["factor"].to_numpy(), analysis.factors)
    low[changing], high[changing] = table["from"], table["to"]
    effects = truth.means(high.astype(float)) - truth.means(low.astype(float))
    misses = table["estimate"].to_numpy() - effects
    return bool(np.linalg.norm(misses) <= analysis.precision * np.linalg.norm(effects))


def trial(
    layout: Layout, response: str, method: str, rng: np.random.Generator, slipped: bool
) -> Iterator[tuple[str, bool]]:
    """Yield each claim that the analyses of one truth make, and whether its event happened."""
    truth = Truth.draw(layout.levels, rng)
    runs, values = layout.play(layout, lambda runs: truth.measure(runs, response, rng), rng, method)
    found = analysed(layout, runs, values, method)
    names = list(factors_of(layout))
    if list(found.level_effects) == names:
        levels = [[row.level for row in rows] for rows in found.level_effects.values()]
        for factor, effect in enumerate(found.main_effects.values()):
            size = truth.main_effect(factor, levels)
            yield "interval", effect.low - 1e-12 <= size <= effect.high + 1e-12
        random = [np.transpose([rng.choice(own, 2000) for own in levels]) for _ in range(2)]
        for name, share in zip(names, truth.shares(*random), strict=True):
            _, low, high = found.importance[name]
            yield "importance", low - 0.01 <= share <= high + 0.01
    top = np.array([list(row.setting.values()) for row in found.top])
    # The analysis averages over the seeds, of which the second adds 0.2.
    for row, mean in zip(found.top[:3], truth.means(top) + 0.1 * (layout.seeds - 1), strict=False):
        yield "top", row.low <= mean <= row.high
    if layout.fails:
        yield "failing", bool(failing(layout, top).any())
    for name in found.inactive:
        yield "inactive", bool(truth.steps[int(name[1:])].any())
    if found.precision and not found.more_runs_needed:
        yield "precision", is_precise(found, truth)
    yield "false outlier", bool(found.outliers)
    if slipped and response != "pass/fail":
        row, wrong = rng.choice(np.flatnonzero(~failing(layout, runs))), values + 1
        wrong[row] *= 10
        found = analysed(layout, runs, wrong, method)
        named = [outlier.row for outlier in found.outliers] == [row + 1]
        yield "outlier", named and found.best_predicted.value < (wrong[row] + 2) / 2
        return
    flat = layout.play(layout, lambda runs: truth.flat().measure(runs, response, rng), rng, method)
    found = analysed(layout, *flat, method)
    yield "reversal", any(reversal.beyond_noise for reversal in found.reversals)
    if found.method != "complete factorial":
        yield "settled on noise", not found.more_runs_needed


def hidden_factors(method: str, rng: np.random.Generator) -> Iterator[tuple[str, bool]]:
    """Yield whether factors that act only together are called inactive, at 24 factors."""
    layout = Layout("irregular", "", [2] * 24, scattered(rng.choice([32, 48, 100])))
    order = rng.choice([3, 4])
    runs, values = layout.play(
        layout, lambda x: 4.0 * x[:, 0] + 4 * (x[:, 1:order].sum(1) % 2), rng, method
    )
    found = analysed(layout, runs, values + rng.normal(0, 0.1, len(runs)), method)
    yield "hidden", bool({"x1", "x2"} & set(found.inactive))


# Each claim's event, and the least and the most that its rate may be.
CLAIMS = {
    "interval": ("A 95% interval covers the main effect", 0.92, 0.98),
    "importance": ("A 95% interval covers the importance, to a point", 0.92, 1),
    "top": ("A 95% interval covers the mean of a top-three setting", 0.92, 1),
    "failing": ("A top setting is one that fails", 0, 0),
    "reversal": ("Pure noise shows a reversal `beyond_noise`", 0, 0.10),
    "inactive": ("A factor called inactive has an effect", 0, 0.10),
    "hidden": ("Factors that act only together are called inactive", 0, 0),
    "precision": ('"No more runs are needed" states a true precision', 0.90, 1),
    "settled on noise": ('Pure noise gets "No more runs are needed"', 0, 0.01),
    "outlier": ("A slipped decimal point is named, and is not the best predicted", 0.95, 1),
    "false outlier": ("A clean analysis names an outlier", 0, 0.05),
}

Events = dict[tuple[str, str], list[bool]]


def simulate(trials: int, method: str, layouts: Iterable[Layout] = LAYOUTS) -> Events:
    """Return each claim's events: in all, and by kind of design, design and response."""
    events: Events = defaultdict(list)
    cases = (
        (layout, response, number)
        for layout, response in product(layouts, RESPONSES)
        for number in range(math.ceil(trials * layout.share))
    )
    for layout, response, number in cases:
        rng = np.random.default_rng([*layout.name.encode(), RESPONSES.index(response), number])
        for claim, happened in trial(layout, response, method, rng, slipped=number % 4 == 1):
            for group in ("all", layout.kind, layout.name, response, f"{layout.name}, {response}"):
                events[claim, group].append(happened)
    for number in range(math.ceil(trials / 2)):
        for claim, happened in hidden_factors(method, np.random.default_rng(number)):
            events[claim, "all"].append(happened)
            events[claim, "irregular"].append(happened)
    return events


def holds(claim: str, events: list[bool]) -> bool:
    return not events or CLAIMS[claim][1] <= np.mean(events) <= CLAIMS[claim][2]


def rate(events: list[bool]) -> str:
    return f"{np.mean(events):.1%}" if events else "none"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=24, help="for each design and response")
    parser.add_argument("--method", default="structured")
    parser.add_argument("--details", action="store_true", help="also print every design's rates")
    options = parser.parse_args()
    events = simulate(options.trials, options.method)
    groups = [*dict.fromkeys(layout.kind for layout in LAYOUTS), *RESPONSES]
    print(
        "| How often | Must be | In all | Cases | Range over kinds of design and response | Holds |"
    )
    print("| --- | --- | ---: | ---: | --- | --- |")
    failed = False
    for claim, (event, least, most) in CLAIMS.items():
        parts = sorted(
            (events[claim, group] for group in groups if len(events[claim, group]) >= LEAST_CASES),
            key=np.mean,
        )
        good = bool(events[claim, "all"]) and holds(claim, events[claim, "all"])
        good &= all(holds(claim, own) for own in parts)
        failed |= not good
        span = f"{rate(parts[0])} to {rate(parts[-1])}" if parts else ""
        whole, bounds = events[claim, "all"], f"{least:.0%} to {most:.0%}" if most else "0%"
        row = event, bounds, rate(whole), f"{len(whole):,}", span, "yes" if good else "NO"
        print("|", " | ".join(row), "|")
    if options.details:
        print(f"\n{'':36}", *(f"{claim[:13]:>13}" for claim in CLAIMS))
        for group in dict.fromkeys(group for _, group in list(events)):
            cells = (f"{rate(events[c, group])} {len(events[c, group]):>5}" for c in CLAIMS)
            print(f"{group:36}", *(f"{cell:>13}" for cell in cells))
    sys.exit(failed)


if __name__ == "__main__":
    main()
