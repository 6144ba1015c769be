"""The baselines do the same work as wwbcore, and the commands behind the figures run."""

import numpy as np
import pytest
from benchmarks import peak, scaling
from benchmarks.baselines import gp, ridge, tables

import wwbcore


def explored(truths, budget, method, seed=0):
    d = tables.factor_count(truths)
    runs = (wwbcore.explore(t.__getitem__, d, budget, method, (0, 1), rng=seed) for t in truths)
    return [run.table for run in runs]


@pytest.mark.parametrize(("d", "budget"), [(4, 8), (6, 20)])
def test_the_gp_baselines_reconstruct_the_same_tables(d, budget):
    truths = wwbcore.synthetic_tables(5, d, "noisy")
    expected = explored(truths, budget, "gp-effect")
    np.testing.assert_allclose([gp.plain(t, budget) for t in truths], expected, atol=1e-8)
    np.testing.assert_allclose(gp.batched(truths, budget), expected, atol=1e-8)
    np.testing.assert_allclose(gp.scikit_learn(truths[0], budget), expected[0], atol=1e-8)


def test_the_ridge_baselines_reconstruct_the_same_tables():
    truths = wwbcore.synthetic_tables(5, 6, "noisy")
    expected = explored(truths, 20, "random-pair", seed=3)
    np.testing.assert_allclose([ridge.plain(t, 20, 3) for t in truths], expected, atol=1e-7)
    np.testing.assert_allclose(ridge.batched(truths, 20, 3), expected, atol=1e-7)


@pytest.mark.parametrize("d", [4, 7])
def test_the_table_baselines_give_the_same_numbers(d):
    truth, noise = np.random.default_rng(d).random((2, 9, 2**d))
    scores = wwbcore.score(truth, truth + noise / 10)
    for name, values in tables.score(truth, truth + noise / 10).items():
        np.testing.assert_allclose(values, getattr(scores, name), err_msg=name)
    for baseline in (tables.pair_interactions, tables.pair_interactions_by_product):
        np.testing.assert_allclose(baseline(truth), wwbcore.pair_interactions(truth), atol=1e-14)


def test_work_that_episodes_share_is_counted_once():
    def count(*orders):
        return peak.episode_operations(4, np.array(orders), points=1)

    # The factor's extensions, at three and at four measurements, cost 18 and 32; the gains, 288.
    assert count([1, 2], [2, 1]) - count([1, 2], [1, 3]) == (18 + 288) / 2
    assert count([1, 2], [1, 3]) - count([1, 2], [1, 2]) == 32 / 2


def test_the_scaling_command_prints_a_row_and_leaves_nothing(tmp_path, capsys):
    scaling.main(["1000", "--folder", str(tmp_path)])
    assert "\n| 1,000 |" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())
