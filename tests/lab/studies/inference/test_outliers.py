"""Gross outliers, and wild runs that are real."""

import numpy as np
import pytest
from tests.lab.studies.inference.schemas import (
    analysed,
    cube,
    drawn,
    grid,
    multiplied,
    noisy,
    systems_on_data,
)
from tests.lab.studies.tables import mains

from wwblab.studies import analyze


def test_an_outlier_stays_out_of_every_finding_and_agreeing_repeats_stay_in():
    frame = noisy(cube("ABD", seed=3), "0.5 - 0.1 * A + 2 * A * B * D", 0.002)
    clean = analysed(frame.drop(4), ["seed"])
    frame.loc[4, "y"] = 1e4
    analysis = analysed(frame, ["seed"])
    assert ([outlier.row for outlier in analysis.outliers], clean.outliers) == ([5], [])
    assert (analysis.importance, analysis.top) == (clean.importance, clean.top)


def test_a_slip_is_found_where_only_one_other_run_has_its_level():
    frame = cube("ABDE").iloc[[0, 1, 2, 3, 4, 5, 7, 9, 14]].eval("y = 10 + A + B + 0.1 * D")
    frame.loc[9, "y"] *= 10
    assert [outlier.row for outlier in analysed(frame).outliers] == [8]


def test_a_slip_is_found_at_the_end_of_a_range():
    frame = drawn(40).eval("score = score + 1")
    frame.loc[frame.decay.idxmax(), "score"] *= 10
    [outlier] = analyze(frame, "score").outliers
    assert outlier.value == frame.score.max()


@pytest.mark.parametrize("rows", [slice(None), slice(2, None)])
@pytest.mark.parametrize("slip", [10, 0.1])
def test_a_slipped_decimal_point_is_named_and_never_predicted_best(slip, rows):
    frame = noisy(cube("ABDE"), "20 + 4 * A + 2 * B + D", 0.1)[rows].reset_index(drop=True)
    frame.loc[3, "y"] *= slip
    analysis = analysed(frame, method="structured")
    assert [outlier.row for outlier in analysis.outliers] == [4]
    assert "outlier in row 4" in analysis.notes[0]
    assert analysis.best_predicted.mask.startswith("111")
    assert analysis.to_repeat == [frame.drop(columns="y").loc[3].to_dict()]
    assert "repeats would help" in analysis.verdict


def test_two_outliers_do_not_hide_each_other():
    frame = noisy(cube("ABD", seed=4), "20 + 4 * A + seed")
    frame.loc[[5, 20], "y"] *= 10
    assert [outlier.row for outlier in analysed(frame, ["seed"]).outliers] == [6, 21]


def test_a_setting_that_collapses_twice_is_unstable_and_no_outlier():
    frame = noisy(cube("AB", seed=5), "0.9 + 0.02 * A", 0.004)
    frame.loc[frame.eval("A == 0 and B == 1 and seed < 2"), "y"] = 0.1
    analysis = analysed(frame)
    assert (analysis.outliers, mains(analysis)["B"]) == ([], pytest.approx(-0.16, abs=0.01))


@pytest.mark.parametrize(("size", "outliers"), [(4, 0), (2, 1)])
def test_a_time_may_jump_at_the_largest_size(size, outliers):
    runs = grid(size=5, linked=2)
    runs["time"] = 1 + runs.index / 99 + 29 * runs.eval(f"size == {size} and linked == 1")
    assert len(analyze(runs, "time").outliers) == outliers


@pytest.mark.parametrize("formula", ["3 ** (A + 2 * B + D + 2 * E)", "A * B * D * E", "9 * A * B"])
def test_a_steep_response_is_no_outlier(formula):
    assert analysed(cube("ABDE").eval(f"y = {formula}")).outliers == []


@pytest.mark.parametrize("powers", [(1, 1, 1), (1, 1, 2), (1, 2, 4)])
@pytest.mark.parametrize("sizes", [3, 4, 5])
@pytest.mark.parametrize(("name", "sign"), [("time", 1), ("rmse", -1)])
def test_the_far_corner_of_a_grid_of_power_laws_counts(powers, sizes, name, sign):
    runs = grid(algorithm=3, decade=sizes)
    powers, costs = (np.take(each, runs.algorithm) for each in (powers, (1, 2, 20)))
    values = costs * 10.0 ** (sign * powers * runs.decade) * (1 + np.sin(runs.index) / 20)
    analysis = analyze(runs.assign(**{name: values}), name)
    means = values.groupby(runs.algorithm).mean()
    assert analysis.main_effects["algorithm"].estimate == pytest.approx(means[2] - means[0])


def test_a_failure_on_one_data_set_is_no_outlier():
    runs = systems_on_data(lambda m, d: np.where((m == 2) & (d == 3), 0.3, 0.8 + 0.02 * m))
    assert analyze(runs, "y").outliers == []
    assert len(analyze(runs.rename(columns={"dataset": "seed"}), "y").outliers) == 1


def test_collapses_that_share_a_level_count_against_it():
    runs = noisy(grid(width=3, rate=4, seed=3), "0.8 + 0.02 * rate", 0.003)
    runs.loc[runs.eval("rate == 3 and seed == width"), "y"] = 0.1
    analysis = analysed(runs, ["seed"])
    assert (analysis.outliers, mains(analysis)["rate"] < -0.15) == ([], True)


@pytest.mark.parametrize(("peak", "outliers"), [(0.92, 0), (9.2, 1)])
def test_the_one_run_that_worked_counts_if_its_score_is_possible(peak, outliers):
    runs = noisy(grid(A=3, B=3), "0.1 + 0 * A", 0.002)
    runs.loc[4, "y"] = peak
    assert len(analysed(runs).outliers) == outliers


@pytest.mark.parametrize(("seconds", "outliers"), [(2, 0), (0.15, 0), (6, 1), (0.06, 1), (0, 1)])
def test_the_one_fast_run_counts_unless_its_decimal_point_slipped(seconds, outliers):
    runs = noisy(cube("ABD"), "60 + 0 * A", 1).rename(columns={"y": "seconds"})
    runs.loc[7, "seconds"] = seconds
    analysis = analyze(runs, "seconds")
    assert len(analysis.outliers) == outliers
    assert (analysis.best_measured.value == seconds) != outliers


@pytest.mark.parametrize(("ratio", "outliers"), [(6, 0), (1 / 30, 0), (400, 0), (1000, 1)])
def test_a_system_may_be_far_off_on_one_data_set(ratio, outliers):
    runs = multiplied([1, 2, 1.5, 3, 2.5, 1.2]).rename(columns={"y": "seconds"})
    runs.loc[15, "seconds"] *= ratio
    assert len(analyze(runs, "seconds").outliers) == outliers


def test_the_only_run_on_a_data_set_is_no_outlier():
    runs = multiplied([1, 2, 1.5, 3, 2.5, 190]).query("dataset < 5 or model == 0")
    assert analyze(runs, "y", minimize=True).outliers == []
