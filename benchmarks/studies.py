"""What a suggestion costs, and the analysis of a results file against its rows.

    python -m benchmarks.studies

prints the CPU times in docs/studies.md. The classes are for asv.
"""

import os
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import wwbcore
from benchmarks.baselines import gp
from wwblab.studies import Categorical, Ordered, Study, analyze

FACTORS = 12
ROWS = (25_000, 50_000, 100_000)
MIXED, SEARCH = (3, 4, 2, 3, 2, 2, 2), 30
SHAPES = {"7 mixed factors, 50 runs": (MIXED, 50), "50 factors, 150 runs": ((2,) * 50, 150)}
GOALS = ("effects", "best")


def measure(run: dict[str, int]) -> float:
    """Return a value with a few large effects, an interaction, a gate and some noise."""
    x = np.array(list(run.values()), dtype=float)
    noise = np.random.default_rng(list(run.values())).normal(scale=0.1)
    return (
        x @ 0.7 ** np.arange(len(x)) - (x[1] - 1.5) ** 2 + x[2] * x[4] + (x[5] > 0) * x[3] + noise
    )


def factors_of(levels: Sequence[int]) -> dict[str, Ordered | Categorical]:
    return {f"x{i}": (Ordered if i % 2 else Categorical)(range(n)) for i, n in enumerate(levels)}


def search() -> None:
    Study(factors_of(MIXED), goal="best").optimize(measure, SEARCH)


def saved_study(folder: str, shape: str, goal: str) -> Path:
    levels, runs = SHAPES[shape]
    study, rng = Study(factors_of(levels), goal=goal), np.random.default_rng(0)
    for codes in rng.integers(levels, size=(runs, len(levels))).tolist():
        run = {f"x{i}": code for i, code in enumerate(codes)}
        study.tell(run, measure(run))
    study.save(path := Path(folder, "study.json"))
    return path


def load_and_ask(path: Path) -> None:
    Study.load(path).ask()


def ten_plain_episodes(tables: np.ndarray) -> None:
    for table in tables[:10]:
        gp.plain(table, 20)


def write_results(path: Path, rows: int) -> Path:
    rng = np.random.default_rng(0)
    bits = rng.integers(2, size=(rows, FACTORS))
    values = bits @ rng.normal(size=FACTORS) + rng.normal(size=rows)
    header = ",".join([*(f"x{i}" for i in range(FACTORS)), "y"])
    formats = ["%d"] * FACTORS + ["%.6f"]
    np.savetxt(path, np.column_stack([bits, values]), formats, ",", header=header, comments="")
    return path


class Search:
    def setup(self) -> None:
        self.tables = wwbcore.synthetic_tables(10, 6)

    def time_thirty_suggestions(self) -> None:
        search()

    def time_ten_plain_numpy_episodes(self) -> None:
        ten_plain_episodes(self.tables)


class LoadedSuggestion:
    params = (tuple(SHAPES), GOALS)
    param_names = ("shape", "goal")

    def setup(self, shape: str, goal: str) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.path = saved_study(self.folder.name, shape, goal)

    def teardown(self, shape: str, goal: str) -> None:
        self.folder.cleanup()

    def time_load_and_ask(self, shape: str, goal: str) -> None:
        load_and_ask(self.path)


class Analysis:
    params = ((2_000,) if os.environ.get("WWB_BENCH_QUICK") else ROWS,)
    param_names = ("rows",)
    rounds, repeat, number, warmup_time = 1, 3, 1, 0

    def setup(self, rows: int) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.path = write_results(Path(self.folder.name, "results.csv"), rows)

    def teardown(self, rows: int) -> None:
        self.folder.cleanup()

    def time_file(self, rows: int) -> None:
        analyze(self.path, "y")


def seconds(call: Callable[[], object], repeats: int) -> float:
    """Return the least CPU time of several calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    episode = seconds(partial(ten_plain_episodes, wwbcore.synthetic_tables(10, 6)), 3) / 10

    def say(work: str, spent: float) -> None:
        print(f"{work}: {spent * 1e3:.1f} ms, {spent / episode:.2f} episodes", flush=True)

    say("one plain NumPy episode", episode)
    say("the mean suggestion of a search", seconds(search, 3) / SEARCH)
    with tempfile.TemporaryDirectory() as folder:
        for shape, goal in product(SHAPES, GOALS):
            path = saved_study(folder, shape, goal)
            say(f"load and ask, {shape}, {goal}", seconds(partial(load_and_ask, path), 3))
        for rows in ROWS:
            path = write_results(Path(folder, "results.csv"), rows)
            print(f"{rows:,} rows: {seconds(partial(analyze, path, 'y'), 1):.2f} s", flush=True)


if __name__ == "__main__":
    main()
