"""One suggestion, and the analysis of a results file against its rows.

    python -m benchmarks.studies

prints the CPU times in docs/studies.md. The classes are for asv.
"""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import wwbcore
from benchmarks.baselines import gp
from wwblab.studies import Study, analyze

FACTORS = 12
ROWS = (25_000, 50_000, 100_000)


def suggest(runs: dict[str, float]) -> None:
    """Start cold, as ``wwb suggest`` does: tell every run, then ask for one."""
    study = Study([f"x{i}" for i in range(FACTORS)])
    for mask, value in runs.items():
        study.tell(mask, value)
    study.ask()


def hundred_runs() -> dict[str, float]:
    table = wwbcore.synthetic_tables(1, FACTORS)[0]
    masks = np.random.default_rng(0).choice(len(table), 100, replace=False)
    return dict(zip(wwbcore.format_masks(masks, FACTORS), table[masks], strict=True))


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


class Suggestion:
    def setup(self) -> None:
        self.runs, self.tables = hundred_runs(), wwbcore.synthetic_tables(10, 6)

    def time_at_12_factors_and_100_runs(self) -> None:
        suggest(self.runs)

    def time_ten_plain_numpy_episodes(self) -> None:
        ten_plain_episodes(self.tables)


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
    ours = seconds(partial(suggest, hundred_runs()), 5)
    theirs = seconds(partial(ten_plain_episodes, wwbcore.synthetic_tables(10, 6)), 5)
    print(f"suggestion {ours:.3f} s; ten plain episodes {theirs:.3f} s; ratio {ours / theirs:.2f}")
    with tempfile.TemporaryDirectory() as folder:
        for rows in ROWS:
            path = write_results(Path(folder, "results.csv"), rows)
            print(f"{rows:,} rows: {seconds(partial(analyze, path, 'y'), 1):.2f} s", flush=True)


if __name__ == "__main__":
    main()
