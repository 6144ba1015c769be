"""The studies and the results files of release 397bd06 open whole, and go on."""

import json
from pathlib import Path

import pytest
from tests.release import work
from tests.release.frozen import FROZEN, answers
from typer.testing import CliRunner

from wwblab.cli import app
from wwblab.studies import Study

each_study = pytest.mark.parametrize("method", answers("studies"))


def rows(study):
    return json.loads(study.to_frame().to_json(orient="records"))


@pytest.fixture
def command(stored, monkeypatch):
    monkeypatch.chdir(stored("results"))

    def run(*arguments):
        done = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return run


@each_study
def test_a_study_opens_whole_and_can_be_saved_again(method, tmp_path):
    study, then = Study.load(FROZEN / f"studies/{method}.json"), answers("studies")[method]
    study.save(tmp_path / "again.json")
    for opened in (study, Study.load(tmp_path / "again.json")):
        assert (rows(opened), opened.pending) == (then["rows"], then["pending"])
        analysis = opened.analyze()
        assert (analysis.response, analysis.minimize, analysis.runs) == ("seconds", True, 4)


def test_a_study_under_a_control_asks_for_the_same_runs():
    study = Study.load(FROZEN / "studies/gp-effect.json")
    assert study.ask(3) == answers("studies")["gp-effect"]["next"]


@each_study
def test_a_study_goes_on_under_its_rules(method):
    study = Study.load(FROZEN / f"studies/{method}.json")
    waiting, asked = study.pending, study.ask(16)
    assert asked[0] == {"opt": "O1", "lto": False, "jobs": 8, "rate": 0.1}  # It crashed once.
    assert {"opt": "O3", "lto": True, "jobs": 8, "rate": 0.5} not in asked  # It is impossible.
    # The rule leaves 12 classes of runs. One is invalid, one impossible, and three are measured.
    assert len(waiting) + len(asked) == 7
    for run in waiting + asked:
        study.tell(run, 50.0 - run["jobs"])
    assert (study.pending, study.ask(), study.analyze().runs) == ([], [], 11)


def test_wwb_run_repeats_only_the_run_that_failed(command):
    before = Path("results.csv").read_text()
    Path("mended").touch()
    analysis = json.loads(command(*work.RUN))
    added = Path("results.csv").read_text().removeprefix(before)
    assert added.splitlines() == ["O1,0,1,53.0"]
    assert analysis["runs"] == 6
    assert analysis["main_effects"]["cache"]["estimate"] == pytest.approx(-2)


def test_wwb_analyze_reads_the_file_of_wwb_run(command):
    analysis = json.loads(command("analyze", "results.csv", "--response", "score", "--json"))
    assert (analysis["factors"], analysis["runs"]) == (["opt", "lto", "cache"], 5)


def test_wwb_suggest_goes_on_from_its_rows(command):
    plan = Path("plan.csv")
    more = command(*work.SUGGEST, *work.SUGGEST_FACTORS)
    header = "heat,stirred,salt,yield"
    runs = [row for row in (plan.read_text() + more).splitlines() if row != header]
    assert len(set(runs)) == len(runs) == 8
    filled = [run + ("9" if run.startswith("60") else "4") for run in runs]
    plan.write_text("\n".join([header, *filled]) + "\n")
    analysis = json.loads(command("analyze", "plan.csv", "--response", "yield", "--json"))
    assert analysis["main_effects"]["heat"]["estimate"] == pytest.approx(5)
