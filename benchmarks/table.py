"""Compare with NumPy, scikit-learn and one core's peak: ``python -m benchmarks.table``."""

import argparse
import os
import platform
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

import wwbcore

from . import peak
from .baselines import gp, ridge, tables

BACKENDS = {"C++": "native", "Numba": "numba"}
COLUMNS = (*BACKENDS, "Plain NumPy", "Batched NumPy", "scikit-learn")
PLAIN, BATCHED, SKLEARN = COLUMNS[2:]
TIMES = "\N{MULTIPLICATION SIGN}"
Draw = Callable[[int, int], np.ndarray]


@dataclass
class Work:
    """A row. ``ours`` takes a thread count; each rival comes with how many units it does."""

    ours: Callable[..., object]
    units: int
    rivals: dict[str, tuple[Callable[[], object], int]] = field(default_factory=dict)
    operations: float = 0  # for one unit
    size: int = 0  # bytes that the whole call must read
    against: str = PLAIN


def _each(episode: Callable[..., object], truths: np.ndarray, *arguments: int) -> tuple:
    return lambda: [episode(truth, *arguments) for truth in truths], len(truths)


def _episodes(method: str, truths: np.ndarray, budget: int, seeds: int = 1) -> Work:
    sweep = partial(wwbcore.sweep, truths, [method], [budget], range(seeds), bounds=(0, 1))
    return Work(sweep, len(truths) * seeds)


def _operations(work: Work, d: int, points: int, adaptive: bool) -> float:
    purchases = work.ours(purchases=True).purchases
    return peak.episode_operations(d, purchases.reshape(work.units, -1), points, adaptive)


def _gp_effect(d: int, budget: int, count: int, draw: Draw) -> Work:
    truths = draw(count, d)
    work, batch = _episodes("gp-effect", truths, budget), truths[: 2**12 >> d]
    work.rivals[PLAIN] = _each(gp.plain, truths[:8], budget)
    work.rivals[BATCHED] = partial(gp.batched, batch, budget), len(batch)
    work.rivals[SKLEARN] = _each(gp.scikit_learn, truths[:1], budget)
    work.operations = _operations(work, d, len(gp.GRID), adaptive=True)
    return work


def _random_pair(draw: Draw) -> Work:
    truths = draw(1000, 6)
    work = _episodes("random-pair", truths, 20, seeds=100)
    work.rivals[PLAIN] = _each(ridge.plain, truths[:20], 20, 0)
    work.rivals[BATCHED] = partial(ridge.batched, truths, 20, 0), len(truths)
    work.operations = _operations(work, 6, len(ridge.PENALTIES), adaptive=False)
    return work


def _structured(draw: Draw) -> Work:
    truths = draw(32, 6)
    work = _episodes("structured", truths, 20)
    work.rivals[PLAIN] = _each(gp.plain, truths[:8], 20)
    return work


def _score(d: int, count: int, draw: Draw) -> Work:
    truths = draw(count, d)
    guesses = truths + np.random.default_rng(1).normal(0, 0.02, truths.shape)
    rivals = {BATCHED: (partial(tables.score, truths, guesses), len(truths))}
    ours = partial(wwbcore.score, truths, guesses)
    return Work(ours, len(truths), rivals, peak.scoring_operations(d), 2 * truths.nbytes, BATCHED)


def _pair_interactions(draw: Draw) -> Work:
    table = draw(1, 20)
    rivals = {
        PLAIN: (partial(tables.pair_interactions, table), 1),
        BATCHED: (partial(tables.pair_interactions_by_product, table), 1),
    }
    return Work(partial(wwbcore.pair_interactions, table), 1, rivals, size=table.nbytes)


# name -> (how to build it, the speed-up that it must reach)
ROWS: dict[str, tuple[Callable[[Draw], Work], float]] = {
    "`gp-effect`, d=4, B=8": (partial(_gp_effect, 4, 8, 20_000), 9000),
    "`gp-effect`, d=6, B=20": (partial(_gp_effect, 6, 20, 4000), 1500),
    "`gp-effect`, d=6, B=32": (partial(_gp_effect, 6, 32, 4000), 900),
    "`random-pair`, d=6, B=20": (_random_pair, 1000),
    "`structured`, d=6, B=20": (_structured, 4),
    "`score`, d=20": (partial(_score, 20, 1), 10),
    "`score`, d=4": (partial(_score, 4, 1_000_000), 10),
    "`pair_interactions`, d=20": (_pair_interactions, 30),
}


def measure(work: Work, target: float, patience: float) -> tuple[list[str], list[str]]:
    """Return a row of each table: the times, and the ratios."""
    times = {}
    for column, backend in BACKENDS.items():
        with patch.dict(os.environ, WWBCORE_BACKEND=backend):
            times[column] = peak.seconds(work.ours, patience) / work.units
    for column, (call, units) in work.rivals.items():
        times[column] = peak.seconds(call, patience) / units
    with patch.dict(os.environ, WWBCORE_BACKEND=BACKENDS["C++"]):
        one, two = (
            peak.seconds(partial(work.ours, threads=threads), patience, time.perf_counter)
            for threads in (1, 2)
        )
    ours, shares = times["C++"], []
    if work.operations:
        shares.append((work.operations / ours / peak.arithmetic_rate(patience), "arithmetic"))
    if work.size:
        rate = work.size / work.units / ours
        shares.append((rate / peak.bandwidth(work.size, patience), "bandwidth"))
    return [duration(times[column]) if column in times else "" for column in COLUMNS], [
        ratio(times[work.against] / ours) + " batched" * (work.against == BATCHED),
        f"{target:,}{TIMES}",
        ratio(times["Numba"] / ours),
        f"{one / two:.2f}{TIMES}" if work.units > 1 else "",
        "{:.0%} of {}".format(*max(shares)) if shares else "",
    ]


def duration(seconds: float) -> str:
    scale, unit = next(
        (pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= pair[0]),
        (1e-9, "ns"),
    )
    return f"{float(f'{seconds / scale:.3g}'):g} {unit}"


def ratio(ratio: float) -> str:
    return f"{ratio:,.0f}{TIMES}" if ratio >= 20 else f"{ratio:.1f}{TIMES}"


def markdown(header: list[str], rows: list[list[str]]) -> Iterator[str]:
    for cells in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        yield f"| {' | '.join(cells)} |"


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="only the rows with this in their name")
    parser.add_argument("--seconds", type=float, default=1.0, help="the time given to each cell")
    parser.add_argument("--noise", action="store_true", help="use tables of uniform noise")
    options = parser.parse_args(arguments)

    def draw(count: int, d: int) -> np.ndarray:
        if options.noise:
            return np.random.default_rng(0).random((count, 2**d))
        return wwbcore.synthetic_tables(count, d)

    import scipy.linalg  # noqa: F401  (it has a BLAS of its own, which must load to be limited)

    times, ratios = [], []
    with threadpool_limits(1):
        for name, (build, target) in ROWS.items():
            if options.only in name:
                cells = measure(build(draw), target, options.seconds)
                print(name, *cells[0], *cells[1], sep=" | ", file=sys.stderr)  # as progress
                times.append([name, *cells[0]])
                ratios.append([name, *cells[1]])
        rate = peak.arithmetic_rate(options.seconds)
        memory = peak.bandwidth(2**28, options.seconds)
    header = ["Speed-up over NumPy", "Target", "Numba ÷ C++", "Two threads", "Share of peak"]
    print(*markdown(["Time per episode or table", *COLUMNS], times), "", sep="\n")
    print(*markdown(["Work", *header], ratios), "", sep="\n")
    print(
        f"{processor()}; Python {platform.python_version()}, NumPy {np.__version__}. One core "
        f"peaks at {rate / 1e9:.0f} GFLOP/s, and reads main memory at {memory / 1e9:.0f} GB/s."
    )


if __name__ == "__main__":
    main()
