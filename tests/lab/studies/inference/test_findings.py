"""Importance, ranges, requirements, possible values and verdicts."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tests.lab.studies.inference.schemas import analysed, cube, drawn, grid, noisy
from tests.lab.studies.tables import invoke, mains

from wwblab.studies import Range, Study, analyze
from wwblab.studies.requirements import Requirement
from wwblab.studies.schema import Response


def shares(analysis):
    return {name: share.estimate for name, share in analysis.importance.items()}


def test_importance_is_the_share_of_absolute_conditional_effects():
    analysis = analysed(grid(A=3, B=2, D=2).eval("y = 3 * (A == 1) + B * (1 - 2 * D)"))
    assert shares(analysis) == pytest.approx({"A": 0.5, "B": 0.25, "D": 0.25})
    assert mains(analysis) == pytest.approx({"A": 0, "B": 0, "D": -1})
    best = analysis.best_levels["A"]
    assert (best.level, best.region, best.gain.estimate) == (1, (1,), 3)
    document = json.loads(json.dumps(analysis.as_dict()))
    assert document["importance"]["A"] == analysis.importance["A"]._asdict()


def test_noise_gives_an_idle_factor_no_sure_importance():
    analysis = analysed(noisy(cube("ABD", seed=3), "5 * A + 2 * B"), ["seed"])
    assert analysis.importance["D"].low == 0 < analysis.importance["B"].low


def test_a_range_that_is_bad_at_both_ends_leads():
    analysis = analyze(drawn(), "score")
    assert list(analysis.importance) == ["lr", "norm", "decay"]
    assert abs(mains(analysis)["lr"]) < 0.1 < 0.4 < analysis.best_levels["lr"].gain.low
    assert min(analysis.best_levels["lr"].region) < 1e-3 < max(analysis.best_levels["lr"].region)
    assert analysis.best_predicted.setting["lr"] == pytest.approx(1e-3, rel=0.4)
    assert analysis.inactive == ["decay"]
    for row in analysis.level_effects["lr"]:
        assert row.mean == pytest.approx(0.925 - 0.14 * (np.log10(row.level) + 3) ** 2, abs=0.02)
        assert row.band[0] <= row.mean <= row.band[1]
    assert {"importance", "levels", "progress"} <= set(analysis.figures())
    assert set(analysis.tables()["conditional"]["factor"]) == set(analysis.factors)


def test_a_conditional_range_is_left_out_where_it_does_not_act():
    factors = {"kernel": ["linear", "rbf"], "gamma": Range(0, 1), "c": Range(0, 1)}
    study = Study(factors, inactive_unless={"gamma": {"kernel": "rbf"}})
    study.optimize(lambda run: run["c"] - (run["kernel"] == "rbf") * (1 + 2 * run["gamma"]), 20)
    analysis = study.analyze()
    assert mains(analysis) == pytest.approx({"kernel": -2, "gamma": -1, "c": 1}, abs=0.1)
    assert "gamma" not in str(analysis).splitlines()[1]


@pytest.mark.parametrize("size", [3, 4, 5])
def test_a_grid_of_two_factors_gets_the_additive_model(size):
    smf = pytest.importorskip("statsmodels.formula.api")
    frame = noisy(grid(A=size, B=size), "10 * (A > 0)")
    fit, term = smf.ols("y ~ C(A) + C(B)", frame).fit(), f"C(A)[T.{size - 1}]"
    effect = analysed(frame, method="structured").main_effects["A"]
    assert effect == pytest.approx((fit.params[term], *fit.conf_int().loc[term]))


@pytest.mark.parametrize("lost", [[], [3]])
@pytest.mark.parametrize("kind", ["composite", "Box-Behnken"])
def test_a_response_surface_gets_the_full_quadratic(kind, lost):
    smf = pytest.importorskip("statsmodels.formula.api")
    points = grid(A=3, B=3, D=3).to_numpy() - 1.0
    shell = abs(points).sum(axis=1)
    outer = [points[shell == 3], 1.68 * points[shell == 1]]
    rows = np.vstack([*(outer if kind == "composite" else [points[shell == 2]]), np.zeros((4, 3))])
    frame = noisy(pd.DataFrame(rows, columns=[*"ABD"]), "3 * A - A ** 2 + A * B", 0.2).drop(lost)
    fit = smf.ols("y ~ (A + B + D) ** 2 + I(A ** 2) + I(B ** 2) + I(D ** 2)", frame).fit()
    analysis = analyze(frame, "y")
    expected = np.ptp(rows) * np.array([fit.params["A"], *fit.conf_int().loc["A"]])
    assert analysis.method == "response surface"
    assert analysis.main_effects["A"] == pytest.approx(tuple(expected))
    assert np.linalg.norm([float(x) for x in analysis.best_predicted.setting.values()]) < 1.8


@pytest.mark.parametrize("lost", [[5], [2, 17]])
def test_a_fraction_may_lose_a_run_or_two(lost):
    frame = noisy(cube("ABDEF").eval("G = (A + B + D + E + F) % 2"), "3 * A + 2 * A * B").drop(lost)
    smf = pytest.importorskip("statsmodels.formula.api")
    fit = smf.ols("y ~ (A + B + D + E + F + G) ** 2", frame - 0.5).fit()
    effect = analysed(frame, method="structured").main_effects["A"]
    assert effect == pytest.approx((fit.params["A"], *fit.conf_int().loc["A"]))


def test_times_get_intervals_from_a_log_scale_and_effects_stay_arithmetic():
    frame = noisy(grid(n=3, cache=2, seed=3), "0 * n", 0.05)
    frame["y"] = np.exp(frame.y) * 100.0**frame.n * 0.7**frame.cache
    analysis = analysed(frame, ["seed"], responses=(Response("ms", frame.y.to_numpy(), True),))
    assert 0.6 < analysis.top[0].low < 0.7 < analysis.top[0].high < 0.8
    assert mains(analysis)["cache"] == pytest.approx(frame.groupby("cache").y.mean().diff()[1])
    assert all(row.band[0] > 0 for rows in analysis.level_effects.values() for row in rows)


def test_the_best_measured_value_is_one_that_was_measured():
    frame = cube("AB", day=2)[:-1].assign(y=[5.25, 9, 4, 8, 3, 7, 0.125])
    analysis = analysed(frame, ["day"], responses=(Response("y", frame.y.to_numpy(), True),))
    assert analysis.best_measured.value == 0.125
    assert "Best measured: 0.125 " in str(analysis)


@pytest.mark.parametrize(("limit", "met", "best"), [(3.5, True, 2), (0.5, False, 0)])
def test_every_best_keeps_to_the_requirements(limit, met, best):
    frame = grid(size=5, B=2).eval("y = size + 0.1 * B")
    responses = Response("y", frame.y.to_numpy()), Response("ms", frame["size"].to_numpy() + 1.0)
    analysis = analysed(frame, responses=responses, requirements=(Requirement("ms", "<", limit),))
    assert analysis.requirements_met == met != analysis.more_runs_needed
    assert analysis.best_levels["size"].level == analysis.best_measured.setting["size"] == best
    assert max(row.setting["size"] for row in [*analysis.top, *analysis.pareto]) == best
    assert ("No run meets ms < 0.5." in str(analysis)) != met


def test_a_study_predicts_possible_values_from_the_fit_of_its_analysis():
    study = Study({"x": Range(0, 1), "z": Range(0, 1)}, response="accuracy")
    for run in study.ask(14):
        study.tell(run, min(0.7 + 0.3 * run["x"] + 0.2 * run["z"], 0.999))
    assert study.predict([{"x": 1, "z": 1}], 0.999).high[0] <= 1
    new = [row for row in study.analyze().top if not row.runs]
    estimates = study.predict([row.setting for row in new]).estimate
    assert new
    assert estimates.tolist() == pytest.approx([row.estimate for row in new])


def test_a_gain_in_time_is_a_ratio_and_the_verdict_agrees_with_it():
    frame = noisy(cube("AB", seed=2), "3.4 - 2.4 * A * B", 0.01)
    response = Response("seconds", frame.y.to_numpy(), minimize=True)
    text = str(analysed(frame, ["seed"], responses=(response,), baseline=(0, 0)))
    assert "Against the baseline: 3.4\N{MULTIPLICATION SIGN} faster" in text
    assert "stands out" not in text


def test_names_and_flags_are_not_broken_across_lines():
    analysis = analyze(cube("AB").add_prefix("the flag ").assign(y=[1, 2, 3, 5]), "y")
    for filler in range(55, 80):
        note = "x" * filler + " the flag A, or --where 'a b=1' it"
        lines = str(replace(analysis, notes=[note])).splitlines()
        assert any("the flag A, " in line or line.endswith("the flag A,") for line in lines[4:])
        assert any("--where 'a b=1'" in line for line in lines)


def test_the_rest_comes_with_a_flag(shared):
    arguments = "analyze", shared / "cases/everyday/mlp-digits-search.csv", "--response", "accuracy"
    brief, full = invoke(*arguments).stdout, invoke(*arguments, "--full").stdout
    assert "Matters most" in "".join(brief.splitlines()[:10])
    assert len(brief.splitlines()) <= 48 < len(full.splitlines())
    assert "Main effects" in full.replace(brief, "")


def test_runs_that_crowd_together_do_not_settle_the_effects():
    frame = cube("ABDEFGH").eval("y = 8 * A + 4 * B + 2 * D + E + F + G + H")
    ends = frame.sample(40, random_state=0), frame.nlargest(40, "y")
    spread, crowded = (
        analysed(pd.concat([runs, frame[:1], frame[63:64]]), method="structured") for runs in ends
    )
    assert (spread.more_runs_needed, crowded.more_runs_needed) == (False, True)


@pytest.mark.parametrize(("factors", "rows"), [(18, 30), (50, 75)])
def test_many_effects_that_add_up_are_told_apart(factors, rows):
    codes = np.random.default_rng(0).integers(2, size=(rows, factors))
    frame = pd.DataFrame(codes).add_prefix("x").assign(y=codes @ np.arange(factors))
    analysis = analysed(frame, method="structured")
    assert analysis.method == "least squares"
    assert list(mains(analysis).values()) == pytest.approx(range(factors), abs=1e-6)


def test_a_central_composite_design_of_two_factors_keeps_both():
    axial = np.vstack([np.eye(2), -np.eye(2)]) * 1.414
    points = np.vstack([2 * cube("AB").to_numpy() - 1, axial, np.zeros((5, 2))])
    frame = pd.DataFrame([85, 175] + 5 * points, columns=["press", "temp"])
    frame = noisy(frame, "temp - (press - 85) ** 2 / 2", 0.1)
    analysis = analyze(frame.round(2), "y")
    assert (analysis.method, analysis.factors) == ("response surface", ["press", "temp"])
    assert not analysis.more_runs_needed


def test_a_narrow_range_that_was_drawn_evenly_is_a_factor():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"worth": rng.uniform(0.8, 1, 40), "gap": rng.uniform(4e3, 12e3, 40)})
    assert analyze(frame.eval("y = 40 * worth + gap / 1500"), "y").factors == ["worth", "gap"]


def test_without_repeats_one_factor_gets_plain_differences():
    frame = pd.DataFrame({"threads": [1, 2, 4, 8, 16], "seconds": [100, 52, 28, 17, 15.5]})
    analysis = analyze(frame, "seconds")
    assert "beats 1 by 84.5." in str(analysis)
    assert "95% interval" not in analysis.summary(full=True)
    assert "stands out" not in analysis.verdict
    assert len(analysis.to_repeat) == 5
    assert analysis.figures()["levels"].axes[0].get_ylim()[1] < 110
    assert analysis.importance["threads"] == (1, 1, 1)


def test_a_conditional_factor_neither_crowds_the_runs_nor_shows_where_it_is_idle():
    factors = {"kernel": ["a", "b", "rbf"], "gamma": Range(0, 1), "c": Range(0, 1)}
    study, rng = (
        Study(factors, inactive_unless={"gamma": {"kernel": "rbf"}}),
        np.random.default_rng(0),
    )
    for kernel in factors["kernel"] * 15:
        run = {"kernel": kernel, "gamma": rng.random(), "c": rng.random()}
        study.tell(run, run["c"] - (kernel == "rbf") * (1 + run["gamma"]))
    analysis = study.analyze()
    assert not analysis.more_runs_needed
    assert "gamma=" not in str(analysis).partition("The best settings")[2]


def test_the_alias_of_a_clear_effect_is_no_clear_interaction():
    frame = noisy(cube("ABDE").eval("F = (A + B) % 2"), "5 * F", 0.1)
    assert "A with B" not in str(analysed(frame))


def test_new_settings_that_differ_in_an_inactive_factor_are_listed_once():
    frame = grid(A=4, B=4, D=3, idle=5).eval("y = 4 * A + 2 * B + D").query("y < 19")
    analysis = analysed(frame.sample(45, random_state=0), method="structured")
    new = [(*row.setting.values(),)[:3] for row in analysis.top if not row.runs]
    assert (analysis.inactive, len(analysis.top)) == (["idle"], 10)
    assert 1 < len(new) == len(set(new))


def test_a_stop_says_how_large_a_region_the_runs_could_have_missed():
    frame = cube("ABDEFGH").eval("y = 5 * A + 3 * B + 8 * D * E * F * G * H")
    analysis = analysed(
        frame.query("D + E + F + G + H < 5").sample(40, random_state=0), method="structured"
    )
    assert not analysis.more_runs_needed
    assert "barring a region that every run missed (under 8%)" in analysis.verdict


def test_a_grid_vouches_for_a_reversal_that_takes_two_other_factors():
    frame = noisy(cube("ABD", seed=3), "3 * A - 4 * A * B * D", 0.05)
    analysis = analysed(frame, ["seed"])
    assert [found.factor for found in analysis.reversals if found.beyond_noise] == ["A"]
    assert re.search(r"A, 0 to 1: \+\S+ with B=., D=., but -\S+ with B=1, D=1\.", str(analysis))


def test_the_only_level_that_meets_a_requirement_is_named():
    frame = noisy(grid(size=3, B=2, D=2), "5 * size + B", 0.05).eval("ms = 4 ** size")
    text = str(analyze(frame, ["y", "ms"], minimize=["ms"], require=["ms < 2"]))
    assert re.search(r"Matters most .*: size=0, since better levels", text)
    assert "only 0" in text


@pytest.mark.parametrize("fixed", [{"lto": True}, None])
def test_nothing_is_given_against_a_baseline_without_a_value(fixed):
    baseline = {"opt": 1, "lto": False, "unroll": 0}
    study = Study({"opt": [1, 2, 3], "lto": [False, True], "unroll": [0, 4]}, baseline=baseline)
    study.optimize(lambda run: None if run == baseline else sum(run.values()), 12, fixed=fixed)
    text = str(study.analyze())
    assert "Best measured: 8 at opt=3, lto=True, unroll=4" in text
    assert "Against the baseline" not in text
    assert "The baseline has no value" in text


def test_a_speedup_may_pass_one_and_an_invalid_setting_has_no_prediction():
    study = Study(
        {"x": Range(0, 9), "a": [0, 1], "b": [0, 1]}, response="speedup", invalid=[{"a": 1, "b": 1}]
    )
    for x in range(5):
        study.tell({"x": x, "a": x % 2, "b": int(x == 2)}, 0.5 + x / 10)
    found = study.predict([{"x": 9, "a": 0, "b": 0}, {"x": 1, "a": 1, "b": 1}])
    assert found.high[0] > 1
    assert found.loc[1].isna().all()


def test_runs_that_all_agree_promise_nothing_of_other_settings():
    study = Study({"x": Range(0, 1)}, response="accuracy")
    for x in (0, 0.1, 0.9, 1):
        study.tell({"x": x}, 0.1)
    assert study.predict([{"x": 0.5}]).loc[0].tolist() == pytest.approx([0.1, 0, 1])


def test_runs_that_favour_a_level_settle_the_effects_once_the_others_have_enough():
    frame = cube("ABDEFGH").eval("y = 8 * A + 4 * B + 2 * D + E + F + G + H")
    runs = pd.concat(
        [frame.query("A * B * D == 1"), frame.query("A * B == 1").sample(30, random_state=0)]
    )
    runs = pd.concat([runs, frame.sample(45, random_state=0)]).drop_duplicates()
    assert not analysed(runs, method="structured").more_runs_needed


def test_noise_promises_no_next_run():
    frame = drawn(40).assign(score=np.random.default_rng(5).normal(1, 0.05, 40))
    assert "Try next" not in str(analyze(frame, "score"))


def test_levels_changed_one_at_a_time_show_the_values_that_were_measured():
    runs = pd.DataFrame({"a": [0, 1, 0], "b": [0, 0, 1], "y": [1.0, 2.0, 5.0]})
    found = analyze(runs, "y").level_effects
    assert [row.mean for row in found["a"]] == pytest.approx([1, 2])
    assert [row.mean for row in found["b"]] == pytest.approx([1, 5])


def test_passes_that_tie_and_levels_that_tie_claim_nothing_by_their_order():
    rng = np.random.default_rng(3)
    runs = pd.DataFrame({"heat": rng.random(60), "hint": rng.integers(2, size=60)})
    runs["correct"] = (rng.random(60) < 0.15 + 0.75 * runs.hint) * 1
    analysis = analyze(runs, "correct", ["heat", "hint"])
    assert analysis.best_measured.setting["hint"] == "1"
    gain = analysis.best_levels["heat"].gain
    assert gain.low < 0 < gain.high
