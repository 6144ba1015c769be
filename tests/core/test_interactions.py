"""The Moebius and inverse transforms, and the indices of game theory."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from tests.core import oracle
from tests.core.strategies import tables

import wwbcore

pytestmark = pytest.mark.usefixtures("build")

INDICES = ["SII", "k-SII", "STII", "FSII"]


@settings(max_examples=15)
@given(tables())
def test_moebius_and_banzhaf_against_the_oracle(table):
    close = {"atol": 1e-12 * np.abs(table).max()}
    assert_allclose(wwbcore.moebius_transform(table), oracle.moebius(table), **close)
    assert_allclose(
        wwbcore.banzhaf_values(table), oracle.conditional_effects(table).mean(axis=1), **close
    )


@pytest.mark.parametrize("d", range(1, 15))
def test_the_inverses_undo_their_transforms(d):
    batch = np.random.default_rng(d).integers(-9, 9, size=(3, 2**d))
    assert_array_equal(wwbcore.inverse_walsh_transform(wwbcore.walsh_transform(batch)), batch)
    assert_array_equal(wwbcore.inverse_moebius_transform(wwbcore.moebius_transform(batch)), batch)


@pytest.mark.parametrize("index", INDICES)
@settings(max_examples=12)
@given(tables(most=6), st.data())
def test_indices_are_those_of_their_definitions(index, table, data):
    order = data.draw(st.integers(1, oracle.factors(table)))
    found = wwbcore.interaction_indices(table, index, order)
    expected = oracle.interaction_indices(table, index, order)
    assert list(found) == list(expected)
    assert len(found) == len(expected)
    assert_allclose(list(found.values()), list(expected.values()), atol=1e-9 * np.abs(table).max())


@pytest.mark.parametrize("index", INDICES[1:])
def test_indices_of_a_large_rough_table_add_up(index):
    table = np.random.default_rng(0).normal(size=2**16)
    found = wwbcore.interaction_indices(table, index, 3)
    assert sum(found.values()) == pytest.approx(table[-1] - table[0], abs=1e-10)


def test_keys_and_batches():
    batch = np.random.default_rng(0).random((2, 3, 8))
    found, alone = (wwbcore.interaction_indices(x, "FSII", 2) for x in (batch, batch[1, 2]))
    assert found[0, 2].shape == (2, 3)
    assert found[2, 0][1, 2] == alone[0, 2]
    assert alone[np.int64(1)] == alone[1] == alone[(1,)]
    for key in [(), (0, 0), (0, 1, 2), 3, -1, "a", 0.5]:
        assert key not in alone
    with pytest.raises(KeyError, match="1 to 2 different factors from 0 to 2"):
        alone[0, 3]


@pytest.mark.parametrize(
    ("index", "order", "message"),
    [("sii", 1, "one of SII, k-SII"), ("SII", 0, "at least 1"), ("SII", 3, "at most 2")],
)
def test_bad_arguments_are_named(index, order, message):
    with pytest.raises(ValueError, match=message):
        wwbcore.interaction_indices([0, 1, 2, 3], index, order)
