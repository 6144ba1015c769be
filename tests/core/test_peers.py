"""Other libraries' methods, and regressors that give their uncertainty."""

import numpy as np
import optuna
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import wwbcore
from wwbcore import Explorer, Method, Range, Space

SPACE = Space([6, 6, 2], ordered=[0, 1])
CELLS = SPACE.at(np.arange(72))
WAVE = np.sin(CELLS[:, 0])


def test_a_scikit_learn_gp_gives_its_own_uncertainty():
    runs, columns = np.arange(0, 72, 7), CELLS / [5, 5, 1]
    model = GaussianProcessRegressor(alpha=0.01, optimizer=None)
    fit = wwbcore.fit(CELLS[runs], WAVE[runs], SPACE, model)
    _, covariance = model.fit(columns[runs], WAVE[runs]).predict(columns, return_cov=True)
    assert_allclose(fit.std, np.sqrt(covariance.diagonal()))
    assert_allclose(np.cov(fit.sample(20_000).T), covariance, atol=0.05 * covariance.max())


def test_only_a_regressor_with_a_standard_deviation_has_a_coverage():
    methods = [make_pipeline(StandardScaler(), BayesianRidge()), Ridge(), "forest", "ard-gp"]
    result = wwbcore.sweep(WAVE, methods, [20], space=SPACE, noise=0.2, intervals=0.9)
    assert (result.coverage.ravel() > 0.5).tolist() == [True, False, True, True]


@pytest.mark.parametrize("peer", ["ard-gp", "forest"])
def test_a_peer_finds_the_factor_that_matters_at_any_scale(peer):
    result = wwbcore.sweep([WAVE, WAVE * 2.0**900], [peer], [24], space=SPACE)
    own, scaled = result.recovery.ravel()
    assert own > (0.99 if peer == "ard-gp" else 0.85)
    assert scaled == pytest.approx(own)


@pytest.mark.parametrize("peer", ["ard-gp", "optuna-tpe"])
def test_peers_conform(peer):
    assert wwbcore.check_method(peer) is None


def test_optunas_sampler_searches_for_the_goal_and_keeps_quiet(capfd):
    def valley(run):
        return abs(np.log10(run[0]) + 3) + abs(run[1] - 5) / 4 + (run[2] != 1)

    space, verbosity = (
        Space([Range(1e-6, 1, log=True), Range(1, 9, integer=True), 3]),
        optuna.logging.get_verbosity(),
    )
    means = {}
    for goal in ("min", "max"):
        explorer = Explorer(space, "optuna-tpe", goal=goal)
        for _ in range(10):
            for run in explorer.propose(3):
                explorer.observe(run, valley(run))
        means[goal] = explorer.values[15:].mean()
    assert means["min"] < means["max"] - 1
    assert (capfd.readouterr().err, optuna.logging.get_verbosity()) == ("", verbosity)


def test_optunas_sampler_buys_every_allowed_run_once():
    space = Space([3, 3, 2], ordered=[0], forbidden=[{0: 2, 1: 2}])
    call = {"space": space, "goal": "max", "batch": 4, "purchases": True}
    result = wwbcore.sweep(np.arange(18), ["optuna-tpe+ridge-main"], [18], **call)
    assert_array_equal(np.sort(result.purchases.ravel()), np.arange(16))


@pytest.mark.parametrize(
    ("name", "module", "package"),
    [("optuna-gp", "torch", "torch"), ("random+forest", "sklearn", "scikit-learn")],
)
def test_a_peer_names_the_package_that_it_lacks(monkeypatch, name, module, package):
    monkeypatch.setattr("wwbcore._methods.registry.find_spec", lambda found: found != module)
    with pytest.raises(ValueError, match=f"pip install {package}"):
        Method.of(name)
