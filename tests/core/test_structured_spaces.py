"""The structured model on the contract: any space, and all that evidence can hold."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.core.test_structured import AWKWARD

from wwbcore import Evidence, Explorer, Rule, Space, Structured, fit, posterior

MIXED = Space([3, 6, 2, 4], ordered=[1])
CELLS = MIXED.at(np.arange(MIXED.size))
RUNS = MIXED.sample(50, 0)


def mixed(runs):
    """The last factor counts only while the third is on."""
    kind, size, switch, extra = np.asarray(runs).T
    return np.take([0, 2, -1], kind) + np.sqrt(size) + switch * np.take([1, 3.3, -0.6, 2], extra)


def fitted(space, runs, values, **known):
    return Structured().estimate(Evidence.of(space, runs, values, **known))


def test_it_learns_levels_and_their_rule(backend):
    found = posterior(RUNS, mixed(RUNS), MIXED)
    estimate, low, high = found.predict(CELLS)
    assert abs(estimate - mixed(CELLS)).mean() < 0.05
    assert np.mean((low <= mixed(CELLS)) & (mixed(CELLS) <= high)) > 0.85
    assert (estimate == found.table).all()
    assert found.rule_probabilities.shape == (4, 4, 6)
    assert np.argwhere(found.rule_probabilities > 0.5).tolist() == [[3, 2, 0]]
    assert found.relevance.argmax() == 0


def test_an_interval_for_a_mean_leaves_the_noise_out():
    runs = np.tile(RUNS, (4, 1))
    found = posterior(runs, mixed(runs) + np.random.default_rng(0).normal(0, 0.3, 200), MIXED)
    one_run, mean = found.predict(RUNS), found.predict(RUNS, noisy=False)
    assert np.mean(one_run.high - one_run.low) == pytest.approx(2 * 1.645 * 0.3, rel=0.25)
    assert np.mean(mean.high - mean.low) < 0.55 * np.mean(one_run.high - one_run.low)


def test_answers_depend_on_the_evidence_and_not_on_earlier_calls(backend):
    warm, cold = Explorer(MIXED, rng=4), Explorer(MIXED, rng=4)
    for _ in range(10):
        (run,) = warm.propose()
        for explorer in (warm, cold):
            explorer.observe(run, mixed(run))
        warm.predict([run])
    assert warm.propose(3) == cold.propose(3)
    assert (warm.predict() == cold.predict()).all()


def test_a_draw_is_one_function_wherever_it_is_read(backend):
    fit = fitted(MIXED, RUNS[:20], mixed(RUNS[:20]))
    np.testing.assert_allclose(
        fit.draws_at(CELLS, 40)[:7, 70:], fit.draws_at(CELLS[70:], 7), atol=1e-5
    )


def test_blocks_shift_values_and_no_estimate(backend):
    blocks = np.arange(50) % 3
    fit = fitted(MIXED, RUNS, mixed(RUNS) + np.take([-4, 1, 3], blocks), blocks=blocks)
    assert abs(fit.predict(CELLS) - mixed(CELLS)).mean() < 0.2


def test_known_variances_set_the_noise_and_the_weights(backend):
    stds = np.where(np.arange(50) < 5, 3, 0.05)
    values = mixed(RUNS) + np.random.default_rng(0).normal(0, stds)
    fit = fitted(MIXED, RUNS, values, variances=stds**2)
    assert abs(fit.predict(RUNS) - mixed(RUNS)).max() < 0.5 < abs(values - mixed(RUNS)).max()
    assert fit.noise == pytest.approx(np.sqrt(np.mean(stds**2)), rel=0.2)


@pytest.mark.parametrize("goal", ["effects", "max", "min"])
def test_proposals_are_allowed_and_from_new_classes(backend, goal):
    space = Space([3, 3, 2], rules=[Rule(1, {2: 0})], forbidden=[{0: 2, 2: 1}, {0: 0, 1: 0}])
    every = space.sample(space.size)
    explorer = Explorer(space, goal=goal)
    for run in every[:5]:
        explorer.observe(run, run @ [1, 2, 4])
    proposed = explorer.propose(99, pending=every[5:6])
    assert space.allows(proposed).all()
    assert sorted(space.canonical(proposed).tolist()) == sorted(space.canonical(every[6:]).tolist())


@pytest.mark.parametrize(("goal", "best"), [("max", np.max), ("min", np.min)])
def test_a_search_finds_the_best_run(goal, best):
    explorer = Explorer(MIXED, goal=goal)
    for _ in range(22):
        (run,) = explorer.propose()
        explorer.observe(run, mixed(run))
    assert best(explorer.values) == best(mixed(CELLS))


def test_a_hundred_factors_are_never_listed():
    space = Space([2] * 98 + [32, 32], ordered=[99])
    runs, others = np.split(space.sample(300, 0), [100])

    def truth(runs):
        return 3 * runs[:, 7] + runs[:, 99] / 10

    found = posterior(runs, truth(runs), space)
    assert abs(found.predict(others).estimate - truth(others)).mean() < 0.1
    assert found.relevance[[7, 99]].sum() > 0.8
    with pytest.raises(ValueError, match="predict the runs that you need"):
        found.cells()
    with pytest.raises(ValueError, match="main_effects needs two levels"):
        found.main_effects()


def test_threads_and_copies_get_the_same_answers(backend):
    shared = posterior(RUNS[:20], mixed(RUNS[:20]), MIXED)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: np.array(shared.predict(CELLS)), range(8)))
    copied = np.array(pickle.loads(pickle.dumps(shared)).predict(CELLS))
    assert all((answer == copied).all() for answer in answers)


@settings(max_examples=20)
@given(
    factors=st.lists(st.tuples(st.sampled_from([2, 3, 32]), st.booleans()), min_size=1, max_size=4),
    values=st.lists(AWKWARD, min_size=1, max_size=9),
    goal=st.sampled_from(["effects", "max"]),
)
def test_no_valid_input_fails(backend, factors, values, goal):
    space = Space(*zip(*factors, strict=True))
    runs = np.random.default_rng(0).integers(space.levels, size=(len(values), len(factors)))
    evidence, part = Evidence.of(space, runs, values, goal=goal), Structured(0.2)
    fit = part.estimate(evidence)
    proposed = part.propose(fit, evidence, 2)
    runs = np.vstack([runs, proposed])
    results = (
        fit.stds_at(runs),
        fit.intervals_at(runs, 0.9, True),
        fit.draws_at(runs, 3),
        fit.held_out,
    )
    assert all(np.isfinite(result).all() for result in (*results, fit.noise))


def test_many_factors_that_simply_add_up_are_found_from_few_runs():
    weights, errors = np.arange(18.0), []
    for seed in range(5):
        runs = np.random.default_rng(seed).integers(2, size=(230, 18))
        values = runs @ weights
        found = fit(runs[:30], values[:30], Space([2] * 18), rng=seed).predict(runs[30:])
        errors.append(np.std(found - values[30:]) / np.std(values))
    assert np.median(errors) < 0.1
