"""Whole leaderboards: their columns, and who is compared with whom."""

import json
import math
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from tests.lab.reports.players import FOUR, catalog, entry, honest, reasons, row, save, tasks

import wwbcore
from wwblab.agents import ProviderError, run_agent, scripted_agent
from wwblab.catalog import Catalog, load_catalog
from wwblab.reports import report
from wwblab.reports.ranking import standings
from wwblab.sweeps import Synthetic, run_sweep

pytestmark = pytest.mark.usefixtures("few_controls")


def stored(model, scores):
    """Entries on tasks that no catalog has, so that their scores are exactly these."""
    for (name, family), repeats in scores.items():
        for repeat, recovery in enumerate(repeats):
            made = entry("wine", None if recovery is None else 1, model, repeat=repeat)
            made["score"] |= {"effect_recovery": recovery, "exact_optimal_choice": repeat == 0}
            made["score"]["strict_effect_reconstruction"] = recovery == 0.9
            yield made | {"instance": name, "family": family}


def altered(name, mask=5):
    task = catalog()[name]
    table = task.table.copy()
    table[mask] -= 0.05
    return replace(task, table=table)


def test_every_column_of_a_small_board(tmp_path):
    a = {("x", "f"): [0.9, 0.7], ("y", "f"): [0.5, None], ("z", "g"): [0.2, 0.4]}
    b = {("x", "f"): [0.1], ("y", "f"): [0.25], ("z", "g"): [0.1]}
    result = report(save(tmp_path / "r.json", [*stored("a", a), *stored("b", b)]))
    expected = {
        "rank": 1,
        "recovery": ((0.8 + 0.25) / 2 + 0.3) / 2,
        "sd": (0.2 + 0.5 + 0.2) / math.sqrt(2) / 3,
        "exact": 3 / 6,
        "strict": 1 / 6,
        "valid_rate": 5 / 6,
        "worst": 0,
        "cvar": 0.1,
        "reliability": 3 / 6,
        "elo": 1000 + 200 * math.log10(2.5 / 0.5),
    }
    assert row(result, "a")[list(expected)].to_dict() == approx(expected)
    assert row(result, "b")["recovery"] == approx((0.175 + 0.1) / 2)
    assert "--catalog" in reasons(result, "left out")


def test_the_papers_figures_come_back(shared, tmp_path):
    published = shared / "published"
    run_sweep(load_catalog(published), preset="paper", out=tmp_path)
    result = report(tmp_path, catalog=published, budgets=[8])
    four = result.leaderboard[result.leaderboard["tasks"] == 22].set_index("contestant")
    assert four["recovery"].round(3).to_dict() == {
        **{"gp-effect": 0.701, "gp-grid": 0.661, "ridge-pair": 0.612},
        **{"ridge-main": 0.571, "random-pair": 0.503},
    }
    assert (four.loc["ridge-pair", ["exact", "strict"]] * 22).tolist() == approx([15, 3])
    curve = result.tolerances.query("contestant == 'ridge-pair' and board == @four.board.iloc[0]")
    assert (curve["strict"] * 22).tolist()[1:6] == approx([1, 1, 3, 8, 20])
    # The methods that ran only on the paired track cost the others no task.
    assert result.leaderboard.groupby("board")["tasks"].first().tolist() == [8, 22, 6]
    assert not reasons(result, "left out")


@pytest.mark.parametrize("block", [2**17, 1000])
def test_a_sweep_agrees_with_pandas_on_its_rows(tmp_path, monkeypatch, block):
    monkeypatch.setattr(standings, "BLOCK", block)
    run_sweep(Synthetic(4500, 4), ["random-pair", "gp-effect"], [8], seeds=3, out=tmp_path)
    result, rows = report(tmp_path), pd.read_parquet(tmp_path)
    means = rows.pivot_table("recovery", "task", "method", observed=True)
    worst = rows.groupby("task")["recovery"].min()
    phi = lambda s: -np.log10(np.maximum(1 - s, 1e-6))  # noqa: E731
    span = phi(means.max(axis=1)) - phi(worst)
    for method, own in rows.groupby("method", observed=True):
        scores, lead = own["recovery"], (means[method] - means.mean(axis=1)).round(9)
        won = (np.sign(lead).mean() + 1) / 2
        expected = {
            "recovery": scores.mean(),
            "sd": own.groupby("task")["recovery"].std().mean(),
            "worst": scores.min(),
            "cvar": scores.nsmallest(2700).mean(),
            "reliability": (scores >= 0.5).mean(),
            "exact": own["exact"].mean(),
            "strict": own["strict"].mean(),
            "normalised": ((phi(means[method]) - phi(worst)) / span)[span > 1e-9].mean(),
            "elo": 1000 + 200 * math.log10(won / (1 - won)),
            "credits": 8,
        }
        assert row(result, method)[list(expected)].to_dict() == approx(expected, abs=1e-6)
    assert result.tasks.empty


def test_a_sweep_fills_in_its_designs_by_its_estimators(tmp_path):
    run_sweep(tasks(["wine"]), ["ridge-pair", "gp-effect"], [8], out=tmp_path)
    cells = report(tmp_path).inference.set_index(["design", "estimator"])["recovery"]
    direct = wwbcore.sweep(catalog()["wine"].table, ["ridge-pair+gp"], [8], bounds=(0, 1))
    assert len(cells) == 4
    assert cells["ridge-pair", "gp"] == approx(direct.recovery.item())


def test_only_common_tasks_count_and_the_rest_are_named(tmp_path):
    entries = [entry("wine", 0.5, "a"), entry("co2", 1, "a"), entry("wine", 0.5, "b")]
    result = report(save(tmp_path / "r.json", entries))
    assert row(result, "a")["recovery"] == row(result, "b")["recovery"]
    assert "a at budget 0: 1 task (co2), for lack of results from b" in reasons(result, "left out")


def test_contestants_with_no_task_in_common_get_boards_of_their_own(tmp_path):
    result = report(save(tmp_path / "r.json", [entry("wine", 0.5, "a"), entry("co2", 1, "b")]))
    assert row(result, "a")["board"] != row(result, "b")["board"]
    assert "several boards" in reasons(result, "mixed")


def test_cohorts_and_conditions_are_never_pooled(tmp_path, play):
    entries = [entry("wine", 0.2, cohort="may"), entry("wine", 0.9, cohort="june")]
    save(play(honest, ["wine"], 0, conditions={"helpers": False}) / "r.json", entries)
    play(honest, ["wine"], 0)
    play(honest, ["wine"], 0, name="ridge-pair")
    agents = report(tmp_path).leaderboard.query("kind == 'agent'")["contestant"]
    assert set(agents) == {
        *("m (may)", "m (june)", "honest", "honest (no helpers)", "ridge-pair (agent)")
    }


def test_all_three_formats_meet_on_one_board(tmp_path, play):
    run_sweep(tasks(FOUR), ["gp-effect"], [8], out=tmp_path / "sweep")
    release = save(tmp_path / "r.json", [entry(name, 0.5, budget=8) for name in ("wine", "co2")])
    result = report([tmp_path / "sweep", play(honest), play(scripted_agent), release])
    assert result.leaderboard["board"].unique().tolist() == ["Budget 8, track four, 2 tasks"]
    for agent, method in {"honest": "gp-effect", "scripted_agent": "ridge-pair"}.items():
        same = ["recovery", "rank", "elo", "strict"]
        assert row(result, agent)[same].tolist() == approx(row(result, method)[same].tolist())
    assert [row(result, name)["kind"] for name in ("m", "gp-effect", "ridge-pair")] == [
        *("agent", "method", "control")
    ]


def test_a_providers_error_is_counted_apart_and_giving_up_is_a_zero(play):
    def flaky(tools):
        if tools.card["instance"] == "co2":
            raise ProviderError("402")
        if tools.card["instance"] == "wine":
            honest(tools)

    result = report(play(flaky, ["wine", "co2", "glass"], revision="1"))
    own = row(result, "flaky")
    assert own[["attempts", "valid_rate", "provider_errors", "worst"]].tolist() == [2, 0.5, 1, 0]
    assert "provider's error (co2)" in reasons(result, "left out")

    retried = row(report(play(honest, ["co2"], name="flaky", revision="1")), "flaky")
    assert retried[["attempts", "valid", "provider_errors"]].tolist() == [3, 2, 1]


def test_nothing_but_providers_errors_still_makes_a_report(play, tmp_path, command):
    def unreachable(tools):
        raise ProviderError("429")

    printed = command("report", play(unreachable), "--html", tmp_path / "r.html").stdout
    assert "2 attempts ended in a provider's error" in printed
    assert "undetermined" in printed


def test_a_crash_is_a_zero_until_it_is_retried(play):
    def crashing(tools):
        raise RuntimeError("bug")

    assert row(report(play(crashing, ["wine"])), "crashing")["valid_rate"] == 0
    mended = report(play(honest, ["wine"], name="crashing"))
    assert row(mended, "crashing")[["attempts", "valid_rate"]].tolist() == [1, 1]


def test_copies_and_overlapping_sweeps_count_once(tmp_path, play):
    shutil.copytree(play(honest), tmp_path / "copy")
    run_sweep(tasks(["wine", "co2"]), ["random-pair"], [8], seeds=2, out=tmp_path / "short")
    long = run_sweep(tasks(["wine", "co2"]), ["random-pair"], [8], seeds=5, out=tmp_path / "long")
    result = report([tmp_path, tmp_path / "long"])
    assert row(result, "honest")["attempts"] == 2
    assert row(result, "random-pair")["attempts"] == 10
    assert row(result, "random-pair")["recovery"] == approx(long.summary["recovery"].item())
    assert "4 episodes that another folder has" in reasons(result, "left out")


def test_synthetic_sweeps_meet_only_on_the_same_tables(tmp_path):
    run_sweep(Synthetic(30, 4), ["gp-effect"], [8], out=tmp_path / "a")
    run_sweep(Synthetic(20, 4), ["ridge-pair"], [8], out=tmp_path / "b")
    run_sweep(Synthetic(20, 4, rng=1), ["gp-grid"], [8], out=tmp_path / "c")
    result = report(tmp_path)
    boards = [row(result, name)["board"] for name in ("gp-effect", "ridge-pair", "gp-grid")]
    assert boards[0] == boards[1] != boards[2]
    assert set(result.leaderboard["tasks"]) == {20}


def test_one_method_on_two_references_is_not_pooled(tmp_path):
    ours = run_sweep(tasks(["wine", "co2"]), ["gp-effect"], [8], out=tmp_path / "a")
    theirs = run_sweep([altered("wine")], ["gp-effect"], [8], out=tmp_path / "b")
    result = report(tmp_path)
    expected = [sweep.summary["recovery"].item() for sweep in (ours, theirs)]
    assert result.leaderboard["recovery"].tolist() == approx(expected)
    assert "the references differ on 1 task (wine)" in reasons(result, "mixed")


def test_a_table_rebuilt_with_other_last_digits_is_the_same_reference(tmp_path, play):
    rebuilt = replace(catalog()["wine"], table=catalog()["wine"].table + 1e-13)
    run_sweep([rebuilt], ["gp-effect"], [8], out=tmp_path / "sweep")
    play(honest, [rebuilt])
    result = report(tmp_path)
    assert result.leaderboard["board"].nunique() == 1
    assert result.notes.empty


def test_a_reference_that_differs_in_an_unmeasured_cell_is_seen(tmp_path, play):
    play(honest, ["wine"], 0)
    folder = play(honest, [altered("wine")], 0, out="other")
    result = report(tmp_path)
    assert result.leaderboard.query("contestant == 'honest'")["attempts"].tolist() == [1, 1]
    assert result.audit["regrade"]["not_regraded"].tolist() == [0, 1]
    assert "unmeasured cells" in reasons(result, "stored score")
    assert report(folder, catalog=Catalog([altered("wine")])).notes.empty


def test_sweeps_of_another_scorer_stand_apart(tmp_path, monkeypatch):
    run_sweep(tasks(["wine"]), ["gp-effect"], [8], out=tmp_path / "new")
    with monkeypatch.context() as patch:
        patch.setattr(wwbcore, "SCORER_VERSION", 0)
        run_sweep(tasks(["wine"]), ["gp-effect"], [8], out=tmp_path / "old")
    result = report(tmp_path)
    assert sorted(result.leaderboard["scorer"]) == ["0", "1"]
    assert result.leaderboard["board"].nunique() == 2
    assert "differ in scorer (0, 1)" in reasons(result, "mixed")


def test_tokens_are_summed_over_requests_and_averaged_over_attempts(play):
    folder = play(honest)
    for path, tokens in zip(sorted(folder.glob("*.jsonl")), (100, 300), strict=True):
        header, *events = path.read_text().splitlines()
        request = {"kind": "request", "at": 0, "input_tokens": tokens, "output_tokens": 10}
        requests = [json.dumps(request | {"model": f"v{tokens}"})] * 2
        end = json.dumps(json.loads(events.pop()) | {"at": tokens / 10})
        path.write_text("\n".join([header, *requests, *events, end, ""]))
    result = report(folder)
    assert row(result, "honest")[["credits", "tokens", "seconds"]].tolist() == [8, 420, 20]
    assert "2 different model names" in reasons(result, "mixed")


def test_results_can_be_narrowed(tmp_path):
    chosen = tasks(["wine", "co2", "wine__d6"])
    run_sweep(chosen, ["gp-effect"], [4, 8], out=tmp_path / "sweep")
    run_agent(scripted_agent, tmp_path / "runs", chosen, [4, 8])
    whole = report(tmp_path, budgets=[4])
    assert set(whole.leaderboard["board"]) == {"Budget 4, track four + paired, 3 tasks"}
    narrow = report(tmp_path, tracks="four", budgets=whole.leaderboard["budget"].iloc[0])
    assert narrow.as_dict() == report(tmp_path, tracks=["four"], budgets=[4]).as_dict()
    assert set(narrow.tasks["task"]) == {"wine", "co2"}
    four = whole.tracks.query("track == 'four' and contestant == 'gp-effect'")
    assert four["recovery"].item() == approx(row(narrow, "gp-effect")["recovery"])
    for options, cause in [
        ({"tasks": ["whine"]}, "no result on the task 'whine'"),
        ({"tracks": ["five"]}, "unknown track"),
        ({"budgets": [3]}, "none has the chosen"),
        ({"threshold": math.nan}, "threshold must be"),
        ({"rng": -1}, "rng must not be negative"),
    ]:
        with pytest.raises(ValueError, match=cause):
            report(tmp_path, **options)
