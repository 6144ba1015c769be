"""Print every speed target beside what this machine reaches: ``python -m benchmarks.targets``.

Its classes track the same calls in asv.
"""

import argparse
import math
import os
import runpy
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

import wwbcore

from . import peak
from ._case import _Case
from ._printing import TIMES, duration, markdown, processor, ratio
from .alternatives_shapiq import network
from .baselines import gp, ridge, tables

Call = Callable[[], object]
CELLS = 2**23  # 64 MB
TABLE_FACTORS = (6, 12, 20)
# name -> (the method of an array that it is held against, the most that it may take)
TABLE_KERNELS = {
    "main_effects": ("sum", 2),
    "pair_interactions": ("sum", 3),
    "shapley_values": ("sum", 4),
    "sobol_indices": ("sum", 5),
    "walsh_transform": ("copy", 2),
}
PLAIN, SCRIPT = "Plain NumPy", "The script"
PEERS = ("JAX", "Batched NumPy", "scikit-learn")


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


class Episodes(NamedTuple):
    """So many episodes, each to be ``least`` times as fast as one by the paper's own code."""

    method: object
    count: int
    least: int
    d: int = 6
    budget: int = 20
    with_peers: bool = False

    def call(self, **options: object) -> Call:
        truths = shrinking_tables(self.count, self.d)
        return partial(
            wwbcore.sweep, truths, [self.method], [self.budget], bounds=(0, 1), **options
        )

    def peer(self, name: str) -> tuple[Call, int] | None:
        """Return a peer's call and its number of episodes, or None if it is not installed."""
        truths = shrinking_tables(1 if name == "scikit-learn" else 2**12 >> self.d, self.d)
        if name == "scikit-learn":
            return partial(gp.scikit_learn, truths[0], self.budget), 1
        if name == "Batched NumPy":
            return partial(gp.batched, truths, self.budget), len(truths)
        if not find_spec("jax"):
            return None
        call = partial(gp.with_jax(self.d, self.budget), truths)
        np.testing.assert_allclose(call(), gp.batched(truths, self.budget), atol=1e-6)
        return call, len(truths)


class Explored(Episodes):
    def call(self, **options: object) -> Call:
        truths = shrinking_tables(self.count, self.d)
        explore = partial(wwbcore.explore, n_factors=self.d, budget=self.budget, bounds=(0, 1))
        return lambda: [explore(truth.__getitem__, method=self.method) for truth in truths]


class OnLevels(Episodes):
    def call(self, **options: object) -> Call:
        space, random = wwbcore.Space([3, 4, 2, 5, 2], ordered=[1, 3]), np.random.default_rng(0)
        # A product of a random curve along each factor has interactions of every order.
        truths = np.ones((self.count, space.size))
        for levels, codes in zip(space.levels, space.at(np.arange(space.size)).T, strict=True):
            truths *= 1 + random.normal(0, 0.2, (self.count, levels)).cumsum(axis=1)[:, codes]
        return partial(wwbcore.sweep, truths, [self.method], [36], space=space)


EPISODES = {
    "`gp-effect`, d=4, B=8": Episodes("gp-effect", 50_000, 9000, 4, 8, with_peers=True),
    "`gp-effect`": Episodes("gp-effect", 3000, 1500, with_peers=True),
    "`gp-effect`, B=32": Episodes("gp-effect", 2000, 900, budget=32, with_peers=True),
    "`gp-effect` on 240 cells of mixed levels, B=36": OnLevels("gp-effect", 100, 15),
    "`gp-effect` through `explore`": Explored("gp-effect", 200, 150),
    "`structured`": Episodes("structured", 24, 10),
    "`structured-fast`": Episodes("structured-fast", 100, 25),
    "An idle Python estimator": Episodes(wwbcore.Method("gp-effect", idle), 200, 400),
    "A Python design, and `gp`": Episodes(wwbcore.Method(first_candidate, "gp"), 200, 100),
}


def _with_noise() -> tuple[Call, Call]:
    return EPISODES["`gp-effect`"].call(noise=0.1), EPISODES["`gp-effect`"].call()


def _on_numba() -> tuple[Call, Call]:
    sweep = EPISODES["`gp-effect`"]._replace(count=1000).call()
    return patch.dict(os.environ, WWBCORE_BACKEND="numba")(lambda: sweep()), sweep


def _shapley() -> tuple[Call, Call]:
    game = network(12, 0).values(wwbcore.masks_to_bits(np.arange(2**12), 12))
    plain = partial(gp.plain, shrinking_tables(1, 6)[0], 20)
    return partial(wwbcore.estimate_shapley, game.item, 12, 512), plain


def _random_pair(scoring: bool) -> tuple[Call, Call]:
    truths, seeds = shrinking_tables(1000, 6), range(20)
    finish = partial(tables.score, truths) if scoring else len
    ours = partial(wwbcore.sweep, truths, ["random-pair"], [20], seeds, (0, 1))
    return ours, lambda: [finish(ridge.batched(truths, 20, seed)) for seed in seeds]


def _pair_interactions() -> tuple[Call, Call]:
    table = shrinking_tables(1, 20)
    rival = partial(tables.pair_interactions_by_product, table)
    return partial(wwbcore.pair_interactions, table), rival


# name -> (what makes our call and the other, the most that ours may take as a multiple of that)
COSTS: dict[str, tuple[Callable[[], tuple[Call, Call]], float]] = {
    "`gp-effect` with noise, over without": (_with_noise, 1.3),
    "`gp-effect` on Numba, over C++": (_on_numba, 8),
    "`estimate_shapley`, 12 players and 512 calls, over a plain episode": (_shapley, 62),
    "`random-pair`, over batched NumPy that scores too": (partial(_random_pair, True), 0.33),
    "`random-pair`, over batched NumPy that does not": (partial(_random_pair, False), 0.33),
    "`pair_interactions` at d=20, over matrix products": (_pair_interactions, 0.33),
}


class Targets(_Case):
    param_names = ("row", "backend")
    params = ([*EPISODES, *COSTS], ["native"])

    def prepare(self, row):
        return EPISODES[row].call() if row in EPISODES else COSTS[row][0]()[0]


class Peers(_Case):
    param_names = ("peer", "backend")
    params = (PEERS, ["native"])

    def prepare(self, name):
        if not (peer := EPISODES["`gp-effect`"].peer(name)):
            raise NotImplementedError  # which asv takes for a skip
        return peer[0]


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


def episode_row(row: Episodes, turns: int, script: Callable | None, peers: bool) -> dict[str, str]:
    """Return a row's cells, by their columns."""
    truth = shrinking_tables(1, row.d)[0]
    timed = {"Ours": (row.call(), row.count), PLAIN: (partial(gp.plain, truth, row.budget), 1)}
    if script:
        timed[SCRIPT] = partial(script, truth, row.budget), 1
    if peers and row.with_peers:
        timed |= {name: peer for name in PEERS if (peer := row.peer(name))}
    seconds = best_of(turns, *(call for call, _ in timed.values()))
    each = {name: total / timed[name][1] for name, total in zip(timed, seconds, strict=True)}
    cells = {name: ratio(theirs / each["Ours"]) for name, theirs in each.items()}
    if row.with_peers:
        purchases = row.call(purchases=True)().purchases.reshape(row.count, -1)
        rate = peak.episode_operations(row.d, purchases, len(gp.GRID)) / each["Ours"]
        cells["Share of peak"] = f"{rate / peak.arithmetic_rate(1):.0%}"
    return cells | {"Ours": duration(each["Ours"]), "At least": f"{row.least:,}{TIMES}"}


def cost_rows(only: str, turns: int) -> Iterator[list[str]]:
    for name, (make, most) in COSTS.items():
        if only in name:
            ours, other = best_of(turns, *make())
            yield [name, f"{ours / other:.3g}{TIMES}", f"{most}{TIMES}"]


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


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="only the rows with this in their name")
    parser.add_argument("--turns", type=int, default=5, help="each figure is the best of so many")
    parser.add_argument("--no-peers", action="store_true", help="leave out the slow peers")
    parser.add_argument(
        "--baseline", metavar="FILE", help="a script with gp_episode(truth, budget)"
    )
    options = parser.parse_args(arguments)
    script = runpy.run_path(options.baseline)["gp_episode"] if options.baseline else None
    only, turns = options.only, options.turns

    def show(header: list[str], rows: Iterator[list[str]]) -> None:
        if found := list(rows):
            print(*markdown(header, found), "", sep="\n", flush=True)

    import scipy.linalg  # noqa: F401  (it has a BLAS of its own, which must load to be limited)

    with threadpool_limits(1):
        rows = {
            name: episode_row(row, turns, script, not options.no_peers)
            for name, row in EPISODES.items()
            if only in name
        }
        tables_of = [
            ["Ours", PLAIN, *PEERS, "Share of peak"],
            *[[SCRIPT, "At least"]] * bool(script),
        ]
        for columns in tables_of:
            cells = (
                [name, *(row.get(column, "") for column in columns)] for name, row in rows.items()
            )
            show(["Episodes", *columns], cells)
        show(["Time", "Multiple", "At most"], cost_rows(only, turns))
        sizes = [f"d={d}" for d in TABLE_FACTORS]
        show(
            ["Kernel", "Against", *sizes, "At most", "Share of bandwidth"], table_rows(only, turns)
        )
        print(f"{processor()}. One core peaks at {peak.arithmetic_rate(1) / 1e9:.0f} GFLOP/s.")


if __name__ == "__main__":
    main()
