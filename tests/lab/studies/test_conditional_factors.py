"""A factor that acts only at some levels of another may be left blank elsewhere."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.lab.studies.tables import invoke

from wwblab.studies import Range, Study, analyze

FACTORS = "--factor", "heat=20,50,80", "stirred=no,yes", "speed=100,300,600"
RULES = "--inactive-unless", "speed:stirred=yes", "--invalid", "heat=80,speed=600"


@pytest.fixture
def plan(tmp_path):
    path = tmp_path / "plan.csv"
    options = "--response", "y", "--baseline", "heat=50", "--count", "11"
    runs = pd.read_csv(io.StringIO(invoke("suggest", path, *FACTORS, *RULES, *options).stdout))
    runs["y"] = runs.heat / 2 + np.where(runs.stirred == "no", 30, runs.speed / 100)
    runs.assign(speed=runs.speed.where(runs.stirred == "yes")).to_csv(path, index=False)
    return path


def test_a_row_counts_though_its_inactive_factor_is_blank(plan):
    analysis = analyze(plan)
    assert (analysis.runs, analysis.best_measured.value) == (11, 70)


def test_levels_that_are_stated_again_keep_the_rules_of_the_file(plan):
    analysis = analyze(plan, levels={"stirred": ["yes", "no"], "heat": [20, 50, 80]})
    assert (len(analysis.top), analysis.more_runs_needed) == (10, False)
    assert (analysis.runs, analysis.baseline.measured) == (11, 55)


def test_a_run_need_not_name_a_factor_that_is_inactive():
    factors = {"opt": ["adam", "sgd"], "momentum": Range(0, 1)}
    study = Study(factors, inactive_unless={"momentum": {"opt": "sgd"}})
    for momentum in np.linspace(0, 1, 6):
        study.tell({"opt": "sgd", "momentum": momentum}, 2 + momentum)
    study.tell({"opt": "adam"}, 5)
    study.tell({"opt": "adam", "momentum": None}, 5)
    assert study.predict([{"opt": "adam"}]).estimate[0] == pytest.approx(5, abs=0.1)
    for act in (lambda run: study.tell(run, 1), lambda run: study.predict([run])):
        with pytest.raises(ValueError, match="no level for momentum"):
            act({"opt": "sgd"})


def test_suggested_rows_are_blank_where_those_of_the_file_are(write):
    rows = [f"adam,,{bs},{bs / 99}" for bs in (16, 32)]
    rows += [f"sgd,{m},{bs},{m + bs / 99}" for m in (0.5, 0.9) for bs in (16, 32, 64)]
    path = write(["opt,momentum,bs,loss", *rows])
    text = invoke("suggest", path, "--response", "loss", "--count", "4").stdout
    assert "adam,,64," in text.splitlines()
    Path(path).write_text(Path(path).read_text() + text.partition("\n")[2])
    assert analyze(path, "loss").schema.space.inactive_unless == {"momentum": {"opt": "sgd"}}


def test_a_blank_does_not_make_a_run_invalid():
    factors = {"opt": ["adam", "sgd"], "momentum": [0, 0.5], "batch": [1, 2]}
    rules = {"inactive_unless": {"momentum": {"opt": "sgd"}}}
    study = Study(factors, invalid=[{"momentum": 0, "batch": 2}], **rules)
    study.tell({"opt": "adam", "batch": 2}, 3)
    assert study.to_frame().momentum.tolist() == [0.5]


def test_a_guard_cannot_lose_every_level_at_which_a_factor_acts(plan):
    factors = {"opt": ["adam", "sgd", "lion"], "momentum": [0, 0.9]}
    study = Study(factors, inactive_unless={"momentum": {"opt": ["sgd", "lion"]}})
    with pytest.raises(ValueError, match="'momentum' would never act, since 'opt'"):
        study.change({"opt": ["adam", "rms"]})
    study.change({"opt": ["adam", "sgd"]})
    study.change({"opt": ["adam", "rms"]}, inactive_unless={"momentum": {"opt": "rms"}})
    assert sorted(run["opt"] for run in study.ask(9)) == ["adam", "rms", "rms"]
    for command in ("suggest", "analyze"):
        with pytest.raises(ValueError, match="'speed' would never act, since 'stirred'"):
            invoke(command, plan, "--factor", "stirred=no,shaken")
    rule = "--inactive-unless", "speed:stirred=shaken"
    assert "shaken" in invoke("suggest", plan, "--factor", "stirred=no,shaken", *rule).stdout
