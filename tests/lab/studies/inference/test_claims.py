"""What an analysis claims, and what it refrains from claiming."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from benchmarks import calibration
from tests.lab.studies.inference.schemas import (
    analysed,
    cube,
    grid,
    multiplied,
    noisy,
)
from tests.lab.studies.tables import mains

from wwblab.studies import Range, Study, analyze
from wwblab.studies.schema import Block, Response


def scattered(factors, rows, seed=0):
    codes = np.random.default_rng(seed).integers(2, size=(rows, factors))
    return pd.DataFrame(codes).add_prefix("x")


def test_a_part_of_the_calibration_holds():
    layouts = [layout for layout in calibration.LAYOUTS if len(layout.levels) <= 6]
    events = calibration.simulate(1, "structured", layouts)
    for claim in ("interval", "importance", "top"):
        assert len(events[claim, "all"]) > 100
        assert np.mean(events[claim, "all"]) >= 0.9, claim
    assert np.mean(events["interval", "all"]) <= 0.99
    for claim in ("failing", "reversal", "inactive", "hidden", "settled on noise", "false outlier"):
        assert calibration.holds(claim, events[claim, "all"]), claim


@pytest.mark.parametrize("factors", [17, 30])
def test_an_exclusive_or_is_found_in_a_hundred_runs(factors):
    frame = scattered(factors, 100).eval("y = 4 * x0 + 4 * (x1 != x2)")
    analysis = analysed(frame, method="structured")
    found = {(r.factor, r.depends_on) for r in analysis.reversals if r.beyond_noise}
    assert found == {("x1", "x2"), ("x2", "x1")}
    assert analysis.inactive == list(frame)[3:-1]
    assert analysis.interactions["x1", "x2"].estimate == pytest.approx(-8, abs=0.01)


def test_what_a_model_could_not_show_is_not_called_inactive():
    analysis = analysed(scattered(24, 100).eval("y = 4 * x0 + 4 * ((x1 + x2 + x3) % 2)"))
    assert (analysis.inactive, "unexplained" in analysis.not_estimated["inactive"]) == ([], True)


def test_a_data_set_in_larger_units_has_not_diverged():
    runs = multiplied([0.1, 0.5, 3, 0.7, 4, 5e4]).rename(columns={"y": "rmse"})
    analysis, means = analyze(runs, "rmse"), runs.groupby("model").rmse.mean()
    assert mains(analysis)["model"] == pytest.approx(means[3] - means[0])
    assert "as --log does" in " ".join(analysis.notes)
    assert "No effect" not in analysis.verdict


@pytest.mark.parametrize("lacking", [0, 1, 3])
def test_a_run_that_is_missing_is_filled_in_by_ratio_where_blocks_multiply(lacking):
    runs = multiplied([1, 2, 5, 10, 40, 300])
    means = runs.groupby("model").y.mean()
    analysis = analyze(runs.query(f"model != {lacking} or dataset != 5"), "y", minimize=True)
    assert analysis.best_measured.setting == {"model": "1"}
    found = [row.mean for row in analysis.level_effects["model"]]
    assert found == pytest.approx(means.tolist(), rel=0.04)


@pytest.mark.parametrize("sign", [1, -1])  # Negated values have no logarithm.
def test_a_search_keeps_its_effects_where_blocks_multiply(sign):
    rng, sizes = np.random.default_rng(0), np.array([0.01, 0.1, 1, 30])
    cells = rng.permutation([*product(range(4), range(4), range(3))])[:20]
    rows = [
        (a, b, c, dataset, (1 + a) * (1 + b / 10) * size * rng.lognormal(0, 0.03))
        for a, b, c in cells
        for dataset, size in enumerate(sizes)
    ]
    runs = pd.DataFrame(rows, columns=["a", "b", "c", "dataset", "y"])
    found = analyze(runs.assign(y=sign * runs.y), "y", ["a", "b", "c"], minimize=sign > 0)
    truth, (low, high) = (
        3 * 1.15 * sizes.mean(),
        sorted(sign * x for x in found.main_effects["a"][1:]),
    )
    assert 0.8 * truth < low < truth < high < 1.2 * truth
    means = runs.groupby(["a", "b", "c"]).y.mean()
    assert sign * found.best_measured.value == pytest.approx(means.min())
    assert sign * found.top[0].estimate == pytest.approx(means.min(), rel=0.1)
    holed = analyze(runs.assign(y=sign * runs.y)[2:-1], "y", ["a", "b", "c"], minimize=sign > 0)
    low, high = sorted(sign * end for end in holed.main_effects["a"][1:])
    assert 0.98 * low < truth < 1.02 * high  # An interval takes the blocks' sizes as known.


def test_settings_are_estimated_in_the_mean_block_where_blocks_multiply():
    runs = multiplied([1, 2, 5, 10, 40, 300])
    analysis = analyze(runs, "y", minimize=True, baseline={"model": 0})
    means, gain = runs.groupby("model").y.mean(), analysis.best_levels["model"].gain
    assert analysis.top[0].estimate == pytest.approx(means[1], rel=0.04)
    assert analysis.top[0].against_baseline.estimate == pytest.approx(means[1] - means[0], rel=0.1)
    assert 0.8 * gain.estimate < gain.low < gain.estimate == pytest.approx(means[3] - means[1])


def test_a_level_that_has_only_failed_may_have_untried_combinations():
    study = Study({"batch": [1, 2, 3, 4], "half": [0, 1]})
    for batch, half in grid(batch=3, half=2).to_numpy().tolist():
        study.tell({"batch": batch + 1, "half": half}, batch + half + batch * half / 9)
    study.tell_crashed({"batch": 4, "half": 0})
    assert "lacks 1 combination" in study.analyze().verdict
    study.tell_crashed({"batch": 4, "half": 1})
    assert not study.analyze().more_runs_needed


def test_neither_the_scale_nor_the_order_of_columns_changes_a_verdict():
    frame = noisy(scattered(7, 30), "4 * x0 + x1 * (2 - 5 * x2) + x3", 0.3)
    other = frame[frame.columns[::-1]].eval("y = 1e6 + 1e3 * y").sample(frac=1, random_state=0)
    one, two = (analysed(runs, method="structured") for runs in (frame, other))
    assert (one.verdict, set(one.inactive)) == (two.verdict, set(two.inactive))
    assert one.best_predicted.setting == two.best_predicted.setting
    assert {(r.factor, r.beyond_noise) for r in one.reversals} == {
        (r.factor, r.beyond_noise) for r in two.reversals
    }
    assert mains(two) == pytest.approx({name: 1e3 * size for name, size in mains(one).items()})


def test_leaving_one_out_gives_plain_differences_in_one_background():
    variants = pd.DataFrame(np.vstack([np.ones(3), 1 - np.eye(3)]).astype(int), columns=[*"ABD"])
    frame = noisy(variants.merge(grid(seed=3), how="cross"), "9 * A * B + 0.5 * D + seed", 0.01)
    analysis = analysed(frame, ["seed"], "structured")
    assert mains(analysis) == pytest.approx({"A": 9, "B": 9, "D": 0.5}, abs=0.03)
    assert all(effect.high - effect.low < 0.06 for effect in analysis.main_effects.values())
    assert analysis.reference == analysis.best_predicted.setting == {"A": 1, "B": 1, "D": 1}
    assert {"interactions", "reversals", "inactive"} <= set(analysis.not_estimated)
    assert (analysis.outliers, analysis.to_repeat) == ([], [])
    assert len(analysed(frame[::3].drop(columns="seed")).to_repeat) == 4


def test_a_row_with_every_part_off_leaves_the_plain_differences():
    codes = np.vstack([np.ones(4), 1 - np.eye(4), np.zeros(4)]).astype(int)
    frame = pd.DataFrame(codes, columns=[*"ABDE"]).eval("y = 9 * A * B + D")
    assert mains(analysed(frame)) == {"A": 9, "B": 9, "D": 1, "E": 0}


def test_parts_added_one_after_another_give_each_step():
    frame = pd.DataFrame(np.tri(4, 3, -1, dtype=int), columns=[*"ABD"]).assign(y=[1, 4, 6, 5])
    analysis = analysed(frame)
    assert (mains(analysis), analysis.reference) == ({"A": 3, "B": 2, "D": -1}, None)


@pytest.mark.parametrize("size", [0, 5])
def test_a_column_that_was_left_out_and_matters_changes_the_verdict(size):
    frame = noisy(cube("AB", extra=3, again=2), f"A + {size} * (extra == 1)", 0.3)
    spare = (Block("extra", (), frame.extra.to_numpy()),)
    analysis = analysed(frame[["A", "B", "y"]], spare=spare)
    assert analysis.more_runs_needed == ("extra" in analysis.verdict) == (size > 0)


def test_a_logarithm_makes_ratios_of_effects():
    frame = cube("ABD").eval("y = 5 * 2 ** A * 3 ** B")
    analysis = analysed(frame, responses=(Response("y", frame.y.to_numpy(float), log=True),))
    assert np.exp(list(mains(analysis).values())) == pytest.approx([2, 3, 1])
    assert (analysis.best_measured.value, analysis.top[0].estimate) == pytest.approx((30, 30))
    with pytest.raises(ValueError, match="above 0, but y is 0 in row 1"):
        analysed(frame, responses=(Response("y", frame.y.to_numpy() - 5.0, log=True),))


def test_the_top_settings_against_a_baseline():
    frame = noisy(grid(A=3, B=2, D=2, seed=4), "4 * (A == 1) + 2 * B + D + seed", 0.1)
    analysis = analysed(frame, ["seed"], "structured", baseline=(0, 0, 0))
    best = analysis.top[0]
    assert (best.setting, best.runs, len(analysis.top)) == ({"A": 1, "B": 1, "D": 1}, 4, 10)
    assert 8.2 < best.low < best.estimate < best.high < 8.8
    assert 6.6 < best.against_baseline.low < best.against_baseline.high < 7.4
    assert analysis.baseline.against_baseline == (0, 0, 0)
    assert [(name, row.matters) for name, row in analysis.among_best.items()] == [
        (name, True) for name in "ABD"
    ]
    json.dumps(analysis.as_dict(), allow_nan=False)


def test_a_setting_is_no_surer_than_the_effects_that_it_rests_on():
    analysis = analysed(cube("ABD").eval("y = 8 * A - 2.5 * B + 4 * A * D"), method="structured")
    best, effect = analysis.top[0], analysis.main_effects["A"]
    assert best.high - best.low > 0.8 * (effect.high - effect.low)
    assert effect.clear == ("among_best" not in analysis.not_estimated)


def test_conditional_effects_as_a_table():
    table = analysed(grid(A=3, to=2).eval("y = A * (1 + to)")).conditional_effects()
    assert list(table) == ["factor", "from", "to", "estimate", "low", "high", "A", "to_"]
    assert table[["factor", "to", "estimate", "A", "to_"]].to_numpy().tolist()[2:5] == [
        ["A", 2, 2, None, 0],
        ["A", 2, 4, None, 1],
        ["to", 1, 0, 0, None],
    ]


def test_several_responses_and_the_settings_that_none_beats():
    frame = cube("AB")
    gain, cost = Response("gain", np.array([1, 3, 2, 4.0])), np.array([1, 2, 3, 5.0])
    responses = gain, Response("cost", cost, minimize=True), Response("empty", cost * np.nan)
    analysis = analysed(frame, responses=responses)
    assert [row.values["gain"] for row in analysis.pareto] == [4, 3, 1]
    assert mains(analysis.other_responses["cost"]) == {"A": 2.5, "B": 1.5}
    assert analysis.top[0].others == {"cost": 5}
    assert "empty was not analysed" in analysis.notes[0]
    json.dumps(analysis.as_dict(), allow_nan=False)


def test_past_the_limit_of_the_model_least_squares_stands_in_and_says_so():
    analysis = analysed(noisy(scattered(100, 2100), "x0 - x99", 0.1), method="structured")
    assert analysis.method == "least squares"
    assert "stands in for the model, since structured takes at most 2,048" in analysis.notes[-1]
    assert mains(analysis)["x99"] == pytest.approx(-1, abs=0.02)


def test_a_pair_that_lacks_a_combination_is_not_blamed_on_others():
    # As a search leaves it: B is never off at the last level of A.
    frame = grid(A=4, B=2, D=3, E=3).query("(B == 1 and A != 1) or (A < 3 and D == E)")
    analysis = analysed(frame.eval("y = A ** 2 * B + E"), method="structured")
    assert (mains(analysis)["D"], mains(analysis)["E"]) == pytest.approx((0, 2), abs=0.01)
    assert analysis.main_effects["A"].low < 4.5 < analysis.main_effects["A"].high


def test_the_wine_grid(shared):
    frame = pd.read_csv(shared / "cases" / "knn-wine-grid.csv", keep_default_na=False)
    frame = frame.rename(columns={"accuracy": "y"})
    names = list(frame)[:7]
    frame[names] = frame[names].apply(lambda column: pd.factorize(column)[0])
    whole = analysed(frame, ["seed"], "structured")
    assert max(mains(whole), key=mains(whole).get) == "scaler"
    assert (whole.best_measured.value, whole.noise_sd) == pytest.approx((0.986, 0.024), abs=0.003)
    select = whole.among_best["select"]
    assert (select.level, select.share, select.matters) == (1, 1, True)
    for seed in range(2):
        part = frame.merge(frame[names].drop_duplicates().sample(48, random_state=seed))
        assert "select" not in analysed(part, ["seed"], "structured").inactive


def test_a_level_that_was_never_run_is_not_estimated():
    analysis = analysed(noisy(grid(A=4, B=2, D=3).query("A != 2"), "A + B", 0.1))
    assert [row.level for row in analysis.level_effects["A"]] == [0, 1, 3]
    assert any("No run has a value at A=2" in note for note in analysis.notes)
    assert analysis.more_runs_needed


@pytest.mark.parametrize("method", ["least-squares", "structured"])
def test_predictions_cover_new_runs(method):
    frame = noisy(grid(A=4, B=3, D=3, E=3, F=3), "A + B * D", 0.5).sample(frac=1, random_state=0)
    study = Study({name: sorted(set(frame[name])) for name in "ABDEF"}, method=method)
    for run in frame[:100].to_dict("records"):
        study.tell(run, run.pop("y"))
    values, (_, low, high) = frame.y[100:], study.predict(frame[100:], 0.9).T.to_numpy()
    assert 0.82 < np.mean((low < values) & (values < high)) < 0.97
    assert (study.predict(frame[100:], 0.9, noisy=False).low > low).all()


@pytest.mark.parametrize("name", ["seconds", "throughput"])
def test_a_response_that_multiplies_is_predicted_on_a_log_scale(name):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"size": rng.uniform(1, 8, 330), "jobs": rng.choice([1, 2, 4, 16], 330)})
    runs["cache"] = rng.integers(2, size=330)
    runs[name] = runs.eval("20 * size / jobs / (1 + cache)") * rng.lognormal(0, 0.3, 330)
    study = Study({"size": Range(1, 8), "jobs": [1, 2, 4, 16], "cache": [0, 1]}, response=name)
    study.tell(runs[:30])
    found, values = study.predict(runs[30:]), runs[name][30:]
    assert values.between(found.low, found.high).mean() >= 0.9
    assert (found.low > found.estimate / 10).all()
    assert study.predict(runs[:30]).estimate.equals(runs[name][:30])
    assert all(row.low > row.estimate / 10 for row in study.analyze().top)
