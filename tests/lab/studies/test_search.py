"""Searches as real training runs need them: ranges, crashes, diverged runs and requirements."""

import math
from itertools import count

import numpy as np
import pytest

from wwblab.studies import Range, Study

LOADER = {"batch": [16, 32, 64, 128, 256, 512, 1024], "workers": [1, 2, 4, 8], "amp": [0, 1]}


def throughput(run):
    return 10 * math.log2(run["batch"]) + run["workers"] + 5 * run["amp"]


def test_a_search_stays_away_from_what_crashes():
    def measure(run):
        return None if run["batch"] >= 512 else throughput(run)

    runs = Study(LOADER, goal="best").optimize(measure, 30).to_frame()
    assert runs.value.isna().sum() <= 7
    assert runs.value.max() == 93


def test_a_crash_that_looks_like_chance_is_tried_again():
    study = Study(LOADER, goal="best").optimize(throughput, 12)
    (run,) = study.ask()
    study.tell_crashed(run)
    assert study.ask() == [run]


def test_a_crash_among_others_like_it_is_not():
    study = Study(LOADER)
    for batch in LOADER["batch"]:
        for workers in (1, 2, 8):
            run = {"batch": batch, "workers": workers, "amp": workers % 2}
            study.tell(run, None if batch >= 512 else throughput(run))
    assert max(run["batch"] for run in study.ask(6)) < 512


@pytest.mark.parametrize("diverged", [1e4, 1e30])
def test_a_search_sees_past_diverged_runs(diverged):
    factors = {"lr": Range(1e-5, 1, log=True), "width": [1, 2, 4], "norm": [0, 1]}

    def best(seed):
        random = np.random.default_rng(seed)

        def loss(run):
            good = 0.3 + 0.02 * math.log10(run["lr"] / 1e-3) ** 2 + 0.02 / run["width"]
            return (
                diverged * random.uniform(1, 2) if run["lr"] > 0.03 else good - 0.03 * run["norm"]
            )

        study = Study(factors, minimize=True, goal="best", seed=seed)
        return study.optimize(loss, 25).to_frame().value.min()

    assert np.median([best(seed) for seed in range(5)]) < 0.275 + 0.001


def test_a_search_keeps_to_a_requirement():
    def train(run):
        return {
            "accuracy": math.log(run["width"] * run["depth"]),
            "ms": run["width"] * run["depth"] ** 2,
        }

    factors = {"width": Range(8, 512, log=True, integer=True), "depth": [1, 2, 3, 4]}
    study = Study(factors, response=["accuracy", "ms"], require="ms < 200", goal="best")
    runs = study.optimize(train, 20).to_frame()
    assert runs.query("ms < 200").eval("width * depth").max() >= 190
    assert runs.ms[10:].between(150, 250).mean() >= 0.7


def test_a_condition_names_several_levels():
    factors = {"kernel": ["linear", "rbf", "poly"], "gamma": [0.01, 0.1, 1]}
    runs = Study(factors, inactive_unless={"gamma": {"kernel": ["rbf", "poly"]}}).ask(9)
    assert sorted(run["kernel"] for run in runs) == ["linear"] + ["poly"] * 3 + ["rbf"] * 3


def test_any_number_in_a_range_can_be_told_and_predicted():
    study = Study({"x": Range(0, 2), "n": Range(1, 50, integer=True)})
    for run in study.ask(12):
        assert (type(run["x"]), type(run["n"])) == (float, int)
        study.tell(run, run["x"] + run["n"] / 25)
    study.tell({"x": 2, "n": 50.0}, 4)
    assert study.predict([{"x": 0.77, "n": 25}]).estimate[0] == pytest.approx(1.77, abs=0.05)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Study({"x": Range(0, 1)}).tell({"x": 1.5}, 0), "'x' takes the numbers from 0"),
        (lambda: Study({"x": Range(0, 5, integer=True)}).tell({"x": 1.5}, 0), "whole numbers"),
        (lambda: Study({"x": Range(0, 1)}, invalid=[{"x": 0}]), "'x' is a range"),
        (lambda: Study(["a"], require=["value = 2"]), "such as 'latency < 2'"),
        (lambda: Study(["a"], require=["latency < 2"]), "names no response; there are value"),
    ],
)
def test_mistakes_are_named(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


@pytest.mark.parametrize(("minimize", "best"), [(None, 1), (False, 3)])
def test_a_loss_is_lowered_unless_the_study_says_otherwise(minimize, best):
    study = Study({"a": [1, 2, 3]}, response="val_loss", minimize=minimize)
    assert study.optimize(lambda run: run["a"], 3).analyze().best_measured.setting == {"a": best}


@pytest.mark.parametrize(("repeats", "retries"), [(1, 1), (3, 0)])
@pytest.mark.parametrize("least_crashing", [0, 512])
def test_crashes_that_recur_are_not_tried_again(least_crashing, repeats, retries):
    def measure(run):
        return None if run["batch"] >= least_crashing else throughput(run)

    runs = Study(LOADER, goal="best", repeats=repeats).optimize(measure, 20).to_frame()
    assert runs.value.isna().sum() >= 3
    assert runs.duplicated().sum() == retries


def test_crashes_are_tried_again_for_as_long_as_that_helps():
    calls = count(1)
    study = Study(LOADER, goal="best").optimize(throughput, 12)
    runs = study.optimize(lambda run: None if next(calls) % 8 == 1 else throughput(run), 18)
    assert runs.to_frame().duplicated([*LOADER]).sum() == 3
