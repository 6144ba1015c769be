import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from tests.core import oracle
from tests.core.strategies import rules, seeds

import wwbcore
from wwbcore import Rule

pytestmark = pytest.mark.usefixtures("backend")


@given(rules(4), seeds)
def test_classes_and_projection(rules, seed):
    lowest = oracle.representatives(4, rules)
    assert_array_equal(wwbcore.representatives(4, rules), lowest)

    table = np.random.default_rng(seed).random(16)
    expected = np.array([table[lowest == first].mean() for first in lowest])
    assert_allclose(wwbcore.project([table], rules), [expected])
    expected[lowest == lowest[11]] = 7
    projected = wwbcore.project(table, rules, [11], [7])
    assert_allclose(projected, expected)
    assert_array_equal(wwbcore.project(projected, rules), projected)


def test_cyclic_rules_merge():
    cyclic = [Rule(0, {1: 0}), Rule(1, {0: 0})]
    assert wwbcore.representatives(2, cyclic).tolist() == [0, 0, 0, 3]
