import json

import numpy as np
import pandas as pd
import pytest
from tests.lab.sweeps.helpers import KEY, rows_in

import wwbcore
from wwblab.catalog import load_catalog
from wwblab.sweeps import Synthetic, run_sweep

FIGURES = {
    ("four", 8): {
        "ridge-main": 0.571,
        "ridge-pair": 0.612,
        "random-pair": 0.503,
        "gp-grid": 0.661,
        "gp-effect": 0.701,
    },
    ("paired", 20): {"ridge-pair": 0.231, "gp-effect": 0.248, "gp-effect-equiv": 0.462},
    ("paired", 32): {"gp-effect": 0.537, "gp-effect-equiv": 0.697},
    ("added", 20): {"gp-effect": 0.044},
}


def test_the_paper_preset_gives_the_papers_records_and_figures(shared, sweep_command, tmp_path):
    published = shared / "published"
    code, out, _ = sweep_command(
        "--catalog", published, "--preset", "paper", "--json", "--out", tmp_path
    )
    document = json.loads(out)
    assert (code, document["records"]) == (0, 4206)
    summary = {(row["track"], row["budget"], row["method"]): row for row in document["summary"]}
    for cell, figures in FIGURES.items():
        for method, figure in figures.items():
            assert round(summary[*cell, method]["recovery"], 3) == figure
    for method, counts in {"ridge-pair": (15, 3, 22), "gp-effect": (16, 1, 22)}.items():
        row = summary["four", 8, method]
        assert (row["exact_choices"], row["strict_passes"], row["tasks"]) == counts

    rows = rows_in(tmp_path)
    expected = pd.read_csv(published / "expected_controls.csv").sort_values(KEY, ignore_index=True)
    assert rows[KEY].to_numpy().tolist() == expected[KEY].to_numpy().tolist()
    np.testing.assert_allclose(rows["recovery"], expected["recovery"], rtol=0, atol=1e-6)
    assert rows["strict"].tolist() == expected["strict"].tolist()
    ridge = rows.query("track == 'four' and method == 'ridge-pair' and budget == 8")
    passes = [(ridge.max_effect_error <= t * ridge["range"]).sum() for t in (0.05, 0.1, 0.2, 0.4)]
    assert passes == [1, 3, 8, 20]


def test_flags_replace_the_presets_choices(shared):
    tasks = load_catalog(shared / "published").select(["wine"])
    summary = run_sweep(tasks, ["gp-effect", "random-pair"], preset="paper").summary
    assert summary["budget"].tolist() == [0, 4, 8, 14] * 2
    assert summary["episodes"].tolist() == [1] * 4 + [20] * 4
    assert run_sweep(tasks, budgets=[5], seeds=3, preset="paper").records == 4 + 3


def test_the_default_sweep_has_the_controls_and_structured(sweep_command):
    code, out, _ = sweep_command("--task", "wine", "--task", "wine__d6", "--json")
    cells = [(row["track"], row["method"], row["budget"]) for row in json.loads(out)["summary"]]
    methods = ["ridge-main", "ridge-pair", "random-pair", "gp-grid", "gp-effect", "structured"]
    assert code == 0
    assert cells == [("four", method, 8) for method in methods] + [
        ("paired", method, budget) for method in methods for budget in (20, 32)
    ]


def test_the_table_shows_recovery_exact_choices_and_strict_passes(sweep_command):
    _, out, _ = sweep_command("--task", "wine", "--method", "gp-grid", "--budget", 99, "--seeds", 2)
    assert out.startswith("2 records")
    assert " ".join(out.splitlines()[-1].split()) == "four gp-grid 99 1.000 1 of 1 1 of 1"


def test_a_plugin_beside_the_user_runs_with_the_compiled_methods(
    sweep_command, tmp_path, monkeypatch
):
    (tmp_path / "lowest_first.py").write_text("def pick(seen):\n    return seen.candidates[0]\n")
    monkeypatch.chdir(tmp_path)
    code, _, err = sweep_command(
        *("--synthetic", 3, "--factors", 4, "--kind", "gated", "--budget", 3),
        *("--method", "lowest_first:pick+gp", "--method", "gp-effect"),
        *("--out", "rows", "--purchases"),
    )
    assert code == 0, err
    rows = rows_in("rows").query("method != 'gp-effect'")
    assert [list(masks) for masks in rows["purchases"]] == [[1, 2, 3]] * 3
    tables = Synthetic(3, 4, "gated").tables(0, 3)
    fixed = wwbcore.sweep(tables, [wwbcore.Method([1, 2, 3], "gp")], [3], bounds=(0, 1))
    np.testing.assert_allclose(rows["recovery"], fixed.recovery.ravel())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--method gp-efect", "unknown method 'gp-efect'"),
        ("--method absent.module:name", "cannot load 'absent.module:name'"),
        ("--task whine", "unknown task 'whine'"),
        ("--track five", "unknown track 'five'"),
        ("--budget -1", "a budget must not be negative, got -1"),
        (f"--budget {2**24 + 1}", "a budget must be at most 16,777,216"),
        ("--budget 101%", "a share of the table from 0% to 100%"),
        ("--budget nan%", "a share of the table from 0% to 100%"),
        ("--budget many", "a budget is a number of runs"),
        ("--budget 8 --budget 25%", "or every one as a share"),
        ("--noise -1", "noise must be a finite number from 0 up"),
        ("--noise nan", "noise must be a finite number from 0 up"),
        ("--threads 1025", "threads must be at most 1,024"),
        ("--preset book", "unknown preset 'book'"),
        ("--catalog nowhere", "nowhere is not a folder"),
        ("--purchases", "give --out"),
        ("--factors 4", "add --synthetic N"),
        ("--synthetic 5", "needs --factors"),
        ("--synthetic 5 --factors 4 --task wine", "replaces the catalog"),
        ("--synthetic 5 --factors 4 --preset paper", "not synthetic tables"),
        ("--synthetic 5 --factors 4 --kind smooth", "unknown kind 'smooth'"),
        ("--synthetic 5 --factors 99", "got 99"),
        ("--synthetic 1 --factors 21 --method gp-effect", "at most 20 factors"),
        (f"--synthetic {10**15} --factors 4", "the limit is 10,000,000"),
        (f"--synthetic 1 --factors 4 --seeds {10**30}", "seeds must be at most"),
    ],
)
def test_bad_input_is_one_line_that_names_it(sweep_command, arguments, cause):
    code, out, err = sweep_command(*arguments.split())
    assert (code, out) == (1, "")
    assert err.count("\n") == 1
    assert cause in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"tasks": ["wine"]}, "a sweep needs tasks"),
        ({"tasks": []}, "a sweep needs tasks"),
        ({"methods": []}, "at least one method"),
        ({"budgets": []}, "at least one budget"),
        ({"budgets": [2.5]}, "a budget must be a whole number"),
        ({"budgets": range(10_001)}, "methods times budgets"),
        ({"seeds": [0, 1]}, "seeds must be a whole number"),
        ({"threads": 0}, "threads must be"),
        ({"methods": [wwbcore.Method([m], "gp", name="a") for m in (1, 2)]}, "two methods are"),
    ],
)
def test_bad_arguments_from_python(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        run_sweep(**{"tasks": Synthetic(2, 4), "methods": ["gp-effect"], **arguments})
