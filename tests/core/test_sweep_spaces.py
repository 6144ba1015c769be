"""Sweeps and scores in any space, for any goal, in batches, and with intervals."""

import subprocess
import sys
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import wwbcore
from wwbcore import Explorer, Method, Range, Rule, Space
from wwbcore._tables.scorer import Scorer

SPACE = Space([3, 4, 2], ordered=[1])
TABLES = np.random.default_rng(0).random((2, 24)).cumsum(axis=1)
RANGES = Space([Range(1e-3, 1, log=True), Range(-1, 1), 3])


def bowl(run):
    return -((np.log10(run[0]) + 2) ** 2) - 3 * (run[1] - 0.3) ** 2 + 0.5 * run[2]


def effects(grid, axis):
    pairs = combinations(range(grid.shape[axis]), 2)
    return np.array([grid.take(b, axis) - grid.take(a, axis) for a, b in pairs])


def mean_effect(grid):
    return np.mean([np.nanmean(abs(effects(grid, axis))) for axis in range(grid.ndim)])


@given(st.lists(st.integers(2, 5), min_size=2, max_size=4), st.integers(0, 99))
def test_scores_on_levels_are_those_of_the_definitions(levels, seed):
    random = np.random.default_rng(seed)
    truth, guess = random.random(levels), random.random(levels)
    measured = random.random(levels) < 0.4
    scores = wwbcore.score(truth, guess, measured, space=Space(levels))
    guess = np.where(measured, truth, guess)
    error, axes = guess - truth, range(len(levels))
    assert scores.recovery == pytest.approx(max(0, 1 - mean_effect(error) / mean_effect(truth)))
    assert scores.effect_mae == pytest.approx(mean_effect(error))
    assert scores.max_effect_error == pytest.approx(max(abs(effects(error, a)).max() for a in axes))
    assert scores.regret == truth.max() - truth.flat[guess.argmax()]
    assert scores.best_run_regret == truth.max() - truth[measured].max(initial=truth.min())
    margins = [error.mean(axis=tuple(set(axes) - {*pair})) for pair in combinations(axes, 2)]
    interactions = [abs(effects(effects(margin, 0), 1)).mean() for margin in margins]
    assert scores.interaction_mae == pytest.approx(np.mean(interactions))
    flat = wwbcore.score(
        truth.ravel(), guess.ravel(), np.flatnonzero(measured), space=Space(levels)
    )
    assert flat.as_dict() == scores.as_dict()


@pytest.mark.parametrize("noisy", [False, True])
def test_the_scorer_of_any_space_agrees_with_the_kernel(build, noisy):
    random, plain = np.random.default_rng(0), Space([2] * 5)
    arrays = *random.random((2, 9, 32)), random.random((9, 32)) < np.linspace(0, 1, 9)[:, None]
    expected = Scorer(plain)(*arrays, noisy, 1)
    vars(plain)["_cube"] = None
    assert_allclose(Scorer(plain)(*arrays, noisy, 1), expected, atol=1e-14)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(4, 4), (3, 2), (2, 3, 4), (4, 4, 4), (2, 2, 8), (40, 3, 2)])
def test_leading_axes_count_tables_without_a_warning(shape):
    truth, guess = np.random.default_rng(0).random((2, *shape))
    rows = truth.reshape(-1, shape[-1])
    scored = wwbcore.score(rows, guess.reshape(rows.shape)).effect_mae
    assert_allclose(wwbcore.score(truth, guess).effect_mae, scored.reshape(shape[:-1]))
    swept = [wwbcore.sweep(t, ["gp-effect"], [1, 99]).effect_mae for t in (truth, rows)]
    assert_allclose(swept[0], swept[1].reshape(*shape[:-1], 1, 2, 1))


@pytest.mark.parametrize("shape", [(2, 2, 2), (3, 4, 2)])
def test_a_grid_is_not_read_as_tables_of_one_factor(shape):
    grid = np.ones(shape)
    with pytest.raises(ValueError, match=rf"give space=Space\(\{list(shape)}\)"):
        wwbcore.score(grid, grid)
    with pytest.raises(ValueError, match="tables of 2 values"):
        wwbcore.sweep(grid, ["gp-effect"], [1])


def test_a_grid_is_not_swept_as_tables_that_every_budget_exhausts():
    grid = np.random.default_rng(0).random((4, 4, 4))
    with pytest.raises(ValueError, match=r"16 two-level tables of 4 values.*Space\(\[4, 4, 4\]\)"):
        wwbcore.sweep(grid, ["gp-effect"])
    assert wwbcore.score(grid, grid, space=Space([4] * 3)).recovery.shape == ()
    with pytest.raises(ValueError, match="given a Space"):
        wwbcore.sweep(TABLES, ["gp-effect"])


def explored(table, space, method, budget, seed, goal="effects", batch=1):
    explorer = Explorer(space, method, rng=seed, goal=goal)
    while runs := explorer.propose(min(batch, budget - len(explorer.values))):
        for run in runs:
            explorer.observe(run, table[space.index(run)])
    return explorer


def mean_fill(evidence):
    return np.full(evidence.space.size, evidence.values.mean())


@pytest.mark.parametrize(("goal", "batch"), [("effects", 1), ("max", 1), ("min", 4)])
@pytest.mark.parametrize(
    "method",
    ["gp-effect", "ridge-main", "structured-fast", "least-squares", Method("random", mean_fill)],
    ids=lambda method: Method.of(method).name,
)
def test_an_episode_is_that_of_an_explorer(method, goal, batch):
    budgets, sign = [11, 6], -1 if goal == "min" else 1
    options = {"space": SPACE, "goal": goal, "batch": batch, "purchases": True}
    result = wwbcore.sweep(TABLES, [method], budgets, [5], **options)
    for t, b in product(range(2), range(2)):
        explorer = explored(TABLES[t], SPACE, method, budgets[b], 5, goal, batch)
        guess, truth = sign * explorer.predict(), sign * TABLES[t]
        for name, value in (
            wwbcore.score(truth, guess, explorer.masks, space=SPACE).as_dict().items()
        ):
            assert getattr(result, name)[t, 0, b, 0] == pytest.approx(value, abs=1e-8), name
        assert result.best_run_regret[t, 0, b, 0] == truth.max() - (sign * explorer.values).max()
        if b == 0:
            assert_array_equal(result.purchases[t, 0, 0], explorer.masks)


def test_a_search_follows_its_seed_though_the_method_has_no_other_use_for_one():
    table, space = np.random.default_rng(0).random(81), Space([3] * 4)
    result = wwbcore.sweep(
        table, ["ridge-main"], [14], [0, 1], space=space, goal="max", purchases=True
    )
    expected = [explored(table, space, "ridge-main", 14, seed, "max").masks for seed in (0, 1)]
    assert_array_equal(result.purchases[0, 0], expected)
    assert (expected[0] != expected[1]).any()


def test_a_design_buys_a_whole_batch_before_it_sees_any_of_it():
    seen = []

    def design(evidence):
        seen.append((len(evidence.values), len(evidence.pending)))
        return evidence.candidates[0]

    wwbcore.sweep(TABLES[0, :16], [Method(design, "gp")], [2, 4], batch=2)
    assert seen == [(2, 0), (2, 1), (4, 0), (4, 1)]


def test_forbidden_cells_are_neither_bought_nor_scored():
    space = Space([3, 4, 2], rules=[Rule(2, {0: 0})], forbidden=[{0: 2, 1: 3}])
    cells = space.at(np.arange(24))
    table = np.where(space.allows(cells), TABLES[0, space.index(space.canonical(cells))], np.nan)
    result = wwbcore.sweep(table, ["gp-effect"], [5, 99], space=space, purchases=True)
    assert result.bought.ravel().tolist() == [5, 18]
    assert not np.isnan(table[result.purchases]).any()
    assert result.recovery.ravel()[1] == 1 > result.recovery.ravel()[0]
    assert result.mean_effect.ravel()[0] == pytest.approx(mean_effect(table.reshape(3, 4, 2)))
    assert result.range.ravel()[0] == np.nanmax(table) - np.nanmin(table)


def test_a_function_of_few_levels_is_its_table():
    function = wwbcore.sweep(lambda run: TABLES[1, SPACE.index(run)], ["gp"], [9], space=SPACE)
    table = wwbcore.sweep(TABLES[1].reshape(3, 4, 2), ["gp"], [9], space=SPACE)
    assert function.effect_mae.item() == table.effect_mae.item()


def test_a_function_of_ranges_is_scored_on_a_sample_of_its_effects():
    def plane(run):
        return np.log10(run[0]) + run[1] + run[2]

    result = wwbcore.sweep([plane, bowl], ["gp-effect"], [4, 20], space=RANGES, purchases=True)
    # Two even draws from a range lie a third of it apart, and two of three levels 4/3 of a step.
    assert result.mean_effect[0, 0, 0, 0] == pytest.approx((1 + 2 / 3 + 4 / 3) / 3, rel=0.05)
    assert (np.diff(result.recovery, axis=2) > 0.1).all()
    run = wwbcore.explore(bowl, RANGES, 20, "gp-effect")
    assert_array_equal(result.purchases[1, 0, 0], run.runs)
    assert result.best_run_regret[1, 0, 1, 0] == pytest.approx(1 - run.values.max(), abs=1e-3)


def test_the_best_run_on_ranges_is_judged_free_of_its_noise():
    method = Method([(0.1, 0.3, 2), (0.01, 0.3, 2)], "gp")
    options = {"space": RANGES, "goal": "min", "noise": 0.5}
    result = wwbcore.sweep(lambda run: -bowl(run), [method], [1, 2], **options)
    assert result.best_run_regret.ravel() == pytest.approx([1, 0], abs=1e-3)


def test_intervals_are_scored_at_the_unmeasured_cells():
    def sure(evidence):
        return mean_fill(evidence), np.full(24, 2.0)

    methods = [Method("random", sure), Method("random", mean_fill), "gp-effect"]
    options = {"space": SPACE, "purchases": True}
    result = wwbcore.sweep(TABLES[0], methods, [8, 24], intervals=0.8, **options)
    bought, half_width = result.purchases[0, 0, 0, :8], 2 * 1.2815515655
    misses = (abs(np.delete(TABLES[0], bought) - TABLES[0, bought].mean()) - half_width).clip(0)
    assert 0 < result.coverage[0, 0, 0, 0] == np.mean(misses == 0) < 1
    assert result.interval_width[0, 0, 0, 0] == pytest.approx(2 * half_width)
    assert result.interval_score[0, 0, 0, 0] == pytest.approx(2 * half_width + 10 * misses.mean())
    assert np.isnan(result.coverage[0, :, :, 0]).tolist() == [[0, 1], [1, 1], [0, 1]]
    plain = wwbcore.sweep(TABLES[0], methods, [8, 24], **options)
    assert plain.coverage is None
    assert_allclose(plain.effect_mae, result.effect_mae, atol=1e-9)


def test_intervals_that_know_the_noise_cover_as_they_claim_and_score_best():
    table = np.random.default_rng(0).random(256)

    def knowing(multiple):
        return Method("random", lambda e: (table, np.full(256, multiple * 0.5 * table.std())))

    result = wwbcore.sweep(
        table, map(knowing, [0.5, 1, 2]), [4], range(8), noise=0.5, intervals=0.9
    )
    assert result.coverage[0, 1].mean() == pytest.approx(0.9, abs=0.02)
    assert result.interval_score.mean(axis=(0, 2, 3)).argmin() == 1


@pytest.mark.parametrize("peer", ["ard-gp", "forest"])
def test_a_peer_is_not_charged_for_importing_its_library(peer):
    code = f"""
import sys, time, wwbcore
loaded = []
time.process_time = lambda: loaded.append({{m for m in sys.modules if "sklearn" in m}}) or 0.0
wwbcore.sweep([0, 1, 3, 5], [{peer!r}], [1])
assert loaded[0] == loaded[-1] != set(), loaded[-1] - loaded[0]
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_each_method_has_its_processor_time(monkeypatch):
    clock = iter([0.0, 8.0, 10.0, 16.0])
    monkeypatch.setattr("time.process_time", lambda: next(clock))
    result = wwbcore.sweep(TABLES[:, :16], ["gp-effect", "random-pair"], [2, 4], range(3))
    assert result.cpu_seconds.tolist() == [8 / 2, 6 / 6]


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        (TABLES, {"space": [3, 4, 2]}, "must be a Space"),
        (TABLES, {"space": Space([3, 4])}, r"12 cells, or in the axes \(3, 4\)"),
        (TABLES, {"space": RANGES}, "has no table"),
        (TABLES, {"space": SPACE, "budgets": [0]}, "at least 1"),
        (TABLES, {"space": SPACE, "goal": "best"}, "goal must be"),
        (TABLES, {"space": SPACE, "batch": 0}, "batch must be"),
        (TABLES, {"space": SPACE, "intervals": 90}, "between 0 and 1"),
        (bowl, {}, "space must be a Space.*None"),
        (lambda run: None, {"space": RANGES}, "the value of run"),
    ],
)
def test_a_bad_call_is_refused(tables, options, message):
    with pytest.raises(ValueError, match=message):
        wwbcore.sweep(tables, ["gp-effect"], **options)
