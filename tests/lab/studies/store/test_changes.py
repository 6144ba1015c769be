"""A study that changes halfway, or goes on with other options."""

from dataclasses import replace

import pytest
from tests.lab.studies.running.programs import shell
from tests.lab.studies.store.saved import GRID, cheap, each_format, runs, total
from tests.lab.studies.tables import invoke

from wwblab.studies import Categorical, Ordered, Range, Study


@each_format
def test_a_study_changes_halfway(name):
    study = cheap({"a": [0, 1], "x": Range(0, 1)}, save=name, invalid=[], baseline={"x": 0.5})
    study.optimize(lambda run: run["a"] + run["x"], 4)
    before = study.to_frame()
    study.change({"a": [2, 0, 1], "x": Range(-1, 2), "c": ["p", "q"]}, was={"c": "q"}, goal="best")
    for opened in (study, Study.load(name)):
        assert opened.to_frame().equals(before.assign(c="q")[["a", "x", "c", "value", "status"]])
        assert "goal: best" in repr(opened)
    study.tell({"a": 2, "x": -1, "c": "p"}, 1)
    assert runs(name).x.tolist() == [*before.x, -1]
    with pytest.raises(ValueError, match="runs do not fit the change: 'a' is 0 or 1, not 2"):
        study.change({"a": [0, 1]})
    with pytest.raises(ValueError, match="'d' is new"):
        study.change(["d"])


@each_format
def test_a_change_in_memory_reaches_the_file(name):
    cheap().optimize(total, 3, save=name)
    Study.load(name).change(["c"], was={"c": False}).optimize(total, 29, save=name)
    assert len(runs(name).drop_duplicates(["a", "b", "c"])) == 32


@each_format
def test_a_worker_stops_when_another_adds_a_factor_and_keeps_its_run(name):
    def measure(run):
        Study.open(name).change(["c"], was={"c": True})
        return 7

    with pytest.raises(ValueError, match=r"now has other factors or levels \(c\)"):
        cheap().optimize(measure, 3, save=name)
    assert runs(name)[["c", "value"]].to_numpy().tolist() == [[True, 7]]


@each_format
def test_a_script_keeps_what_it_leaves_out_of_a_saved_study(tmp_path, name):
    path, invalid = tmp_path / name, [{"a": 0, "b": 0}]
    first = Study(GRID, minimize=True, invalid=invalid, require="value > 1", save=path)
    first.optimize(lambda run: run["a"] + 4 * run["b"], 3)
    Study(GRID).optimize(lambda run: run["a"] + 4 * run["b"], 20, save=path)
    assert len(Study.load(path).to_frame()) == 15
    assert Study.load(path).analyze().best_measured.value == 2
    Study(GRID, minimize=False, save=path)
    assert Study.load(path).analyze().best_measured.value == 15


STATED = {
    "goal": "best",
    "repeats": 2,
    "seed": 5,
    "method": "least-squares",
    "response": "score",
    "minimize": True,
    "baseline": {"a": 1},
    "invalid": [{"a": 0, "b": 0}],
    "inactive_unless": {"b": {"a": [1, 2]}},
    "require": "score > 1",
}


def definition(name):
    return Study.load(name)._store.definition


@each_format
@pytest.mark.parametrize("door", ["optimize", "save", "run", "suggest"])
def test_every_door_takes_from_the_file_what_it_does_not_state(name, door):
    Study(GRID | {"b": Categorical(GRID["b"])}, **STATED).optimize(total, 2, save=name)
    before = definition(name)
    if door == "optimize":
        Study(GRID).optimize(total, 1, save=name)
    elif door == "save":
        (study := Study(GRID, save=name)).tell(study.ask()[0], 3)
    elif door == "run":
        invoke(*shell("echo {a}{b}", "--results", name, "--factor", "b=0,1,2,3", budget=3))
    else:
        invoke("suggest", name, "--factor", "b=0,1,2,3")
    assert replace(definition(name), program={}) == before
    assert len(runs(name)) == {"save": 5, "suggest": 4}.get(door, 6)


@each_format
def test_what_a_script_states_beats_the_file_even_if_it_is_the_default(name):
    Study(GRID | {"b": Categorical(GRID["b"])}, **STATED).save(name)
    plain = {"goal": "effects", "repeats": 1, "seed": 0, "method": "structured", "minimize": False}
    none = {"invalid": [], "inactive_unless": {}, "require": []}
    study = Study(GRID | {"b": Ordered(GRID["b"])}, **plain, **none).change(baseline={"b": 2})
    study.save(name)
    assert definition(name) == Study(GRID, response="score", baseline={"b": 2})._store.definition


def test_a_study_that_was_loaded_keeps_its_options_in_another_file():
    cheap(goal="best").save("old.json")
    cheap().save("study.json")
    Study.load("study.json").save("old.json")
    assert definition("old.json").goal == "effects"


def test_values_that_were_told_are_not_saved_as_another_response():
    cheap(response="loss").save("study.json")
    with pytest.raises(ValueError, match=r"other responses \(loss\)"):
        cheap().optimize(total, 1).save("study.json")
