import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tests.core.test_structured import AWKWARD

import wwbcore
from wwbcore import Rule, posterior

BITS = wwbcore.masks_to_bits(np.arange(32), 5).astype(float)
# B counts only while A is on, and E never does.
TRUTH = BITS[:, 0] * (1 + 2.3 * BITS[:, 1]) + 0.7 * BITS[:, 2] - 1.6 * BITS[:, 3]
MASKS = np.random.default_rng(0).permutation(32)[:22]
SUMMARIES = {
    "cells": np.asarray,
    "conditional_effects": wwbcore.conditional_effects,
    "main_effects": wwbcore.main_effects,
    "pair_interactions": wwbcore.pair_interactions,
}


@pytest.fixture(scope="module")
def exact():
    return posterior(MASKS, TRUTH[MASKS], 5)


@pytest.fixture(scope="module")
def noisy():
    masks = np.tile(MASKS, 3)
    return posterior(masks, TRUTH[masks] + np.random.default_rng(2).normal(0, 0.2, 66), 5)


@pytest.mark.parametrize("name", SUMMARIES)
def test_intervals_surround_the_tables_own_summary(noisy, name):
    wide, narrow = getattr(noisy, name)(0.99), getattr(noisy, name)(0.5)
    np.testing.assert_allclose(wide.estimate, SUMMARIES[name](noisy.table), atol=1e-12)
    assert (
        np.diff([wide.low, narrow.low, wide.estimate, narrow.high, wide.high], axis=0) >= 0
    ).all()
    truth = SUMMARIES[name](TRUTH)
    assert ((wide.low <= truth) & (truth <= wide.high)).mean() >= 0.9
    assert 0 < (wide.high - wide.low).mean() < 0.8


def test_it_finds_the_rule_and_no_other(backend):
    chances = posterior(MASKS, TRUTH[MASKS], 5).rule_probabilities.copy()
    assert chances[1, 0, 0] > 0.9
    chances[1, 0, 0] = 0
    assert chances.max() < 0.3


def test_a_given_rule_is_certain():
    rules = [Rule(1, {0: 0})]
    fitted = posterior([0, 31, 8, 22, 17], [0.0, 2.4, 0.1, 0.1, 1.0], 5, rules=rules)
    tables = fitted.sample(10)
    assert (tables == tables[:, wwbcore.representatives(5, rules)]).all()
    assert fitted.rule_probabilities[1, 0, 0] > 0.8


def test_relevance_is_the_share_of_absolute_effects(exact):
    sizes = np.abs(wwbcore.conditional_effects(TRUTH)).mean(axis=1)
    np.testing.assert_allclose(exact.relevance, sizes / sizes.sum(), atol=0.01)


@pytest.mark.parametrize("minimize", [False, True])
def test_the_best_masks_share_the_probability(exact, minimize):
    chances = exact.best_probabilities(minimize)
    assert chances.sum() == pytest.approx(1)
    assert chances[(TRUTH.min() if minimize else TRUTH.max()) == TRUTH].sum() > 0.9


def test_noise_is_measured_and_taken_out(exact, noisy):
    assert exact.noise < 0.01
    assert noisy.noise == pytest.approx(0.2, rel=0.25)
    assert np.std(noisy.table - TRUTH) < 0.2 / np.sqrt(3)


def test_noise_without_repeats_still_widens_main_effects():
    hits = []
    for seed in range(8):
        values = TRUTH + np.random.default_rng(seed).normal(0, 0.3, 32)
        _, low, high = posterior(range(32), values, 5).main_effects()
        hits.append((low <= wwbcore.main_effects(TRUTH)) & (wwbcore.main_effects(TRUTH) <= high))
    assert np.mean(hits) > 0.75


def test_held_out_predictions_do_not_see_their_own_mask(exact):
    np.testing.assert_allclose(exact.held_out, TRUTH[MASKS], atol=0.15)
    values = np.random.default_rng(0).normal(size=32)
    assert np.std(posterior(range(32), values, 5).held_out - values) > 0.6


def test_samples_repeat_and_have_the_reported_spread(noisy):
    assert noisy.sample(0).shape == (0, 32)
    assert (noisy.sample(7) == noisy.sample(7)).all()
    np.testing.assert_allclose(noisy.sample(3000).std(axis=0), noisy.std, rtol=0.2)


def test_fit_reports_the_posterior(exact):
    fitted = wwbcore.fit(MASKS, TRUTH[MASKS], 5)
    assert (fitted.std == exact.std).all()
    assert fitted.parameters["noise"] == exact.noise


def test_units_change_nothing(exact):
    moved = posterior(MASKS, 5 - 1e6 * TRUTH[MASKS], 5)
    np.testing.assert_allclose((5 - moved.cells().high) / 1e6, exact.cells().low, atol=1e-9)
    np.testing.assert_allclose(
        moved.main_effects().low / -1e6, exact.main_effects().high, atol=1e-9
    )
    np.testing.assert_allclose(moved.best_probabilities(minimize=True), exact.best_probabilities())
    assert moved.noise == pytest.approx(1e6 * exact.noise)


@settings(max_examples=15)
@example(d=2, runs=[(0, -1e300), (1, 0.0), (2, 1e300)])
@given(
    d=st.integers(1, 5),
    runs=st.lists(st.tuples(st.integers(0, 31), AWKWARD), min_size=1, max_size=8),
)
def test_no_valid_input_fails(d, runs):
    fitted = posterior([mask % 2**d for mask, _ in runs], [value for _, value in runs], d)
    results = [getattr(fitted, name)() for name in (*SUMMARIES, "best_probabilities")]
    results += [
        fitted.relevance,
        fitted.rule_probabilities,
        fitted.noise,
        fitted.held_out,
        fitted.std,
    ]
    assert all(np.isfinite(result).all() for result in results)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: posterior([], [], 3), "nothing has been measured"),
        (lambda _: posterior([0], [1.0], 21), "at most 20 factors"),
        (lambda _: posterior([0, 1], [1.0, np.nan], 3), "must be finite"),
        (lambda fitted: fitted.cells(90), "level must lie between 0 and 1"),
        (lambda fitted: fitted.sample(-1), "count must not be negative"),
        (lambda fitted: fitted.sample(10**9), "the limit is"),
    ],
)
def test_bad_arguments_are_named(exact, call, message):
    with pytest.raises(ValueError, match=message):
        call(exact)
