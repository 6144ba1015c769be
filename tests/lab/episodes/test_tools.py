import dataclasses
import json
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.lab.episodes.conftest import as_predictions, masks_of

import wwbcore
from wwblab.episodes import RefusedError, read_record


def offered(tools):
    return [spec["name"] for spec in tools.specs]


def stored(tools):
    return read_record(tools.journal.close().path)


def test_four_tools_by_default_and_no_others(make_tools):
    tools = make_tools()
    assert offered(tools) == [
        "view_evidence",
        "observe_many",
        "calculate_python",
        "submit_diagnosis",
    ]
    with pytest.raises(RefusedError, match="no tool 'submit_draft'"):
        tools.submit_draft({})


def test_receipts_have_the_native_metric_and_never_a_score(make_tools, catalog):
    task = catalog["yacht"]
    tools = make_tools(task)
    assert tools.observe_many(["0101"]) == {
        "observations": [
            {
                "mask": "0101",
                "utility": task.table[5],
                "native_metric": task.native_metric,
                "native_value": task.native_values[5],
            }
        ],
        "credits_remaining": 7,
    }
    evidence = tools.view_evidence()
    assert [row["mask"] for row in evidence["observations"]] == ["0000", "1111", "0101"]
    assert 0 < evidence["seconds_remaining"] <= 1800
    assert tools.submit_diagnosis(estimator="ridge_main") == {"accepted": True, "closed": True}
    fit = wwbcore.fit([0, 15, 5], task.table[[0, 15, 5]], 4, "ridge-main", bounds=(0, 1))
    assert stored(tools).submission.table == fit.table.tolist()


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("observe_many", '{"masks": ["0001"', "not valid JSON"),
        ("observe_many", '["0001"]', "must be a JSON object"),
        ("observe_many", '{"masks": "0001"}', "masks: Input should be a valid list"),
        ("observe_many", '{"masks": [1]}', "bad mask 1"),
        ("observe_many", '{"masks": [NaN]}', "bad mask nan"),
        ("observe_many", '{"masks": ["\\ud800"]}', "bad mask"),
        ("observe_many", '{"masks": [], "self": 1}', "bad arguments: self"),
        ("observe_many", "[" * 100, "nests deeper"),
        ("observe_many", " " * (2**22 + 1), "the limit is"),
        ("submit_diagnosis", "", "exactly one"),
        ("submit_diagnosis", '{"estimator": "gp"}', "'ridge_main' or 'ridge_pair'"),
        (
            "submit_diagnosis",
            '{"estimator": "ridge_main", "predictions_json": "{}"}',
            "exactly one",
        ),
        ("submit_diagnosis", '{"predictions_json": {"0000": 1, "0000": 0}}', "repeated"),
        ("submit_diagnosis", {"predictions_json": '{"0000": 1, "0000": 0}'}, "repeated"),
        ("submit_diagnosis", {"predictions_json": {"0000": float("nan")}}, "finite"),
        ("submit_diagnosis", {"predictions_json": "[0.5]"}, "not a list"),
        ("submit_diagnosis", {"predictions": [0.5]}, "not a list"),
        ("submit_diagnosis", {"predictions": {"0000": True}}, "not a number"),
        ("submit_diagnosis", {"predictions": {"0000": 1}, "predictions_json": "{}"}, "exactly one"),
        (
            "submit_diagnosis",
            {"estimator": "ridge_main", "rules": [{"factor": "A", "when": {}}]},
            "menu",
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_calls_get_a_cause_and_cost_nothing(make_tools, name, arguments, cause):
    tools = make_tools()
    assert cause in tools.call(name, arguments)["error"]
    assert tools.view_evidence()["credits_remaining"] == 8
    assert [call.ok for call in stored(tools).calls()] == [False, True]


FIELDS = st.sampled_from(["masks", "rules", "factor", "when", "predictions", "estimator", "A"])
VALUES = st.recursive(
    st.none()
    | st.floats()
    | st.integers()
    | st.text('01A"{')
    | st.sampled_from(["0001", "A", "B", "gp"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner, max_size=2),
    max_leaves=6,
)


@given(
    st.sampled_from(["observe_many", "report_rules", "submit_draft", "submit_diagnosis"]), VALUES
)
def test_any_call_gets_a_receipt_and_a_readable_record(make_tools, name, arguments):
    tools = make_tools(rule_report=True, drafts=True, interface="menu")
    receipt = tools.call(name, json.dumps(arguments))
    assert stored(tools).calls()[0].receipt == receipt


@pytest.mark.parametrize(
    ("view", "shown"),
    [("blind", []), ("code", ["source_code"]), ("rules", ["source_code", "rules"])],
)
def test_views(make_tools, catalog, view, shown):
    task = catalog["wine__d6"]
    tools = make_tools(task, view=view)
    assert [key for key in ("source_code", "rules") if key in tools.card] == shown
    assert ("KMeans" in tools.prompt) == (view != "blind")
    if view == "rules":
        assert tools.card["rules"] == [
            {"factor": task.factors[4].name, "when": {task.factors[2].name: 0}}
        ]
    assert {value for value in task.table if str(value) in tools.prompt} == {*task.table[[0, 63]]}


def test_rules_are_reported_once_and_before_any_purchase(make_tools):
    tools = make_tools(rule_report=True)
    with pytest.raises(RefusedError, match="report_rules before"):
        tools.observe_many(["0001"])
    with pytest.raises(RefusedError, match="unknown factor 'Z'"):
        tools.report_rules([{"factor": "Z", "when": {"A": 0}}])
    with pytest.raises(RefusedError, match="its own rule"):
        tools.report_rules([{"factor": "A", "when": {"A": 0}}])
    tools.report_rules([{"factor": "D", "when": {"B": 1}}])
    tools.observe_many(["0001"])
    with pytest.raises(RefusedError, match="already"):
        tools.report_rules([])
    assert [(rule.factor, rule.when) for rule in stored(tools).named_rules] == [(3, {1: 1})]


def test_one_shot_has_one_batch_and_no_python(make_tools):
    tools = make_tools(scaffold="one-shot")
    assert "calculate_python" not in offered(tools)
    tools.observe_many(["0001", "0010"])
    with pytest.raises(RefusedError, match="one batch"):
        tools.observe_many(["0100"])


def test_without_helpers_no_estimator_is_offered_or_taken(make_tools):
    tools = make_tools(helpers=False)
    assert "ridge" not in json.dumps(tools.specs) + tools.prompt
    with pytest.raises(RefusedError, match="no named estimators"):
        tools.submit_diagnosis(estimator="ridge_pair")


@pytest.mark.parametrize("scaffold", ["tool-loop", "one-shot"])
def test_a_seeded_share_of_purchases_fail_once_at_no_cost(make_tools, catalog, scaffold):
    tools, again = (make_tools(catalog["co2__d6"], 62, faults=0.3, scaffold=scaffold) for _ in "12")
    receipt = tools.observe_many(masks_of(6))
    failed = receipt["failed"]
    assert 10 <= len(failed) <= 28
    assert receipt["credits_remaining"] == len(failed) == 64 - len(receipt["observations"])
    assert again.observe_many(masks_of(6)[::-1])["failed"] == failed[::-1]
    assert "failed" not in tools.observe_many(failed)
    assert stored(tools).credits_spent == 62


def test_faults_do_not_let_a_batch_pass_the_budget(make_tools):
    with pytest.raises(RefusedError, match="over budget"):
        make_tools(budget=1, faults=1).observe_many(["0001", "0010"])


def test_drafts_are_kept_and_say_nothing(make_tools, toy):
    tools = make_tools(drafts=True)
    assert tools.submit_draft(as_predictions(toy.table)) == {"accepted": True, "closed": False}
    tools.submit_diagnosis(dict.fromkeys(masks_of(4), np.float32(0.5)))
    record = stored(tools)
    assert (record.drafts, record.submission.table) == ([toy.table.tolist()], [0.5] * 16)


@given(st.integers(0, 1000))
def test_the_truth_follows_a_mutation(make_tools, catalog, seed):
    task = catalog["concrete__d6"]
    tools = make_tools(task, 62, mutation=seed, view="rules", rule_report=True)
    assert not any(factor.name in tools.prompt for factor in task.factors)
    assert all(name in tools.card["source_code"] for name in tools.card["factor_order"])
    descriptions = [factor.description for factor in task.factors]
    order = [descriptions.index(tools.card["factors"][name]) for name in tools.card["factor_order"]]
    assert order != sorted(order)

    tools.report_rules(tools.card["rules"])
    seen = {row["mask"]: row["utility"] for row in tools.observe_many(masks_of(6))["observations"]}
    assert seen == as_predictions(task.table.reshape((2,) * 6).transpose(order).ravel())
    tools.submit_diagnosis(seen)
    record = stored(tools)
    assert record.header.factor_order == order
    assert record.submission.table == task.table.tolist()
    assert record.observations == dict(enumerate(task.table))
    assert {wwbcore.Rule(r.factor, when=r.when) for r in record.named_rules} == set(task.rules)


def test_code_that_cannot_follow_a_mutation_is_not_shown_wrong(make_tools, toy):
    task = dataclasses.replace(toy, card={"source_code": "A, B, C, D = mask"})
    with pytest.raises(ValueError, match="use the blind view"):
        make_tools(task, mutation=1)
    assert "source_code" not in make_tools(task, mutation=1, view="blind").card


def test_a_late_submission_is_refused(make_tools):
    tools = make_tools(limits={"seconds": 0.01})
    time.sleep(0.02)
    with pytest.raises(RefusedError, match="seconds has passed"):
        tools.submit_diagnosis(estimator="ridge_main")
    record = stored(tools)
    assert (record.end.ending, record.recovery) == ("time", 0)


def test_calls_and_calculations_are_counted(make_tools):
    tools = make_tools(limits={"calculations": 1, "tool_calls": 2})
    assert tools.calculate_python("print(len(observations))")["stdout"] == "2\n"
    with pytest.raises(RefusedError, match="all 1 calculations"):
        tools.calculate_python("")
    with pytest.raises(RefusedError, match="all 2 tool calls"):
        tools.view_evidence()
