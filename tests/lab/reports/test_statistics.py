"""Each statistic against a case that was worked out apart from the code."""

import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from wwblab.reports.ranking import statistics
from wwblab.sweeps import family_macro

task_lists = st.lists(
    st.tuples(st.floats(-1, 1), st.sampled_from("stuvw"), st.sampled_from("abc")), min_size=1
)


def tasks(values, sources, families):
    return pd.DataFrame({"score": values, "source": list(sources), "family": list(families)})


def interval(values, sources, families, rng=0):
    return statistics.estimate(tasks(values, sources, families), rng)[1:]


def test_families_count_equally_whatever_their_size():
    assert statistics.mean(tasks([0.0, 0.3, 0.6, 0.9], "stuv", "aaab")) == approx((0.3 + 0.9) / 2)


@given(task_lists)
def test_the_mean_is_that_of_a_sweep_summary(rows):
    frame = pd.DataFrame(rows, columns=["recovery", "source", "family"]).reset_index(names="task")
    assert statistics.mean(tasks(*zip(*rows, strict=True))) == approx(family_macro(frame))


def test_the_interval_is_that_of_every_possible_resample():
    values, families = np.array([0.1, 0.3, 0.35, 0.8, 0.9]), np.array(list("aaabb"))
    means = [
        np.mean([values[drawn][families[drawn] == f].mean() for f in set(families[drawn])])
        for drawn in map(list, product(range(5), repeat=5))
    ]
    low, high = interval(values, "stuvw", families)
    assert np.quantile(means, 0.015) <= low <= np.quantile(means, 0.035)
    assert np.quantile(means, 0.965) <= high <= np.quantile(means, 0.985)


def test_the_interval_is_seeded_and_draws_sources_not_tasks():
    spread = np.linspace(0, 1, 9) ** 2, range(9), "a" * 9
    assert interval(*spread, 1) == interval(*spread, 1) != interval(*spread, 2)
    assert interval([0, 1, 0, 1], "sstt", "aaaa") == (0.5, 0.5)
    assert np.isnan(interval([0, 1], "ss", "aa")).all()


def test_grouping_many_sources_keeps_the_textbook_width():
    values = np.random.default_rng(0).normal(0.5, 0.2, 40_000)
    low, high = interval(values, range(len(values)), "a" * len(values))
    assert high - low == approx(2 * 1.96 * 0.2 / 200, rel=0.1)


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0.7], 0.7),
        ([0.9, 0.1, 0.5, 0.3, 0.7], 0.1),
        ([0.9, 0.1, 0.5, 0.3, 0.7, 1.0], 0.2),
        (list(range(15, 0, -1)), 2),
    ],
)
def test_cvar_is_the_mean_of_the_lowest_fifth(scores, expected):
    assert statistics.cvar(np.array(scores, dtype=float)) == approx(expected)


def test_the_normalised_score_counts_nines():
    scores = np.array([0.0, 0.9, 0.99, 0.999, 1.0])
    assert statistics.normalised(scores, 0.0, 0.99) == approx([0, 0.5, 1, 1.5, 3])
    assert statistics.normalised(0.99, 0.9, 0.999) == approx(0.5)
    assert np.isnan(statistics.normalised(0.7, 0.4, 0.4))


def test_draws_are_half_a_win_each():
    scores = np.array([[0.9, 0.5, 0.1, 0.8], [0.1, 0.5 + 1e-12, 0.2, 0.7]])
    assert statistics.wins(scores).tolist() == [[0, 2.5], [1.5, 0]]


def test_elo_recovers_the_odds():
    gap = 400 * math.log10(3)
    assert statistics.elo(np.array([[0, 3.0], [1, 0]])) == approx([1000 + gap / 2, 1000 - gap / 2])
    # Strengths of 4, 2 and 1 expect exactly these results from 30 games a pair.
    won, step = np.array([[0, 20.0, 24], [10, 0, 20], [6, 10, 0]]), 400 * math.log10(2)
    assert statistics.elo(won) == approx([1000 + step, 1000, 1000 - step])


@pytest.mark.parametrize("games", [4, 10_000_000])
def test_an_unbeaten_contestant_has_a_finite_elo(games):
    first, second = statistics.elo(np.array([[0, games], [0, 0]], dtype=float))
    assert first - second == approx(400 * math.log10((games + 0.5) / 0.5))


@given(st.integers(1, 8), st.integers(1, 30), st.integers(0, 99), st.floats(0, 2))
def test_elo_follows_the_count_of_wins(contestants, tasks, seed, lead):
    scores = np.random.default_rng(seed).random((contestants, tasks)).round(1)
    won = statistics.wins(scores + lead * np.arange(contestants)[:, None])
    ratings, total = statistics.elo(won), won.sum(axis=1)
    assert ratings.mean() == approx(1000)
    gaps = (ratings[:, None] - ratings).round(5)
    assert np.array_equal(np.sign(gaps), np.sign(total[:, None] - total))


def test_wilcoxon_counts_sign_patterns():
    assert statistics.wilcoxon(np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.0])) == approx(2 / 32)
    # Of 32 patterns, {}, {1} and {2} have a rank sum of at most 2.
    assert statistics.wilcoxon(np.array([0.1, -0.2, 0.3, 0.4, 0.5])) == approx(6 / 32)
    assert statistics.wilcoxon(np.zeros(3)) == 1


@given(task_lists)
def test_leaving_a_source_out_is_dropping_its_rows(rows):
    frame = pd.DataFrame(rows, columns=["score", "source", "family"])
    found = statistics.without_each_source(frame)
    for source, value in zip(sorted(set(frame["source"])), found, strict=True):
        rest = frame[frame["source"] != source]
        expected = rest.groupby("family")["score"].mean().mean()
        assert value == approx(expected, abs=1e-9, nan_ok=True)
