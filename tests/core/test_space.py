"""Spaces, against a listing of their cells."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import wwbcore
from wwbcore import Rule, Space


@st.composite
def spaces(draw, most_levels=3):
    levels = draw(st.lists(st.integers(2, most_levels), min_size=2, max_size=4))

    def pattern(factors, least):
        chosen = draw(st.lists(st.sampled_from(factors), min_size=least, max_size=2, unique=True))
        return {factor: draw(st.integers(0, levels[factor] - 1)) for factor in chosen}

    factors = range(len(levels))
    rules = [
        Rule(factor, pattern([other for other in factors if other != factor], 0))
        for factor in draw(st.lists(st.sampled_from(factors), max_size=3))
    ]
    forbidden = [pattern(factors, 1) for _ in range(draw(st.integers(0, 2)))]
    return Space(levels, rules=rules, forbidden=forbidden)


def cells(space):
    return list(itertools.product(*map(range, space.levels)))


def lowest_by_walking(space, run):
    reached, fresh = {run}, [run]
    while fresh:
        here = fresh.pop()
        for rule in space.rules:
            if all(here[guard] == level for guard, level in rule.when):
                for level in range(space.levels[rule.factor]):
                    there = (*here[: rule.factor], level, *here[rule.factor + 1 :])
                    if there not in reached:
                        reached.add(there)
                        fresh.append(there)
    return min(reached)


def allowed(space, run):
    return not any(all(run[f] == level for f, level in pattern) for pattern in space.forbidden)


@given(spaces())
def test_classes_and_what_is_allowed(space):
    runs = cells(space)
    assert_array_equal(space.canonical(runs), [lowest_by_walking(space, run) for run in runs])
    assert space.allows(runs).tolist() == [allowed(space, run) for run in runs]
    assert_array_equal(space.index(runs), np.arange(space.size))
    assert_array_equal(space.at(np.arange(space.size)), runs)


@given(spaces(most_levels=2))
def test_on_two_levels_classes_are_those_of_masks(space):
    lowest = space.index(space.canonical(cells(space)))
    assert_array_equal(lowest, wwbcore.representatives(space.n_factors, space.rules))


@given(spaces(), st.integers(0, 100))
def test_a_sample_has_one_allowed_run_of_each_class_that_is_left(space, count):
    taken = cells(space)[::5]
    left = {lowest_by_walking(space, run) for run in cells(space) if allowed(space, run)}
    left -= {lowest_by_walking(space, run) for run in taken}
    sample = [tuple(run) for run in space.sample(count, 1, taken).tolist()]
    classes = {lowest_by_walking(space, run) for run in sample}
    assert len(sample) == len(classes) == min(count, len(left))
    assert classes <= left
    assert all(allowed(space, run) for run in sample)


def test_a_huge_space_is_sampled_where_allowed_runs_are_rare():
    # Of each two neighbours at most one is on, which 1 run in 10**9 obeys.
    space = Space([2] * 100, forbidden=[{i: 1, i + 1: 1} for i in range(99)])
    runs = space.sample(50)
    assert len(np.unique(runs, axis=0)) == 50
    assert not (runs[:, 1:] & runs[:, :-1]).any()


def test_a_switch_with_many_dependants_is_not_listed():
    space = Space([2] + [32] * 99, rules=[Rule(i, {0: 0}) for i in range(1, 100)])
    assert_array_equal(space.canonical([[0] + [7] * 99, [1] + [7] * 99]).sum(axis=1), [0, 694])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Space(3), "each factor's number of levels"),
        (lambda: Space(itertools.repeat(2)), "1 to 100 factors"),
        (lambda: Space([2, 33]), "levels of factor 1 must be at most 32"),
        (lambda: Space([1]), "at least 2"),
        (lambda: Space([3, 3], ordered=[2]), "an ordered factor must be at most 1"),
        (lambda: Space([3, 3, 3], ordered=[1, 0, 1]), "use True and False"),
        (lambda: Space([3, 3], rules=[Rule(0, {1: 3})]), "factor 1 has the level codes 0 to 2"),
        (lambda: Space([3, 3], forbidden={0: 1}), "a list of combinations"),
        (lambda: Space([3, 3], forbidden=[{0: 3}]), "codes 0 to 2, got 3"),
        (lambda: Space([3, 3]).allows([[0, 1.5]]), "factor 1 has the level codes 0 to 2, got 1.5"),
        (lambda: Space([3, 3]).allows([0, 1, 2]), "each of 2 factors"),
        (lambda: Space([2] * 70).index([0] * 70), "too large to number"),
        (lambda: wwbcore.representatives(2, [Rule(0, {1: 2})]), "has the level codes 0 to 1"),
    ],
)
def test_the_error_names_the_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_sample_finds_the_classes_behind_many_guards():
    # Each factor acts only while the one before is at its last level, so two classes end at each.
    rules = [Rule(i + 1, {i: level}) for i in range(19) for level in (0, 1)]
    space = Space([3] * 20, rules=rules)
    every = space.sample(100)
    assert len(np.unique(space.canonical(every), axis=0)) == len(every) == 2 * 20 + 1
    assert space.sample(5, excluding=every[every.sum(axis=1) < 40]).tolist() == [[2] * 20]
