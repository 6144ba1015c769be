import asyncio
import json
import os
import sys
import time

import pytest
from mcp import Client, MCPError, StdioServerParameters, types
from tests.lab.agents.conftest import BUY, TABLE

from wwblab.agents._mcp import Session, open_episode
from wwblab.episodes import Conditions, Episode, Limits, Settings, Tools, read_record


def test_the_real_client_finishes_an_episode_across_a_restart(tmp_path, direct_recovery):
    words = ["-m", "wwblab.cli", "mcp", "--episode", str(tmp_path), "--task", "wine"]
    server = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))

    async def converse():
        async with Client(server) as client:
            await client.list_tools()
        assert not read_record(tmp_path / "record.jsonl").scored
        async with Client(server) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            assert names[:3] == ["view_task", "view_evidence", "observe_many"]
            assert "8 credits" in (await client.call_tool("view_task")).content[0].text
            assert not (await client.call_tool(*BUY)).is_error
            refused = await client.call_tool("observe_many", {"masks": ["2"]})
            assert refused.is_error
            assert "bad mask '2'" in refused.content[0].text
            with pytest.raises(MCPError, match="no tool 'look'") as raised:
                await client.call_tool("look")
            assert raised.value.code == -32602
        left = read_record(tmp_path / "record.jsonl")
        assert (left.end.ending, left.scored, left.calls()[-1].name) == ("gave_up", True, "look")
        async with Client(server) as client:
            counted = await client.call_tool(
                "calculate_python", {"code": "print(len(observations))"}
            )
            assert json.loads(counted.content[0].text)["stdout"] == "7\n"
            await client.call_tool("submit_diagnosis", {"predictions_json": json.dumps(TABLE)})

    asyncio.run(converse())
    record = read_record(tmp_path / "record.jsonl")
    assert (record.end.ending, record.credits_spent) == ("submitted", 5)
    assert record.recovery == Episode(tmp_path).score()["effect_recovery"] == direct_recovery


def test_the_clock_starts_at_the_first_call(tmp_path, catalog, monkeypatch):
    settings = Settings(model="m", cohort="c", budget=8, limits=Limits(seconds=60))
    session = Session(Tools(Episode.start(None, catalog["wine"], 8), settings, tmp_path / "r"))
    now = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: now() + 3600)
    call = types.CallToolRequestParams(name="view_evidence")
    assert not asyncio.run(session._call(None, call)).is_error


def test_a_restart_changes_neither_the_episode_nor_its_conditions(tmp_path, catalog):
    episode = open_episode(tmp_path, catalog["wine"], 4)
    assert open_episode(tmp_path, None, None).budget == 4
    for task, budget in [(catalog["co2"], None), (catalog["wine"], 8)]:
        with pytest.raises(ValueError, match="holds an episode of wine with budget 4"):
            open_episode(tmp_path, task, budget)

    def restart(**conditions):
        settings = Settings(model="m", cohort="c", budget=4, conditions=Conditions(**conditions))
        return Tools(episode, settings, tmp_path / "record.jsonl")

    assert restart(faults=1).observe_many(["0001"])["failed"] == ["0001"]
    with (tmp_path / "record.jsonl").open("a") as record:
        record.write('{"kind": "to')
    assert "failed" not in restart(faults=1).observe_many(["0001"])
    assert read_record(tmp_path / "record.jsonl").credits_spent == 1
    with pytest.raises(ValueError, match="other settings"):
        restart(faults=0)
