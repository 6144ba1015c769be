import numpy as np
import pytest

import wwbcore
from wwbcore import conditional_effects, synthetic_tables

KINDS = ["mixed", "sparse", "gated", "saturating", "noisy"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [1, 2, 5, 18])
def test_each_table_runs_from_zero_to_one(kind, d):
    tables = synthetic_tables(3 if d > 10 else 200, d, kind)
    assert tables.shape[1] == 2**d
    assert (tables.min(axis=1) == 0).all()
    assert (tables.max(axis=1) == 1).all()


@pytest.mark.parametrize("kind", KINDS)
def test_the_seed_decides_the_tables(kind):
    first = synthetic_tables(20, 5, kind, rng=3)
    assert (first == synthetic_tables(20, 5, kind, rng=3)).all()
    assert (first != synthetic_tables(20, 5, kind, rng=4)).any()


def test_sparse_tables_leave_about_half_of_the_factors_inert():
    inert = (conditional_effects(synthetic_tables(300, 6, "sparse")) == 0).all(axis=2)
    assert 0.35 < inert.mean() < 0.6


def test_every_gated_table_obeys_a_rule_about_a_factor_that_matters():
    tables = synthetic_tables(100, 5, "gated")
    rules = [
        wwbcore.Rule(factor, {guard: level})
        for factor, guard, level in np.ndindex(5, 5, 2)
        if factor != guard
    ]
    obeyed = [(tables == tables[:, wwbcore.representatives(5, [rule])]).all(1) for rule in rules]
    assert np.any(obeyed, axis=0).all()
    assert conditional_effects(tables).any(axis=2).all()


def test_saturating_tables_interact_but_never_reverse_a_sign():
    tables = synthetic_tables(100, 5, "saturating")
    assert not wwbcore.sign_reversals(tables, 1e-12).any()
    assert np.median(wwbcore.variance_by_order(tables)[:, 0]) < 0.95


def test_noise_reaches_the_highest_order():
    assert (wwbcore.variance_by_order(synthetic_tables(100, 5, "noisy"))[:, -1] > 1e-12).all()


def test_no_tables():
    assert synthetic_tables(0, 3).shape == (0, 8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, 3, "smooth"), "unknown kind 'smooth'"),
        ((1, 3, ["gated"]), r"unknown kind \['gated'\]"),
        ((-1, 3), "count must not be negative"),
        ((1.5, 3), "count must be a whole number"),
        ((1, 0), "n_factors must be at least 1"),
        ((1, 25), "n_factors must be at most 24"),
        ((10**6, 20), "split the batch"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        synthetic_tables(*arguments)


def test_a_list_of_numbers_is_a_seed():
    assert (synthetic_tables(2, 4, rng=[0, 1]) != synthetic_tables(2, 4, rng=[0, 2])).any()


@pytest.mark.parametrize("rng", [-1, 1.5, "seven", [0, -1]])
def test_a_bad_seed_is_named(rng):
    with pytest.raises(ValueError, match="a seed must"):
        synthetic_tables(1, 3, rng=rng)
