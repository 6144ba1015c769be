"""A small study, and ways to watch its file and its workers."""

import time
from multiprocessing import get_context

import pytest

from wwblab.studies import Study

GRID = {"a": [0, 1, 2, 3], "b": [0, 1, 2, 3]}


each_format = pytest.mark.parametrize("name", ["study.json", "results.csv"])


forked = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def total(run):
    return run["a"] + run["b"]


def cheap(factors=GRID, **options):
    return Study(factors, method="least-squares", **options)


def runs(name, status="done"):
    frame = Study.load(name).to_frame(details=True)
    return frame[frame.status == status]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def worker(measure, name, budget):
    loop = lambda: Study.load(name).optimize(measure, budget, save=name)  # noqa: E731
    (process := get_context("fork").Process(target=loop)).start()
    return process
