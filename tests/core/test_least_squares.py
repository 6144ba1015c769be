from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import wwbcore
from wwbcore import Evidence, Explorer, Method, Rule, Space
from wwbcore._internal import (
    CellMeans,
    LinearModel,
    Regression,
    regress,
)
from wwbcore._models.linear.blocks import ReducedInverse, indicators
from wwbcore._models.linear.regression import WeightedRuns

SPACE = Space([2, 3, 4])


def fitted(space, runs, values, **known):
    return Method.of("least-squares").estimator.estimate(Evidence.of(space, runs, values, **known))


def dummies(*columns):
    return np.hstack([np.equal.outer(codes, np.unique(codes)) for codes in columns]).astype(float)


@given(st.integers(0, 2**32))
def test_a_regression_with_blocks_and_weights_is_the_plain_one(seed):
    rng = np.random.default_rng(seed)
    runs = np.vstack([SPACE.sample(24), rng.integers(SPACE.levels, size=(20, 3))])
    blocks = [rng.integers(3, size=44), rng.integers(2, size=44)]
    values, weights = rng.normal(size=44), rng.integers(1, 4, size=44).astype(float)
    model = LinearModel(SPACE, ((0, 1),))
    fit = Regression(model, WeightedRuns(runs, values, weights, blocks))

    plain = dummies(runs[:, 2], runs[:, 0] * 3 + runs[:, 1], *blocks) * np.sqrt(weights)[:, None]
    inverse = np.linalg.pinv(plain, rcond=1e-10)
    step = inverse[3] - inverse[0]
    contrast = np.diff(model.rows(np.array([[0, 0, 0], [0, 0, 3]])), axis=0)
    assert contrast @ fit.coefficients == pytest.approx(step @ (values * np.sqrt(weights)))
    assert fit.contrast_variance(contrast).within == pytest.approx(step @ step)
    assert fit.leverages == pytest.approx(np.diag(plain @ inverse))
    assert fit.dof == 44 - np.linalg.matrix_rank(plain)


@given(st.integers(0, 2**32))
def test_cell_means_with_uneven_blocks_are_the_plain_ones(seed):
    rng, space = np.random.default_rng(seed), Space([2, 2])
    cell = np.append(np.arange(4), rng.integers(4, size=16))
    blocks, values = np.append([0] * 4, rng.integers(3, size=16)), rng.normal(size=20)
    cells = CellMeans(space, space.at(cell), values, blocks=[blocks])
    plain = dummies(cell, blocks)
    inverse, contrast = np.linalg.pinv(plain, rcond=1e-10), np.array([-1.0, 1, -1, 1])
    weights = contrast @ inverse[:4]
    assert contrast @ cells.means == pytest.approx(weights @ values)
    assert cells.contrast_variance(csr_array([contrast])) == pytest.approx(weights @ weights)
    assert cells.scatter == pytest.approx(np.sum((values - plain @ inverse @ values) ** 2))


def test_means_with_counts_stand_for_their_repeats():
    runs, repeats = SPACE.sample(24), np.random.default_rng(0).normal(size=(24, 5))
    variances = repeats.var(axis=1, ddof=1) / 5
    short = fitted(SPACE, runs, repeats.mean(axis=1), counts=[5] * 24, variances=variances)
    long = fitted(SPACE, np.repeat(runs, 5, axis=0), repeats.ravel())
    assert (short.noise, *short.table) == pytest.approx((long.noise, *long.table))


def test_a_pair_is_found_among_a_hundred_factors():
    rng, space = np.random.default_rng(0), Space([2] * 99 + [3])
    runs = rng.integers(space.levels, size=(200, 100))
    values = 4.0 * (runs[:, 7] ^ (runs[:, 99] == 1)) + rng.normal(size=200)
    assert regress(space, WeightedRuns(runs, values, np.ones(200))).coding.pairs == ((7, 99),)


def test_a_hundred_thousand_rows_in_blocks():
    rng, space = np.random.default_rng(0), Space([2, 5, 3, 2, 4])
    runs, blocks = rng.integers(space.levels, size=(100_000, 5)), rng.integers(9, size=100_000)
    blocks[runs[:, 0] == 1] //= 2
    values = runs[:, 0] + 10.0 * blocks + rng.normal(size=100_000)
    fit = fitted(space, runs, values, blocks=blocks)
    steps = np.diff(fit.sample(2000, [[0] * 5, [1, 0, 0, 0, 0]]))
    assert steps.mean() == pytest.approx(1, abs=4 * steps.std())
    assert (steps.std() < 0.05, fit.noise) == (True, pytest.approx(1, abs=0.01))


def test_draws_have_the_stated_spread():
    runs = SPACE.sample(18)
    fit = fitted(SPACE, runs, np.random.default_rng(0).normal(size=18))
    assert fit.draws_at(runs, 4000).std(axis=0) == pytest.approx(fit.stds_at(runs), rel=0.06)


def test_a_rule_gives_a_class_one_value():
    space = Space([2, 3, 2], rules=[Rule(1, when={0: 0})])
    runs = space.sample(8)
    table = fitted(space, runs, np.arange(8.0) ** 2).table.reshape(2, 3, 2)
    assert not np.ptp(table[0], axis=0).any()


@pytest.mark.parametrize("goal", ["effects", "max"])
def test_the_design_buys_every_allowed_run_once(goal):
    space = Space([2, 3, 4], forbidden=[{0: 1, 1: 2}])
    explorer = Explorer(space, "least-squares", goal=goal)
    while batch := explorer.propose(3):
        for run in batch:
            explorer.observe(run, sum(run))
    allowed = [run for run in product(range(2), range(3), range(4)) if run[:2] != (1, 2)]
    assert sorted(map(tuple, explorer.runs.tolist())) == allowed


@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e160, 1e298])
@pytest.mark.parametrize("blocked", [False, True])
def test_it_is_right_at_every_scale(scale, blocked):
    space, random = wwbcore.Space([3, 4, 2, 2]), np.random.default_rng(0)
    runs = space.at(random.integers(space.size, size=40))
    values = runs.sum(axis=1) + 3 * runs[:, 2] * runs[:, 3] + random.normal(0, 0.1, 40)

    def answers(unit):
        blocks = np.arange(40) % 3 if blocked else None
        fit = wwbcore.fit(runs, values * unit, space, "least-squares", blocks=blocks)
        parts = fit.std, *fit.cells(), fit.held_out, fit.noise, fit.sample(999).mean(axis=0)
        return np.hstack(parts) / unit

    np.testing.assert_allclose(answers(scale), answers(1), atol=0.01)
    table = wwbcore.synthetic_tables(1, 5, rng=0)
    swept = wwbcore.sweep([table, table * scale], ["least-squares"], [14]).recovery.ravel()
    assert swept[1] == pytest.approx(swept[0])


@pytest.mark.parametrize("kinds", [(30,), (30, 3), (4, 25, 2), (3,)])
@pytest.mark.parametrize("confounded", [False, True])
def test_the_blocks_inverse_is_the_pseudo_inverse_on_the_scale_of_their_sizes(kinds, confounded):
    rng = np.random.default_rng(0)
    blocks = [rng.permutation(np.arange(120) % size) for size in kinds]
    marks, weights = indicators(blocks), rng.integers(1, 4, (120, 1))
    last = blocks[0] % 2 if confounded else rng.normal(size=120)
    columns = np.column_stack([np.ones(120), rng.normal(size=(120, 3)), last])
    gram, left = (marks.T @ marks.multiply(weights)).tocsr(), marks.T @ (weights * columns)
    right = np.linalg.solve(columns.T @ (weights * columns), left.T)
    scales = np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))
    exact = np.linalg.pinv((gram.toarray() - left @ right) / scales, 1e-10) / scales
    inverse = ReducedInverse(gram, left, right, np.repeat(np.arange(len(kinds)), kinds))
    np.testing.assert_allclose(np.eye(len(exact)) @ inverse, exact, atol=1e-10)
    np.testing.assert_allclose(inverse.squares(marks), np.diag(marks @ exact @ marks.T), atol=1e-10)
    assert inverse.rank == np.linalg.matrix_rank(exact, 1e-8)


@pytest.mark.parametrize(
    ("masks", "values", "spread"),
    [
        ([0], [3.0], 3),
        ([0], [0.0], 1),
        ([0, 0, 0], [0.1] * 3, 0.1),
        ([0, 3, 5, 6], [2.0] * 4, 2),
        ([0, 3, 5, 6], [1.0, 1, 3, 3], 1),  # Lenth's error is 0.
        ([0, 1, 2, 4] * 2, [1.0, 1, 5, 5] * 2, 2),  # So is the pure error.
    ],
)
def test_a_saturated_fit_is_unsure_of_every_run_that_it_has_not_seen(masks, values, spread):
    fit, unseen = wwbcore.fit(masks, values, 3, "least-squares"), np.setdiff1d(range(8), masks)
    _, low, high = fit.predict(unseen, 0.9, noisy=False)
    assert (fit.std[unseen] >= 0.999 * spread).all()
    assert (high - low > 3 * spread).all()
    assert (fit.sample(999, unseen).std(axis=0) > 0.9 * spread).all()
    np.testing.assert_allclose(*fit.sample(9, unseen[[0, 0]]).T)


def test_a_saturated_fit_stays_sure_of_repeats_that_agree():
    fit = wwbcore.fit([0, 1, 2, 4] * 2, [1.0, 1, 5, 5] * 2, 3, "least-squares")
    # Student's t with the repeats' four degrees of freedom has a variance of 2.
    np.testing.assert_allclose(fit.std, 2 * 2**0.5 * np.array([0, 0, 0, 1, 0, 1, 1, 1]), atol=1e-9)
