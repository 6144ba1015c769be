"""Files that the tools themselves wrote, and a live Optuna study.

Those in exports/ come from Optuna 5.1, scikit-learn 1.9, MLflow 3.19, Ray 2.61, Ax 1.3,
pytest-benchmark 5.3, and Debian's hyperfine, Google Benchmark and JMH 1.37. wandb.csv holds the
summaries and configs of offline runs of W&B 0.32, saved as its export script saves them. Paths and
descriptions of the machine are cut.
"""

from pathlib import Path

import pandas as pd
import pytest
from tests.lab.studies.reading.schemas import check, levels, read, said

from wwblab.studies import analyze
from wwblab.studies.reading.formats.frames import sheet_from_frame
from wwblab.studies.reading.results import read_results
from wwblab.studies.reading.stated import Stated
from wwblab.studies.reading.tools.optuna import from_study

EXPORTS = Path(__file__).parent / "exports"


@pytest.mark.parametrize(
    ("name", "response", "factors", "runs", "unit"),
    [
        ("google.csv", "real_time", "name size stride", 16, "ns"),
        ("google.json", "real_time", "name size stride", 16, "ns"),
        ("google.txt", "Time", "Benchmark size stride", 16, "ns"),
        ("hyperfine.csv", "mean", "command parameter_a parameter_b", 8, "s"),
        ("hyperfine.json", "times", "command a b", 24, "s"),
        ("hyperfine.md", "Mean", "Command", 8, ""),
        ("jmh.json", "score", "benchmark params.size params.stride", 8, "ns/op"),
        ("jmh.json", "rawData", "benchmark params.size params.stride", 24, "ns/op"),
        ("jmh.txt", "Score", "Benchmark (size) (stride)", 8, "ns/op"),
        ("pytest_benchmark.csv", "mean", "name param:n param:rev", 8, "s"),
        ("pytest_benchmark.json", "mean", "name params.rev params.n", 8, "s"),
    ],
)
def test_benchmarks(name, response, factors, runs, unit):
    schema = read(EXPORTS / name, response)
    [times] = schema.responses
    assert (schema.space.names, schema.done.sum()) == (factors.split(), runs)
    assert (times.unit, times.minimize) == (unit, True)


@pytest.mark.parametrize(
    ("name", "secondary", "unit"),
    [("jmh_sample.csv", "p0.99", "ns/op"), ("jmh_gc.csv", "gc.alloc.rate.norm", "B/op")],
)
def test_secondary_results_of_jmh_count_only_when_asked_for(name, secondary, unit):
    schema = read(EXPORTS / name, "Score")
    assert levels(schema)["Benchmark"] == ("demo.Sum.plain", "demo.Sum.roots")
    assert (schema.done.sum(), schema.responses[0].unit) == (8, "ns/op")
    schema = read(EXPORTS / name, "Score", where=[f"Benchmark=demo.Sum.plain:{secondary}"])
    assert (schema.done.sum(), schema.responses[0].unit) == (4, unit)


def test_the_count_of_pytest_benchmark_is_rounds():
    assert "--sd stddev --n rounds" in said(read(EXPORTS / "pytest_benchmark.csv", "mean"))


def test_mlflow():
    check(read(EXPORTS / "mlflow.csv"), "params.a", "params.b", 8, ["params.seed"])


@pytest.mark.parametrize("name", ["ax.csv", "ax_exp_to_df.csv"])
def test_ax_lists_its_metrics_before_its_parameters(write, name):
    frame = pd.read_csv(EXPORTS / name)
    for path in (EXPORTS / name, write(frame.dropna(subset="y").to_csv(index=False))):
        schema = read(path)
        assert (schema.space.names, schema.done.sum()) == (["step", "x", "units", "kernel"], 13)
        assert schema.space.factors[0].log


def test_weights_and_biases_nests_its_dicts_in_any_order():
    check(read(EXPORTS / "wandb.csv"), "config.a", "config.opt.b", 8, ["config.seed"])
    [loss] = read(EXPORTS / "wandb.csv", "val/loss.min").responses
    assert (loss.values[0], loss.minimize) == (0.3463, True)


def test_ray_tune_with_and_without_a_scheduler():
    check(read(EXPORTS / "ray.csv"), "config/a", "config/b")
    with pytest.raises(ValueError, match="by training_iteration, the runs ended at 1 to 4"):
        read(EXPORTS / "ray_asha.csv")
    schema = read(EXPORTS / "ray_asha.csv", unequal_lengths=True)
    assert (schema.done.sum(), "training_iteration" in said(schema)) == (4, True)


def test_a_list_of_grids_has_a_conditional_setting():
    schema = read(EXPORTS / "cv_results.csv", "mean_test_score")
    assert schema.space.inactive_unless == {"param_gamma": {"param_kernel": "rbf"}}
    assert (levels(schema)["param_gamma"], schema.done.sum()) == (("0.01", "0.1", "1.0"), 8)


def test_a_halving_search_is_compared_at_one_size():
    with pytest.raises(ValueError, match="by n_resources"):
        read(EXPORTS / "cv_halving.csv", "mean_test_score")
    schema = read(EXPORTS / "cv_halving.csv", "mean_test_score", where=["n_resources=16"])
    assert (schema.space.names, schema.done.sum()) == (["param_C", "param_gamma"], 9)


@pytest.mark.usefixtures("without_model")
@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("directions", [["minimize"], ["maximize", "minimize"]])
def test_an_optuna_study_brings_its_objectives(directions, named):
    import optuna

    def objective(trial):
        a, b = trial.suggest_int("a", 0, 1), trial.suggest_int("b", 0, 1)
        return [10.5 + 4 * a - b, a][: len(directions)]

    sampler = optuna.samplers.GridSampler({"a": [0, 1], "b": [0, 1]}, seed=0)
    study = optuna.create_study(directions=directions, sampler=sampler)
    if named:
        study.set_metric_names(["loss", "gain"][: len(directions)])
    study.optimize(objective, 4)
    check(schema := analyze(study).schema, "params_a", "params_b")
    assert [r.minimize for r in schema.responses] == [way == "minimize" for way in directions]
    assert not analyze(study, minimize=False).minimize


def test_optunas_table():
    frame, schema = pd.read_csv(EXPORTS / "optuna.csv"), read(EXPORTS / "optuna.csv", "value")
    assert schema.space.names == [name for name in frame if name.startswith("params_")]
    assert schema.done.tolist() == (frame["state"] == "COMPLETE").tolist()
    scales = {factor.name: getattr(factor, "log", None) for factor in schema.space.factors}
    assert list(scales.values()) == [None, True, False, None]
    assert schema.space.inactive_unless == {"params_momentum": {"params_opt": ["rms", "sgd"]}}
    assert schema.runs[:, 1] == pytest.approx(frame["params_lr"])


def test_an_optuna_study_brings_its_scales():
    import optuna

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(lambda trial: trial.suggest_float("x", 1, 2, log=True), 12)
    frame, stated = from_study(study, Stated())
    assert read_results(sheet_from_frame(frame), stated).schema.space.factors[0].log
