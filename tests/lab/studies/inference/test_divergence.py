"""Losses that blow up, and steep ones that only look as if they had."""

import numpy as np
import pandas as pd
import pytest
from tests.lab.studies.inference.schemas import analysed, cube, drawn, grid
from tests.lab.studies.tables import mains

from wwblab.studies import Range, Study, analyze
from wwblab.studies.schema import Response


def test_a_level_that_diverges_is_shown_as_failing_and_gets_no_mean():
    runs = grid(model=4, bits=5)
    runs["perplexity"] = (6 - runs.model + runs.bits / 9) * np.where(runs.bits == 4, 5000, 1)
    analysis = analyze(runs, "perplexity")
    means = runs.query("bits < 4").groupby("bits").perplexity.mean()
    assert [row.mean for row in analysis.level_effects["bits"]] == pytest.approx(means.tolist())
    assert "Failed: 4 of 20 runs, all at bits=4" in str(analysis)
    assert "diverged to 17222.2 to 32222.2: rows 4, 9, 14, 19" in analysis.notes[0]


def test_a_region_that_diverges_does_not_drown_the_other_effects():
    frame = drawn().eval("loss = 1.2 - score").drop(columns="score")
    blown = frame.lr > 0.03
    frame.loc[blown, "loss"] = np.geomspace(500, 1e7, blown.sum())
    analysis = analyze(frame, "loss")
    assert blown.sum() > 3
    assert mains(analysis)["norm"] == pytest.approx(-0.05, abs=0.02)
    assert analysis.importance["decay"].estimate < 0.1
    assert all(2e-4 < level < 5e-3 for level in analysis.best_levels["lr"].region)
    assert "diverged" in " ".join(analysis.notes)


@pytest.mark.parametrize(("name", "counted"), [("loss", True), ("bytes", False)])
def test_only_a_loss_that_no_repeat_confirms_has_diverged(name, counted):
    frame = cube("ABDE").eval("y = 1 + A + 0.0 * B")
    frame.loc[[14, 15], "y"] = 800, 3e4

    def effect(runs):
        response = Response(name, runs.y.to_numpy(), minimize=True)
        return mains(analysed(runs, responses=(response,)))["A"]

    exact = frame.groupby("A").y.mean().diff()[1]
    assert effect(frame) == pytest.approx(1 if counted else exact)
    assert effect(pd.concat([frame] * 2)) == pytest.approx(exact)


def test_a_third_of_the_runs_may_diverge():
    runs = grid(rate=6, A=2, B=2)
    wild, sound = 10.0 ** (1.5 + runs.index * 7 % 5), 0.5 + 0.2 * runs.A + runs.index / 999

    def effects(name, high):
        frame = runs.assign(**{name: np.where(runs.rate > 3, high, sound)})
        return mains(analyze(frame, name, minimize=True))

    assert effects("val_loss", wild)["A"] == pytest.approx(0.2, abs=0.01)
    assert effects("val_loss", 20 + runs.index / 99)["rate"] > 19  # A plateau is real.
    assert effects("value", wild)["rate"] > 1e3  # So may be a grid of sizes.


@pytest.mark.parametrize(
    ("name", "sign", "shift"),
    [("val_error", 1, 0), ("value", 1, 0), ("mean_test_score", -1, 0), ("r2", -1, 1)],
)
def test_a_study_of_effects_does_not_chase_runs_that_diverge(name, sign, shift):
    rng = np.random.default_rng(0)

    def loss(run):
        sound = 0.3 + 0.08 * np.log10(run["lr"] / 1e-3) ** 2 + 0.1 * run["sgd"]
        return shift + sign * (10 ** rng.uniform(1.5, 6) if run["lr"] > 0.02 else sound)

    factors = {"lr": Range(1e-5, 0.3, log=True), "sgd": [0, 1], "decay": Range(0, 1)}
    study = Study(factors, response=name, minimize=sign > 0).optimize(loss, 30)
    assert (study.to_frame().lr > 0.02).mean() < 0.5
    assert mains(study.analyze())["sgd"] == pytest.approx(0.075 * sign, abs=0.04)


@pytest.mark.parametrize("name", ["loss", "value"])
def test_the_rim_of_a_bowl_has_not_diverged_though_a_search_stayed_at_its_bottom(name):
    x = np.r_[np.linspace(-5, 5, 6), np.linspace(0.2, 0.3, 24)]
    analysis = analyze(pd.DataFrame({"x": x, name: 0.01 + x**4}), name, ["x"], minimize=True)
    assert analysis.best_levels["x"].gain.estimate > 300


def test_a_setting_that_diverges_on_some_data_is_not_the_best_by_the_rest():
    runs = grid(model=4, dataset=5).eval("loss = 1 + (model + dataset) / 20")
    runs.loc[runs.eval("model == 0 and dataset < 2"), "loss"] = 4e4, 7e6
    assert analyze(runs, "loss").best_measured.setting == {"model": "1"}


def test_no_sound_loss_is_predicted_where_every_run_diverged():
    study = Study({"lr": Range(0, 1)}, response="loss")
    for lr in np.linspace(0, 1, 21):
        study.tell({"lr": lr}, 1 - lr if lr < 0.7 else 10 ** (5 * lr + 1))
    found = study.predict([{"lr": 0.33}, {"lr": 0.88}])
    assert found.estimate[0] == pytest.approx(0.67, abs=0.01)
    assert 1e4 < found.estimate[1] < found.high[1]


def test_a_repeat_that_finished_does_not_make_good_those_that_diverged():
    study, wild = Study({"lr": [1, 2, 3], "norm": [0, 1]}, response="loss"), iter([3, 5, 7] * 2)
    for lr, norm, again in grid(lr=3, norm=2, again=4).to_numpy().tolist():
        loss = 10.0 ** next(wild) if lr == 2 and again else 1 - lr / 9 + (norm + again) / 99
        study.tell({"lr": lr + 1, "norm": norm}, loss)
    analysis = study.analyze()
    assert analysis.best_measured.setting["lr"] == 2
    assert "Failed: 6 of 24 runs, all at lr=3" in str(analysis)
