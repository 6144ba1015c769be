import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from tests.lab.studies.tables import mains

import wwbcore
from wwblab.studies import analyze

exact = pytest.mark.usefixtures("without_model")


def cube(names):
    return pd.DataFrame(product((-1, 1), repeat=len(names)), columns=list(names))


@exact
@given(st.lists(st.integers(-99, 99), min_size=16, max_size=16), st.permutations(range(16)))
def test_a_complete_factorial_in_any_order_gives_its_contrasts(values, order):
    analysis = analyze(cube("ABCD").assign(y=values).iloc[order], "y")
    assert list(mains(analysis).values()) == pytest.approx(wwbcore.main_effects(values))
    pairs = [effect.estimate for effect in analysis.interactions.values()]
    assert pairs == pytest.approx(wwbcore.pair_interactions(values))
    json.dumps(analysis.as_dict(), allow_nan=False)


@exact
def test_unequal_repeats_weigh_cells_equally_and_give_the_t_interval():
    off, on = [1.0, 2.0, 4.0, 3.5, 2.5], [7.0, 9.0]
    effect = analyze(pd.DataFrame({"A": [0] * 5 + [1] * 2, "y": off + on}), "y").main_effects["A"]
    assert effect[1:] == pytest.approx(tuple(stats.ttest_ind(on, off).confidence_interval()))
    frame = cube("AB").assign(y=[0, 10, 1, 31])
    assert mains(analyze(frame.iloc[[0, 1, 2, 3, 3, 3]], "y")) == {"A": 11, "B": 20}


@exact
@pytest.mark.parametrize("names", ["ABC", "ABCDE"])
def test_intervals_without_repeats_cover_the_truth(names):
    rng, frame = np.random.default_rng(0), cube(names)
    noisy = (frame.assign(y=3 * frame.A + rng.normal(size=len(frame))) for _ in range(100))
    effects = [analyze(runs, "y").main_effects["A"] for runs in noisy]
    assert sum(effect.low < 6 < effect.high for effect in effects) >= 88
    assert sum(effect.clear for effect in effects) >= 60


def test_a_fraction_names_its_aliases():
    frame = cube("ABC").assign(D=lambda f: f.A * f.B, y=lambda f: 2 * f.A + f.A * f.B + 0.5 * f.C)
    analysis = analyze(frame, "y")
    assert mains(analysis) == {"A": 4, "B": 0, "C": 1, "D": 2}
    assert analysis.aliases == [["A", "B:D"], ["B", "A:D"], ["D", "A:B"]]
    assert analysis.more_runs_needed


@exact
def test_plackett_burman():
    first = [1, 1, -1, 1, 1, 1, -1, -1, -1, 1, -1]
    design = np.array([*(np.roll(first, shift) for shift in range(11)), [-1] * 11])
    values = np.random.default_rng(1).normal(size=12)
    analysis = analyze(pd.DataFrame(design).assign(y=values), "y")
    assert list(mains(analysis).values()) == pytest.approx(values @ design / 6)
    assert "partly aliased" in analysis.notes[0]


@exact
def test_factors_that_change_together_are_named():
    analysis = analyze(cube("ABC").assign(notA=lambda f: -f.A, y=lambda f: 2 * f.A + f.B), "y")
    assert mains(analysis) == {"A": 4, "B": 2, "C": 0, "notA": -4}
    assert analysis.aliases == [["A", "notA"]]
    assert analysis.best_measured.setting == {"A": "1", "B": "1", "C": "-1", "notA": "-1"}


@exact
def test_factors_of_more_levels_that_change_together_each_have_the_whole_effect():
    sizes = [(4, "x", 0), (8, "z", 5), (12, "w", 3)]
    rows = [(n, kind, b, y + b) for n, kind, y in sizes for b in (0, 1)]
    frame = pd.DataFrame(rows, columns=["layers", "shape", "b", "y"])
    analysis = analyze(frame, "y", ["layers", "shape", "b"])
    assert mains(analysis) == pytest.approx({"layers": 3, "shape": 2, "b": 1})
    assert [row.mean for row in analysis.level_effects["shape"]] == pytest.approx([3.5, 0.5, 5.5])
    assert analysis.aliases == [["layers", "shape"]]
    assert analysis.best_predicted.setting == {"layers": "8", "shape": "z", "b": "1"}
    for asked, layers in [({"shape": "z"}, "8"), ({"shape": "w"}, "12"), ({"b": 1}, "4")]:
        found = analyze(frame, "y", ["layers", "shape", "b"], baseline=asked)
        assert found.baseline.setting["layers"] == layers
    with pytest.raises(ValueError, match="shape and layers only ever change together"):
        analyze(frame, "y", ["layers", "shape", "b"], baseline={"shape": "z", "layers": 4})
    failing = frame.assign(y=frame.y.where(frame.layers < 12))
    assert mains(analyze(failing, "y", ["layers", "shape", "b"]))["shape"] == pytest.approx(5)


@exact
def test_a_reversal_is_located_and_an_idle_factor_found():
    frame = cube("ABCD").assign(y=lambda f: 9 * f.C + f.A * (1 - 3 * f.B) + 5 * f.B)
    analysis = analyze(frame, "y", minimize=True)
    [found] = analysis.reversals
    assert (found.factor, found.depends_on, found.when_off, found.when_on) == ("A", "B", 8, -4)
    assert (found.beyond_noise, found.lowers.count, found.lowers.background["B"]) == (True, 4, "1")
    assert (analysis.inactive, analysis.best_measured.value) == (["D"], -18)


@exact
def test_a_factor_that_acts_only_with_two_others_is_not_inactive():
    analysis = analyze(cube("ABCDE").assign(y=lambda f: 5 * f.D + f.A * f.B * f.C), "y")
    assert analysis.inactive == ["E"]


@exact
def test_noise_alone_is_no_clear_reversal():
    rng, frame = np.random.default_rng(2), cube("ABCDEF")
    noisy = (frame.assign(y=5 * frame.A + 0.4 * frame.B + rng.normal(size=64)) for _ in range(20))
    assert sum(r.beyond_noise for runs in noisy for r in analyze(runs, "y").reversals) <= 2


def test_scattered_runs_get_the_model_and_a_verdict():
    frame = cube("ABCDEF").assign(y=lambda f: 100 + 5 * f.A + 3 * f.B * (f.C > 0) + 2 * f.D)
    frame = frame.sample(frac=1, random_state=0)
    few, many = analyze(frame[:7], "y"), analyze(frame[:40], "y")
    assert (few.more_runs_needed, many.more_runs_needed) == (True, False)
    assert list(mains(many).values()) == pytest.approx([10, 3, 0, 4, 0, 0], abs=0.3)
    assert many.inactive == ["E", "F"]
    assert many.held_out.rmse < 0.2 * many.held_out.baseline_rmse


def test_the_best_predicted_run_need_not_have_been_made():
    frame = cube("ABCDE").assign(y=lambda f: 5 * f.A + 4 * f.B + 3 * f.C + 2 * f.D + f.E)
    analysis = analyze(frame[1:], "y", minimize=True)
    assert (analysis.best_measured.mask, analysis.best_measured.value) == ("00001", -13)
    assert (analysis.best_predicted.mask, analysis.best_predicted.runs) == ("00000", 0)


@exact
@pytest.mark.parametrize(("factors", "rows"), [(13, 6000), (24, 900), (40, 120)])
def test_more_runs_or_factors_than_the_model_takes(factors, rows):
    rng = np.random.default_rng(3)
    bits, truth = rng.integers(2, size=(rows, factors)), rng.normal(size=factors)
    analysis = analyze(pd.DataFrame(bits).assign(y=bits @ truth + rng.normal(0, 0.1, rows)), "y")
    assert analysis.method == "least squares"
    effects = np.array(list(analysis.main_effects.values()))
    assert effects[:, 0] == pytest.approx(truth, abs=0.1)
    assert np.mean((effects[:, 1] < truth) & (truth < effects[:, 2])) > 0.75
    assert analysis.held_out.rmse == pytest.approx(0.12, abs=0.04)


@exact
def test_a_reversal_is_found_in_a_large_study_without_neighbouring_runs():
    rng = np.random.default_rng(4)
    bits = rng.integers(2, size=(600, 22))
    values = bits[:, 3] * (2 - 5 * bits[:, 7]) + 6 * bits[:, 7] + rng.normal(0, 0.2, 600)
    [found] = analyze(pd.DataFrame(bits).assign(y=values), "y").reversals
    assert (found.factor, found.depends_on, found.beyond_noise) == ("3", "7", True)


@exact
def test_a_group_of_which_one_is_always_on():
    frame = cube("ABCDE").merge(pd.DataFrame(np.eye(3, dtype=int), columns=[*"PQR"]), how="cross")
    analysis = analyze(frame.assign(y=frame.A + 6 * frame.P), "y", list(frame))
    effects = mains(analysis)
    assert (effects["A"], effects["P"] - effects["Q"]) == pytest.approx((2, 6))
    assert analysis.aliases == [["P", "Q", "R"]]
    assert analysis.best_predicted.runs == 1


@pytest.mark.parametrize("scale", [0, 1e-30, 1e30])
def test_any_units(scale):
    analysis = analyze(cube("ABC").assign(y=lambda f: scale * (3 + f.A))[1:], "y")
    assert mains(analysis)["A"] == pytest.approx(2 * scale, rel=0.3, abs=0)
    json.dumps(analysis.as_dict(), allow_nan=False)


def test_four_columns_of_a_plackett_burman_design_are_still_exact(write):
    first = [1, 1, -1, 1, 1, 1, -1, -1, -1, 1, -1]
    signs = np.array([*(np.roll(first, i) for i in range(11)), [-1] * 11])[:, :4]
    values = np.random.default_rng(0).normal(size=12)
    rows = [",".join(map(str, row)) for row in np.column_stack([signs, values])]
    analysis = analyze(write(["A,B,C,D,y", *rows]), "y")
    assert (analysis.method, analysis.distinct_runs) == ("orthogonal fraction", 11)
    assert list(mains(analysis).values()) == pytest.approx(values @ signs / 6)
