"""Our search inside the real Optuna."""

import math
import pickle

import numpy as np
import pytest

optuna = pytest.importorskip("optuna")
from wwbcore.optuna import StructuredSampler  # noqa: E402


def study_of(objective, trials, seed=0, catch=(), **options):
    study = optuna.create_study(sampler=StructuredSampler(seed), **options)
    study.optimize(objective, trials, catch=catch)
    return study


def tuning(trial):
    rate = trial.suggest_float("rate", 1e-5, 1, log=True)
    dropout = trial.suggest_float("dropout", 0.1, 0.7, step=0.1)
    width = trial.suggest_int("width", 8, 1024, log=True)
    batch = trial.suggest_int("batch", 10, 1000, step=10)
    solver = trial.suggest_categorical("solver", ["sgd", None, 2.5])
    assert trial.suggest_int("only", 3, 3) == 3
    errors = math.log10(rate / 0.003), dropout - 0.3, math.log10(width / 100), (batch - 400) / 1000
    return sum(error**2 for error in errors) + 0.5 * (solver is not None)


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_it_searches_every_kind_of_parameter(direction, sign, monkeypatch):
    drawn, draw = [], StructuredSampler.sample_independent
    monkeypatch.setattr(
        StructuredSampler,
        "sample_independent",
        lambda *given: drawn.append(given[2].number) or draw(*given),
    )
    study = study_of(lambda trial: sign * tuning(trial), 35, direction=direction)
    assert sign * study.best_value < 0.06
    assert set(drawn) == {0}


def test_a_study_goes_on_from_its_storage_as_if_it_had_not_stopped(tmp_path):
    storage = f"sqlite:///{tmp_path}/study.db"
    study_of(tuning, 8, storage=storage, study_name="one")
    resumed = study_of(tuning, 3, storage=storage, study_name="one", load_if_exists=True)
    assert [t.params for t in resumed.trials] == [t.params for t in study_of(tuning, 11).trials]


def test_no_trial_is_spent_on_a_parameter_that_was_skipped():
    def objective(trial):
        if trial.suggest_categorical("kernel", ["linear", "rbf"]) == "linear":
            return 0.5
        return (trial.suggest_float("gamma", 0, 1) - 0.4) ** 2

    for seed in range(3):
        study = study_of(objective, 15, seed)
        assert sum(trial.params["kernel"] == "linear" for trial in study.trials) <= 3
        assert study.best_value < 1e-3


@pytest.mark.parametrize("outcome", [MemoryError, optuna.TrialPruned, math.inf])
def test_it_stays_away_from_trials_that_give_no_value(outcome):
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        if x > 0.6 and callable(outcome):
            raise outcome
        return outcome if x > 0.6 else (x - 0.4) ** 2 + (y - 0.5) ** 2

    study = study_of(objective, 25, catch=MemoryError)
    assert sum(trial.params["x"] > 0.6 for trial in study.trials[12:]) <= 2
    assert study.best_value < 1e-3


def test_it_keeps_to_a_constraint():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        trial.set_constraint("small", x - 0.3)
        return -x

    assert study_of(objective, 15).best_value == pytest.approx(-0.3, abs=0.005)


def test_trials_under_way_are_not_proposed_again():
    study = optuna.create_study(sampler=StructuredSampler(0))
    asked = [study.ask().suggest_int("n", 1, 8) for _ in range(9)]
    assert sorted(asked[:8]) == list(range(1, 9))


def test_threads_a_narrower_range_a_queue_and_a_pickle():
    study = optuna.create_study(sampler=StructuredSampler(0))
    study.optimize(lambda trial: trial.suggest_float("x", -9, 9) ** 2, 8, n_jobs=2)
    study = pickle.loads(pickle.dumps(study))
    study.enqueue_trial({"x": 0.75})
    study.optimize(lambda t: t.suggest_float("x", 0, 1) ** 2 + t.suggest_int("n", 0, 3), 5)
    later = np.array([trial.params["x"] for trial in study.trials[8:]])
    assert (later[0], later.min() >= 0, later.max() <= 1) == (0.75, True, True)


def test_several_objectives_are_refused():
    with pytest.raises(ValueError, match="takes one objective"):
        study_of(lambda trial: (trial.suggest_float("x", 0, 1), 1), 1, directions=["minimize"] * 2)
