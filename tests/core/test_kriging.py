"""The ridges and the Hamming GP, as estimators and as designs."""

from functools import cache

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from tests.core import oracle
from tests.core.strategies import rules, seeds

import wwbcore
from wwbcore import HammingGP, Method, Ridge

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
def test_what_a_batch_remembers_changes_no_bit(d, method):
    tables = wwbcore.synthetic_tables(5, d, "noisy", rng=d)
    batch = wwbcore.sweep(np.tile(tables, (31, 1)), [method], [3, 9], threads=2).effect_mae
    for index, table in enumerate(tables):
        assert (batch[index::5, 0, 1] == wwbcore.sweep(table, [method], [9]).effect_mae).all()
