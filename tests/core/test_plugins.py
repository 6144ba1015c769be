import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score

import wwbcore
from wwbcore import Method
from wwbcore.sklearn import HammingGPRegressor, RidgeRegressor, StructuredRegressor

TABLES = wwbcore.synthetic_tables(3, 4, "noisy", rng=0)
BITS = wwbcore.masks_to_bits(np.arange(32), 5)


def highest(evidence):
    return evidence.candidates[-1]


def mean_fill(evidence):
    return np.full(2**evidence.n_factors, evidence.values.mean())


SIMPLE = Method(highest, mean_fill)


def test_plugins_run_beside_compiled_methods_by_name():
    here = f"{__name__}:"
    methods = [here + "SIMPLE", f"{here}highest+gp", f"gp-effect+{here}mean_fill", "gp-effect"]
    result = wwbcore.sweep(TABLES, methods, [1, 3], [0, 1], purchases=True)
    assert result.methods == tuple(methods)
    assert (result.purchases[:, :2] == [14, 13, 12]).all()
    assert_array_equal(result.purchases[:, 2], result.purchases[:, 3])
    masks = [0, 15, 14, 13, 12]
    filled = wwbcore.score(
        TABLES, TABLES[:, masks].mean(axis=1, keepdims=True) * np.ones(16), masks
    )
    assert_allclose(result.effect_mae[:, 0, 1, 1], filled.effect_mae)
    fixed = wwbcore.sweep(TABLES, [Method(masks, "gp")], [1, 3], [0, 1])
    assert_array_equal(result.effect_mae[:, 1], fixed.effect_mae[:, 0])


def test_a_plugin_is_shown_copies_of_what_was_bought_and_no_more():
    seen = []

    def vandal(evidence):
        seen.append((evidence.masks.tolist(), evidence.values.tolist()))
        arrays = {k for k, v in vars(evidence).items() if isinstance(v, np.ndarray)}
        assert arrays == {"masks", "values", "candidates", "pending"}
        assert evidence.values.base is None
        evidence.values[:] = evidence.masks[:] = 0
        return evidence.candidates[0]

    wwbcore.sweep(TABLES[0], [Method(vandal, "gp")], [2])
    assert seen == [(masks, TABLES[0, masks].tolist()) for masks in ([0, 15], [0, 15, 1])]


def test_any_regressor_is_an_estimator():
    theirs, ours = Method("random", Ridge(alpha=0.25)), Method("random", wwbcore.Ridge(1, [1.0]))
    result = wwbcore.sweep(TABLES, [theirs, ours], [6], [3])
    # Codes of 0 and 1 are half the size of -1 and +1, so their penalty is a quarter.
    assert_allclose(result.effect_mae[:, 0], result.effect_mae[:, 1])
    wwbcore.check_method(Method("gp-effect", RandomForestRegressor(3)))


calls = itertools.count()


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (Method(lambda evidence: 0, "gp"), "must return one of evidence.candidates"),
        (Method(lambda evidence: 0.5, "gp"), "must return a mask"),
        (Method("random", lambda evidence: np.zeros(16)), "1 factor.*must be 2 values"),
        (Method("random", lambda e: mean_fill(e) * (1 if np.ptp(e.values) else np.nan)), "got NaN"),
        (Method("random", lambda evidence: mean_fill(evidence) + next(calls)), "two results"),
    ],
)
def test_the_conformance_check_names_the_fault(method, message):
    with pytest.raises(AssertionError, match=message):
        wwbcore.check_method(method)


@pytest.mark.parametrize("method", [*wwbcore.METHODS, SIMPLE])
def test_conforming_methods(method):
    assert wwbcore.check_method(method) is None


@pytest.mark.parametrize(
    ("regressor", "name"),
    [
        (RidgeRegressor(), "ridge-pair"),
        (HammingGPRegressor(), "gp"),
        (StructuredRegressor(), "structured"),
    ],
)
def test_our_estimators_are_regressors(regressor, name):
    y = BITS @ [5.0, 3, 2, 1, 0] + BITS[:, 0] * BITS[:, 1]
    masks = np.random.default_rng(0).permutation(32)
    with pytest.raises(NotFittedError):
        regressor.predict(BITS)
    mean, std = (
        clone(regressor)
        .fit(2.0 * BITS[masks[:14]] - 1, y[masks[:14]])
        .predict(2.0 * BITS - 1, return_std=True)
    )
    fit = wwbcore.fit(masks[:14], y[masks[:14]], 5, name)
    assert_array_equal(mean, fit.table)
    assert_array_equal(std, fit.std)
    assert std[masks[14:]].mean() > std[masks[:14]].mean()
    assert cross_val_score(regressor, BITS[masks], y[masks], cv=4).min() > 0.9


def test_a_centre_point_is_not_read_as_all_off():
    with pytest.raises(ValueError, match="-1 or 1, got 0"):
        RidgeRegressor().fit([[-1, 0], [1, 1]], [0, 1])
    with pytest.raises(ValueError, match="-1 or 1, got 0"):
        RidgeRegressor().fit([[-1, -1], [1, 1]], [0, 1]).predict([[0, 0]])
    with pytest.raises(ValueError, match="0 or 1, got 2"):
        RidgeRegressor().fit([[0, 2], [1, 1]], [0, 1])
    # A fold of nothing but ones does not show which coding is in use.
    assert RidgeRegressor().fit([[1, 1]], [3]).predict([[-1, 1]]) == 3


def test_a_legacy_random_state_is_a_seed():
    first, again, other = (
        wwbcore.Explorer(6, "random-pair", rng=np.random.RandomState(seed)).propose(5)
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_method_made_from_the_random_design_is_not_named_fixed():
    method = Method(Method.of("random-pair").design, "gp")
    assert Method.of(method.name) == method


def test_grid_search_finds_the_degree():
    masks = np.random.default_rng(0).permutation(32)
    search = GridSearchCV(RidgeRegressor(), {"degree": [1, 2]}, cv=4)
    assert search.fit(BITS[masks], BITS[masks, 0] ^ BITS[masks, 1]).best_params_ == {"degree": 2}
