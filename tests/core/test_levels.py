"""The contract in spaces with more levels and more factors, and the controls there."""

import itertools
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator

import wwbcore
from wwbcore import Evidence, Explorer, HammingGP, KernelGP, Method, Ridge, Rule, Space
from wwbcore._designs import orders
from wwbcore._internal import MethodState
from wwbcore.sklearn import HammingGPRegressor, RidgeRegressor, StructuredRegressor

SPACE = Space([3, 4, 2], ordered=[1])
CELLS = SPACE.at(np.arange(SPACE.size))
FIRST = Method(lambda evidence: evidence.candidates[0], LinearRegression())
METHODS = [
    "ridge-main",
    "ridge-pair",
    "random-pair",
    "gp-grid",
    "gp-effect",
    KernelGP(RBF()),
    FIRST,
]


def fitted(estimator, space, runs, values, **known):
    evidence = Evidence.of(space, runs, values, **known)
    return MethodState(Method("random", estimator)).fit(evidence)


def kriged(kernel, nugget, runs, values, asked):
    """Ordinary kriging, by its bordered system."""
    n = len(runs)
    system = np.ones((n + 1, n + 1))
    system[:n, :n] = [[kernel(a, b) for b in runs] for a in runs] + nugget * np.eye(n)
    system[n, n] = 0
    cross = np.array([[*(kernel(a, b) for b in runs), 1] for a in asked])
    weights = np.linalg.solve(system, cross.T).T
    prior = np.array([[kernel(a, b) for b in asked] for a in asked])
    return weights[:, :n] @ values, prior - weights @ cross.T


@given(st.lists(st.integers(0, 23), min_size=3, max_size=12, unique=True), st.integers(0, 99))
def test_the_gp_on_levels(cells, seed):
    def kernel(a, b):
        return np.exp(-(int(a[0] != b[0]) + abs(a[1] - b[1]) / 3 + int(a[2] != b[2])) / 2)

    runs, values = CELLS[cells], np.random.default_rng(seed).random(len(cells))
    nuggets = 0.3, 0.01
    held_out = [
        [
            kriged(kernel, nugget, np.delete(runs, i, 0), np.delete(values, i), runs[[i]])[0][0]
            for i in range(len(runs))
        ]
        for nugget in nuggets
    ]
    best = np.argmin(((held_out - values) ** 2).sum(axis=1))
    fit = fitted(HammingGP(lengths=[2], nuggets=nuggets), SPACE, runs, values)
    mean, covariance = kriged(kernel, nuggets[best], runs, values, CELLS)
    assert fit.parameters["nugget"] == nuggets[best]
    assert_allclose(fit.means_at(CELLS), mean, atol=1e-9)
    assert_allclose(fit.held_out, held_out[best], atol=1e-9)
    amplitude = fit.parameters["amplitude"]
    assert_allclose(fit.stds_at(CELLS), amplitude * covariance.diagonal() ** 0.5, atol=1e-9)
    assert_allclose(np.cov(fit.draws_at(CELLS, 20000).T) / amplitude**2, covariance, atol=0.08)


@pytest.mark.parametrize("estimator", ["ridge-main", "ridge-pair", "gp"])
def test_numpy_and_the_backend_agree_on_two_levels(estimator):
    table, masks = (
        wwbcore.synthetic_tables(1, 5, "noisy")[0],
        np.arange(0, 32, 2) ^ [0, 1, 1, 0] * 4,
    )
    space = Space([2] * 5, ordered=[0])
    runs = space.at(masks)
    compiled = fitted(estimator, space, runs, table[masks])
    # Counts of 1 change nothing, but the backends do not take them.
    interpreted = fitted(estimator, space, runs, table[masks], counts=np.ones(len(masks)))
    assert interpreted.parameters == pytest.approx(compiled.parameters, rel=1e-5)
    assert_allclose(interpreted.table, compiled.table, atol=1e-7)
    assert_allclose(interpreted.stds_at(runs ^ 1), compiled.stds_at(runs ^ 1), rtol=1e-4)
    assert_array_equal(
        wwbcore.fit(runs, table[masks], space, estimator).table,
        wwbcore.fit(masks, table[masks], 5, estimator).table,
    )


def test_a_ridge_has_every_level_and_at_degree_two_every_pair():
    random = np.random.default_rng(0)
    mains = sum(
        random.random(size)[codes] for size, codes in zip(SPACE.levels, CELLS.T, strict=True)
    )
    pairs = mains + random.random((3, 4))[CELLS[:, 0], CELLS[:, 1]]
    for degree, truth, budget in [(1, mains, 7), (2, pairs, 18)]:
        fit = wwbcore.explore(
            lambda run, y=truth: y[SPACE.index(run)], SPACE, budget, Ridge(degree, [1e-9])
        )
        assert_allclose(fit.table, truth, atol=1e-5)


def test_a_block_shifts_the_values_and_not_the_effects():
    runs, blocks = CELLS[np.r_[0:16, 8:24]], np.repeat([0, 1], 16)
    truth = CELLS @ [1.0, 0.5, -2]
    fit = fitted("ridge-main", SPACE, runs, truth[SPACE.index(runs)] + 9 * blocks, blocks=blocks)
    assert_allclose(fit.table - fit.table[0], truth, atol=0.01)


@pytest.mark.parametrize("goal", ["effects", "max"])
@pytest.mark.parametrize("method", METHODS, ids=lambda method: Method.of(method).name)
def test_a_design_spends_every_allowed_class_once(method, goal):
    space = Space([3, 4, 2], rules=[Rule(1, {2: 0})], forbidden=[{0: 2, 1: 0}])
    explorer = Explorer(space, method, goal=goal)
    while batch := explorer.propose(2):
        later = explorer.propose(1, pending=batch)
        for run in batch + later:
            explorer.observe(run, run[0] + run[1] * run[2])
    assert space.allows(explorer.runs).all()
    assert len(explorer.runs) == len(np.unique(space.canonical(explorer.runs), axis=0)) == 14
    known = space.allows(CELLS)
    assert_array_equal(explorer.predict()[known], (CELLS[:, 0] + CELLS[:, 1] * CELLS[:, 2])[known])
    assert_array_equal(explorer.predict(CELLS), explorer.predict())


@pytest.mark.parametrize(
    "method",
    ["ridge-main", "gp-effect", LinearRegression()],
    ids=lambda method: Method.of(method).name,
)
def test_a_hundred_factors_are_never_listed(method):
    space, weights = Space([2, 3] * 50), np.r_[5, 3, np.zeros(98)]
    explorer = Explorer(space, method)
    for run in explorer.propose(300):
        explorer.observe(run, weights @ run)
    asked = space.sample(200, 1)
    assert np.corrcoef(explorer.predict(asked), asked @ weights)[0, 1] > 0.8
    with pytest.raises(ValueError, match="predict the runs that you need"):
        explorer.predict()


def test_a_function_is_refused_a_space_that_cannot_be_listed():
    with pytest.raises(ValueError, match="has to list every cell"):
        Explorer(Space([3] * 30), FIRST)


@pytest.mark.parametrize(("goal", "best"), [("max", (4, 4, 4, 4)), ("min", (0, 0, 0, 0))])
def test_a_search_finds_the_best_of_a_slope(goal, best):
    explorer = Explorer(Space([5] * 4, ordered=range(4)), "gp-effect", goal=goal)
    for run in itertools.chain.from_iterable(explorer.propose() for _ in range(25)):
        explorer.observe(run, sum(run))
    assert list(best) in explorer.runs.tolist()


def test_a_snapshot_does_not_change():
    state, space = MethodState(Method.of("gp")), Space([2] * 3)
    runs, values = space.at([0, 7, 1, 2]), [0.0, 3, 1, 9]
    early = state.fit(Evidence.of(space, runs[:3], values[:3]))
    state.fit(Evidence.of(space, runs, values))
    fresh = fitted("gp", space, runs[:3], values[:3])
    assert_array_equal(early.table, fresh.table)
    assert_array_equal(early.stds_at(runs), fresh.stds_at(runs))
    # Evidence that does not extend the last starts again.
    again = state.fit(Evidence.of(space, runs[:3], values[:3]))
    assert_array_equal(again.table, fresh.table)


def test_a_gp_with_the_hamming_kernel_is_the_hamming_gp():
    def hamming(length):
        return lambda a, b: np.exp(-(a[:, None] != b).sum(axis=2) / length)

    own = KernelGP([hamming(length) for length in HammingGP.lengths])
    tables = wwbcore.synthetic_tables(3, 4, "noisy")
    result = wwbcore.sweep(tables, [Method("random", own), "random+gp", own, "gp-effect"], [8])
    assert_allclose(result.effect_mae[:, 0], result.effect_mae[:, 1], atol=1e-7)
    assert_allclose(result.recovery[:, 2].mean(), result.recovery[:, 3].mean(), atol=0.15)
    assert result.methods[2].startswith("KernelGP([<lambda>, <lambda>")
    with pytest.raises(ZeroDivisionError, match="on table 0, at budget 2"):
        wwbcore.sweep(tables, [Method(KernelGP(lambda a, b: 1 / 0), "gp")], [2])
    with pytest.raises(ValueError, match=r"must return the shape \(2, 2\)"):
        wwbcore.fit([0, 1], [0, 1], 1, KernelGP(lambda a, b: np.ones(2)))


def test_a_regressor_takes_a_columns_values_as_its_levels():
    rates, y = np.array([1e-3, 1e-2, 0.1, 1])[CELLS], CELLS @ [1.0, 2, 3]
    by_value = RidgeRegressor(1).fit(rates[1:], y[1:])
    by_code = RidgeRegressor(1, levels=SPACE.levels, ordered=[0, 1]).fit(CELLS[1:], y[1:])
    assert_array_equal(by_value.predict(rates), by_code.predict(CELLS))
    with pytest.raises(ValueError, match=r"factor 2 was not fitted with the level 0\.5"):
        by_value.predict([[0.1, 0.1, 0.5]])


@pytest.mark.parametrize("numbers", [(8, 16, 24), (16, 32, 64), (-1, 0, 1), (0, 1, 2)])
def test_three_numbers_are_three_levels(numbers):
    columns = np.array(list(itertools.product(numbers, repeat=2)))
    regressor = RidgeRegressor(1).fit(columns[1:], columns[1:].sum(axis=1))
    assert regressor.fit_.space.levels == (3, 3)
    assert regressor.predict(columns[:1]) == pytest.approx(2 * numbers[0], abs=0.01)


@pytest.mark.parametrize("regressor", [RidgeRegressor, HammingGPRegressor, StructuredRegressor])
def test_scikit_learns_checks(regressor):
    results = check_estimator(regressor(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize("levels", [None, SPACE.levels])
def test_an_encoder_s_unknown_level_is_not_taken_for_the_first(levels):
    regressor = RidgeRegressor(levels=levels).fit(CELLS, CELLS.sum(axis=1))
    with pytest.raises(ValueError, match="level codes 0 to 2, got -1"):
        regressor.predict([[-1, 1, 1]])


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda a, b: np.abs(a[:, None] - b).sum(axis=2), "positive semidefinite"),
        (lambda a, b: (a[:, None] >= b).all(axis=2), "symmetric"),
    ],
)
def test_a_kernel_that_is_no_covariance_is_refused(kernel, message):
    with pytest.raises(ValueError, match=message):
        wwbcore.fit(CELLS, CELLS.sum(axis=1), SPACE, KernelGP(kernel))


def test_the_lasso_refuses_too_many_columns_before_anything_is_measured():
    with pytest.raises(ValueError, match="at most 128 columns"):
        wwbcore.explore(lambda run: pytest.fail("measured"), Space([32] * 5), 2, "lasso")


@pytest.mark.parametrize("factors", [40, [3, 4, 2]])
def test_who_needs_a_space_is_told_so(factors):
    with pytest.raises(ValueError, match="give a Space"):
        Explorer(factors)


def test_pending_runs_that_are_no_list_are_refused():
    with pytest.raises(ValueError, match="a level code for each of 3 factors"):
        Explorer(SPACE, "gp-effect").propose(pending=5)


def test_a_regressor_predicts_no_runs():
    assert wwbcore.fit(CELLS, CELLS[:, 0], SPACE, LinearRegression()).predict([]).shape == (0,)


def test_an_episode_on_a_large_cube_lists_its_classes_once(monkeypatch):
    listed = Mock(wraps=wwbcore.representatives)
    monkeypatch.setattr("wwbcore._space.cube.representatives", listed)
    method = Method(FIRST.design, FIRST.estimator, equivalence=True)
    wwbcore.explore(float, 13, 5, method, rules=[Rule(12, {1: 0})])
    assert listed.call_count == 1


@pytest.mark.parametrize("levels", [[2, 2, 2], [3, 2, 2]])
def test_a_fixed_list_of_runs_is_played_in_any_space(levels):
    runs = [[0, 1, 0], [1, 1, 0]]
    assert wwbcore.explore(sum, Space(levels), 5, Method(runs, "gp")).runs.tolist() == runs


def test_an_episode_shuffles_its_cube_once(monkeypatch):
    shuffled = Mock(wraps=orders._shuffled)
    monkeypatch.setattr(orders, "_shuffled", shuffled)
    assert wwbcore.explore(float, 8, 200, "random-pair", rng=77).bought == 200
    assert shuffled.call_count == 1
