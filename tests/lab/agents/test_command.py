"""Any program as the agent."""

import json
import os
import sys
import venv
from pathlib import Path

import pytest
from tests.lab.agents.conftest import BUY, TABLE

import wwbcore
import wwblab
from wwblab.agents import CommandAgent, _command, run_agent
from wwblab.catalog import export, load_catalog
from wwblab.episodes import Conditions, Limits, read_record

SCRIPT = f"""
grep -q '8 credits' && grep -q wwb-tool TASK.md && grep -q factor_order task.json || exit 9
wwb-tool observe_many '{{"masks": ["2"]}}' && exit 8
wwb-tool observe_many '{json.dumps(BUY[1])}'
echo '{json.dumps({"predictions": TABLE})}' > table.json
wwb-tool submit_diagnosis - < table.json
"""
CLIENT = f"""
import asyncio, json
from mcp import Client, StdioServerParameters

async def main():
    server = json.load(open("mcp.json"))["mcpServers"]["wwb"]
    async with Client(StdioServerParameters(**server)) as c:
        print([tool.name for tool in (await c.list_tools()).tools])
        await c.call_tool(*{BUY})
        await c.call_tool("submit_diagnosis", {{"predictions": {TABLE}}})

asyncio.run(main())
"""


@pytest.fixture
def play(catalog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, task=catalog["wine"], share=(), **options):
        [record] = run_agent(CommandAgent(command, share=share), "records", [task], **options)
        assert read_record(record.path) == record
        return record

    return run


def output(record):
    return record.events[-2].content


def test_a_shell_script_leaves_an_ordinary_record(wwb, tmp_path, direct_recovery):
    (tmp_path / "agent.sh").write_text(SCRIPT)
    done = wwb("agent", "run", "--command", "sh agent.sh", "--task", "wine", "--json", cwd=tmp_path)
    record = read_record(tmp_path / json.loads(done.stdout)["attempts"][0]["record"])
    assert (record.recovery, record.settings.model) == (direct_recovery, "agent.sh")
    assert (record.header.driver, [call.ok for call in record.calls()]) == ("command", [0, 1, 1])
    assert "bad mask '2'" in output(record)
    assert not (tmp_path / "table.json").exists()


def test_a_real_mcp_client_plays(play, tmp_path, direct_recovery):
    (tmp_path / "client.py").write_text(CLIENT)
    packages = [entry for entry in sys.path if entry.endswith("-packages")]
    record = play(f"{sys.executable} {tmp_path}/client.py", share=[sys.prefix, *packages])
    assert record.recovery == direct_recovery, record.end.detail
    assert "'view_task', 'view_evidence'" in output(record)


@pytest.mark.parametrize("confined", [True, False])
def test_no_truth_is_in_reach_even_in_a_shared_folder(
    play, catalog, tmp_path, confined, monkeypatch
):
    export([catalog["wine"]], tmp_path / "catalog")
    task, package = load_catalog(tmp_path / "catalog")["wine"], Path(wwblab.__file__).parent
    (tmp_path / "notes.txt").write_text("mine")
    truths = [task.file, catalog["wine"].file, package / "episodes" / "_host.py"]
    truths += [wwbcore.__file__.replace("__init__", "sklearn"), play("true").path.resolve()]
    truths.append(Path(pytest.importorskip("sklearn").__path__[0], "datasets/data/wine_data.csv"))
    tests = [
        f"test -s {path} && echo {n}" for n, path in enumerate([*truths, tmp_path / "notes.txt"])
    ]
    share = [tmp_path, package.parent, Path(wwbcore.__file__).parents[1], truths[-1].parents[3]]
    monkeypatch.setenv("PATH", os.defpath)  # As when the environment was never activated.
    record = play("; ".join(tests), task, share, unconfined=not confined)
    assert output(record).split() == (["6"] if confined else [*"0123456"])


def test_the_folder_of_records_cannot_be_shared(play, tmp_path):
    play("true")
    record = play(f"cat {tmp_path}/records/*.jsonl", share=["records"])
    assert (record.end.fault, len(record.events)) == ("setting", 1)
    assert "choose another --out" in record.end.detail


@pytest.mark.parametrize("allowed", [True, False])
def test_wwblab_never_imports_and_wwbcore_only_if_allowed(play, monkeypatch, allowed):
    sources = [str(Path(package.__file__).parents[1]) for package in (wwblab, wwbcore)]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([*sources, *sys.path]))
    command = (
        f'for p in wwblab wwbcore numpy; do {sys.executable} -c "import $p" 2>&- && echo $p; done'
    )
    share = [*sources, sys.prefix, *(entry for entry in sys.path if entry.endswith("-packages"))]
    record = play(command, share=share, conditions=Conditions(allow_wwbcore=allowed))
    assert output(record).split() == ["wwbcore", "numpy"][not allowed :]


def test_each_attempt_has_a_fresh_folder_and_none_of_the_users_files(catalog, tmp_path):
    (tmp_path / "private").mkdir()
    agent = CommandAgent(f"ls; ls {tmp_path} 2>&-; touch note ~/note")
    for record in run_agent(agent, tmp_path / "records", [catalog["wine"]], repeats=2, jobs=2):
        assert sorted(output(record).split()) == ["TASK.md", "mcp.json", "task.json"]
    assert not (Path.home() / "note").exists()


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("true", ("gave_up", "model", 0)),
        ("no-such-program", ("interrupted", "setting", None)),
        ("wwb-tool view_evidence; exit 3", ("agent_error", "model", 0)),
        ("wwb-tool view_evidence; exit 75", ("provider_error", "provider", None)),
        ("sleep 600 & yes", ("time", "model", 0)),
    ],
)
def test_how_a_command_ends(play, command, outcome):
    record = play(command, limits=Limits(seconds=0.3 if "yes" in command else 60, output_bytes=999))
    assert (record.end.ending, record.end.fault, record.recovery) == outcome
    assert len(output(record)) <= 999


@pytest.mark.parametrize("unconfined", [True, False])
def test_a_program_that_lingers_after_its_submission_is_ended(play, monkeypatch, unconfined):
    monkeypatch.setattr(_command, "GRACE_SECONDS", 0.1)
    command = """wwb-tool submit_diagnosis '{"estimator": "ridge_main"}'; sleep 600"""
    assert play(command, unconfined=unconfined).end.ending == "submitted"


def test_a_script_above_the_folder_runs_in_the_environment_that_is_named(
    play, tmp_path, monkeypatch
):
    (tmp_path / "sub").mkdir()
    monkeypatch.chdir(tmp_path / "sub")
    venv.create("env", symlinks=True)
    (next(Path("env").glob("lib/*/site-packages")) / "mine.py").write_text("print('imported')")
    (tmp_path / "agent.py").write_text("import mine")
    for python in (Path("env/bin/python"), Path("env/bin/python").absolute()):
        record = play(f"{python} ../agent.py")
        assert (output(record), record.settings.model) == ("imported\n", "agent.py")


def test_programs_in_the_home_run_and_the_data_beside_them_stay_hidden(play, tmp_path, monkeypatch):
    local = tmp_path / "home" / ".local"
    for name in ("bin", "share/tool", "share/keyrings"):
        (local / name).mkdir(parents=True)
    (program := local / "share/tool/run").write_text("#!/bin/sh\nls ~/.local/share")
    program.chmod(0o755)
    (local / "bin/my-tool").symlink_to(program)
    monkeypatch.setenv("HOME", str(local.parent))
    monkeypatch.setenv("PATH", str(local / "bin"), prepend=os.pathsep)
    assert output(play("my-tool")) == "tool\n"


def test_an_edited_script_gets_no_old_records(play, tmp_path):
    (tmp_path / "agent.sh").write_text("echo one")
    first = play("sh agent.sh")
    assert play("sh agent.sh") == first
    (tmp_path / "agent.sh").write_text("echo two")
    assert output(play("sh agent.sh")) == "two\n"


def test_an_edit_beside_a_shared_script_gets_no_old_records(play, tmp_path):
    (tmp_path / "agent.sh").write_text(f". {tmp_path}/part.sh")
    for word in ("one", "two"):
        (tmp_path / "part.sh").write_text(f"echo {word}")
        record = play(f"sh {tmp_path}/agent.sh", share=[tmp_path])
        assert output(record) == f"{word}\n"
    assert play(f"sh {tmp_path}/agent.sh", share=[tmp_path]) == record


def test_the_program_has_its_keys_and_the_record_does_not(play, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "zq1")
    record = play("echo $SOME_API_KEY; MY_TOKEN=zq2 printenv MY_TOKEN; echo --api-key zq3")
    assert output(record) == "[key]\n[key]\n--api-key [key]\n"
    assert "zq" not in record.path.read_text()


def test_with_no_sandbox_a_command_is_refused(play, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ValueError, match=r"a command has no sandbox.*Or pass --unconfined"):
        play("true", limits=Limits(calculations=0))
