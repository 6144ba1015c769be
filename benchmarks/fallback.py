"""Print how much slower each kernel is on Numba than in C++: ``python -m benchmarks.fallback``."""

import argparse
import os
from collections.abc import Callable, Iterator
from functools import partial
from unittest.mock import patch

import wwbcore

from . import kernels, peak
from ._printing import duration, markdown, processor, ratio

METHODS = ("ridge-main", "ridge-pair", "random-pair", "gp-effect", "gp-grid")
METHODS += ("structured", "structured-fast")


def calls() -> Iterator[tuple[str, Callable[[], object]]]:
    for kernel in kernels.Tables.params[0]:
        for shape in kernels.SHAPES:
            yield f"`{kernel}`, {shape}", kernels.Tables().prepare(kernel, shape)
    for kernel in kernels.Masks.params[0]:
        yield f"`{kernel}`", kernels.Masks().prepare(kernel)
    for method in METHODS:
        tables = wwbcore.synthetic_tables(4 if "structured" in method else 200, 6)
        name = f"`{method}`, {len(tables)} episodes at d=6, B=20"
        yield name, partial(wwbcore.sweep, tables, [method], [20])


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="only the rows with this in their name")
    parser.add_argument("--seconds", type=float, default=0.1, help="the time given to each cell")
    options = parser.parse_args(arguments)

    def seconds(call: Callable[[], object], backend: str) -> float:
        with patch.dict(os.environ, WWBCORE_BACKEND=backend):
            return peak.seconds(call, options.seconds)

    rows = []
    for name, call in calls():
        if options.only in name:
            native, numba = seconds(call, "native"), seconds(call, "numba")
            rows.append([name, duration(native), duration(numba), ratio(numba / native)])
    print(*markdown(["One call", "C++", "Numba", "Numba ÷ C++"], rows), "", processor(), sep="\n")


if __name__ == "__main__":
    main()
