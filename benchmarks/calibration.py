"""How often the claims of an analysis hold, on simulated experiments whose truth is known.

    python -m benchmarks.calibration [--trials N] [--method NAME] [--details]

prints the table in docs/evidence.md, and fails if a claim does not hold. Each trial draws a new
truth for one design and one kind of response, and analyses it, then pure noise on the same runs.
"""

import argparse
import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from benchmarks.simulated import (
    LAYOUTS,
    RESPONSES,
    Layout,
    Truth,
    factors_of,
    failing,
    scattered,
)
from wwblab.studies import Analysis
from wwblab.studies.analysis import analysis_of
from wwblab.studies.factors import as_factors
from wwblab.studies.schema import Block, Response, Schema
from wwblab.studies.space import NamedSpace

LEAST_CASES = 20  # With fewer, a kind of design or response counts only in the total.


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
