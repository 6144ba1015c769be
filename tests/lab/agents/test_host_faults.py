"""What the host fails to do is never an agent's zero."""

import errno
from contextlib import suppress

import pytest
from tests.lab.agents.conftest import BATCH, SUBMIT
from tests.lab.agents.endpoint import says
from typer.testing import CliRunner

from wwblab.agents import ChatAgent, _completions, run_agent, scripted_agent
from wwblab.cli import app
from wwblab.episodes import Conditions, Limits, _journal, read_record


def stubborn(tools):
    for _ in range(2):
        with suppress(Exception):
            tools.observe_many(BATCH)


@pytest.mark.parametrize("lasting", [True, False])
@pytest.mark.parametrize("who", ["scripted", "stubborn", "model"])
def test_a_full_disk_stops_the_run_unscored(catalog, tmp_path, monkeypatch, endpoint, who, lasting):
    endpoint.script[:] = [says(SUBMIT)]
    agents = {"scripted": scripted_agent, "stubborn": stubborn}
    agent, tasks = agents.get(who) or ChatAgent("m", endpoint.url), catalog.select(["wine", "co2"])
    append, failures = _journal.append_json_line, []

    def append_to_full_disk(path, line, **options):
        if line["kind"] == "tool" or (lasting and failures):
            failures.append(line)
            raise OSError(errno.ENOSPC, "No space left on device")
        append(path, line, **options)

    with monkeypatch.context() as patch:
        patch.setattr(_journal, "append_json_line", append_to_full_disk)
        with pytest.raises(OSError, match=r"not scored.*No space left") as raised:
            run_agent(agent, tmp_path, tasks)
    assert raised.value.errno == errno.ENOSPC
    [record] = map(read_record, tmp_path.glob("*.jsonl"))
    assert (record.end.ending, record.end.fault, record.scored) == ("interrupted", "host", False)
    assert all(record.finished for record in run_agent(agent, tmp_path, tasks))


def test_a_bug_in_the_runner_is_not_the_models(play, monkeypatch):
    monkeypatch.setattr(_completions, "read", None)
    record = play(says(SUBMIT))
    assert (record.end.ending, record.end.fault) == ("interrupted", "host")


@pytest.fixture
def _no_sandbox(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.mark.usefixtures("_no_sandbox")
class TestWithNoSandbox:
    def test_a_model_that_may_calculate_is_refused(self, catalog, tmp_path, endpoint):
        out = tmp_path / "out"
        with pytest.raises(ValueError, match=r"no sandbox.*--calculations 0"):
            run_agent(ChatAgent("m", endpoint.url), out, [catalog["wine"]])
        for words in (
            f"agent run --model m --base-url {endpoint.url} --task wine --out {out}",
            f"mcp --task wine --episode {out}",
        ):
            assert "no sandbox" in str(CliRunner().invoke(app, words.split()).exception)
        assert (out.exists(), endpoint.requests) == (False, [])

    @pytest.mark.parametrize(
        "options",
        [
            {"limits": Limits(calculations=0)},
            {"conditions": Conditions(scaffold="one-shot")},
            {"unconfined": True},
        ],
    )
    def test_any_other_model_plays(self, catalog, tmp_path, endpoint, options):
        endpoint.script[:] = [says(SUBMIT)]
        [record] = run_agent(ChatAgent("m", endpoint.url), tmp_path, [catalog["wine"]], **options)
        assert record.end.ending == "submitted"

    def test_a_python_agent_plays_and_is_not_blamed_for_the_lack(self, catalog, tmp_path):
        def calculating(tools):
            tools.calculate_python("print(1)")

        assert run_agent(scripted_agent, tmp_path, [catalog["wine"]])[0].end.ending == "submitted"
        [record] = run_agent(calculating, tmp_path, [catalog["wine"]])
        assert (record.end.fault, record.scored) == ("host", False)
        assert "no sandbox" in record.end.detail
