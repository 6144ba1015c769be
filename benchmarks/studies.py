"""What a suggestion costs, and how keeping and analysing a study grow with its size.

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
import pandas as pd

import wwbcore
from benchmarks.baselines import gp
from wwblab.studies import Categorical, Ordered, Study, analyze

FACTORS = 12
ROWS = (25_000, 50_000, 100_000)
MIXED, SEARCH = (3, 4, 2, 3, 2, 2, 2), 30
SHAPES = {"7 mixed factors, 50 runs": (MIXED, 50), "50 factors, 150 runs": ((2,) * 50, 150)}
GOALS = ("effects", "best")
RUNS, BLOCKS = (2_000, 20_000), (200, 2_000)
FILES = ("study.json", "results.csv")
QUICK = bool(os.environ.get("WWB_BENCH_QUICK"))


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
    study.save(path := Path(folder, f"{len(levels)}-{goal}.json"))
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


def asked_out_of_order(runs: int) -> tuple[Study, list[dict]]:
    """Return a study with so many runs pending, four of each setting, and those runs shuffled."""
    study, rng = Study(factors_of((10, 10, 10, 5)), repeats=4), np.random.default_rng(0)
    settings = rng.permutation(list(product(range(10), range(10), range(10), range(5))))
    chosen = [
        {f"x{i}": code for i, code in enumerate(row)} for row in settings[: runs // 4].tolist()
    ]
    asked = study.repeat(chosen * 4)
    return study, [asked[index] for index in rng.permutation(runs)]


def tell_all(study: Study, runs: list[dict], save: Path | None = None) -> None:
    for run in runs:
        study.tell(run, run["x0"] + run["seed"])
        if save:
            study.save(save)


def in_blocks(blocks: int) -> pd.DataFrame:
    """Return a grid of three switches, run once in each block."""
    rng, corners = np.random.default_rng(0), list(product((0, 1), repeat=3))
    frame = pd.DataFrame(corners * blocks, columns=[*"abc"]).assign(day=np.arange(8 * blocks) // 8)
    return frame.assign(
        y=frame.a + rng.normal(size=blocks)[frame.day] + rng.normal(size=len(frame))
    )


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
    params = ((2_000,) if QUICK else ROWS,)
    param_names = ("rows",)
    rounds, repeat, number, warmup_time = 1, 3, 1, 0

    def setup(self, rows: int) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.path = write_results(Path(self.folder.name, "results.csv"), rows)

    def teardown(self, rows: int) -> None:
        self.folder.cleanup()

    def time_file(self, rows: int) -> None:
        analyze(self.path, "y")


class Keeping:
    params = ((200,) if QUICK else RUNS, FILES)
    param_names = ("runs", "file")
    rounds, repeat, number, warmup_time = 1, 3, 1, 0

    def setup(self, runs: int, file: str) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.new, self.whole = (Path(self.folder.name, start + file) for start in ("new-", ""))
        tell_all(*(told := asked_out_of_order(runs)))
        told[0].save(self.whole)
        self.asked = asked_out_of_order(runs)

    def teardown(self, runs: int, file: str) -> None:
        self.folder.cleanup()

    def time_tell(self, runs: int, file: str) -> None:
        tell_all(*self.asked)

    def time_tell_and_save_each(self, runs: int, file: str) -> None:
        tell_all(*self.asked, self.new)

    def time_open(self, runs: int, file: str) -> None:
        Study.load(self.whole)


class Blocks:
    params = ((20,) if QUICK else BLOCKS,)
    param_names = ("blocks",)
    rounds, repeat, number, warmup_time = 1, 3, 1, 0

    def setup(self, blocks: int) -> None:
        self.frame = in_blocks(blocks)

    def time_analysis(self, blocks: int) -> None:
        analyze(self.frame, "y", blocks="day")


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
        for runs, file in product(RUNS, FILES):
            path = Path(folder, f"{runs}-{file}")
            told = seconds(partial(tell_all, *asked_out_of_order(runs)), 1)
            saved = seconds(partial(tell_all, *asked_out_of_order(runs), path), 1)
            opened = seconds(partial(Study.load, path), 1)
            print(f"{runs:,} runs, {file}: tell {told:.2f}, save {saved:.2f}, open {opened:.2f} s")
    for blocks in BLOCKS:
        spent = seconds(partial(analyze, in_blocks(blocks), "y", blocks="day"), 2)
        print(f"{blocks:,} blocks: {spent:.2f} s")


if __name__ == "__main__":
    main()
