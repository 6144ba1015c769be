import json

import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from tests.lab.reports.players import FOUR, entry, honest, reasons, save, tasks

from wwblab.agents import scripted_agent
from wwblab.reports import compare
from wwblab.sweeps import Synthetic, run_sweep


def test_every_figure_of_a_small_comparison(tmp_path, command):
    # Task, family, the scores of a and b, and what b bought; a always buys 1 and 2.
    cases = [
        ("x", "f", 0.6, 0.5, [2, 1]),
        ("x__d6", "f", 0.8, 0.5, [1, 3]),
        ("y", "f", 0.4, 0.5, [1]),
        ("z", "g", 0.9, 0.4, [4, 5]),
    ]
    entries = []
    for name, family, a, b, bought in cases:
        for model, recovery, masks in (("a", a, [1, 2]), ("b", b, bought)):
            made = entry("wine__d6" if "d6" in name else "wine", 1, model, budget=2, bought=masks)
            made["score"]["effect_recovery"] = recovery
            entries.append(made | {"instance": name, "family": family})
    path = save(tmp_path / "r.json", entries)
    document = json.loads(command("compare", "a", "b", path, "--json").stdout)
    [summary] = document["summary"]
    expected = {
        **{"tasks": 4, "sources": 3, "wins": 2, "draws": 0, "losses": 1},
        **{"recovery_a": 0.75, "recovery_b": 0.45, "difference": 0.3, "source_mean": 0.2},
        # Three draws of y alone, or of z alone, each have a chance of 1 in 27.
        **{"low": -0.1, "high": 0.5},
        **{"leave_one_out_low": 0.1, "leave_one_out_high": 0.35},
        **{"wilcoxon_p": 4 / 8, "pairs": 4, "same_masks": 1 / 4},
    }
    assert {key: summary[key] for key in expected} == approx(expected)
    by_source = {row["source"]: row["difference"] for row in document["sources"]}
    assert by_source == approx({"x": 0.2, "y": -0.1, "z": 0.5})
    assert compare("b", "a", path).summary["difference"].item() == approx(-0.3)


@pytest.mark.parametrize("purchases", [True, False])
def test_equal_purchases_are_seen_whether_or_not_the_sweep_kept_them(tmp_path, purchases):
    methods = ["random-pair", "random+gp", "gp-effect"]
    swept = run_sweep(tasks(FOUR), methods, [4, 8], seeds=3, purchases=purchases, out=tmp_path)
    same = compare("random+gp", "random-pair", tmp_path).summary
    means = swept.summary.pivot(index="budget", columns="method", values="recovery")
    assert same["difference"].tolist() == approx(list(means["random+gp"] - means["random-pair"]))
    assert same[["pairs", "same_masks"]].to_numpy().tolist() == [[18, 1], [18, 1]]
    assert compare("gp-effect", "random-pair", tmp_path).summary["same_masks"].max() < 0.2


def test_a_method_is_run_against_an_agent(play, command):
    folder = play(honest, FOUR[:3], repeats=2)
    summary = compare("honest", "gp-effect", folder).summary.iloc[0]
    assert summary[["draws", "wilcoxon_p", "pairs", "same_masks"]].tolist() == [3, 1, 6, 1]
    printed = command("compare", "honest", "gp-effect+ridge-pair", folder).stdout
    assert "cannot show a difference in design" in printed


def test_a_third_contestant_takes_no_task_away(play):
    play(honest, FOUR[:3])
    play(honest, FOUR[:1], name="third")
    result = compare("honest", "scripted_agent", play(scripted_agent, FOUR[:4]))
    assert result.summary["tasks"].item() == 3
    assert "1 task (wine)" in reasons(result, "left out")


def test_generated_tables_without_purchases_say_what_is_missing(tmp_path):
    run_sweep(Synthetic(2500, 4), ["gp-effect", "ridge-main"], [8], out=tmp_path)
    result = compare("gp-effect", "ridge-main", tmp_path)
    assert result.summary["sources"].item() == 2500
    assert pd.isna(result.summary["same_masks"].item())
    assert "--purchases" in reasons(result, "left out")


@pytest.mark.parametrize(
    ("a", "b", "cause"),
    [
        ("m", "n", r"several contestants.*'m \(june\)', 'm \(may\)'"),
        ("n", "o", "unknown contestant 'o'"),
        ("n", "os:getcwd", "unknown contestant"),
        ("n", "n", "two different"),
        ("m (may)", "n", "no task in common"),
    ],
)
def test_a_pair_that_cannot_be_compared_is_refused(tmp_path, a, b, cause):
    entries = [entry("wine", 0.5, cohort=cohort) for cohort in ("may", "june")]
    path = save(tmp_path / "r.json", [*entries, entry("co2", 0.5, "n")])
    with pytest.raises(ValueError, match=cause):
        compare(a, b, path)
