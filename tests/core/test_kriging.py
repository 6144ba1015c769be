"""The ridges and the Hamming GP, as estimators and as designs."""

from functools import cache
from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from tests.core import oracle
from tests.core.strategies import rules, seeds

import wwbcore
from wwbcore import HammingGP, Method, Ridge, Rule, Space

pytestmark = pytest.mark.usefixtures("build")

exact_order = cache(oracle.leverage_order)


def measurements(d, seed):
    rng = np.random.default_rng(seed)
    masks = rng.permutation(2**d)[: rng.integers(3, min(2**d, 24))]
    return masks, wwbcore.synthetic_tables(1, d, "noisy", rng=seed)[0, masks]


def bought(table, method, budget, rules=()):
    masks = wwbcore.sweep(table, [method], [budget], rules=rules, purchases=True).purchases
    return masks.ravel().tolist()


@settings(max_examples=15)
@given(
    st.integers(2, 6),
    seeds,
    st.sampled_from([1, 2]),
    st.sampled_from([oracle.PENALTIES, tuple(np.geomspace(30, 1e-3, 11))]),
)
def test_ridge_fit(d, seed, degree, penalties):
    masks, values = measurements(d, seed)
    table, penalty, loss = oracle.ridge(d, masks, values, degree, penalties)
    table[masks] = values
    fit = wwbcore.fit(masks, values, d, Ridge(degree, penalties))
    assert_allclose(fit.table, table, atol=1e-7)
    assert fit.parameters["penalty"] == penalty
    assert fit.parameters["loo_mse"] == pytest.approx(loss, rel=1e-6)


@given(st.integers(2, 6), seeds, st.sampled_from([oracle.LENGTHS, (3.0,), tuple(range(1, 10))]))
def test_gp_fit(d, seed, lengths):
    masks, values = measurements(d, seed)
    table, covariance, point = oracle.gp(d, masks, values, lengths=lengths)
    table[masks] = values
    fit = wwbcore.fit(masks, values, d, HammingGP(lengths=lengths))
    assert (fit.parameters["length"], fit.parameters["nugget"]) == point
    assert_allclose(fit.table, table, atol=1e-9)
    assert_allclose(fit.std, fit.parameters["amplitude"] * np.sqrt(np.diag(covariance)), rtol=1e-6)


def test_gp_std_is_calibrated_on_draws_from_its_prior():
    rng, rows = np.random.default_rng(0), oracle.bits(6)
    root = np.linalg.cholesky(np.exp(-np.abs(rows[:, None] - rows).sum(axis=-1) / 2))
    errors = []
    for _ in range(30):
        table, masks = 100 + 7 * root @ rng.normal(size=64), rng.permutation(64)
        fit = wwbcore.fit(masks[:40], table[masks[:40]], 6, HammingGP(lengths=[2], nuggets=[1e-6]))
        errors.append(((fit.table - table) / fit.std)[masks[40:]])
    assert np.std(errors) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize(
    ("d", "degree", "budget"), [(2, 2, 2), (4, 1, 14), (4, 2, 14), (5, 2, 20), (6, 1, 32)]
)
def test_ridge_design_is_that_of_exact_arithmetic(d, degree, budget):
    assert bought(np.zeros(2**d), Ridge(degree), budget) == exact_order(d, degree, budget)


@settings(max_examples=12)
@given(st.integers(2, 6), seeds, st.sampled_from(["effect", "grid"]), st.data())
def test_gp_design(d, seed, target, data):
    given_rules = data.draw(rules(d))
    lowest = wwbcore.representatives(d, given_rules)
    assume(lowest[-1] != 0)
    table = wwbcore.synthetic_tables(1, d, "noisy", rng=seed)[0, lowest]
    expected = oracle.gp_order(table, 24, target, given_rules)
    assert bought(table, f"gp-{target}-equiv", 24, given_rules) == expected


@pytest.mark.parametrize("target", ["effect", "grid"])
def test_gp_design_stays_exact_as_the_cube_fills(target):
    table, grid = np.random.default_rng(0).random(64), {"lengths": [8.0], "nuggets": [1e-6]}
    assert bought(table, HammingGP(target, **grid), 50) == oracle.gp_order(
        table, 50, target, **grid
    )


def test_gp_design_on_a_pool_too_large_to_keep_its_rows():
    tables = wwbcore.synthetic_tables(2, 9, "noisy", rng=3)
    result = wwbcore.sweep(tables, ["gp-effect"], [6], purchases=True)
    assert result.purchases[:, 0, 0].tolist() == [oracle.gp_order(t, 6, "effect") for t in tables]


@pytest.mark.parametrize(
    "method", ["gp-effect", "gp-effect-equiv", "ridge-pair", Method("random", "gp")]
)
def test_a_sampled_cube_recovers_an_additive_table(method):
    d, rule = 14, wwbcore.Rule(13, {0: 0})
    table = wwbcore.masks_to_bits(np.arange(2**d), d) @ np.r_[np.arange(13.0), 0]
    run = wwbcore.explore(table.__getitem__, d, 110, method, rules=[rule])
    assert len(set(run.masks)) == 112
    assert wwbcore.score(table, run.table).recovery > 0.8
    assert bought(table, method, 110, [rule]) == run.masks[2:].tolist()


@pytest.mark.parametrize(("d", "method"), [(4, "gp-effect"), (5, "gp-grid"), (6, "random-pair")])
def test_what_a_batch_shares_changes_no_bit(d, method):
    tables = wwbcore.synthetic_tables(5, d, "noisy", rng=d)
    batch = wwbcore.sweep(np.tile(tables, (31, 1)), [method], [3, 9], threads=2).effect_mae
    for index, table in enumerate(tables):
        assert (batch[index::5, 0, 1] == wwbcore.sweep(table, [method], [9]).effect_mae).all()


def test_branches_of_a_batch_leave_no_trace_in_each_other():
    # More episodes than there are solutions for, which part at every depth.
    tables = wwbcore.synthetic_tables(1500, 4, "noisy", rng=1)
    batch = wwbcore.sweep(tables, ["gp-effect"], [2, 11], purchases=True)
    for index in range(0, len(tables), 60):
        alone = wwbcore.sweep(tables[index], ["gp-effect"], [11], purchases=True)
        assert (batch.purchases[index] == alone.purchases[0]).all()
        assert batch.effect_mae[index, 0, 1] == alone.effect_mae[0, 0, 0]


SPACES = {
    "plain": Space([3, 4, 2], ordered=[1]),
    "one factor": Space([7], ordered=[0]),
    "two levels": Space([2] * 4),
    "ruled": Space([3, 4, 3], ordered=[1, 2], rules=[Rule(1, {0: 2})]),
    "forbidding": Space([4, 2, 3], ordered=[0], forbidden=[{0: 0, 2: 0}]),
}


def level_table(space, seed):
    rng, cells = np.random.default_rng(seed), space.at(np.arange(space.size))
    table = np.sin(cells @ rng.normal(0, 0.6, space.n_factors)) + rng.normal(0, 0.05, space.size)
    return table[space.index(space.canonical(cells))]


def level_priors(space, method):
    lowest = space.index(space.canonical(space.at(np.arange(space.size))))
    distance, inner = oracle.level_kernels(space.levels, np.flatnonzero(space.ordered))
    if method.startswith("gp"):
        priors, nuggets = [np.exp(-distance / n) for n in oracle.LENGTHS], oracle.NUGGETS
    else:
        pairs = [a * b for a, b in combinations(inner, 2) if method == "ridge-pair"]
        priors, nuggets = [sum(inner + pairs)], oracle.PENALTIES
    return [prior[np.ix_(lowest, lowest)] for prior in priors], nuggets, lowest


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
@pytest.mark.parametrize("method", ["gp-effect", "gp-grid", "ridge-main", "ridge-pair"])
def test_the_controls_on_levels_in_a_batch_and_in_the_loop(space, method, monkeypatch):
    tables, budget = (
        np.array([level_table(space, seed) for seed in range(3)]),
        min(space.size - 1, 15),
    )
    with monkeypatch.context() as patch:
        patch.setattr(wwbcore.Explorer, "__init__", lambda *_, **__: pytest.fail("in the loop"))
        swept = wwbcore.sweep(tables, [method], [budget], space=space, purchases=True)
    priors, nuggets, lowest = level_priors(space, method)
    candidates = np.unique(lowest[space.allows(space.at(np.arange(space.size)))])
    for table, purchases, error in zip(
        tables, swept.purchases[:, 0, 0], swept.grid_mae, strict=True
    ):
        fit = wwbcore.explore(lambda run, y=table: y[space.index(run)], space, budget, method)
        assert fit.masks.tolist() == purchases.tolist()
        allowed = space.allows(space.at(np.arange(space.size)))
        assert error == pytest.approx(np.abs(fit.table - table)[allowed].mean(), abs=1e-9)
        if method[0] == "g":  # the ridges' ties are finer than this oracle
            order = oracle.level_order(
                table.reshape(space.levels), budget, method[3:], priors, nuggets, candidates
            )
            assert purchases.tolist() == order
        else:
            for n in range(1, budget):
                _, covariance, _ = oracle.kriged(
                    priors, [0.01], purchases[:n], table[purchases[:n]]
                )
                free = np.setdiff1d(candidates, purchases[:n])
                leverages = covariance.diagonal()
                assert leverages[purchases[n]] == pytest.approx(leverages[free].max(), rel=1e-5)
        mean, covariance, _ = oracle.kriged(priors, nuggets, purchases, table[purchases])
        cells = space.at(lowest)
        assert_allclose(fit.means_at(cells), mean, atol=1e-7)
        stds = fit.parameters["amplitude"] * np.sqrt(covariance.diagonal())
        assert_allclose(fit.stds_at(cells), stds, rtol=1e-4)


@pytest.mark.parametrize("target", ["effect", "grid"])
def test_gp_design_stays_exact_as_a_space_of_levels_fills(target):
    space, method = Space([3, 3, 2, 2], ordered=[0]), HammingGP(target, [30.0], [1e-6])
    table, (distance, _) = level_table(space, 0), oracle.level_kernels(space.levels, [0])
    swept = wwbcore.sweep(table, [method], [28], space=space, purchases=True)
    rule = target, [np.exp(-distance / 30)], [1e-6], np.arange(36)
    assert swept.purchases.ravel().tolist() == oracle.level_order(
        table.reshape(space.levels), 28, *rule
    )


@pytest.mark.parametrize("method", ["gp-effect", "ridge-main"])
def test_a_sampled_space_of_levels_whose_first_cell_is_forbidden(method):
    space = Space([6, 5, 7, 5, 4, 5], ordered=range(6), forbidden=[{0: 0}])
    table = space.at(np.arange(space.size)) @ np.arange(6.0)
    swept = wwbcore.sweep(table, [method], [40], space=space, purchases=True)
    fit = wwbcore.explore(lambda run: table[space.index(run)], space, 40, method)
    assert fit.masks.tolist() == swept.purchases.ravel().tolist()
    assert space.allows(fit.runs).all()
    assert swept.recovery > 0.7
    assert_allclose(fit.predict(space.at([9000, 20000])), fit.table[[9000, 20000]], atol=1e-6)


def test_a_class_whose_lowest_cell_is_forbidden_is_bought_through_another():
    space = Space([3, 2], rules=[Rule(0, {1: 0})], forbidden=[{0: 0, 1: 0}])
    swept = wwbcore.sweep(level_table(space, 0), ["gp-effect"], [4], space=space, purchases=True)
    assert sorted(swept.purchases.ravel()) == [1, 2, 3, 5]
