"""Sweeps whose measurements have noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import wwbcore
from wwbcore import Method, Rule
from wwbcore._loop.noise import noisy_tables

RULES = [Rule(1, {3: 1})]
TABLES = wwbcore.synthetic_tables(3, 4, "noisy", rng=0)[:, wwbcore.representatives(4, RULES)]
PLUGIN = Method(lambda e: e.candidates[int(e.values[-1] > 0.5) - 1], lambda e: np.zeros(16))


def test_the_noise_is_gaussian_and_scaled_by_each_table():
    tables = wwbcore.synthetic_tables(300, 6) * np.geomspace(1e-9, 1e9, 300)[:, None]
    first, second = (
        (noisy_tables(tables, 0.3, seed) - tables) / (0.3 * tables.std(axis=1, keepdims=True))
        for seed in (0, 1)
    )
    assert stats.kstest(first.ravel(), "norm").pvalue > 0.01
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.03
    assert abs(np.corrcoef(first[1:].ravel(), first[:-1].ravel())[0, 1]) < 0.03
    assert abs(np.corrcoef(first[:, 1:].ravel(), first[:, :-1].ravel())[0, 1]) < 0.03


@pytest.mark.parametrize(
    "method",
    ["gp-effect", "ridge-main-equiv", "random-pair", PLUGIN],
    ids=lambda method: Method.of(method).name,
)
def test_an_episode_is_that_of_explore_on_noisy_values(backend, method):
    budgets, seeds = [99, 0, 5], [3, 1]
    result = wwbcore.sweep(TABLES, [method], budgets, seeds, rules=RULES, noise=0.4, purchases=True)
    for t, b, s in np.ndindex(3, 3, 2):
        noisy = noisy_tables(TABLES[[t]], 0.4, seeds[s])[0]
        run = wwbcore.explore(noisy.item, 4, budgets[b], method, rng=seeds[s], rules=RULES)
        assert_array_equal(result.purchases[t, 0, s, : run.bought], run.masks[2:])
        scores = wwbcore.score(TABLES[t], run.table).as_dict()
        touching = ~np.isin(wwbcore.edges(4), run.masks).all(axis=2)
        errors, effects = abs(wwbcore.conditional_effects([run.table - TABLES[t], TABLES[t]]))
        scores["unmeasured_error"] = errors[touching].sum() / (effects[touching].sum() or 1)
        if not effects[touching].any():
            del scores["unmeasured_error"]
        for name, value in scores.items():
            assert getattr(result, name)[t, 0, b, s] == pytest.approx(value, abs=1e-9), name


def test_a_full_budget_does_not_give_the_clean_table_away():
    result = wwbcore.sweep(TABLES, ["gp-effect"], [14], [0, 1], noise=0.2)
    assert (result.recovery < 0.99).all()
    assert (result.recovery[..., 0] != result.recovery[..., 1]).all()


def test_neither_the_batch_nor_the_units_change_the_noise():
    plain = wwbcore.sweep(TABLES, ["gp-effect"], [6], noise=0.2).recovery
    moved = wwbcore.sweep(TABLES[::-1] * 1e6 + 5, ["gp-effect"], [6], threads=2, noise=0.2)
    assert_allclose(moved.recovery[::-1], plain, atol=1e-6)


@pytest.mark.parametrize("noise", [-0.1, np.nan, "0.1", [0.1, 0.2], 1e300])
def test_a_bad_level_of_noise_is_refused(noise):
    with pytest.raises(ValueError, match="noise"):
        wwbcore.sweep(TABLES * 1e9, ["gp-effect"], [6], noise=noise)
