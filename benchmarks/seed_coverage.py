"""How often a report's 95% interval holds the true difference between two methods.

    python benchmarks/seed_coverage.py [TRIALS]

``random-pair`` meets ``ridge-pair`` at budget 8. The truth is their mean difference over a pool of
generated tables and seeds, and each trial draws some of both from that pool.
"""

import sys

import numpy as np
import pandas as pd

import wwbcore
from wwblab.reports.ranking.seeds import ENOUGH_SEEDS, MAX_REPLAYED, SeedVariation, seed_half_width
from wwblab.reports.ranking.statistics import estimate

POOL_TABLES, POOL_SEEDS = 4000, 500
# Tables, seeds, and whether the method is built in, and so can be played under more seeds.
CASES = [(n, *seeds) for n in (22, 400) for seeds in ((1, True), (2, False), (ENOUGH_SEEDS, False))]


def trial(gaps: np.ndarray, count: int, seeds: int, replayed: bool, number: int) -> list[tuple]:
    """Return one trial's interval over tables alone, and over tables and seeds."""
    rng, tasks = np.random.default_rng([number, count, seeds]), np.arange(count)
    columns = rng.integers(POOL_SEEDS, size=MAX_REPLAYED if replayed else seeds)
    scores = gaps[np.ix_(rng.integers(POOL_TABLES, size=count), columns)]
    means = pd.DataFrame({"score": scores[:, :seeds].mean(axis=1), "source": tasks, "family": 0})
    index = pd.MultiIndex.from_product([tasks, [0]], names=["task", "family"])
    variation = SeedVariation("swept", seeds, pd.DataFrame(scores, index))
    half_width = seed_half_width(np.ones(count, bool), variation)
    return [estimate(means, number, of_seeds)[1:] for of_seeds in (0, half_width)]


def main() -> None:
    trials = int(sys.argv[1]) if sys.argv[1:] else 400
    tables, methods = wwbcore.synthetic_tables(POOL_TABLES, 4), ["random-pair", "ridge-pair"]
    recovery = wwbcore.sweep(tables, methods, [8], range(POOL_SEEDS), (0, 1)).recovery[:, :, 0]
    gaps = recovery[:, 0] - recovery[:, 1]
    rows = []
    for case in CASES:
        low, high = np.transpose([trial(gaps, *case, number) for number in range(trials)])
        rows.append((*case, *np.mean((low <= gaps.mean()) & (gaps.mean() <= high), axis=1)))
    columns = ["tables", "seeds", "replayed", "covered, tables alone", "covered, with seeds"]
    print(pd.DataFrame(rows, columns=columns).to_string(index=False))


if __name__ == "__main__":
    main()
