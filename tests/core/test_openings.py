"""First batches."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wwbcore import Rule, Space
from wwbcore._designs.openings.opening import opening

# The widest arrays of each size, as (runs, {levels: factors}).
ARRAYS = [
    *((n, {2: n - 1}) for n in (4, 8, 12, 16, 20, 24, 28, 32, 36, 52, 100)),
    (8, {4: 1, 2: 4}),
    (9, {3: 4}),
    (12, {3: 1, 2: 4}),
    (12, {6: 1, 2: 2}),
    (16, {4: 5}),
    (16, {4: 2, 2: 9}),
    (16, {8: 1, 2: 8}),
    (18, {2: 1, 3: 7}),
    (18, {6: 1, 3: 6}),
    (20, {10: 1, 2: 2}),
    (24, {3: 1, 2: 16}),
    (24, {4: 1, 2: 20}),
    (24, {4: 1, 3: 1, 2: 13}),
    (24, {6: 1, 4: 1, 2: 11}),
    (24, {12: 1, 2: 12}),
    (25, {5: 6}),
    (27, {3: 13}),
    (27, {9: 1, 3: 9}),
    (32, {4: 9, 2: 4}),
    (32, {8: 1, 4: 8}),
    (32, {16: 1, 2: 16}),
    (20, {5: 1, 2: 8}),
    (28, {7: 1, 2: 10}),
]


def balanced(runs, levels):
    return all(
        len(counts := Counter(map(tuple, runs[:, [i, j]]))) == levels[i] * levels[j]
        and len(set(counts.values())) == 1
        for i, j in itertools.combinations(range(len(levels)), 2)
    )


def efficiency(runs, levels):
    def volume(rows):
        marks = [np.eye(size)[codes][:, 1:] for size, codes in zip(levels, rows.T, strict=True)]
        model = np.column_stack([np.ones(len(rows)), *marks])
        return np.linalg.slogdet(model.T @ model / len(rows))[1]

    ideal = sum(-size * np.log(size) for size in levels)
    return np.exp((volume(runs) - ideal) / (1 + sum(levels) - len(levels)))


@pytest.mark.parametrize(("count", "factors"), ARRAYS, ids=str)
def test_it_is_an_orthogonal_array(count, factors):
    levels = np.random.default_rng(0).permutation(list(Counter(factors).elements())).tolist()
    runs = opening(Space(levels), count, 0)
    assert len(np.unique(runs, axis=0)) == count
    assert balanced(runs, levels)


@settings(max_examples=25)
@given(st.sampled_from([array for array in ARRAYS if array[0] <= 32]), st.data())
def test_any_of_an_arrays_factors_are_efficient(array, data):
    count, factors = array
    levels = data.draw(st.permutations(list(Counter(factors).elements())))
    levels = levels[: data.draw(st.integers(2, len(levels)))]
    runs = opening(Space(levels), count, data.draw(st.integers(0, 9)))
    assert len(np.unique(runs, axis=0)) == min(count, np.prod(levels))
    assert efficiency(runs, levels) >= 0.95


@pytest.mark.parametrize(("d", "count"), [(4, 8), (5, 16), (8, 16), (12, 24)])
def test_main_effects_are_clear_of_pairs_where_they_can_be(d, count):
    codes = 2 * opening(Space([2] * d), count, 3) - 1
    assert not any(
        codes[:, trio].prod(axis=1).sum() for trio in itertools.combinations(range(d), 3)
    )


@pytest.mark.parametrize(("count", "largest"), [(5, 48), (6, 160), (7, 576), (9, 14336)])
def test_without_an_array_it_reaches_the_largest_determinant(count, largest):
    codes = 2 * opening(Space([2] * (count - 1)), count, 0) - 1
    assert abs(np.linalg.det(np.column_stack([np.ones(count), codes]))) == pytest.approx(largest)


def test_an_array_that_is_not_found_is_nearly_matched():
    levels = [7] + [2] * 12
    assert efficiency(opening(Space(levels), 28, 0), levels) > 0.98


def test_it_obeys_the_space():
    space = Space([3, 3, 2, 2, 2], rules=[Rule(3, {2: 0})], forbidden=[{0: 0, 1: 0}])
    taken = space.sample(5)
    runs = opening(space, 12, 0, taken)
    assert space.allows(runs).all()
    assert len(np.unique(space.canonical(np.vstack([runs, taken])), axis=0)) == 17
    assert efficiency(runs, space.levels) > 0.85
    assert len(opening(space, 1000, 0)) == 48
