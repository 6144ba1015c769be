import json

import pytest

from wwblab.catalog import build_task, load_catalog


def test_list(run, builtin):
    lines = run("list").stdout.splitlines()[1:]
    assert [line.split()[0] for line in lines] == list(builtin)
    assert "stand-in" in lines[1]
    rows = json.loads(run("list", "--track", "paired", "--json").stdout)["tasks"]
    assert [row["n_classes"] for row in rows] == [36, 64, 36, 48, 64, 48]


def test_show_gives_effects_interactions_reversals_and_classes(run, tmp_path):
    def brew(grind, fine):
        return [0.25, 0.25, 0.75, 0.0][2 * grind + fine]

    build_task(brew, tmp_path, rules={"fine": {"grind": False}})
    facts = json.loads(run("show", "brew", "--catalog", tmp_path, "--json").stdout)
    keys = "name", "main_effect", "lowest_effect", "highest_effect", "sign_reversal"
    assert [[factor[key] for key in keys] for factor in facts["factors"]] == [
        ["grind", 0.125, -0.25, 0.5, True],
        ["fine", -0.375, -0.75, 0.0, False],
    ]
    assert facts["interactions"] == {"AB": -0.75}
    assert facts["classes"] == [["00", "01"], ["10"], ["11"]]
    text = run("show", "brew", "--catalog", tmp_path).stdout
    for fact in ("best at mask 10", "-0.7500", "3 among 4", "B is inactive while A is off"):
        assert fact in text


def test_show_a_single_factor(run, tmp_path):
    build_task(lambda only: only, tmp_path, name="one")
    assert "+1.0000" in run("show", "one", "--catalog", tmp_path).stdout


def test_export_some_tasks(run, tmp_path):
    run("export", tmp_path, "--task", "nile", "--task", "wine__d6")
    assert list(load_catalog(tmp_path)) == ["nile", "wine__d6"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["show", "whine"], "did you mean wine"), (["list", "--catalog", "absent"], "not a folder")],
)
def test_bad_input_is_one_line(wwb, arguments, cause):
    done = wwb("catalog", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr
