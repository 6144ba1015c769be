"""What a submission may be under each interface, and what a calculation may call."""

import json

import pytest
from tests.lab.episodes.conftest import as_predictions

import wwbcore
from wwblab.catalog import load_reference
from wwblab.episodes import Episode, RefusedError, read_record

BATCH = ["000100", "001000", "010000", "100000", "001010", "110101"]


def printed(tools, expression):
    receipt = tools.calculate_python(f"import json; print(json.dumps({expression}))")
    assert receipt["status"] == "ok", receipt
    return json.loads(receipt["stdout"])


@pytest.mark.parametrize(
    ("conditions", "offered", "required"),
    [
        ({}, ["predictions"], ["predictions"]),
        ({"interface": "menu"}, ["predictions", "estimator", "rules"], []),
        ({"interface": "estimator"}, ["estimator", "rules"], ["estimator", "rules"]),
        ({"interface": "json"}, ["predictions_json", "estimator"], []),
        ({"interface": "json", "helpers": False}, ["predictions_json"], ["predictions_json"]),
    ],
)
def test_what_is_offered(make_tools, conditions, offered, required):
    tools = make_tools(**conditions)
    schema = tools.specs[-1]["parameters"]
    assert ([*schema["properties"]], schema["required"]) == (offered, required)
    stored = read_record(tools.journal.record.path).settings.conditions
    assert stored.interface == conditions.get("interface", "typed")


@pytest.mark.parametrize("name", ["predictions", "predictions_json"])
@pytest.mark.parametrize("spell", [dict, json.dumps])
def test_a_table_is_taken_under_either_name_typed_or_as_text(make_tools, toy, name, spell):
    tools = make_tools()
    assert tools.call("submit_diagnosis", {name: spell(as_predictions(toy.table))})["closed"]
    assert tools.journal.close().recovery == 1


@pytest.mark.parametrize("mutation", [None, 2])
@pytest.mark.parametrize("estimator", ["ridge_main", "ridge_pair", "gp"])
def test_the_menu_fits_with_the_agents_own_rules(make_tools, catalog, estimator, mutation):
    task = catalog["wine__d6"]
    tools = make_tools(task, interface="estimator", view="rules", mutation=mutation)
    tools.observe_many(BATCH)
    rules = tools.card["rules"]
    with pytest.raises(RefusedError, match="must end in an estimator"):
        tools.submit_diagnosis(as_predictions(task.table))
    seen = printed(tools, f"wwb_helpers.fit_estimator(observations, {estimator!r}, {rules})")
    tools.submit_diagnosis(estimator=estimator, rules=rules)

    record = read_record(tools.journal.close().path)
    masks, name = [*record.observations], estimator.replace("_", "-")
    fit = wwbcore.fit(masks, task.table[masks], 6, name, rules=task.rules, bounds=(0, 1))
    assert record.submission.table == fit.table.tolist()
    assert {wwbcore.Rule(r.factor, r.when) for r in record.submission.rules} == set(task.rules)
    shown = fit.table.reshape((2,) * 6).transpose(record.header.factor_order)
    assert seen["predictions"] == as_predictions(shown.ravel())


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({}, [["fit_surface", "suggest_experiments"], False]),
        ({"interface": "menu"}, [["fit_estimator", "fit_surface", "suggest_experiments"], False]),
        ({"helpers": False, "allow_wwbcore": True}, [[], True]),
    ],
)
def test_a_calculation_gets_the_papers_helpers_and_no_more(make_tools, conditions, expected):
    names = "[n for n in dir(globals().get('wwb_helpers')) if n[0] != '_']"
    found = "bool(__import__('importlib.util').util.find_spec('wwbcore'))"
    assert printed(make_tools(**conditions), f"[{names}, {found}]") == expected


def test_the_helpers_are_wwbcores_ridge(make_tools, toy):
    tools, masks = make_tools(), [0, 15, 2, 4]
    tools.observe_many(["0010", "0100"])
    calls = "wwb_helpers.fit_surface(observations, 2), "
    calls += "wwb_helpers.suggest_experiments(observations, 99)"
    fit, suggested = printed(tools, f"[{calls}]")
    expected = wwbcore.fit(masks, toy.table[masks], 4, "ridge-pair", bounds=(0, 1))
    assert fit == {
        "predictions": as_predictions(expected.table),
        "ridge_alpha": expected.parameters["penalty"],
        "observed_loo_mse": expected.parameters["loo_mse"],
    }
    assert sorted([int(mask, 2) for mask in suggested] + masks) == list(range(16))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("wwb_helpers.fit_surface(observations, 3)", "degree must be 1 or 2"),
        ("wwb_helpers.fit_surface({'0000': 1})", "must be a list of"),
        ("wwb_helpers.fit_surface([{'mask': '0' * 30, 'utility': 1}])", "bad mask"),
        ("wwb_helpers.fit_estimator(observations, 'structured')", "must be one of"),
        (
            "wwb_helpers.fit_estimator(observations, rules=[{'factor': 'Z', 'when': {}}])",
            "unknown factor",
        ),
        ("submit_diagnosis(predictions={'0000': 0.5})", "15 missing"),
    ],
)
def test_a_bad_call_in_a_calculation_raises_there(make_tools, call, cause):
    tools = make_tools(interface="menu")
    assert cause in tools.calculate_python(call)["stderr"]
    assert not tools.journal.over


def test_a_calculation_hands_in_its_table(make_tools, catalog):
    tools = make_tools(catalog["wine__d6"], drafts=True)
    code = """
import numpy as np
table = dict(zip((format(m, "06b") for m in range(64)), np.linspace(0, 1, 64, dtype="float32")))
submit_draft(table)
submit_diagnosis(predictions=table)
"""
    receipt = tools.call("calculate_python", {"code": code})
    assert (receipt["status"], receipt["closed"]) == ("ok", True)
    record = read_record(tools.journal.close().path)
    assert (record.end.ending, record.submission.by) == ("submitted", "model")
    assert record.drafts == [record.submission.table]
    assert record.submission.table == pytest.approx([m / 63 for m in range(64)])


def test_an_episode_on_disk_takes_the_unclipped_table_of_a_task_with_no_bounds(toy, tmp_path):
    document = json.loads(toy.file.read_text()) | {"provenance": {"bounded": False}}
    toy.file.write_text(json.dumps(document))
    Episode.start(tmp_path / "episode", load_reference(toy.file), 0)
    Episode(tmp_path / "episode").submit(as_predictions(toy.table + 1))
    assert Episode(tmp_path / "episode").score()["prediction_table"]["0001"] > 1
