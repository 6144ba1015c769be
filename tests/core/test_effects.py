from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from tests.core import oracle
from tests.core.strategies import tables

import wwbcore

pytestmark = pytest.mark.usefixtures("build")

KERNELS = [
    wwbcore.conditional_effects,
    wwbcore.main_effects,
    wwbcore.pair_interactions,
    wwbcore.walsh_transform,
    wwbcore.variance_by_order,
    wwbcore.sign_reversals,
    wwbcore.shapley_values,
    wwbcore.moebius_transform,
]


@given(tables(most=9))
def test_against_the_oracle(table):
    effects, close = oracle.conditional_effects(table), {"atol": 1e-13 * np.abs(table).max()}
    assert_array_equal(wwbcore.conditional_effects(table), effects)
    assert_allclose(wwbcore.main_effects(table), effects.mean(axis=1), **close)
    assert_allclose(wwbcore.pair_interactions(table), oracle.pair_interactions(table), **close)
    assert_allclose(wwbcore.table_from_effects(effects, table[0]), table, **close)
    floor = np.ptp(table) / 2
    reverses = (effects > floor).any(axis=1) & (effects < -floor).any(axis=1)
    assert_array_equal(wwbcore.sign_reversals(table, floor), reverses)

    coefficients = oracle.walsh(table)
    assert_allclose(wwbcore.walsh_transform(table), coefficients, **close)
    power = np.bincount(oracle.bits(len(effects)).sum(axis=1), coefficients**2)[1:]
    assert_allclose(wwbcore.variance_by_order(table), power / (table.var() or 1), atol=1e-12)


@given(tables(most=5))
def test_shapley_values_average_every_ordering(table):
    d = oracle.factors(table)
    gains = np.zeros(d)
    for order in (orders := list(permutations(range(d)))):
        masks = np.cumsum([0, *(2 ** (d - 1 - factor) for factor in order)])
        gains[list(order)] += np.diff(table[masks])
    assert_allclose(
        wwbcore.shapley_values(table), gains / len(orders), atol=1e-12 * np.abs(table).max()
    )


@given(tables(most=12))
def test_sobol_indices_are_conditional_variances(table):
    effects, variance = oracle.conditional_effects(table), table.var() or 1
    first_order, total = wwbcore.sobol_indices(table)
    assert_allclose(first_order, effects.mean(axis=1) ** 2 / 4 / variance, atol=1e-12)
    assert_allclose(total, (effects**2).mean(axis=1) / 4 / variance, atol=1e-12)


@pytest.mark.parametrize("kernel", KERNELS)
def test_batches_threads_and_array_kinds(kernel):
    batch = np.random.default_rng(0).integers(9, size=(3, 50, 16))
    expected = np.array([[kernel(table.astype(float)) for table in row] for row in batch])
    frozen = batch.astype(float)
    frozen.flags.writeable = False
    strided = np.repeat(batch.astype(float), 2, axis=-1)[..., ::2]
    forms = (
        batch.tolist(),
        batch,
        batch.astype(np.float32),
        batch.astype(">f8"),
        np.asfortranarray(batch),
    )
    for form in (*forms, frozen, strided):
        assert_array_equal(kernel(form), expected)
    assert_array_equal(kernel(batch, threads=3), expected)
    assert kernel(np.empty((0, 16))).shape == (0, *expected.shape[2:])


@pytest.mark.parametrize("d", [2, 5, 6, 7, 11])
def test_a_bad_value_is_noticed_wherever_it_is(d):
    for kernel in (*KERNELS, wwbcore.sobol_indices, wwbcore.inverse_walsh_transform):
        for bad, cell in [(np.nan, 0), (-np.inf, 2**d - 1), (2e300, 2**d // 2 - 1)]:
            batch = np.ones((3, 2**d))
            batch[1, cell] = bad
            with pytest.raises(ValueError, match=rf"at index \[1, {cell}\]"):
                kernel(batch, threads=2)


@pytest.mark.parametrize("d", [3, 6, 11])
@pytest.mark.parametrize("unit", [1e-300, 1.0, 1e299])
def test_attributions_hold_in_any_unit_and_give_an_idle_factor_nothing(d, unit):
    table = np.repeat(np.random.default_rng(d).random(2 ** (d - 1)), 2)
    shapley, sobol = wwbcore.shapley_values(table * unit), wwbcore.sobol_indices(table * unit)
    assert shapley[-1] == sobol.total[-1] == wwbcore.main_effects(table * unit)[-1] == 0
    assert shapley[0] / unit == pytest.approx(oracle.shapley_interaction(table, (0,)))
    assert_allclose(sobol, wwbcore.sobol_indices(table), atol=1e-13)


def test_the_largest_table():
    weights = np.arange(1.0, 25.0)
    table = np.zeros(1)
    for weight in weights[::-1]:
        table = np.concatenate([table, table + weight])
    table[3::4] += 5
    assert_allclose(wwbcore.main_effects(table), weights + np.r_[np.zeros(22), 2.5, 2.5])
    assert_allclose(wwbcore.pair_interactions(table), np.r_[np.zeros(275), 5], atol=1e-9)
