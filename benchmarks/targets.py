"""Print every speed target beside what this machine reaches: ``python -m benchmarks.targets``.

Its classes track the same calls in asv.
"""

import argparse
import math
import runpy
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import wwbcore

from . import peak
from ._case import _Case
from .baselines import gp, ridge, tables
from .table import TIMES, duration, markdown, processor, ratio

Call = Callable[[], object]
CELLS = 2**23  # 64 MB
TABLE_FACTORS = (6, 12, 20)
# name -> (the method of an array that it is held against, the most that it may take)
TABLE_KERNELS = {
    "main_effects": ("sum", 2),
    "pair_interactions": ("sum", 3),
    "shapley_values": ("sum", 4),
    "sobol_indices": ("sum", 8),
    "walsh_transform": ("copy", 2),
}


def shrinking_tables(count: int, d: int) -> np.ndarray:
    """Draw tables whose Walsh coefficients shrink by 0.4 with each order, within [0, 1]."""
    sizes = 0.15 * 0.4 ** np.bitwise_count(np.arange(2**d))
    coefficients = np.random.default_rng(0).normal(0, sizes, (count, 2**d))
    coefficients[:, 0] = 0.5
    return wwbcore.inverse_walsh_transform(coefficients).clip(0, 1)


def idle(evidence):
    return np.zeros(2**evidence.n_factors)


def first_candidate(evidence):
    return evidence.candidates[0]


class Target(NamedTuple):
    method: object
    count: int
    least: int
    d: int = 6
    budget: int = 20
    through_explore: bool = False

    def call(self, truths: np.ndarray) -> Call:
        if not self.through_explore:
            return partial(wwbcore.sweep, truths, [self.method], [self.budget], bounds=(0, 1))
        explore = partial(wwbcore.explore, n_factors=self.d, budget=self.budget, bounds=(0, 1))
        return lambda: [explore(truth.__getitem__, method=self.method) for truth in truths]


EPISODES = {
    "structured": Target("structured", 24, 4),
    "structured-fast": Target("structured-fast", 100, 25),
    "gp-effect, d=4, B=8": Target("gp-effect", 50_000, 9000, d=4, budget=8),
    "gp-effect": Target("gp-effect", 3000, 1500),
    "gp-effect, B=32": Target("gp-effect", 2000, 900, budget=32),
    "gp-effect through explore": Target("gp-effect", 200, 150, through_explore=True),
    "an idle Python estimator": Target(wwbcore.Method("gp-effect", idle), 200, 400),
    "a Python design, and gp": Target(wwbcore.Method(first_candidate, "gp"), 200, 100),
}


class EpisodeTargets(_Case):
    param_names = ("row", "backend")
    params = (list(EPISODES), ["native"])

    def prepare(self, row):
        target = EPISODES[row]
        return target.call(shrinking_tables(target.count, target.d))


class TableTargets(_Case):
    param_names = ("kernel", "factors", "backend")
    params = ([*TABLE_KERNELS, "sum", "copy"], TABLE_FACTORS, ["native"])

    def prepare(self, kernel, d):
        batch = np.random.default_rng(0).random((CELLS >> d, 2**d))
        if kernel in TABLE_KERNELS:
            return partial(getattr(wwbcore, kernel), batch)
        return getattr(batch, kernel)


def best_of(turns: int, *calls: Call) -> list[float]:
    """Return each call's least CPU time. They take turns, so that all meet the same machine."""
    best = [math.inf] * len(calls)
    for _ in range(turns):
        for index, call in enumerate(calls):
            start = time.process_time()
            call()
            best[index] = min(best[index], time.process_time() - start)
    return best


def episode_rows(only: str, turns: int, plain: Callable[..., object]) -> Iterator[list[str]]:
    for name, target in EPISODES.items():
        if only in name:
            truths = shrinking_tables(target.count, target.d)
            ours, rival = best_of(
                turns, target.call(truths), partial(plain, truths[0], target.budget)
            )
            each = ours / target.count
            yield [
                name,
                duration(each),
                duration(rival),
                ratio(rival / each),
                f"{target.least:,}{TIMES}",
            ]


def table_rows(only: str, turns: int) -> Iterator[list[str]]:
    cells = np.random.default_rng(0).random(CELLS)
    for name, (against, most) in TABLE_KERNELS.items():
        if only in name:
            batches = [cells.reshape(-1, 2**d) for d in TABLE_FACTORS]
            calls = [partial(getattr(wwbcore, name), batch) for batch in batches]
            rival, *ours = best_of(turns, getattr(cells, against), *calls)
            share = cells.nbytes / max(ours) / peak.bandwidth(cells.nbytes, 0.1)
            multiples = [ratio(seconds / rival) for seconds in ours]
            yield [f"`{name}`", f"`{against}()`", *multiples, f"{most}{TIMES}", f"{share:.0%}"]


def batched_rows(only: str, turns: int) -> Iterator[list[str]]:
    truths, seeds, large = shrinking_tables(1000, 6), range(20), shrinking_tables(1, 20)
    sweep = partial(wwbcore.sweep, truths, ["random-pair"], [20], seeds, (0, 1))
    pairs = {
        "random-pair, NumPy scoring too": (
            sweep,
            lambda: [tables.score(truths, ridge.batched(truths, 20, seed)) for seed in seeds],
        ),
        "random-pair, NumPy not scoring": (
            sweep,
            lambda: [ridge.batched(truths, 20, seed) for seed in seeds],
        ),
        "pair_interactions, one table at d=20": (
            partial(wwbcore.pair_interactions, large),
            partial(tables.pair_interactions_by_product, large),
        ),
    }
    for name, calls in pairs.items():
        if only in name:
            ours, rival = best_of(turns, *calls)
            yield [name, ratio(rival / ours), f"3{TIMES}"]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="only the rows with this in their name")
    parser.add_argument("--turns", type=int, default=5, help="each figure is the best of so many")
    parser.add_argument(
        "--baseline", metavar="FILE", help="a script with gp_episode(truth, budget)"
    )
    options = parser.parse_args(arguments)
    plain = runpy.run_path(options.baseline)["gp_episode"] if options.baseline else gp.plain
    only, turns = options.only, options.turns

    def show(header: list[str], rows: Iterator[list[str]]) -> None:
        if found := list(rows):
            print(*markdown(header, found), "", sep="\n", flush=True)

    with threadpool_limits(1):
        header = ["Episodes", "Ours", "Plain NumPy", "Speed-up", "At least"]
        show(header, episode_rows(only, turns, plain))
        sizes = [f"d={d}" for d in TABLE_FACTORS]
        show(
            ["Kernel", "Against", *sizes, "At most", "Share of bandwidth"], table_rows(only, turns)
        )
        show(["Against batched NumPy", "Speed-up", "At least"], batched_rows(only, turns))
    print(processor())


if __name__ == "__main__":
    main()
