import asyncio
import errno
import json
import os
import re
import sys
import threading

import numpy as np
import pytest
from tests.lab.agents.conftest import SUBMIT
from tests.lab.agents.endpoint import refusal, says
from typer.testing import CliRunner

import wwbcore
from wwblab.agents import ProviderError, _plan, run_agent, scripted_agent
from wwblab.catalog import Factor, Task
from wwblab.cli import app
from wwblab.episodes import Conditions, Episode, read_record


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)

    def run(words):
        return CliRunner().invoke(app, ["agent", "run", *words.split()], catch_exceptions=False)

    return run


@pytest.mark.parametrize(
    "conditions",
    [
        {},
        {
            "helpers": False,
            "faults": 0.5,
            "rule_report": True,
            "view": "rules",
            "scaffold": "one-shot",
        },
    ],
)
def test_the_scripted_agent_scores_as_the_pair_ridge_control(catalog, tmp_path, conditions):
    task, budgets = catalog["concrete__d6"], [0, 20, 62]
    records = run_agent(
        scripted_agent, tmp_path, [task], budgets, conditions=Conditions(**conditions)
    )
    control = wwbcore.sweep([task.table], ["ridge-pair"], budgets, bounds=(0, 1))
    assert [record.recovery for record in records] == pytest.approx(control.recovery.ravel())
    assert {call.by for record in records for call in record.calls()} == {"scaffold"}


def test_only_unfinished_attempts_run_again(catalog, tmp_path, monkeypatch):
    played = []

    def moody(tools):
        played.append(name := tools.card["instance"])
        if played.count(name) == 1 and name in troubles:
            raise troubles[name]
        if name != "glass":
            scripted_agent(tools)

    troubles = {"co2": ProviderError("down"), "nile": KeyError("bug"), "yacht": KeyboardInterrupt()}
    tasks = catalog.select(["wine", "glass", "co2", "nile", "yacht"])
    with pytest.raises(KeyboardInterrupt):
        run_agent(moody, tmp_path, tasks, revision="1")
    assert {r.header.task: r.end.ending for r in map(read_record, tmp_path.glob("*.jsonl"))} == {
        "wine": "submitted",
        "glass": "gave_up",
        "co2": "provider_error",
        "nile": "agent_error",
        "yacht": "interrupted",
    }
    unscored = [r for r in map(read_record, tmp_path.glob("*.jsonl")) if r.recovery is None]
    assert {record.header.task for record in unscored} == {"co2", "yacht"}
    monkeypatch.setattr(_plan, "today", lambda: "a later day")
    records = run_agent(moody, tmp_path, tasks, revision="1")
    assert played[5:] == ["co2", "nile", "yacht"]
    assert all(record.finished for record in records)
    assert run_agent(moody, tmp_path, tasks, revision="1") == records
    assert len(played) == 8


def buyer(masks, estimator="ridge_main"):
    def agent(tools):
        tools.observe_many(masks)
        tools.submit_diagnosis(estimator=estimator)

    return agent


def test_an_agent_that_closes_over_other_values_gets_no_old_records(catalog, tmp_path, caplog):
    [first] = run_agent(buyer(["0001"]), tmp_path, [catalog["wine"]])
    assert run_agent(buyer(["0001"]), tmp_path, [catalog["wine"]]) == [first]
    assert not caplog.text
    [second] = run_agent(buyer(["0010"]), tmp_path, [catalog["wine"]])
    assert (2 in second.observations, first.path.exists()) == (True, True)
    assert f"earlier revision: '{first.settings.revision}'" in caplog.text
    same = {"revision": first.settings.revision}
    assert run_agent(buyer(["0100"]), tmp_path, [catalog["wine"]], **same) == [first]


def test_an_edited_agent_plays_again_and_a_new_comment_is_no_edit(wwb, tmp_path):
    def record(estimator, comment=""):
        code = f"{comment}\ndef play(tools):\n    tools.submit_diagnosis(estimator={estimator!r})"
        (tmp_path / "mine.py").write_text(code)
        words = ["agent", "run", "--agent", "mine:play", "--task", "wine", "--json"]
        done = wwb(*words, cwd=tmp_path, env={"PYTHONDONTWRITEBYTECODE": "1"})
        return json.loads(done.stdout)["attempts"][0]["record"]

    assert record("ridge_main") == record("ridge_main", "# Hm.\n") != record("ridge_pair")


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_exit_is_that_attempts_error(catalog, tmp_path, jobs):
    def quitter(tools):
        if tools.card["instance"] == "wine":
            sys.exit(3)
        scripted_agent(tools)

    wine, co2 = run_agent(quitter, tmp_path, catalog.select(["wine", "co2"]), jobs=jobs)
    assert (wine.end.ending, wine.recovery, co2.end.ending) == ("agent_error", 0, "submitted")
    assert "SystemExit: 3" in wine.end.detail


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_disk_with_no_locks_is_named(catalog, tmp_path, monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", flock)
    with pytest.raises(OSError, match=f"cannot lock {tmp_path}.*local disk"):
        run_agent(scripted_agent, tmp_path, [catalog["wine"]])
    with pytest.raises(OSError, match=f"cannot lock {tmp_path}.*local disk"):
        Episode.start(tmp_path, catalog["wine"], 8)


@pytest.mark.parametrize("helpers", [True, False])
def test_a_task_scaled_by_its_extremes_is_clipped_for_nobody(catalog, tmp_path, helpers):
    table = wwbcore.synthetic_tables(1, 4, "gated", rng=1)[0]
    task = Task("scaled", "f", "s", table, catalog["wine"].factors, provenance={"bounded": False})
    [record] = run_agent(scripted_agent, tmp_path, [task], conditions=Conditions(helpers=helpers))
    free, clipped = (
        wwbcore.sweep([table], ["ridge-pair"], [8], bounds=bounds).recovery.item()
        for bounds in (None, (0, 1))
    )
    assert read_record(record.path).recovery == pytest.approx(free) != clipped


def test_other_settings_are_other_attempts(catalog, tmp_path):
    changes = [{}, {"cohort": "b"}, {"conditions": Conditions(mutation=0)}, {"name": "other"}]
    for change in changes:
        run_agent(scripted_agent, tmp_path, [catalog["wine"]], **change)
    assert len({read_record(path).header.key for path in tmp_path.glob("*.jsonl")}) == 4


def test_a_cut_record_is_not_paid_for_again_and_a_damaged_one_is_kept(catalog, tmp_path, caplog):
    [first] = run_agent(scripted_agent, tmp_path, [catalog["wine"]])
    first.path.write_bytes(first.path.read_bytes()[:-9])
    assert run_agent(scripted_agent, tmp_path, [catalog["wine"]])[0].path == first.path
    first.path.write_text("spoilt\n")
    assert run_agent(scripted_agent, tmp_path, [catalog["wine"]])[0].header.retry == 1
    assert first.path.read_text() == "spoilt\n"
    assert caplog.text.count(first.path.name) == 1


def test_attempts_run_at_once(catalog, tmp_path):
    barrier = threading.Barrier(3, timeout=60)

    def sociable(tools):
        barrier.wait()
        scripted_agent(tools)

    records = run_agent(sociable, tmp_path, [catalog["wine"]], repeats=3, jobs=3)
    assert [(r.settings.repeat, r.end.ending) for r in records] == [
        (n, "submitted") for n in range(3)
    ]


def test_an_async_agent_runs_even_from_a_notebooks_loop(catalog, tmp_path):
    async def patient(tools):
        scripted_agent(tools)

    async def cell():
        return run_agent(patient, tmp_path, [catalog["wine"]])

    assert asyncio.run(cell())[0].end.ending == "submitted"


def test_an_uncaught_refusal_points_to_the_agents_line(catalog, tmp_path):
    [record] = run_agent(
        lambda tools: tools.observe_many(["2"]), tmp_path, [catalog["wine"]], name="x"
    )
    assert record.end.ending == "agent_error"
    assert re.search(r"test_run.py:\d+: RefusedError: bad mask '2'", record.end.detail)


def test_a_key_in_an_agents_exception_is_not_recorded(catalog, tmp_path, monkeypatch):
    def leaky(tools):
        raise ProviderError("401 for made-up-key-0123")

    monkeypatch.setenv("SOME_API_KEY", "made-up-key-0123")
    assert run_agent(leaky, tmp_path, [catalog["wine"]])[0].end.detail == "401 for [key]"


def test_the_same_run_cannot_start_twice(catalog, tmp_path):
    def twice(tools):
        run_agent(twice, tmp_path, [catalog["wine"]])

    assert "another run of twice" in run_agent(twice, tmp_path, [catalog["wine"]])[0].end.detail


def test_fixed_evidence_gives_anothers_purchases_and_no_credits(catalog, tmp_path):
    def greedy(tools):
        assert (tools.card["budget"], len(tools.card["free_observations"])) == (0, 7)
        assert "over budget" in tools.call("observe_many", {"masks": every_mask})["error"]
        tools.submit_diagnosis(estimator="ridge_pair")

    every_mask = [format(mask, "04b") for mask in range(16)]
    [source] = run_agent(scripted_agent, tmp_path / "a", [catalog["wine"]], [5], cohort="c")
    options = {"fixed_evidence": tmp_path / "a", "conditions": Conditions(mutation=3)}
    [record] = run_agent(greedy, tmp_path / "b", catalog, **options)
    assert (record.observations, record.recovery) == (source.observations, source.recovery)
    assert (record.settings.budget, record.credits_spent) == (5, 0)
    assert record.settings.conditions.fixed_evidence == "scripted (c)"
    with pytest.raises(ValueError, match="no finished attempt"):
        run_agent(greedy, tmp_path / "b", [catalog["co2"]], **options)


def test_the_command_needs_no_key_and_gives_the_papers_figure(command, shared):
    words = f"--agent scripted --track four --catalog {shared / 'published'}"
    document = json.loads(command(f"{words} --json").stdout)
    assert document["summary"] == [
        {
            "budget": 8,
            "attempts": 22,
            "recovery": pytest.approx(0.612, abs=5e-4),
            "endings": {"submitted": 22},
        }
    ]
    assert "0.612" in command(words).stdout


def test_every_condition_reaches_the_record(command):
    flags = (
        "--view rules --rule-report --scaffold one-shot --no-helpers --faults 0.2 --drafts "
        "--mutation 4 --seed 2 --time-limit 99 --limit memory_mb=512 --cohort may --unconfined "
        "--interface json --allow-wwbcore"
    )
    [attempt] = json.loads(command(f"--agent scripted --task wine {flags} --json").stdout)[
        "attempts"
    ]
    settings = read_record(attempt["record"]).settings
    assert settings.conditions == Conditions(
        view="rules",
        rule_report=True,
        scaffold="one-shot",
        helpers=False,
        faults=0.2,
        drafts=True,
        mutation=4,
        interface="json",
        allow_wwbcore=True,
    )
    assert (settings.limits.seconds, settings.limits.memory_mb) == (99, 512)
    assert (settings.seed, settings.cohort, settings.unconfined) == (2, "may", True)


@pytest.mark.parametrize("name", ["own_agent:play", "own_agent.py:play"])
def test_a_users_callable_may_print(command, tmp_path, name):
    code = (
        "def play(tools):\n    print('hello')\n    tools.submit_diagnosis(estimator='ridge_main')"
    )
    (tmp_path / "own_agent.py").write_text(code)
    document = json.loads(command(f"--agent {name} --task wine --json").stdout)
    assert (document["model"], document["attempts"][0]["ending"]) == (name, "submitted")


def test_the_command_fails_until_the_provider_is_back(command, endpoint):
    words = f"--model fake --base-url {endpoint.url} --task wine --repeats 2 --jobs 1 --json"
    endpoint.script[:] = says(SUBMIT), refusal(402)
    with pytest.raises(ValueError, match=r"1 of 2 attempts are unfinished.*402"):
        command(words)
    endpoint.script[:] = [says(SUBMIT)]
    assert json.loads(command(words).stdout)["summary"][0]["endings"] == {"submitted": 2}
    assert len(endpoint.requests) == 3


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--model fake", "no default host"),
        ("--agent scripted --command true", "give one of"),
        ("--agent scripted --interface menu --no-helpers", "needs helpers"),
        ("--command true --share nowhere", "cannot share"),
        ("--agent nobody", "unknown agent"),
        ("--agent no_such_module:play", "cannot import"),
        ("--agent json:__doc__", "not a callable"),
        ("--agent scripted --budget 20", "must be from 0 to 14"),
        ("--agent scripted --view all", "'blind', 'code' or 'rules'"),
        ("--agent scripted --faults 2", "faults"),
        ("--agent scripted --limit ram=1", "unknown limit"),
        ("--agent scripted --repeats 1000000000", "100,000 attempts"),
    ],
)
def test_misuse_is_refused_before_any_attempt(command, tmp_path, words, cause):
    with pytest.raises(ValueError, match=cause):
        command(words)
    assert not (tmp_path / "records").exists()


def test_bad_tasks_and_budgets_are_refused_before_any_attempt(catalog, tmp_path):
    factors = tuple(Factor(f"x{n}", "") for n in range(17))
    wide = Task("wide", "family", "source", np.zeros(2**17), factors)
    for tasks, budgets, cause in [
        (["wine"], [8], "a run needs tasks"),
        (["wine"], 8, "budgets must be a list"),
        ([catalog["wine"]], [2.5], "from 0 to 14, got 2.5"),
        ([wide], [8], "17 factors; the limit is 16"),
    ]:
        with pytest.raises(ValueError, match=cause):
            run_agent(scripted_agent, tmp_path / "records", tasks, budgets)
    assert not (tmp_path / "records").exists()


@pytest.mark.parametrize("helpers", [True, False])
def test_a_task_outside_0_and_1_scores_as_in_its_own_units(catalog, tmp_path, helpers):
    wine = catalog["wine"]
    task = Task("profit", "family", "source", 100 * wine.table - 60, wine.factors)
    [record] = run_agent(scripted_agent, tmp_path, [task], conditions=Conditions(helpers=helpers))
    control = wwbcore.sweep([task.table], ["ridge-pair"], [8])
    assert 0.3 < read_record(record.path).recovery == pytest.approx(control.recovery.item())


def test_the_helpers_do_not_clip_such_a_task_and_the_prompt_names_no_range(catalog, tmp_path):
    def calculating(tools):
        assert "[0, 1]" not in tools.prompt + json.dumps(tools.specs)
        tools.observe_many([format(mask, "04b") for mask in range(16)])
        code = (
            "import json; print(json.dumps(wwb_helpers.fit_surface(observations)['predictions']))"
        )
        tools.submit_diagnosis(tools.calculate_python(code)["stdout"])

    task = Task("profit", "family", "source", np.arange(16.0) + 5, catalog["wine"].factors)
    [record] = run_agent(calculating, tmp_path, [task], [14])
    assert record.submission.table == pytest.approx(task.table, abs=0.5)
