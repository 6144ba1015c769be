"""The studies and the results files of each release open whole, and go on."""

import json
from pathlib import Path

import pandas as pd
import pytest
from tests.release import work_397bd06 as work
from tests.release import work_a8027cd as second_work
from tests.release.frozen import FIRST, SECOND, answers
from typer.testing import CliRunner

from wwblab.cli import app
from wwblab.studies import Study, analyze

each_study = pytest.mark.parametrize("method", answers(FIRST, "studies"))
of_first = pytest.mark.parametrize("release", [FIRST], ids=["397bd06"])
of_second = pytest.mark.parametrize("release", [SECOND], ids=["a8027cd"])


def rows(study):
    return json.loads(study.to_frame().to_json(orient="records"))


@pytest.fixture
def command(release, stored, monkeypatch):
    monkeypatch.chdir(stored(release / "results"))

    def run(*arguments):
        done = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return run


@each_study
def test_a_study_opens_whole_and_can_be_saved_again(method, tmp_path):
    study, then = Study.load(FIRST / f"studies/{method}.json"), answers(FIRST, "studies")[method]
    study.save(tmp_path / "again.json")
    for opened in (study, Study.load(tmp_path / "again.json")):
        assert (rows(opened), opened.pending) == (then["rows"], then["pending"])
        analysis = opened.analyze()
        assert (analysis.response, analysis.minimize, analysis.runs) == ("seconds", True, 4)


def test_a_study_under_a_control_asks_for_the_same_runs():
    study = Study.load(FIRST / "studies/gp-effect.json")
    assert study.ask(3) == answers(FIRST, "studies")["gp-effect"]["next"]


@each_study
def test_a_study_goes_on_under_its_rules(method):
    study = Study.load(FIRST / f"studies/{method}.json")
    waiting, asked = study.pending, study.ask(16)
    assert asked[0] == {"opt": "O1", "lto": False, "jobs": 8, "rate": 0.1}  # It crashed once.
    assert {"opt": "O3", "lto": True, "jobs": 8, "rate": 0.5} not in asked  # It is impossible.
    # The rule leaves 12 classes of runs. One is invalid, one impossible, and three are measured.
    assert len(waiting) + len(asked) == 7
    for run in waiting + asked:
        study.tell(run, 50.0 - run["jobs"])
    assert (study.pending, study.ask(), study.analyze().runs) == ([], [], 11)


@of_first
def test_wwb_run_repeats_only_the_run_that_failed(command):
    before = Path("results.csv").read_text()
    Path("mended").touch()
    analysis = json.loads(command(*work.RUN))
    added = Path("results.csv").read_text().removeprefix(before)
    assert added.splitlines() == ["O1,0,1,53.0"]
    assert analysis["runs"] == 6
    assert analysis["main_effects"]["cache"]["estimate"] == pytest.approx(-2)


@of_first
def test_wwb_analyze_reads_the_file_of_wwb_run(command):
    analysis = json.loads(command("analyze", "results.csv", "--response", "score", "--json"))
    assert (analysis["factors"], analysis["runs"]) == (["opt", "lto", "cache"], 5)


@of_first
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


@pytest.mark.parametrize("name", second_work.STUDIES)
def test_levels_repeats_and_responses_open_whole_and_go_on(name, tmp_path):
    study, then = Study.load(SECOND / f"studies/{name}.json"), answers(SECOND, "studies")[name]
    study.save(tmp_path / "again.json")
    for opened in (study, Study.load(tmp_path / "again.json")):
        assert opened.pending == then["pending"]
        for now, row in zip(rows(opened), then["rows"], strict=True):
            assert now.items() >= row.items()
        assert opened.analyze().runs == then["runs"]
    _, measure = second_work.STUDIES[name]
    runs = study.pending + study.ask(3)
    for run in runs:
        study.tell(run, measure(run))
    assert (study.pending, study.analyze().runs) == ([], then["runs"] + len(runs))


def test_a_study_keeps_its_constraints_and_the_types_of_its_levels():
    asked = Study.load(SECOND / "studies/levels.json").ask(25)
    assert {repr(run["kernel"]) for run in asked} == {"3", "None", "2.5"}
    assert not any((run["scaler"], run["k"]) == ("none", 50) for run in asked)
    classes = {str(run if run["scaler"] == "standard" else run | {"pca": False}) for run in asked}
    assert len(classes) == len(asked) == 25


def test_a_study_keeps_the_direction_of_each_response():
    analysis = Study.load(SECOND / "studies/repeats.json").analyze()
    assert (analysis.response, analysis.minimize) == ("accuracy", False)
    assert analysis.other_responses["seconds"].minimize
    assert analysis.blocks == {"seed": 2}


@of_second
def test_a_results_file_declares_its_own_analysis(command):
    now, then = json.loads(command("analyze", "results.csv", "--json")), answers(SECOND, "results")
    for key in ("response", "unit", "minimize", "factors", "levels", "blocks", "runs"):
        assert now[key] == then[key], key
    assert now["other_responses"].keys() == {"size"}


@of_second
@pytest.mark.parametrize("options", [second_work.RUN, ["run", "--budget", "6"]], ids=["all", "few"])
def test_wwb_run_goes_on_from_its_declaration(command, options):
    before = pd.read_csv("results.csv", dtype=str).iloc[:, :8]
    Path("mended").touch()
    analysis = json.loads(command(*options, "--json", *second_work.COMMAND))
    after = pd.read_csv("results.csv", dtype=str)
    pd.testing.assert_frame_equal(after[before.columns][: len(before)], before)
    added = after[len(before) :].astype({"time": float, "size": float})
    assert added[["opt", "lto", "seed", "time", "size"]].to_numpy().tolist() == [
        ["O2", "0", "0", 50, 120],
        ["O2", "0", "1", 51, 120],
    ]
    assert analysis["runs"] == 10


@of_second
def test_wwb_suggest_goes_on_from_its_declaration(command):
    plan = Path("plan.csv")
    plan.write_text(plan.read_text() + command("suggest", "plan.csv", "--count", "2"))
    runs = pd.read_csv(plan, dtype=str).query("heat != 'heat'")
    assert len(runs) == len(runs.drop_duplicates(["heat", "stirred"])) == 6
    runs["yield"] = runs["heat"].astype(int) + 5 * (runs["stirred"] == "yes")
    runs.to_csv(plan, index=False)
    analysis = json.loads(command("analyze", "plan.csv", "--json"))
    assert analysis["main_effects"]["stirred"]["estimate"] == pytest.approx(5)


@pytest.mark.parametrize(
    ("release", "name"), [(FIRST, "structured"), *((SECOND, name) for name in second_work.STUDIES)]
)
def test_a_saved_study_goes_on_in_its_own_file(release, name, stored):
    path = stored(release / "studies") / f"{name}.json"
    before = Study.load(path).to_frame().query("status != 'pending'")
    assert analyze(path).runs == (before.status == "done").sum()
    responses = len(Study.load(path).analyze().other_responses) + 1
    Study.load(path).optimize(lambda run: [1.0] * responses, 6, save=path)
    after = Study.load(path).to_frame()
    assert after[: len(before)].astype(str).equals(before.astype(str))
    assert set(after.status[len(before) :]) == {"done"}


@of_second
def test_a_study_goes_on_from_a_results_file(command):
    Study.open("results.csv").change(repeats=3).optimize(lambda run: [50, 100], 9)
    analysis = json.loads(command("analyze", "results.csv", "--json"))
    assert (analysis["runs"], analysis["unit"]) == (15, "ms")


@of_first
def test_a_study_goes_on_from_a_results_file_without_a_declaration(command):
    study = Study({"opt": ["O1", "O3"], "lto": [0, 1], "cache": [0, 1]}, response="score")
    before = Path("results.csv").read_text()
    study.tell({"opt": "O1", "lto": 0, "cache": 1}, 53)
    study.save("results.csv")
    assert Path("results.csv").read_text() == before + "O1,0,1,53.0\n"
    assert study.analyze().runs == 6
