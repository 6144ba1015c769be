"""The paper's records, and those of its figures that need its release's own files."""

import csv
import json
from collections import defaultdict

import numpy as np
import pytest
from tests.core.paper import family_macro, run, track

import wwbcore
from wwbcore import Method

pytestmark = pytest.mark.usefixtures("build")


def test_every_control_record(shared, published):
    with (shared / "published/expected_controls.csv").open() as file:
        records = list(csv.DictReader(file))
    assert len(records) == 4206
    groups = defaultdict(list)
    for record in records:
        groups[record["task"], record["method"]].append(record)
    for (name, method), group in groups.items():
        task, budgets = published[name], sorted({int(record["budget"]) for record in group})
        result = wwbcore.sweep(task.table, [method], budgets, range(20), (0, 1), rules=task.rules)
        strict = result.strict
        for record in group:
            at = 0, 0, budgets.index(int(record["budget"])), int(record["seed"])
            for score in ("recovery", "effect_mae", "interaction_mae"):
                assert abs(getattr(result, score)[at] - float(record[score])) < 1e-6, record
            assert strict[at] == int(record["strict"]), record


def test_recorded_episodes(shared, published):
    episodes = json.loads((shared / "published/recorded_episodes.json").read_text())
    assert len(episodes) == 11
    for episode in episodes:
        task, seed = published[episode["task"]], episode["seed"] or 0
        d = len(task.table).bit_length() - 1
        swept = run(task, episode["method"], episode["budget"], [seed], purchases=True)
        explored = wwbcore.explore(
            task.table.__getitem__,
            d,
            episode["budget"],
            episode["method"],
            (0, 1),
            seed,
            rules=task.rules,
        )
        assert wwbcore.format_masks(swept.purchases[0, 0, 0], d) == episode["purchased_masks"]
        assert wwbcore.format_masks(explored.masks[2:], d) == episode["purchased_masks"]
        expected = episode["score"]
        for scores in (swept, wwbcore.score(task.table, explored.table)):
            assert scores.recovery.item() == pytest.approx(expected["effect_recovery"], abs=1e-6)
            assert scores.grid_mae.item() == pytest.approx(expected["grid_mae"], abs=1e-8)
            assert scores.regret.item() == pytest.approx(expected["support_regret"], abs=1e-12)
            assert scores.selected.item() == int(expected["selected_mask"], 2)


@pytest.mark.parametrize(
    ("name", "budget", "method", "expected"),
    [
        ("four", 8, "ridge-main", 0.571),
        ("four", 8, "ridge-pair", 0.612),
        ("four", 8, "random-pair", 0.503),
        ("four", 8, "gp-grid", 0.661),
        ("four", 8, "gp-effect", 0.701),
    ],
)
def test_family_macro_recovery(published, name, budget, method, expected):
    recovery = family_macro(
        track(published, name), lambda t: run(t, method, budget, range(20)).recovery
    )
    assert round(recovery, 3) == expected


@pytest.mark.parametrize(
    ("name", "budget", "equivalence", "expected"),
    [
        ("paired", 20, False, 0.157),
        ("paired", 32, False, 0.445),
        ("added", 20, False, 0.044),
        ("paired", 20, True, 0.389),
        ("paired", 32, True, 0.650),
    ],
)
def test_six_factor_ridge_with_the_release_orders(
    shared, published, name, budget, equivalence, expected
):
    orders = json.loads((shared / "published/six_factor_ridge_orders.json").read_text())

    def recovery(task):
        order = orders["ridge-pair-equiv"][task.family] if equivalence else orders["ridge-pair"]
        return run(task, Method(order, "ridge-pair", equivalence), budget).recovery

    assert round(family_macro(track(published, name), recovery), 3) == expected


def test_choices_and_strict_passes_on_four_factors(published):
    tables = [task.table for task in track(published, "four")]
    result = wwbcore.sweep(tables, ["ridge-pair", "gp-effect"], [8], bounds=(0, 1))
    assert result.exact.sum(axis=0).ravel().tolist() == [15, 16]
    assert result.strict.sum(axis=0).ravel().tolist() == [3, 1]
    assert (result.exact & ~result.strict)[:, 0].sum() == 13
    passes = [result.strict_at(tolerance)[:, 0].sum() for tolerance in (0.025, 0.05, 0.1, 0.2, 0.4)]
    assert passes == [1, 1, 3, 8, 20]


@pytest.mark.parametrize(("method", "expected"), [("ridge-pair", 0.633), ("gp-effect", 0.712)])
def test_recovery_in_native_units(published, method, expected):
    def recovery(task):
        tables = task.table, wwbcore.explore(task.table.__getitem__, 4, 8, method, (0, 1)).table
        if task.family in ("regression", "forecasting", "image_restoration"):
            tables = [1 / table - 1 for table in tables]
        return wwbcore.score(*tables).recovery

    assert round(family_macro(track(published, "four"), recovery), 3) == expected


def test_sign_reversals(published):
    tables = [task.table for task in published.values()]

    def reversals(floor):
        found = [wwbcore.sign_reversals(table, floor(table)) for table in tables]
        return sum(f.sum() for f in found), sum(f.size for f in found), sum(f.any() for f in found)

    assert reversals(lambda table: 1e-12) == (121, 172, 35)
    assert reversals(lambda table: 0.05 * np.ptp(table)) == (59, 172, 24)
