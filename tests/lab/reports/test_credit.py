"""Who gets the credit: relayed estimators, flagged agents, one shot, and the paper's figures."""

import re

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from tests.lab.reports import players
from tests.lab.reports.players import as_cells, catalog, entry, honest, row, save
from tests.release.frozen import SECOND

import wwbcore
from wwblab.agents import CommandAgent, run_agent, scripted_agent
from wwblab.agents._blame import Stop
from wwblab.episodes import Episode, Settings, Tools
from wwblab.reports import compare, report
from wwblab.reports.audit.gain import FLASH
from wwblab.reports.ranking import controls

pytestmark = pytest.mark.usefixtures("few_controls")
BATCH = ["0001", "0010", "0100", "1000", "0111"]
RELAY = """
import wwbcore
masks, values = zip(*((row["mask"], row["utility"]) for row in observations))
table = wwbcore.fit(masks, values, 4, {!r}, rng=77).table.clip(0, 1).round(3)
submit_diagnosis({{format(mask, "04b"): value for mask, value in enumerate(table)}})
"""
OWN = """
known = {row["mask"]: row["utility"] for row in observations}
near = lambda m: min(known, key=lambda k: sum(a != b for a, b in zip(k, m)))
submit_diagnosis({format(m, "04b"): known[near(format(m, "04b"))] for m in range(16)})
"""


def model_that_runs(code):
    def model(tools):
        tools.journal.request(model="m", output_tokens=1)
        tools.call("observe_many", {"masks": BATCH})
        assert tools.call("calculate_python", {"code": code})["closed"]

    return model


@pytest.mark.parametrize(
    ("code", "conditions", "share"),
    [
        (RELAY.format("structured"), {"allow_wwbcore": True}, 1),
        (RELAY.format("gp"), {"allow_wwbcore": True}, 1),
        (OWN, {"allow_wwbcore": True}, 0),
        ("submit_diagnosis(**wwb_helpers.fit_estimator(observations))", {"interface": "menu"}, 1),
    ],
    ids=["structured", "gp", "own", "menu"],
)
def test_a_relayed_estimator_is_a_helper(play, code, conditions, share):
    [card] = report(play(model_that_runs(code), conditions=conditions)).validity.itertuples()
    assert card.helper_share == share
    assert card.verdict == ("the model with its scaffold" if share else "the model")


def test_a_flagged_agent_is_marked_and_makes_no_headline(play, tmp_path, command):
    for agent in (players.memoriser, honest):
        result = report(play(agent, players.FOUR[:3]))
    assert row(result, "memoriser")[["rank", "knows_unmeasured"]].tolist() == [1, True]
    assert result.leaderboard["knows_unmeasured"].sum() == 1
    result.write_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "memoriser (!)" in page
    assert "honest: recovery of the best agent" in page
    assert not re.search("memoriser(:| leads)", page)


@pytest.mark.parametrize(
    ("model", "verdict"), [(None, "the agent's code"), ("m", "the model with its scaffold")]
)
def test_a_command_measures_a_model_only_if_it_names_one(tmp_path, model, verdict):
    table = str(as_cells(np.linspace(0, 1, 16))).replace("'", '"')
    line = f"""wwb-tool submit_diagnosis '{{"predictions": {table}}}'"""
    run_agent(CommandAgent(line, model=model), tmp_path, players.tasks(["wine", "co2"]))
    result = report(tmp_path)
    assert result.validity["verdict"].item() == verdict
    assert result.leaderboard["tokens"].isna().all()


@pytest.mark.parametrize(("name", "has_model"), [("mcp-client", False), ("m", True)])
def test_an_mcp_client_has_a_model_only_if_it_names_one(tmp_path, name, has_model):
    settings = Settings(model=name, cohort="c", budget=8)
    episode = Episode.start(None, catalog()["wine"], 8)
    scripted_agent(Tools(episode, settings, tmp_path / "record.jsonl", driver="mcp"))
    assert report(tmp_path).validity["has_model"].item() == has_model


def test_one_shot_agents_meet_one_shot_controls(play, monkeypatch):
    monkeypatch.setattr(controls, "CONTROLS", ("gp-effect",))
    play(scripted_agent, ["co2__d6"], 20)
    folder = play(scripted_agent, ["co2__d6"], 20, conditions={"scaffold": "one-shot"})
    truth, explorer = catalog()["co2__d6"].table, wwbcore.Explorer(6, "gp-effect", bounds=(0, 1))
    for batch in (lambda: [0, 63], lambda: explorer.propose(20)):
        for mask in batch():
            explorer.observe(mask, truth[mask])
    at_once = float(wwbcore.score(truth, explorer.predict(), explorer.masks).recovery)
    result = report(folder)
    scores = result.leaderboard.query("contestant == 'gp-effect'").set_index("board")["recovery"]
    [title] = [title for title in scores.index if "one shot" in title]
    assert scores[title] == approx(at_once) != scores.drop(title).item()
    delivered = result.inference.query("board == @title and design == 'gp-effect' and not played")
    assert delivered["recovery"].item() == approx(at_once)
    one_shot = "scripted_agent (scaffold one-shot)"
    assert compare(one_shot, "gp-effect", folder).summary["recovery_b"].item() == approx(at_once)
    assert compare(one_shot, "scripted_agent", folder).summary["difference"].item() == approx(0)


def test_a_control_that_the_release_recorded_has_no_model(tmp_path):
    entries = [entry("wine", 0.5, model) for model in ("gp-effect-equiv", "m")]
    assert report(save(tmp_path / "r.json", entries)).validity["has_model"].tolist() == [0, 1]


def test_the_gain_counts_sources_equally_and_a_missing_table_as_0(tmp_path):
    played = [("wine", 0.9), ("wine", None), ("co2", 0.6), ("nile", 0.3)]
    entries = [entry(*one, budget=2, repeat=n, bought=[1, 6]) for n, one in enumerate(played)]
    result = report(save(tmp_path / "results.json", entries))
    first, _, *others = (one["score"]["effect_recovery"] for one in entries)

    def gp(name, masks=(0, 15, 1, 6)):
        truth = catalog()[name].table
        table = wwbcore.fit(masks, truth[[*masks]], 4, "gp", bounds=(0, 1)).table
        return float(wwbcore.score(truth, table, masks).recovery)

    gains = np.array([first / 2, *others]) - [*map(gp, ["wine", "co2", "nile"])]
    [found] = result.audit["gain"].itertuples()
    assert (found.attempts, found.delivered) == (4, 3)
    assert found.recovery == approx(np.mean([first / 2, *others]))
    assert found.delivered_recovery == approx(np.mean([first, *others]))
    assert found.gain == approx(gains.mean()) == found.recovery - found.gp_recovery
    assert [found.gain_low, found.gain_high] == approx([gains.min(), gains.max()])
    assert result.audit["paper"].empty


def test_the_papers_rows_cover_the_tasks_that_match(play):
    rows = report(play(scripted_agent, ["wine", "co2", "arguana", "yacht"])).audit["paper"]
    assert rows[["reference", "tasks"]].to_numpy().tolist() == [[False, 2], [True, 2]]
    assert rows["recovery"][1] == approx((0.895 + 0.499) / 2)
    assert np.isnan(rows["gp_recovery"][1])


def test_on_the_releases_tables_they_are_the_papers_figures(play, shared, command):
    published = shared / "published"
    folder = play(scripted_agent, players.load_catalog(published).select([*FLASH]))
    rows = report(folder, catalog=published).audit["paper"]
    assert rows["recovery"].tolist()[1:] == approx([0.816, 0.691], abs=5e-4)
    assert rows.loc[1, ["gp_recovery", "gain"]].tolist() == approx([0.669, 0.147], abs=5e-4)
    assert "DeepSeek Pro, in the paper" in command("report", folder, "--catalog", published).output


def test_an_ending_that_could_not_be_classed_is_flagged(play):
    def puzzled(tools):
        if tools.card["instance"] == "wine":
            raise Stop("provider_error", "HTTP 400: new words", "unknown")
        honest(tools)

    [card] = report(play(puzzled)).validity.itertuples()
    assert card.flags == ["unclassed_endings"]
    assert card.findings[0].startswith("1 of its tries")


def test_revisions_and_interfaces_are_named_only_where_they_differ(play):
    assert set(report(SECOND / "records").attempts["contestant"]) == {"mine (drafts, mutation 1)"}
    for options in ({"revision": "a"}, {"revision": "b", "conditions": {"interface": "json"}}):
        folder = play(scripted_agent, ["wine"], name="x", **options)
    names = {"x (revision a)", "x (revision b, interface json)"}
    assert set(report(folder).attempts["contestant"]) == names
