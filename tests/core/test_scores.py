import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from tests.core import oracle
from tests.core.strategies import seeds, tables

import wwbcore

pytestmark = pytest.mark.usefixtures("build")


@given(tables(most=9), seeds, st.sampled_from([0, 0.3, 1]), st.sampled_from([0.05, 0.3]))
def test_against_the_oracle(truth, seed, measured_share, tolerance):
    rng, scale = np.random.default_rng(seed), np.abs(truth).max()
    predicted = truth + rng.integers(-1, 2, len(truth)) * scale / 9
    measured = np.flatnonzero(rng.random(len(truth)) < measured_share)
    scores = wwbcore.score(truth, predicted, measured, tolerance).as_dict()
    expected = oracle.score(truth, predicted, measured, tolerance)
    assert scores.keys() == expected.keys()
    for name, value in expected.items():
        unit = scale if name not in ("recovery", "unmeasured_error") else 1
        assert float(scores[name]) == pytest.approx(float(value), abs=1e-13 * unit, rel=1e-10), name


def test_batches_broadcast_with_measurements_of_their_own():
    rng = np.random.default_rng(1)
    truth, predicted, measured = (
        rng.random((40, 1, 8)),
        rng.random((3, 8)),
        rng.random((40, 3, 8)) < 0.4,
    )
    scores = wwbcore.score(truth, predicted, measured, threads=2).as_dict()
    for i, j in np.ndindex(40, 3):
        alone = wwbcore.score(truth[i, 0], predicted[j], np.flatnonzero(measured[i, j]))
        assert {name: values[i, j] for name, values in scores.items()} == alone.as_dict()


def test_ties_go_to_fewer_factors_then_the_lower_mask():
    predicted = np.zeros(16)
    predicted[[0b0011, 0b0100, 0b1000]] = 1, 1 - 1e-10, 1
    assert wwbcore.score(np.zeros(16), predicted).selected == 0b0100


@pytest.mark.parametrize("level", [0.0, 0.5, 1e-200, -1e200])
def test_a_constant_truth_is_recovered_only_by_a_constant(level):
    truth = np.full(8, level)
    scores = wwbcore.score(truth, [truth, truth + np.arange(8) * (abs(level) or 1)])
    assert_array_equal(scores.recovery, [1, 0])
    assert_array_equal(scores.unmeasured_error, [0, 1])
    assert_array_equal(scores.strict, [True, False])


def test_the_largest_effects_are_refused_where_their_sum_overflows():
    parity = np.where(np.bitwise_count(np.arange(2**23)) % 2, 1e300, -1e300)
    with pytest.raises(ValueError, match="23 factors overflow"):
        wwbcore.score(parity, parity / 2)


def test_labelled_flags_are_read_by_their_masks():
    measured = pd.Series([True, False, False, False], index=["11", "10", "01", "00"])
    assert wwbcore.score([0, 1, 2, 5], [0, 1, 2, 9], measured).grid_mae == 0
