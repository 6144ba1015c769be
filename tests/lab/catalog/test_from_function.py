import json
import os
import sys
from functools import partial

import numpy as np
import pytest

import wwbcore
from wwblab.catalog import WorkflowError, build_task, discover_rules, export, load_catalog, replay

TABLE = [0.1, 0.1, 0.3, 0.3, 0.5, 0.9, 0.7, 1.0]


def bake(heat, salt, fan=False, trays=2):
    value = TABLE[4 * heat + 2 * salt + fan]
    return value, [value] * trays


class Oven:
    """Counts its calls, and misbehaves on one mask."""

    def __init__(self, fault=None):
        self.fault, self.calls = fault, 0

    def __call__(self, heat, salt, fan):
        self.calls += 1
        if self.fault and (heat, salt, fan) == (True, False, True):
            return self.fault()
        return bake(heat, salt, fan)[0]


def test_a_function_becomes_a_task(tmp_path):
    task = build_task(bake, tmp_path, rules={"fan": {"heat": False}})
    assert (task.name, task.track, task.table.tolist()) == ("bake", "custom", TABLE)
    assert [factor.name for factor in task.factors] == ["heat", "salt", "fan"]
    assert task.card["source_code"].startswith("def bake(")
    assert list(task.rules) == discover_rules(task) == [wwbcore.Rule(2, when={0: 0})]
    assert load_catalog(tmp_path)["bake"].digest == task.digest


def test_it_works_in_the_commands(run, tmp_path, monkeypatch):
    (tmp_path / "kitchen.py").write_text("def bake(heat, salt):\n    return heat / 2 + salt / 4\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    build_task(lambda heat, salt: heat / 2 + salt / 4, "mine", name="bake")
    assert "bake" in run("list", "--catalog", "mine").stdout
    assert "+0.5000" in run("show", "bake", "--catalog", "mine").stdout
    run("export", "copy", "--catalog", "mine")
    done = run("replay", "--catalog", "copy", "--function", "kitchen:bake", "--json")
    assert json.loads(done.stdout)["tasks"]["bake"]["table"] == [0, 0.25, 0.5, 0.75]
    with pytest.raises(ValueError, match="give its function"):
        run("replay", "--catalog", "mine")
    with pytest.raises(ValueError, match="cannot import 'kitchen:fry'"):
        run("replay", "--catalog", "mine", "--function", "kitchen:fry")


def test_replay_notices_a_function_that_changed(tmp_path):
    task = build_task(bake, tmp_path, score_range=(2, 0), rules={"fan": {"heat": False}})
    same = replay([task], function=bake)["bake"]
    assert (same.problems, same.equivalent_pairs) == ((), 2)
    assert "off by 0.45" in replay([task], function=Oven(lambda: 0))["bake"].problems[0]
    assert "mask 101" in replay([task], function=Oven(lambda: 1 / 0))["bake"].problems[0]


def test_named_factors_for_keywords_and_partials(tmp_path):
    factors = {"learning rate": "Halve it.", "é": "Accents."}
    task = build_task(lambda **on: on["é"], tmp_path, name="any", factors=factors)
    assert (task.factors, task.table.tolist()) == (tuple(factors.items()), [0, 1, 0, 1])
    assert build_task(partial(bake, salt=True), tmp_path).table.tolist() == [0.3, 0.3, 0.7, 1.0]


def test_jobs_run_in_other_processes(tmp_path):
    here = os.getpid()
    task = build_task(
        lambda a, b: (os.getpid() != here) * (a + b) / 2, tmp_path, name="far", jobs=2
    )
    assert task.table.tolist() == [0, 0.5, 0.5, 1]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda: 1 / 0, r"ZeroDivisionError: division by zero \(at test_from_function.py"),
        (lambda: float("nan"), "the score is NaN"),
        (lambda: np.inf, "the score is infinite"),
        (lambda: None, "the score is None, not a number"),
        (lambda: "0.5", "the score is '0.5', not a number"),
        (lambda: [0.5], r"the score is \[0.5\], not a number"),
    ],
)
def test_a_failure_names_task_and_mask_and_keeps_the_rest(tmp_path, fault, cause):
    with pytest.raises(WorkflowError, match=rf"task Oven, mask 101 \(heat, fan on\): {cause}"):
        build_task(Oven(fault), tmp_path)
    repaired = Oven()
    assert build_task(repaired, tmp_path).table.tolist() == TABLE
    assert repaired.calls == 1


def test_an_interrupted_build_goes_on_past_a_cut_line(tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build_task(Oven(interrupt), tmp_path)
    [progress] = (tmp_path / "evaluator/progress").iterdir()
    progress.write_bytes(progress.read_bytes()[:-9])
    oven = Oven()
    assert build_task(oven, tmp_path).table.tolist() == TABLE
    assert oven.calls == 4
    build_task(oven, tmp_path)
    assert oven.calls == 4
    build_task(oven, tmp_path, restart=True)
    assert oven.calls == 12


def test_changed_code_keeps_an_unfinished_task_and_renews_a_finished_one(tmp_path, caplog):
    build = partial(build_task, folder=tmp_path, name="edit")
    with pytest.raises(WorkflowError):
        build(lambda a: 0.5 / (not a))
    assert build(lambda a: 0.25).table.tolist() == [0.5, 0.25]
    assert "keeping 1 results" in caplog.text
    assert build(lambda a: 0.75).table.tolist() == [0.75, 0.75]


def test_a_whole_catalog_can_be_exported_and_replayed(tmp_path):
    build_task(bake, tmp_path / "a")
    export(load_catalog(tmp_path / "a"), tmp_path / "b")
    assert replay(load_catalog(tmp_path / "b"), function=bake)["bake"].table.tolist() == TABLE


def test_a_wrong_range_or_rule_costs_no_run(tmp_path):
    oven = Oven(lambda: 8)
    with pytest.raises(ValueError, match=r"run from 0\.1 to 8, outside score_range"):
        build_task(oven, tmp_path)
    with pytest.raises(ValueError, match="break the rule that fan is inactive while heat is on"):
        build_task(oven, tmp_path, score_range=(10, 0), rules={"fan": {"heat": True}})
    task = build_task(oven, tmp_path, score_range=(10, 0))
    assert (task.table[5], task.native_values[5], oven.calls) == (0.2, 8, 8)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": "a/b"}, "task name"),
        ({"name": "a" * 101}, "at most 100"),
        ({"rules": {"fan": {"heat": "off"}}}, "True or False"),
        ({"rules": {"fan": "heat"}}, "True or False"),
        ({"name": "wine", "factors": ["heat", "salt", "fan", "trays"]}, "built-in"),
        ({"factors": []}, "1 to 16"),
        ({"factors": [f"x{i}" for i in range(17)]}, "1 to 16"),
        ({"factors": ["heat", "heat"]}, "distinct"),
        ({"factors": ["heat"]}, "cannot be called.*salt"),
        ({"score_range": (1, 1)}, "two different"),
        ({"rules": {"fan": {"steam": True}}}, "unknown factor 'steam'"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        build_task(bake, tmp_path / "new", **options)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ({"format_version": 2}, "version 2"),
        ({"cells": {"8": {"native_value": 0}}}, "mask 8"),
        ({"cells": {"1": {}}}, "native_value: Field required"),
    ],
)
def test_a_broken_progress_file_is_named(tmp_path, line, cause):
    build_task(bake, tmp_path)
    [progress] = (tmp_path / "evaluator/progress").iterdir()
    progress.write_text(json.dumps(line) + "\n")
    with pytest.raises(ValueError, match=f"{progress.name}.*{cause}"):
        build_task(bake, tmp_path)
