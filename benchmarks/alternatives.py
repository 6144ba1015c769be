"""wwbcore beside Optuna, shapiq and a classical design.

    python -m benchmarks.alternatives [--keep FILE] [--only wwbcore] [--against optuna]

prints the tables of docs/alternatives.md, which says what to install. A rival is imported only when
it is measured.
"""

import argparse
import json
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from benchmarks import alternatives_designs, alternatives_optuna, alternatives_shapiq

# Each module's `entries` yields a problem, a method, a count of seeds, and what plays one seed.
RIVALS = {
    "optuna": alternatives_optuna,
    "shapiq": alternatives_shapiq,
    "designs": alternatives_designs,
}
SECONDS = "CPU seconds"

Figures = dict[str, list[float]]
Results = dict[str, dict[str, Figures]]  # By problem, and then by method.


def measure(play: Callable[[int], dict[str, float]], seeds: int) -> Figures:
    figures: Figures = {}
    for seed in range(seeds):
        start = time.process_time()
        found = play(seed) | {SECONDS: time.process_time() - start}
        for name, value in found.items():
            figures.setdefault(name, []).append(float(value))
    return figures


def summary(name: str, values: list[float]) -> str:
    """Return a mean with two digits of its standard error, or a median time."""
    if name == SECONDS:  # The median leaves out the first seed's imports.
        return np.format_float_positional(np.median(values), 2, fractional=False, trim="-")
    error = np.std(values, ddof=1) / np.sqrt(len(values))
    digits = int(np.clip(1 - np.floor(np.log10(max(error, 1e-12))), 0, 4))
    return f"{np.mean(values):.{digits}f} ± {error:.{digits}f}"


def print_table(results: Results, methods: list[str]) -> None:
    def say(cells: Iterable[str]) -> None:
        print("|", " | ".join(cells), "|")

    say(["Figure", "Problem", *methods])
    say(["---", "---", *["---:"] * len(methods)])
    names = [name for row in results.values() for figures in row.values() for name in figures]
    for name in dict.fromkeys(names):
        for place, (problem, row) in enumerate(results.items()):
            found = [row.get(method, {}).get(name) for method in methods]
            cells = [summary(name, values) if values else "" for values in found]
            say(["" if place else name, problem, *cells])
    print(flush=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--against", nargs="+", choices=RIVALS, default=list(RIVALS))
    parser.add_argument("--only", default="", help="a pattern for the 'problem: method' to measure")
    parser.add_argument("--keep", type=Path, help="a JSON file that holds what --only passes over")
    options = parser.parse_args(arguments)
    keep = options.keep
    kept: Results = json.loads(keep.read_text()) if keep and keep.exists() else {}
    for rival in options.against:
        entries = list(RIVALS[rival].entries())
        for problem, method, seeds, play in entries:
            row = kept.setdefault(problem, {})
            if re.search(options.only, f"{problem}: {method}"):
                row[method] = measure(play, seeds)
                if keep:
                    keep.write_text(json.dumps(kept))
        results = {problem: kept[problem] for problem, *_ in entries}
        print_table(results, list(dict.fromkeys(method for _, method, *_ in entries)))


if __name__ == "__main__":
    main()
