"""Sweeps whose measurements have noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import wwbcore
from wwbcore import Method, Rule, Space
from wwbcore._loop.batch import Player
from wwbcore._loop.noise import Noise

RULES = [Rule(1, {3: 1})]
TABLES = wwbcore.synthetic_tables(3, 4, "noisy", rng=0)[:, wwbcore.representatives(4, RULES)]
PLUGIN = Method(lambda e: e.candidates[int(e.values[-1] > 0.5) - 1], lambda e: np.zeros(16))


def noise_of(tables, level, seed):
    seeds = np.full(len(tables), seed, np.uint64)
    return Noise(tables, np.ones(tables.shape[1], bool), level, seeds)


def test_the_noise_is_gaussian_and_scaled_by_each_table():
    units = np.geomspace(1e-200, 1e200, 300)[:, None]
    tables = wwbcore.synthetic_tables(300, 6) * units
    sizes = 0.3 * (tables / units).std(axis=1, keepdims=True) * units
    first, second = ((noise_of(tables, 0.3, s).measurements() - tables) / sizes for s in (0, 1))
    noise = noise_of(tables, 0.3, 0)
    repeat = np.array([noise.error(1, row, np.arange(64)) for row in range(300)]) / sizes
    assert stats.kstest(first.ravel(), "norm").pvalue > 0.01
    pairs = (first, second), (first, repeat), (first[1:], first[:-1]), (first.T[1:], first.T[:-1])
    for one, other in pairs:
        assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 0.03


@pytest.mark.parametrize(
    "method",
    ["gp-effect", "ridge-main-equiv", "random-pair", PLUGIN],
    ids=lambda method: Method.of(method).name,
)
def test_an_episode_is_that_of_explore_scored_at_its_estimates(backend, method):
    budgets, seeds = [99, 0, 5], [3, 1]
    result = wwbcore.sweep(TABLES, [method], budgets, seeds, rules=RULES, noise=0.4, purchases=True)
    for t, b, s in np.ndindex(3, 3, 2):
        noisy = noise_of(TABLES[[t]], 0.4, seeds[s]).measurements()[0]
        run = wwbcore.explore(noisy.item, 4, budgets[b], method, rng=seeds[s], rules=RULES)
        assert_array_equal(result.purchases[t, 0, s, : run.bought], run.masks[2:])
        assert result.bought[t, 0, b, s] == run.bought
        table = run.means_at(run.space.canonical(run.space.at(np.arange(16))))
        scores = wwbcore.score(TABLES[t], table).as_dict()
        touching = ~np.isin(wwbcore.edges(4), run.masks).all(axis=2)
        errors, effects = abs(wwbcore.conditional_effects([table - TABLES[t], TABLES[t]]))
        scores["unmeasured_error"] = errors[touching].sum() / (effects[touching].sum() or 1)
        scores["best_run_regret"] = TABLES[t].max() - TABLES[t, run.masks].max()
        if not effects[touching].any():
            del scores["unmeasured_error"]
        for name, value in scores.items():
            assert getattr(result, name)[t, 0, b, s] == pytest.approx(value, abs=1e-9), name


def test_the_speed_ups_meet_the_noise_of_the_loop(monkeypatch):
    call = TABLES, ["gp-effect", "structured", "random-pair", PLUGIN], [3, 7], [0, 4]
    quick = wwbcore.sweep(*call, noise=0.3, purchases=True)
    monkeypatch.setattr(Player, "_offers", lambda *arguments: False)
    looped = wwbcore.sweep(*call, noise=0.3, purchases=True)
    assert_array_equal(looped.purchases, quick.purchases)
    assert_allclose(looped.effect_mae, quick.effect_mae, atol=1e-7)


def test_more_runs_recover_more_and_a_better_estimator_shows():
    codes = wwbcore.masks_to_bits(np.arange(64), 6)
    additive = np.random.default_rng(0).normal(size=(40, 6)) @ codes.T
    result = wwbcore.sweep(additive, ["ridge-main", "gp-effect"], [12, 30, 62], noise=0.5)
    ridge, gp = result.recovery.mean(axis=(0, 3))
    assert (np.diff([ridge, gp]) > 0.02).all()
    assert 0.99 > ridge[-1] > gp[-1] + 0.05


class Twice:
    """Buys the cells in order, round and round."""

    def propose(self, fit, evidence, count):
        return evidence.space.at((len(evidence.runs) + np.arange(count)) % evidence.space.size)


def cell_means(evidence):
    size = evidence.space.size
    counts = np.bincount(evidence.masks, minlength=size)
    return np.bincount(evidence.masks, evidence.values, size) / counts.clip(min=1)


@pytest.mark.parametrize("design", [Twice(), [[a, b] for a in range(3) for b in range(2)] * 9])
def test_a_repeat_meets_new_noise(design):
    tables, method = np.random.default_rng(0).random((30, 6)), Method(design, cell_means)
    result = wwbcore.sweep(tables, [method], [6, 54], space=Space([3, 2]), noise=1, batch=6)
    assert (result.bought[:, 0, :, 0] == [6, 54]).all()
    errors = result.grid_mae[:, 0, :, 0] / tables.std(axis=1, keepdims=True)
    assert errors.mean(axis=0) == pytest.approx(np.sqrt(2 / np.pi / np.array([1, 9])), rel=0.15)


def test_a_function_may_repeat_a_run_only_under_noise():
    seen = []

    def again(evidence):
        seen.append(evidence.values)
        return 0

    result = wwbcore.sweep(TABLES[0], [Method(again, "gp")], [3], noise=0.1, purchases=True)
    assert result.purchases.ravel().tolist() == [0, 0, 0]
    assert len(set(seen[-1])) == 4
    for design in again, Twice():
        with pytest.raises(ValueError, match="must return"):
            wwbcore.sweep(TABLES[0], [Method(design, "gp")], [14])


def test_each_of_several_levels_is_its_own_sweep():
    call, levels = (TABLES, ["gp-effect", "random-pair"], [4, 6], range(5)), [0.5, 0, 0.1]
    together = wwbcore.sweep(*call, noise=levels, purchases=True)
    for n, level in enumerate(levels):
        alone = wwbcore.sweep(*call, noise=level, purchases=True)
        assert_array_equal(together.recovery[..., n], alone.recovery)
        assert_array_equal(together.bought[..., n], alone.bought)
        assert_array_equal(together.purchases[..., n, :], alone.purchases)


def test_neither_the_batch_nor_the_units_change_the_noise():
    plain = wwbcore.sweep(TABLES, ["gp-effect"], [6], [0, 1], noise=0.2).recovery
    moved = wwbcore.sweep(TABLES[::-1] * 1e6 + 5, ["gp-effect"], [6], [0, 1], threads=2, noise=0.2)
    assert_allclose(moved.recovery[::-1], plain, atol=1e-6)
    alone = wwbcore.sweep(TABLES[2], ["gp-effect"], [6], [1], noise=0.2).recovery
    assert alone.item() == plain[2, 0, 0, 1] != plain[2, 0, 0, 0]


@pytest.mark.parametrize("noise", [-0.1, np.nan, "0.1", [0.1, -0.2], [], 1e300])
def test_a_bad_level_of_noise_is_refused(noise):
    with pytest.raises(ValueError, match="noise"):
        wwbcore.sweep(TABLES * 1e9, ["gp-effect"], [6], noise=noise)
