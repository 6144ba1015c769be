import numpy as np
import pytest

from wwbcore import estimate_shapley, shapley_values, synthetic_tables


def test_it_is_close_honest_and_within_its_budget():
    errors, inside = [], []
    for seed, table in enumerate(synthetic_tables(6, 9, rng=1)):
        calls = []

        def measure(mask, table=table, calls=calls):
            calls.append(mask)
            return table[mask]

        estimate, low, high = estimate_shapley(measure, 9, 64, rng=seed)
        assert len(calls) == len(set(calls)) == 64
        assert {type(mask) for mask in calls} == {int}
        assert estimate.sum() == pytest.approx(table[-1] - table[0])
        exact = shapley_values(table)
        errors.append(np.linalg.norm(estimate - exact) / np.linalg.norm(exact))
        inside.append((low - 1e-9 <= exact) & (exact <= high + 1e-9))
    assert np.median(errors) < 0.05
    assert np.mean(inside) > 0.8


def test_masks_of_more_than_64_players():
    exact = np.r_[3, np.zeros(64), 1]
    estimate, low, high = estimate_shapley(lambda mask: 3 * (mask >> 65) + mask % 2, 66, 40)
    assert np.linalg.norm(estimate - exact) < 0.2
    assert np.mean((low - 1e-9 <= exact) & (exact <= high + 1e-9)) > 0.85


@pytest.mark.parametrize("d", [1, 4, 12])
def test_a_budget_that_covers_the_game_is_exact(d):
    table = np.random.default_rng(0).normal(size=2**d)
    assert (np.array(estimate_shapley(table.item, d, 5000)) == shapley_values(table)).all()


@pytest.mark.parametrize(("d", "budget"), [(2, 2), (2, 3), (3, 7), (16, 5)])
@pytest.mark.parametrize("scale", [0, -1e290, 1e-200])
def test_edge_cases_keep_the_total(d, budget, scale):
    estimate, low, high = estimate_shapley(lambda mask: scale * (mask > 1), d, budget)
    assert estimate.sum() == pytest.approx(scale, rel=1e-9, abs=0)
    assert np.isfinite([low, high]).all()
    assert ((low <= estimate) & (estimate <= high)).all()


def test_a_seed_repeats_and_a_level_widens():
    table = synthetic_tables(1, 7)[0]
    narrow, wide = (estimate_shapley(table.item, 7, 20, 5, level) for level in (0.5, 0.99))
    assert (narrow.estimate == wide.estimate).all()
    assert np.sum(wide.high - wide.low) > 2 * np.sum(narrow.high - narrow.low)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], 1, 2), "measure must be a function"),
        ((float, 101, 10), "the number of factors"),
        ((float, 5, 1), "the budget"),
        ((float, 20, 3000), "at most 2,048, unless it covers every coalition"),
        ((float, 5, 10, 0, 90), "level must lie between 0 and 1"),
        ((lambda _: np.nan, 3, 5), "the value of mask 000"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        estimate_shapley(*arguments)
