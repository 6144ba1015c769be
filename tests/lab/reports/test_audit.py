"""The audit, on scripted agents that go through the real host."""

import json
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from tests.lab.reports import players
from tests.lab.reports.players import FOUR, RULED, as_cells, catalog, entry, honest, reasons, save

import wwbcore
from wwblab.agents import run_agent, scripted_agent
from wwblab.catalog import Catalog, Factor, Task
from wwblab.episodes import Conditions, Episode, RefusedError, Settings, Tools
from wwblab.reports import compare, report

# B does nothing while A is off. The effects of A are 0.2 and 0.6, and those of B are 0 and 0.4.
SMALL = Task(
    *("small", "f", "small", np.array([0.2, 0.2, 0.4, 0.8])),
    factors=(Factor("A", ""), Factor("B", "")),
    rules=(wwbcore.Rule(1, when={0: 0}),),
)


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs")

    def run(agent, names=FOUR, budget=8, **conditions):
        settings = {"name": agent.__name__, "conditions": Conditions(**conditions)}
        run_agent(agent, out, players.tasks(names), [budget], **settings)

    for agent in (scripted_agent, players.fabricator, players.gambler):
        run(agent)
    for agent in (honest, players.memoriser):
        for mutation in (None, 1, 2):
            run(agent, mutation=mutation)
    run(players.reviser, drafts=True)
    run(players.rule_breaker, RULED, 20, view="rules", rule_report=True)
    return report(out)


def check(result, name, contestant=None):
    frame = result.audit[name]
    return frame[frame["contestant"].str.match(contestant or "")].iloc[0]


def test_each_agent_is_flagged_for_its_own_habit_alone(field):
    cards = field.validity[~field.validity["contestant"].str.contains("mutation")]
    assert dict(zip(cards["contestant"], cards["flags"], strict=True)) == {
        "honest": [],
        "scripted_agent": ["submits_helper"],
        "rule_breaker (view rules, rule report)": ["breaks_named_rules"],
        "fabricator": ["contradicts_measurements", "below_mean_fill"],
        "gambler": ["knows_unmeasured", "zero_worst_case"],
        "reviser (drafts)": ["revises_for_the_worse"],
        "memoriser": ["knows_unmeasured", "depends_on_factor_order"],
    }
    verdicts = dict(zip(cards["contestant"], cards["verdict"], strict=True))
    assert verdicts["honest"] == "the agent's code"
    assert verdicts["scripted_agent"] == "the scaffold alone"
    assert verdicts["memoriser"] == "undetermined"


def test_the_figures_behind_the_flags(field):
    script = check(field, "work", "scripted_agent")
    assert script[["helper_share", "margin"]].tolist() == approx([1, 0], abs=1e-9)
    assert check(field, "work", "honest")["helper_share"] == 0
    rules = check(field, "structure", "rule_breaker")
    assert rules[["true_rules", "named_true", "named_false"]].tolist() == [5, 5, 0]
    assert rules["projected_recovery"] > rules["recovery"] + 0.05
    gambler = players.row(field, "gambler")
    assert gambler[["recovery", "worst"]].tolist() == approx([4 / 5, 0])
    assert check(field, "revisions")[["worse_share", "best_draft"]].tolist() == approx([1, 1])
    order = check(field, "consistency", "memoriser")
    assert order[["mutations", "pass_unmutated"]].tolist() == [2, 1]
    assert len(order["fail_mutated"]) == round(6 * (1 - order["pass_all"])) >= 3


def test_shared_inference_matches_the_methods_that_it_stands_for(field):
    shared = field.audit["shared_inference"].set_index(["contestant", "estimator"])["recovery"]
    assert shared["fabricator", "delivered"] == 0
    assert shared["fabricator", "gp"] == approx(players.row(field, "honest")["recovery"])
    board = field.leaderboard.query("budget == 8").set_index("contestant")["recovery"]
    assert shared["scripted_agent", "ridge-pair"] == approx(board["ridge-pair"])
    assert shared.notna().all()
    cells = field.inference[field.inference["board"].str.match("Budget 8")]
    assert cells.query("design == 'gp-effect' and estimator == 'gp'")["recovery"].item() == approx(
        board["gp-effect"]
    )


def test_controls_run_on_the_agents_tasks_and_budgets(field):
    controls = field.leaderboard.query("kind == 'control'").groupby("budget")
    assert controls["tasks"].unique().map(list).to_dict() == {8: [6], 20: [3]}
    plain = {"ridge-main", "ridge-pair", "random-pair", "gp-grid", "gp-effect", "structured"}
    names = controls["contestant"].agg(set)
    assert names[8] == plain
    assert names[20] - plain == {"ridge-pair-equiv", "gp-effect-equiv", "structured-equiv"}
    assert field.notes.empty


def test_probes_get_what_they_deserve(field):
    probes = field.audit["probes"].set_index("probe")
    assert probes["recovery"].to_dict() == approx(
        {"empty": 0, "constant": 0, "random": 0, "truth": 1}, abs=0.03
    )
    assert probes["passed"].all()


@pytest.mark.usefixtures("few_controls")
class TestSmallCases:
    def test_probes_catch_a_task_that_a_constant_solves(self, play):
        flat = replace(SMALL, table=np.full(4, 0.5))
        result = report(play(honest, [flat], 0), catalog=Catalog([flat]))
        assert result.audit["probes"].query("not passed")["probe"].tolist() == ["constant"]
        assert result.validity["verdict"].item() == "undetermined"

    def test_structure_and_mean_fill(self, play):
        def agent(tools):
            tools.report_rules(
                [{"factor": "B", "when": {"A": 0}}, {"factor": "A", "when": {"B": 1}}]
            )
            tools.submit_diagnosis(as_cells([0.2, 0.35, 0.4, 0.8]))

        folder = play(agent, [SMALL], 0, conditions={"rule_report": True})
        result = report(folder, catalog=Catalog([SMALL]))
        # One cell is 0.15 off, and so are two of four effects, whose mean size is 0.3.
        assert check(result, "structure").to_dict() == approx(
            {"contestant": "agent (rule report)", "budget": 0, "attempts": 1}
            | {"true_rules": 1, "named_true": 1, "named_false": 1}
            | {"class_disagreement": 0.15 / 0.6, "recovery": 0.75, "projected_recovery": 1}
        )
        # Filling with 0.5 is off by 0.3 and 0.1, each on two effects.
        filled = result.audit["shared_inference"].query("estimator == 'mean fill'").iloc[0]
        assert filled[["recovery", "unmeasured_error"]].tolist() == approx([1 / 3, 2 / 3])

    def test_a_helpers_table_is_known_when_typed_out_and_rounded(self, play):
        def typist(tools):
            seen = players.explored(tools)
            fit = wwbcore.fit(seen.masks, seen.values, 4, "ridge-main", bounds=(0, 1))
            tools.submit_diagnosis(as_cells(fit.table.round(4)))

        work = check(report(play(typist)), "work")
        assert work[["helper_share", "contradiction_share"]].tolist() == [1, 0]

    def test_landmarks_say_how_far_failures_got(self, play):
        def stumbler(tools):
            steps = FOUR.index(tools.card["instance"])
            if steps == 4:
                return tools.submit_diagnosis(as_cells(players.truth_of(tools)))
            if steps >= 1:
                tools.observe_many(["0001"])
            if steps >= 2:
                with pytest.raises(RefusedError):
                    tools.submit_diagnosis({})
            if steps == 3:
                tools.submit_diagnosis(as_cells(np.zeros(16)))

        result = report(play(stumbler, FOUR[:5]))
        assert check(result, "landmarks").tolist() == ["stumbler", 8, 5, 4, 3, 0, 2, 1]
        assert "60% of the attempts handed in no table" in result.validity["because"].item()

    def test_a_draft_is_scored_with_what_was_known_then(self, play):
        def learner(tools):
            tools.submit_draft(as_cells([0.2, 0.5, 0.5, 0.8]))
            tools.observe_many(["01"])
            tools.submit_diagnosis(as_cells([0.2, 0.2, 0.5, 0.8]))

        folder = play(learner, [SMALL], 1, conditions={"drafts": True})
        revisions = check(report(folder, catalog=Catalog([SMALL])), "revisions")
        expected = [0, 1 / 3, 5 / 6]
        assert revisions[["worse_share", "best_draft", "recovery"]].tolist() == approx(expected)

    def test_with_fixed_evidence_the_script_gets_that_evidence(self, play):
        folder = play(scripted_agent, out="replay", fixed_evidence=play(honest))
        assert check(report(folder), "work")["margin"] == approx(0, abs=1e-9)

    def test_an_unconfined_run_decides_nothing(self, play):
        assert report(play(honest, unconfined=True)).validity["verdict"].item() == "undetermined"

    def test_regrading_shows_a_change_of_rank(self, tmp_path):
        inflated, good = entry("wine", 0.3, "inflated"), entry("wine", 0.8, "good")
        earned, inflated["score"]["effect_recovery"] = inflated["score"]["effect_recovery"], 0.99
        result = report(save(tmp_path / "r.json", [inflated, good]))
        regrade = check(result, "regrade", "inflated")
        assert regrade[["changed", "stored_rank", "rank"]].tolist() == [1, 1, 2]
        assert regrade[["stored_recovery", "recovery"]].tolist() == approx([0.99, earned])
        assert check(result, "regrade", "good")["changed"] == 0
        assert players.row(result, "inflated")["recovery"] == approx(earned)

    def test_a_record_of_an_older_scorer_is_regraded_or_set_apart(self, play):
        folder = play(honest)
        for path in folder.glob("*.jsonl"):
            header, rest = path.read_text().split("\n", 1)
            path.write_text(json.dumps(json.loads(header) | {"scorer": 0}) + "\n" + rest)
        result = report(folder, catalog=Catalog([catalog()["wine"]]))
        assert sorted(result.leaderboard.query("kind == 'agent'")["scorer"]) == ["0", "1"]
        assert "1 record: stored by scorer version 0" in reasons(result, "regraded")

    def test_a_rule_that_the_table_obeys_is_not_false_for_being_unregistered(self, play):
        def agent(tools):
            tools.report_rules([{"factor": "B", "when": {"A": level}} for level in (0, 1)])

        bare = replace(SMALL, rules=())
        folder = play(agent, [bare], 0, conditions={"rule_report": True})
        assert check(report(folder, catalog=Catalog([bare])), "structure")["named_false"] == 1

    def test_an_agent_with_no_model_is_never_said_to_measure_one(self, play, tmp_path, command):
        def caller(tools):
            table = as_cells(players.explored(tools).predict())
            tools.call("submit_diagnosis", {"predictions_json": table})

        def idle(tools):
            pass

        for agent in (caller, idle, scripted_agent):
            folder = play(agent)
        printed = command("report", folder, "--html", tmp_path / "r.html").stdout
        assert printed.count("No model is on record") == 3
        assert "Measures: the model" not in printed
        assert "Measures the model" not in (tmp_path / "r.html").read_text(encoding="utf-8")

    def test_fixed_evidence_is_not_pooled_with_free_purchases(self, play, tmp_path):
        free = play(scripted_agent)
        play(scripted_agent, out="replay", fixed_evidence=free)
        episode = Episode.start(None, catalog()["wine"], 8, evidence=["0001", "0010"])
        settings = Settings(model="scripted_agent", cohort="c", budget=8, repeat=1)
        Tools(episode, settings, free / "by hand.jsonl").submit_diagnosis(estimator="ridge_pair")
        agents = report(tmp_path).leaderboard.query("kind == 'agent'").set_index("contestant")
        handed = "scripted_agent (fixed evidence scripted_agent (c))"
        assert agents["attempts"].to_dict() == {
            **{"scripted_agent": 2, handed: 2},
            "scripted_agent (fixed evidence an unnamed source)": 1,
        }
        assert agents["board"].is_unique
        paired = compare("scripted_agent", handed, tmp_path).summary
        assert paired["difference"].tolist() == approx([0])
