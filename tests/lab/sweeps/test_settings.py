"""Noise, tables from anywhere, and budgets that follow a table's size."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tests.lab.sweeps.helpers import KEY, rows_in

import wwbcore
from wwblab.catalog import load_catalog
from wwblab.sweeps import SweepFolder, Synthetic, family_macro, run_sweep

TABLES = 100 * wwbcore.synthetic_tables(5, 4, rng=3) + 50


def test_noise_is_that_of_the_core_however_the_shards_are_cut(tmp_path, small_shards):
    tables = Synthetic(40, 4)
    run_sweep(tables, ["gp-effect"], [6, 14], 3, out=tmp_path, noise=0.3)
    expected = wwbcore.sweep(
        tables.tables(0, 40), ["gp-effect"], [6, 14], range(3), (0, 1), noise=0.3
    )
    rows = rows_in(tmp_path)
    assert len(SweepFolder(tmp_path).shards) > 1
    assert rows["effect_mae"].tolist() == expected.effect_mae.ravel().tolist()
    assert rows["effect_mae"].nunique() == len(rows)


def test_under_noise_the_preset_gives_every_method_its_seeds(sweep_command):
    flags = "--preset paper --task wine --method gp-effect --budget 8 --json --noise"
    records = [json.loads(sweep_command(*flags.split(), s)[1])["records"] for s in (0, 0.1)]
    assert records == [1, 20]


@pytest.mark.parametrize(
    "tables", [TABLES, TABLES.tolist(), dict(enumerate(TABLES)), TABLES[None], TABLES / 200]
)
def test_arrays_are_scored_as_the_core_scores_them(tmp_path, tables):
    run_sweep(tables, ["ridge-pair"], [6], out=tmp_path)
    rows = rows_in(tmp_path)
    assert rows["task"].tolist() == list("01234")
    expected = wwbcore.sweep(TABLES, ["ridge-pair"], [6]).recovery.ravel()
    assert rows["recovery"].tolist() == pytest.approx(expected)


def test_only_the_tasks_that_lie_within_0_and_1_are_clipped_to_it(tmp_path):
    wine = load_catalog()["wine"]
    percent = replace(wine, name="percent", table=100 * wine.table)
    run_sweep([percent, replace(wine, name="share")], ["gp-effect"], [8], out=tmp_path)
    expected = [
        wwbcore.sweep(wine.table, ["gp-effect"], [8], bounds=bounds).recovery.item()
        for bounds in (None, (0, 1))
    ]
    assert rows_in(tmp_path)["recovery"].tolist() == pytest.approx(expected)
    assert min(expected) > 0.3
    assert [task.bounded for task in SweepFolder(tmp_path).manifest.tasks] == [False, True]


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"short": [1, 2, 3]}, "the table short: .*3"),
        ([[0, 1], [0, np.nan]], "the table 1: .*finite"),
        ({"many": TABLES}, "one row of values"),
        (np.broadcast_to(0.0, (10**6, 4)), "at most 200,000 tables"),
        ([replace(load_catalog()["wine"], table=np.zeros(8))], "wine has 4 factors"),
    ],
)
def test_a_bad_table_is_named(tables, cause):
    with pytest.raises(ValueError, match=cause):
        run_sweep(tables, ["gp-effect"])


def test_a_share_gives_each_table_a_budget_for_its_size(tmp_path, sweep_command):
    tables = {"small": TABLES[0], "large": wwbcore.synthetic_tables(1, 6, rng=0)[0]}
    summary = run_sweep(tables, ["gp-effect"], ["25%", 0.1, "12%"], out=tmp_path).summary
    rows = rows_in(tmp_path).sort_values(["task", "share"])
    assert rows["budget"].tolist() == rows["bought"].tolist() == [6, 8, 16, 2, 2, 4]
    assert summary[["share", "budget", "tasks"]].to_numpy().tolist() == [
        [0.1, 4, 2],
        [0.12, 5, 2],
        [0.25, 10, 2],
    ]
    assert summary["recovery"].tolist() == pytest.approx(rows.groupby("share")["recovery"].mean())
    assert run_sweep(tables, ["gp-effect"], [0.1, 0.12, 0.25], out=tmp_path).resumed == 6
    _, out, _ = sweep_command("--task", "wine", "--method", "gp-grid", "--budget", "100%")
    assert "four gp-grid 100% 1.000" in " ".join(out.split())


def test_a_design_that_reads_the_budget_has_its_own_purchases_for_each(tmp_path):
    @wwbcore.declare(reads_budget=True)
    def countdown(evidence):
        return evidence.budget

    methods = [wwbcore.Method(countdown, "gp", name="a"), wwbcore.Method([5, 6, 7], "gp", name="b")]
    run_sweep(TABLES[0], methods, [2, 3], out=tmp_path, purchases=True)
    bought = [list(masks) for masks in rows_in(tmp_path)["purchases"]]
    assert bought == [[2, 1], [3, 2, 1], [5, 6], [5, 6, 7]]


def test_a_task_s_table_is_read_by_its_masks():
    task = load_catalog()["wine"]
    labelled = replace(task, table=pd.Series(task.table).rename_axis("mask")[::-1])
    plain, found = (run_sweep([one], ["gp-effect"], [8]).summary for one in (task, labelled))
    assert found.equals(plain)


def test_a_limit_on_a_later_table_is_refused_before_any_is_played(tmp_path):
    with pytest.raises(ValueError, match="a budget may be at most 2,046"):
        run_sweep([TABLES[0], np.zeros(2**13)], ["gp-effect"], ["50%"], out=tmp_path)
    assert not list(tmp_path.iterdir())


SPACE = wwbcore.Space([3, 4, 2], ordered=[1])
GRIDS = np.random.default_rng(0).random((3, 3, 4, 2)).cumsum(axis=2)


def test_rows_in_a_space_are_those_of_the_core_at_each_noise(tmp_path):
    methods = ["gp-effect", wwbcore.Method("random", lambda evidence: np.zeros(24), name="zero")]
    options = {"space": SPACE, "goal": "min", "batch": 4, "intervals": 0.9, "noise": [0, 0.3]}
    summary = run_sweep(GRIDS, methods, [5, 7], 2, out=tmp_path, purchases=True, **options).summary
    expected = wwbcore.sweep(GRIDS, methods, [5, 7], range(2), **options).as_dict()
    rows = rows_in(tmp_path).sort_values([*KEY, "noise"])
    for name, scores in expected.items():
        np.testing.assert_array_equal(rows[name], scores.ravel(), err_msg=name)
    assert rows["purchases"].map(len).tolist() == rows["budget"].tolist()
    names, keys = ["best_run_regret", "coverage", "interval_score"], ["method", "noise", "budget"]
    pd.testing.assert_frame_equal(
        summary.set_index(keys)[names], family_macro(rows, names, keys), check_index_type=False
    )
    assert summary["coverage"].isna().tolist() == [False] * 4 + [True] * 4
    again = run_sweep(GRIDS, methods, [5, 7], 2, out=tmp_path, purchases=True, **options)
    assert again.resumed == 48
    options["space"] = wwbcore.Space([3, 4, 2])
    with pytest.raises(ValueError, match="the contents of"):
        run_sweep(GRIDS, methods, [5, 7], 2, out=tmp_path, purchases=True, **options)


def test_tasks_bring_their_own_spaces_and_budgets(tmp_path):
    wine = load_catalog()["wine"]
    levels = replace(wine, name="levels", table=GRIDS[0], factors=wine.factors[:3], space=SPACE)
    run_sweep([wine, levels], ["ridge-main"], out=tmp_path / "default")
    run_sweep([wine, levels], ["ridge-main"], ["25%"], out=tmp_path / "shares")
    assert rows_in(tmp_path / "default")["bought"].tolist() == [12, 8]
    assert rows_in(tmp_path / "shares")["bought"].tolist() == [6, 4]


def test_functions_of_ranges_are_swept_and_known_by_their_values(tmp_path):
    options = {"space": wwbcore.Space([wwbcore.Range(0, 1), 3]), "goal": "max"}
    summary = run_sweep({"sum": sum}, ["gp"], [6], out=tmp_path, **options).summary
    expected = wwbcore.sweep(sum, ["gp"], [6], **options)
    assert summary["best_run_regret"].item() == pytest.approx(expected.best_run_regret.item())
    assert run_sweep({"sum": sum}, ["gp"], [6], out=tmp_path, **options).resumed == 1
    with pytest.raises(ValueError, match="the contents of sum"):
        run_sweep({"sum": max}, ["gp"], [6], out=tmp_path, **options)
    with pytest.raises(ValueError, match="shares and purchases need tables"):
        run_sweep(sum, ["gp"], ["10%"], **options)


def test_each_method_and_budget_is_timed_by_itself(monkeypatch):
    clock = [0.0]

    def slow(evidence):
        clock[0] += 1
        return evidence.candidates[0]

    monkeypatch.setattr("time.process_time", lambda: clock[0])
    summary = run_sweep(TABLES, [wwbcore.Method(slow, "gp"), "gp"], [2, 5], timed=True).summary
    assert summary["cpu_seconds"].tolist() == [2, 5, 0, 0]


def test_the_command_shows_what_it_was_asked_to_measure(sweep_command):
    flags = "--task wine --method gp-effect --budget 4 --budget 14 --goal max --batch 2 --timed"
    flags += " --noise 0 --noise 0.1 --intervals 0.9"
    out = " ".join(sweep_command(*flags.split())[1].split())
    assert all(word in out for word in ("Noise", "regret", "Coverage", "CPU"))
    rows = json.loads(sweep_command(*flags.split(), "--json")[1])["summary"]
    assert [(row["noise"], row["coverage"] is None) for row in rows] == [
        *((0, False), (0, True), (0.1, False), (0.1, False))
    ]


def test_a_grid_without_its_space_is_refused_before_anything_is_written(tmp_path):
    grid = np.random.default_rng(0).random((4, 4, 4))
    with pytest.raises(ValueError, match=r"give space=Space\(\[4, 4, 4\]\)"):
        run_sweep(grid, ["gp-effect"], [20], out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert run_sweep(grid, ["gp-effect"], [1]).records == 16
