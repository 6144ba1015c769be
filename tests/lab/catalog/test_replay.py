import json
from dataclasses import replace

import numpy as np
import pytest

import wwbcore
from wwblab.catalog import export, load_catalog, replay
from wwblab.catalog._workflows import workflow
from wwblab.catalog.building import independent_metrics, recipe
from wwblab.catalog.building.recipe import builtin_recipe
from wwblab.catalog.building.replay import tolerances

TASKS = load_catalog().values()
# Retrieval takes most of the time, so each of its sources is a test of its own.
PARTS = sorted({task.source if task.family == "retrieval" else task.family for task in TASKS})


@pytest.fixture
def sabotage(monkeypatch):
    """Pass the forecasts through a function of the switches, and return the calls made."""
    flow, calls = workflow("forecasting"), []

    def install(change=lambda forecast, **switches: forecast):
        def predict(*arguments, **switches):
            calls.append(switches)
            return change(flow.predict(*arguments, **switches), **switches)

        predict.__module__ = flow.predict.__module__
        calls.clear()
        monkeypatch.setattr(recipe, "workflow", lambda family: replace(flow, predict=predict))
        return calls

    return install


@pytest.mark.parametrize("part", PARTS)
def test_replay_gives_the_shipped_and_the_published_tables(part, shared, tmp_path):
    tasks = [task for task in TASKS if part in (task.family, task.source)]
    results = replay(tasks, data=shared / "sources", out=tmp_path)
    published, rebuilt = load_catalog(shared / "published"), load_catalog(tmp_path)
    for task in tasks:
        result = results[task.name]
        assert result.problems == ()
        assert result.metric_difference <= 1e-9
        assert result.equivalent_pairs == 16 * len(task.rules)
        assert set(task.rules) <= set(result.discovered_rules)
        difference = np.abs(result.table - published[task.name].table)
        if task.name == "arguana":
            assert difference.max() == pytest.approx(0.0553, abs=1e-4)
        else:
            assert (difference <= tolerances(task.n_factors, builtin_recipe(task.name))).all()
        # After a change to a workflow, rebuild the shipped files as docs/catalog.md says.
        assert (rebuilt[task.name].card, rebuilt[task.name].factors) == (task.card, task.factors)
    assert not list((tmp_path / "evaluator/progress").iterdir())


def test_only_unscaled_classification_and_raw_beats_have_the_wide_tolerance():
    assert tolerances(4, builtin_recipe("spambase")).tolist() == ([3e-3] * 4 + [1e-9] * 4) * 2
    assert tolerances(4, builtin_recipe("wine")).tolist() == [1e-9] * 16
    wide = np.flatnonzero(tolerances(6, builtin_recipe("mitdb_100__d6")) > 1e-9)
    assert wide.tolist() == wwbcore.subcube("00?0??").tolist()


def test_the_command_prints_tables_and_differences(run, builtin):
    done = run("replay", "--task", "nile", "--json")
    [(name, result)] = json.loads(done.stdout)["tasks"].items()
    assert (done.exit_code, name) == (0, "nile")
    assert result["table"] == pytest.approx(builtin["nile"].table, abs=1e-9)
    assert result["max_difference"] <= 1e-9


def test_a_table_that_is_off_fails(run, builtin, edit, tmp_path):
    export(builtin.select(["nile"]), tmp_path)
    wrong = {"0110": builtin["nile"].table[6] + 1e-8}
    edit(tmp_path / "evaluator/references/nile.json", lambda d: d["truth"].update(wrong))
    done = run("replay", "--catalog", tmp_path)
    assert done.exit_code == 1
    assert "FAILED" in done.stdout
    assert "task nile, mask 0110: the utility is off by 1e-08" in done.stderr


def test_metrics_that_disagree_fail(builtin, monkeypatch):
    monkeypatch.setitem(independent_metrics.METRICS, "forecasting", lambda *arguments: 0.0)
    [problem] = replay([builtin["nile"]])["nile"].problems
    assert "two implementations of mae differ" in problem


def test_a_rule_that_the_predictions_break_fails(builtin):
    task = replace(builtin["nile"], rules=(wwbcore.Rule(0, when={1: 0, 2: 1, 3: 0}),))
    [problem] = replay([task])["nile"].problems
    assert "masks 0010 and 1010" in problem


@pytest.mark.parametrize("fault", ["raise", "nan"])
def test_a_failure_names_its_mask_and_loses_nothing(run, builtin, sabotage, tmp_path, fault):
    def change(forecast, time_trend, many_lags, log_series, strong_penalty, **others):
        if len(forecast) == 25 and time_trend and many_lags and log_series and not strong_penalty:
            return forecast * np.nan if fault == "nan" else 1 / 0
        return forecast

    sabotage(change)
    command = "replay", "--task", "nile", "--task", "sunspots", "--out", tmp_path, "--json"
    done = run(*command)
    assert done.exit_code == 1
    assert "task nile, mask 1110" in done.stderr
    assert ("NaN" if fault == "nan" else "ZeroDivisionError") in done.stderr
    table = json.loads(done.stdout)["tasks"]["nile"]["table"]
    assert [mask for mask in range(16) if table[mask] is None] == [0b1110]
    assert list(load_catalog(tmp_path)) == ["sunspots"]

    calls = sabotage()
    assert run(*command).exit_code == 0
    assert len(calls) == 1
    assert load_catalog(tmp_path)["nile"].table == pytest.approx(builtin["nile"].table, abs=1e-9)


def test_every_equivalent_mask_is_fitted(builtin, monkeypatch):
    from sklearn.cluster import KMeans

    fits, fit = [], KMeans.fit
    monkeypatch.setattr(KMeans, "fit", lambda *a, **k: fits.append(1) or fit(*a, **k))
    replay(builtin.select(["wine", "wine__d6"]))
    assert len(fits) == 64


def test_missing_data_stops_replay_before_any_work(builtin, sabotage, tmp_path):
    calls = sabotage()
    with pytest.raises(ValueError, match=r"yacht.data\.txt is missing"):
        replay(builtin.select(["nile", "yacht"]), data=tmp_path)
    assert calls == []


def test_a_cluster_gets_its_data_with_the_job(builtin, shared, tmp_path, monkeypatch):
    from distributed import LocalCluster

    from wwblab.catalog.building.recipe import Recipe

    file = tmp_path / "yacht" / "data.txt"
    file.parent.mkdir()
    file.write_bytes((shared / "sources/yacht/data.txt").read_bytes())
    prepare = Recipe.prepare
    monkeypatch.setattr(Recipe, "prepare", lambda *a: (prepare(*a), file.unlink())[0])
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster:
        results = replay([builtin["yacht"]], data=tmp_path, scheduler=cluster.scheduler_address)
        assert cluster.workers[0].state.executed_count == 4
    assert results["yacht"].problems == ()
