"""Ranges, numeric levels, failures, diverged runs and fixed factors, in the core."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import wwbcore
from wwbcore import Explorer, Range, Rule, Space
from wwbcore._internal import opening
from wwbcore.sklearn import HammingGPRegressor, RidgeRegressor, StructuredRegressor

TUNING = Space([Range(1e-5, 1e-1, log=True), Range(1, 8, integer=True), 3])
METHODS = [*wwbcore.METHODS[:8], "adaptive+gp", LinearRegression()]


def bowl(runs):
    rate, layers, solver = np.asarray(runs, float).T
    return (np.log10(rate) + 3.3) ** 2 + 0.2 * layers + 0.5 * (solver == 1)


def search(space, measure, budget, **options):
    explorer, tried = Explorer(space, **options), []
    for _ in range(budget):
        tried += explorer.propose()
        explorer.observe(tried[-1], measure(tried[-1]))
    return explorer, np.array(tried)


@pytest.mark.parametrize("method", METHODS[:-1], ids=str)
def test_every_method_learns_a_range(method):
    fit, asked = wwbcore.explore(bowl, TUNING, 30, method), TUNING.sample(200, 1)
    assert np.corrcoef(fit.predict(asked), bowl(asked))[0, 1] > 0.85


def test_a_search_settles_between_any_grid_s_points(backend):
    explorer, _ = search(TUNING, bowl, 25, goal="min")
    assert explorer.values.min() < 0.2 + 0.003
    assert list(map(type, explorer.propose()[0])) == [float, int, int]


def test_least_squares_on_ranges_is_the_full_quadratic():
    space = Space([Range(0, 1), Range(-3, 5)])
    runs, asked = space.sample(15), space.sample(9, 1)

    def surface(x, y):
        return 1 + x - 2 * y + 3 * x * x - y * y + 0.5 * x * y

    fit = wwbcore.fit(runs, surface(*runs.T), space, "least-squares")
    assert_allclose(fit.predict(asked), surface(*asked.T))


@pytest.mark.parametrize(
    ("numbers", "places"),
    [
        ([1, 2, 3], [0, 0.5, 1]),
        ([1, 10, 1000], [0, 1 / 3, 1]),
        ([0, 1e-4, 1e-3, 1e-2], [0, 1 / 3, 2 / 3, 1]),
        ([-5, 0, 15], [0, 0.25, 1]),
        ([30, 10, 20], [1, 0, 0.5]),
    ],
)
def test_numeric_levels_lie_at_their_values(numbers, places):
    (factor,) = Space([numbers]).factors
    assert_allclose(factor.places(factor.grid), places, atol=1e-12)


@pytest.mark.parametrize("estimator", ["structured", "gp", "ridge-main"])
def test_a_level_is_like_those_near_its_value(estimator):
    numbers = np.array([-10.0, -9, -8, 8, 9, 10])
    runs = [[level, other] for level in (0, 1, 4, 5) for other in (0, 1)]
    values = [numbers[level] + other for level, other in runs]
    fit = wwbcore.fit(runs, values, Space([numbers, 2]), estimator)
    assert_allclose(fit.predict([[2, 0], [3, 0]]), [-8, 8], atol=1.5)


@pytest.mark.parametrize("regressor", [RidgeRegressor, HammingGPRegressor, StructuredRegressor])
@pytest.mark.parametrize("levels", [None, TUNING.factors])
def test_a_regressor_takes_a_range(regressor, levels):
    runs, asked = TUNING.sample(60), TUNING.sample(50, 1)
    assert regressor(levels=levels).fit(runs, bowl(runs)).score(asked, bowl(asked)) > 0.9


def test_a_first_batch_spreads_each_range_and_keeps_factors_apart():
    space = Space([Range(0, 1)] * 4 + [3, 2], forbidden=[])
    runs = opening(space, 24, 0)
    assert (np.sort(np.floor(runs[:, :4] * 24), axis=0) == np.arange(24)[:, None]).all()
    assert np.bincount(runs[:, 4].astype(int)).tolist() == [8, 8, 8]
    assert abs(np.corrcoef(runs.T) - np.eye(6)).max() < 0.12


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("size", [1e4, 1e9])
def test_diverged_runs_leave_the_good_ones_told_apart(backend, sign, size):
    random = np.random.default_rng(0)
    runs, asked = TUNING.sample(50), TUNING.sample(200, 1)
    values = np.where(runs[:, 0] > 0.02, size * random.uniform(1, 2, 50), bowl(runs))
    asked = asked[asked[:, 0] < 0.003]
    predicted = sign * wwbcore.fit(runs, sign * values, TUNING).predict(asked)
    assert np.corrcoef(predicted, bowl(asked))[0, 1] > 0.8


@pytest.mark.parametrize("goal", ["max", "effects"])
def test_a_design_learns_where_runs_fail(goal):
    space = Space([Range(0, 1), Range(0, 1), 2])
    explorer, tried = search(space, lambda run: None if run[0] > 0.6 else sum(run), 40, goal=goal)
    assert np.mean(tried[20:, 0] > 0.65) <= 0.1
    assert goal == "effects" or explorer.values.max() > 2.55


@pytest.mark.parametrize("goal", ["effects", "max"])
@pytest.mark.parametrize(
    "method",
    [*METHODS, wwbcore.Method(lambda e: e.candidates[-1], "gp")],
    ids=lambda method: wwbcore.Method.of(method).name,
)
@pytest.mark.parametrize("levels", [[2, 2, 2, 2], [3, 2, 2, 2]])
def test_fixed_factors_hold_until_no_run_is_left(levels, method, goal):
    space = Space(levels, rules=[Rule(3, {2: 0})], forbidden=[{0: 0, 2: 1, 3: 1}])
    explorer = Explorer(space, method, goal=goal)
    for run in space.sample(12):
        if run[1] == 0:
            explorer.observe(run, run @ [1, 2, 3, 4])
    before = len(explorer.values)
    while batch := explorer.propose(2, fixed={1: 1}):
        for run in batch:
            explorer.observe(run, np.dot(run, [1, 2, 3, 4]))
    assert explorer.runs[before:, 1].tolist() == [1] * (3 * levels[0] - 1)


def test_a_fixed_number_is_kept_exactly():
    explorer, _ = search(TUNING, bowl, 10, goal="min")
    assert [run[0] for run in explorer.propose(3, fixed={0: 0.00123})] == [0.00123] * 3
    with pytest.raises(ValueError, match="factor 0 has the numbers from"):
        explorer.propose(fixed={0: 5})


def test_a_batch_from_two_runs_has_every_factor_on_and_off():
    explorer = Explorer(6)
    explorer.observe(0, 0.1)
    explorer.observe(63, 0.9)
    shares = wwbcore.masks_to_bits(explorer.propose(20), 6).mean(axis=0)
    assert abs(shares - 0.5).max() < 0.16


def test_a_search_leaves_a_plateau_as_random_runs_do():
    def measure(run):
        return 1.0 if 0.3 < run[0] < 0.5 and 0.4 < run[1] < 0.7 else -1.0 * (run[2] > 0.8)

    space = Space([Range(0, 1)] * 3)
    found = [search(space, measure, 25, goal="max", rng=seed)[0].values.max() for seed in range(12)]
    assert np.mean(found) >= 1 - 0.94**25 - 0.15


def test_main_effects_keep_their_sign_where_one_region_differs(shared):
    folder = shared / "corpus/mixed-level"
    frame = pd.read_csv(folder / "software_gpu_gemm_rtx_3090.csv")
    frame = frame.sort_values(list(frame.columns[:-1]))
    levels = [np.unique(frame[name]) for name in frame.columns[:-1]]
    grid = frame.value.to_numpy().reshape(list(map(len, levels)))

    def mains(grid):
        return np.array([(grid.take(-1, f) - grid.take(0, f)).mean() for f in range(grid.ndim)])

    for seed in range(3):
        fit = wwbcore.explore(grid.__getitem__, Space(levels), 78, rng=seed)
        errors = abs(mains(fit.table.reshape(grid.shape)) - mains(grid))
        assert errors.mean() < 0.5 * abs(mains(grid)).mean()
