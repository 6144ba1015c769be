"""Runs that fail or time out: where they lie, and what may still be recommended."""

import numpy as np
import pytest
from tests.lab.studies.inference.schemas import drawn, grid, noisy

from wwblab.studies import Range, Study, analyze


@pytest.mark.parametrize("word", ["timeout", "crashed"])
def test_survivors_do_not_speak_for_a_level_that_fails(write, word):
    times = {"old": [10, 20, 30, 40, 50], "new": [5, 10, word, word, word]}
    rows = [f"{s},{p},{k},{t}" for s in times for p in (0, 1) for k, t in enumerate(times[s])]
    analysis = analyze(write(["solver,presolve,seed,seconds", *rows]), "seconds")
    assert {row.setting["solver"] for row in analysis.top} == {"old"}
    assert analysis.best_levels["solver"].level == "old"
    assert "Failed: 6 of 20 runs, all at solver=new (6 of 10)." in str(analysis)
    assert "failures" in analysis.figures()


def test_a_time_out_is_at_least_as_slow_as_any_finished_run(write):
    times = {"old": [10, 20, 30, 40], "new": [5, 10, "timeout", "timeout"]}
    rows = [f"{s},{'abcd'[k]},{t}" for s in times for k, t in enumerate(times[s])]
    analysis = analyze(write(["solver,problem,seconds", *rows]), "seconds")
    means = {row.level: row.mean for row in analysis.level_effects["solver"]}
    assert means == {"old": 25, "new": (5 + 10 + 40 + 40) / 4}


@pytest.mark.parametrize("cells", ["600,timeout", ">600,", "> 10 min,", "timeout,"])
def test_a_time_out_counts_as_its_limit_where_the_file_has_that(write, cells):
    times = {"old": ["20 s,ok"] * 4, "new": ["5 s,ok"] * 3 + [cells.replace("600", "600 s")]}
    rows = [f"{s},{k},{t}" for s in times for k, t in enumerate(times[s])]
    analysis = analyze(write(["solver,seed,time,status", *rows]), "time")
    means = {row.level: row.mean for row in analysis.level_effects["solver"]}
    assert means == {"old": 20, "new": (15 + (20 if cells == "timeout," else 600)) / 4}


@pytest.mark.parametrize("name", ["accuracy", "survival_time"])
def test_a_bound_on_what_should_be_high_is_no_time_out(write, name):
    with pytest.raises(ValueError, match=r"'>0\.9', which is not a number"):
        analyze(write([f"model,{name}", "a,0.5", "b,0.7", "c,>0.9"]), name)


def test_nothing_recommends_a_region_where_runs_fail():
    frame = drawn(80).assign(score=lambda f: np.log10(f.lr) + f.norm).astype({"score": object})
    frame.loc[frame.lr > 0.01, "score"] = "OOM"
    analysis = analyze(frame, "score")
    assert all(0.002 < row.setting["lr"] < 0.013 for row in analysis.top)
    assert analysis.best_levels["lr"].level < 0.013
    assert [row.beyond_chance for row in analysis.failures["lr"]] == [False, True]


def test_failures_beyond_a_threshold_are_placed_there():
    frame = drawn(50).astype({"score": object})
    frame.loc[frame.decay > 0.85, "score"] = "OOM"
    lowest, count = frame.decay[frame.decay > 0.85].min(), sum(frame.decay > 0.85)
    text = " ".join(str(analyze(frame, "score")).split())
    assert f"all at decay={lowest:.4g} to {frame.decay.max():.4g} ({count} of {count})" in text


def test_a_level_that_mostly_fails_is_not_the_best():
    frame = grid(size=3, B=4, D=3).eval("y = size + 0.1 * B + 0.01 * D").astype({"y": object})
    frame.loc[(frame["size"] == 2) & (frame.B > 0), "y"] = "OOM"
    assert str(analyze(frame, "y").best_levels["size"].level) == "1"


def test_a_factor_that_decides_failures_is_not_inactive():
    frame = noisy(grid(A=4, B=4, size=3), "3 * A + B", 0.01).astype({"y": object})
    assert analyze(frame, "y").inactive == ["size"]
    frame.loc[frame["size"] == 2, "y"] = "OOM"
    assert analyze(frame, "y").inactive == []


@pytest.mark.parametrize("seed", [2, 7, 8])
def test_nothing_beyond_the_runs_that_ran_out_of_memory_is_recommended(seed):
    def fits(run):
        return run["batch"] * run["width"] <= 2**15 * (1 + run["half"])

    def accuracy(run):
        size = 0.015 * np.log2(run["width"]) + 0.005 * np.log2(run["batch"])
        return 0.7 + size - 0.02 * np.log10(run["lr"] / 1e-3) ** 2 if fits(run) else None

    factors = {"batch": [16, 32, 64, 128, 256], "width": [128, 256, 512, 1024, 2048]}
    factors |= {"lr": Range(1e-5, 0.1, log=True), "half": [0, 1]}
    study = Study(factors, response="accuracy", seed=seed).optimize(accuracy, 30)
    assert all(fits(row.setting) for row in study.analyze().top)


def test_a_factor_that_decides_failures_together_with_another_is_not_inactive():
    frame = grid(trees=4, depth=3, dart=2).eval("y = trees + depth").astype({"y": object})
    frame.loc[frame.eval("depth == 2 and (dart == 1 or trees == 3)"), "y"] = "failed"
    assert analyze(frame, "y").inactive == []


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        (["solver;time", "old;20,5", "old;19,5", "new;5,5", "new;>600,5"], {}),
        (["solver,time,unit", "old,20,s", "old,20,s", "new,6,s", "new,>10,min"], {}),
        (["solver,t1,t2", "old,20 s,20 s", "new,6 s,>600 s"], {"replicates": ["t1", "t2"]}),
        (["solver,t1,t2", "old,20 s,20 s", "new,>600 s,6 s"], {"replicates": ["t1", "t2"]}),
    ],
)
def test_a_limit_is_read_as_any_value_is(write, lines, options):
    rows = analyze(write(lines), "time", **options).level_effects["solver"]
    assert {row.level: row.mean for row in rows} == pytest.approx({"old": 20, "new": 303})
