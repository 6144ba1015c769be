"""Reports on other measures than recovery, and on sweeps with spaces, goals and batches."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from tests.lab.reports.players import FOUR, honest, reasons, tasks
from tests.release.frozen import SECOND
from typer.testing import CliRunner

import wwbcore
from wwblab.cli import app
from wwblab.reports import compare, report
from wwblab.reports.inputs.measures import LABELS
from wwblab.sweeps import family_macro, run_sweep

SPACE = wwbcore.Space([3, 4, 2], ordered=[1])
GRIDS = np.random.default_rng(0).random((4, 3, 4, 2)).cumsum(axis=2)


def guess(std):
    def estimate(evidence):
        means = np.full(evidence.space.size, evidence.values.mean())
        return (means, np.full(len(means), std)) if std else means

    return wwbcore.Method("random", estimate, name=f"std {std}")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out, methods = tmp_path_factory.mktemp("rows"), [*map(guess, (0, 0.2, 0.7, 9)), "gp"]
    run_sweep(GRIDS, methods, [6, 12], 2, out=out, space=SPACE, intervals=0.8, timed=True)
    return out


@pytest.mark.parametrize("measure", LABELS)
def test_a_board_has_the_mean_of_the_measure_with_the_best_first(folder, measure):
    board = report(folder, measure=measure, budgets=[12]).leaderboard.set_index("contestant")
    rows = pd.read_parquet(folder).query("budget == 12").dropna(subset=measure)
    means = family_macro(rows, measure, "method")
    assert board[measure].to_dict() == approx(means.to_dict())
    ideal = {"recovery": 1, "coverage": 0.8}.get(measure, 0)
    assert np.diff(abs(board[measure] - ideal)).min() > -1e-9
    assert board["worst"]["gp"] == rows.query("method == 'gp'")[measure].agg(
        "min" if ideal else "max"
    )
    assert board["low"].isna().all() == (measure == "cpu_seconds")


def test_intervals_that_cover_everything_do_not_win(folder):
    result = compare("std 0.7", "std 9", folder, measure="coverage", budgets=[12])
    found = result.summary.iloc[0]
    assert found["coverage_b"] == 1
    assert found["difference"] == approx(found["coverage_a"] - 1)
    assert found["wins"] == result.sources["coverage_a"].between(0.6, 0.99).sum() > 0
    with pytest.raises(ValueError, match="it has no coverage on 4 tasks"):
        compare("std 0", "std 9", folder, measure="coverage")


@pytest.mark.parametrize("measure", ["interval_score", "cpu_seconds"])
def test_the_commands_show_the_measure(folder, tmp_path, measure):
    def run(*arguments):
        result = CliRunner().invoke(app, [*map(str, (*arguments, folder, "--measure", measure))])
        assert result.exit_code == 0, result.output
        return result.stdout

    shown = run("report", "--figures", tmp_path, "--html", tmp_path / "page.html")
    texts = [(tmp_path / name).read_text() for name in (f"{measure}.svg", "comparisons.tex")]
    for text in shown, run("compare", "gp", "std 9"), *texts:
        assert LABELS[measure] in text
        assert "Recovery" not in text
    assert f"{LABELS[measure]} against budget" in (tmp_path / "page.html").read_text()
    assert json.loads(run("report", "--json"))["measure"] == measure


def test_a_search_is_ranked_by_its_best_run_and_apart_from_other_terms(tmp_path):
    for batch in (1, 3):
        call = tasks(FOUR[:3]), ["random-pair", "ridge-main"], [6], 5
        run_sweep(*call, goal="max", batch=batch, out=tmp_path / str(batch))
    result = report(tmp_path)
    assert result.measure == "best_run_regret"
    assert sorted(result.leaderboard["batch"]) == [1, 1, 3, 3]
    assert set(result.leaderboard["seed_variation"]) == {"swept"}
    assert "differ in batch (1, 3)" in reasons(result, "mixed")


def test_ranks_and_wins_do_not_depend_on_the_tables_units(tmp_path):
    found = []
    for unit in (1, 1e-12):
        tables = {task.name: unit * task.table for task in tasks(FOUR)}
        run_sweep(tables, ["gp-effect", "ridge-main"], [8], out=(out := tmp_path / str(unit)))
        board = report(out, measure="effect_mae").leaderboard
        pair = compare("gp-effect", "ridge-main", out, measure="effect_mae").summary
        found.append([*board["rank"], *board["elo"], *pair.loc[0, ["wins", "draws", "wilcoxon_p"]]])
    assert found[0][:2] == [1, 2]
    assert found[1] == approx(found[0])


def test_what_lacks_the_measure_is_named(tmp_path, play):
    run_sweep(tasks(FOUR[:2]), ["gp-effect"], [8], out=tmp_path / "rows")
    with pytest.raises(ValueError, match="it has no coverage: sweep with --intervals"):
        report(tmp_path / "rows", measure="coverage")
    with pytest.raises(ValueError, match="unknown measure 'speed': use recovery, "):
        report(tmp_path / "rows", measure="speed")
    result = report([tmp_path / "rows", play(honest, FOUR[:2])], measure="regret")
    assert "agents rank by recovery alone" in reasons(result, "left out")


def test_a_space_is_exhausted_by_its_cells_and_never_under_noise(tmp_path):
    run_sweep(GRIDS, [guess(0)], [23, 24], out=tmp_path, space=SPACE, noise=[0, 0.1])
    board = report(tmp_path).leaderboard
    assert board.query("exhausted > 0")[["budget", "noise"]].to_numpy().tolist() == [[24, 0]]


def test_rows_that_were_scored_at_their_noisy_values_stand_apart():
    boards = report(SECOND / "sweeps" / "noise-and-shares").leaderboard["board"]
    assert boards.str.contains("with cells at their noisy values").all()


@pytest.mark.parametrize("seeds", [3, 6])
@pytest.mark.parametrize("design", ["gp-effect", "random"])
def test_a_plugin_that_equals_a_method_under_noise_differs_by_nothing(tmp_path, design, seeds):
    class Copy:
        estimate = staticmethod(wwbcore.HammingGP().estimate)

    methods = [wwbcore.Method(design, Copy(), name="mine"), f"{design}+gp"]
    run_sweep(tasks(FOUR[:4]), methods, [8], seeds, out=tmp_path, noise=0.3)
    found = compare("mine", f"{design}+gp", tmp_path).summary.iloc[0]
    assert found[["difference", "low", "high"]].tolist() == approx([0, 0, 0], abs=1e-9)
