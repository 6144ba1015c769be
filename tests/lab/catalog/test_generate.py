import json

import numpy as np
import pytest

from wwblab.catalog import discover_rules, export, generate, load_catalog, replay
from wwblab.catalog._workflows import workflow
from wwblab.catalog.building import generate as generating
from wwblab.catalog.building.generate import draw
from wwblab.catalog.building.recipe import VARIED_SOURCES, Recipe

SEED = 987654321


@pytest.fixture
def cheap(monkeypatch):
    """Draw only forecasting tasks."""
    monkeypatch.setattr(generating, "VARIED_SOURCES", {"forecasting": ("nile", "sunspots")})


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.json*")}


def test_one_task_of_each_family(run, tmp_path):
    done = run("generate", tmp_path, "--seed", SEED, "--count", 7, "--json")
    tasks = load_catalog(tmp_path)
    assert json.loads(done.stdout)["tasks"] == list(tasks)
    assert {task.family for task in tasks.values()} == set(VARIED_SOURCES)
    assert sorted(task.n_factors for task in tasks.values()) == [6, 6, 6, 6, 6, 8, 10]
    for task in tasks.values():
        assert task.track == "custom"
        assert np.ptp(task.table) > 0.005
        assert len(task.rules) == len(workflow(task.family).rules)
        assert set(task.rules) <= set(discover_rules(task))
        card = (tmp_path / f"public/tasks/{task.name}.json").read_text()
        assert str(SEED) not in card
        assert str(task.provenance["recipe"]["seed"]) not in card


def test_a_seed_gives_the_same_bytes_in_one_go_or_two(cheap, tmp_path, monkeypatch):
    generate(tmp_path / "once", SEED, 2)
    generate(tmp_path / "twice", SEED, 1)
    prepared, prepare = [], Recipe.prepare
    monkeypatch.setattr(Recipe, "prepare", lambda *a: prepared.append(1) or prepare(*a))
    generate(tmp_path / "twice", SEED, 2)
    assert files(tmp_path / "once") == files(tmp_path / "twice")
    assert len(prepared) == 1


@pytest.mark.parametrize("index", range(len(VARIED_SOURCES)))
def test_seeds_vary_the_data_the_settings_and_the_order(index):
    recipes = [draw(seed, index) for seed in range(6)]
    assert len({recipe.factors for recipe in recipes}) > 1
    assert len({tuple(recipe.settings.values()) for recipe in recipes}) > 1
    first, second = (recipes[0].model_copy(update={"seed": n}).prepare(None) for n in (1, 2))
    assert first.summary != second.summary
    assert not np.array_equal(first.inputs[0], second.inputs[0])


def test_a_flat_task_is_replaced(cheap, tmp_path, monkeypatch):
    flat, prepare = draw(SEED, 0).name, Recipe.prepare

    def flatten(recipe, data):
        prepared = prepare(recipe, data)
        if recipe.name == flat:  # against an endless spread, every error is nothing
            return prepared._replace(answers=prepared.answers._replace(spread=np.inf))
        return prepared

    monkeypatch.setattr(Recipe, "prepare", flatten)
    assert list(generate(tmp_path, SEED, 1)) == list(load_catalog(tmp_path)) == [draw(SEED, 1).name]


def test_a_generated_task_replays_from_its_recipe_alone(cheap, edit, tmp_path):
    export(generate(tmp_path / "made", SEED, 1).values(), tmp_path)
    [task] = load_catalog(tmp_path).values()
    assert replay([task])[task.name].max_difference == 0
    original = task.file.read_text()
    for change in (
        {"seed": -1},
        {"source": "yacht"},
        {"settings": {"lags": 10**9}},
        {"factors": []},
    ):
        task.file.write_text(original)
        edit(task.file, lambda d, change=change: d["provenance"]["recipe"].update(change))
        with pytest.raises(ValueError, match="recipe"):
            replay(load_catalog(tmp_path).values())


@pytest.mark.parametrize(("seed", "count"), [(-1, 1), (1, 0), (1, 10**9)])
def test_bad_arguments(tmp_path, seed, count):
    with pytest.raises(ValueError, match="must"):
        generate(tmp_path, seed, count)
