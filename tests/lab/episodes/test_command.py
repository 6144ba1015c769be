import json
import subprocess
import sys

import pytest
from tests.lab.episodes.conftest import as_predictions
from typer.testing import CliRunner

from wwblab.cli import app


@pytest.fixture
def act(tmp_path):
    def run(action, *arguments):
        words = ["episode", action, "--episode", tmp_path / "episode", *arguments]
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        return json.loads(result.stdout)

    return run


def test_the_releases_commands(act, toy, tmp_path):
    assert act("start", "--reference", toy.file, "--budget", 3)["credits_remaining"] == 3
    bought = act("observe", "--masks", "0001", "0010", "0001")
    assert list(bought["observations"]) == ["0000", "1111", "0001", "0010"]
    assert act("status") == bought
    text = json.dumps(as_predictions(toy.table), indent=1).replace("\n", "\r\n")
    (tmp_path / "p.json").write_text(text, encoding="utf-8-sig")
    assert act("submit", "--prediction", tmp_path / "p.json") == bought | {"closed": True}
    assert act("score")["strict_effect_reconstruction"] is True


def test_start_by_name(act, catalog):
    status = act("start", "--task", "wine__d6")
    assert status["observations"]["111111"] == catalog["wine__d6"].table[63]
    assert status["credits_remaining"] == 8


def test_repeated_keys_are_refused(act, toy, tmp_path):
    act("start", "--reference", toy.file)
    (tmp_path / "p.json").write_text('{"0001": 0.1, ' + json.dumps(as_predictions(toy.table))[1:])
    with pytest.raises(ValueError, match="'0001' is repeated"):
        act("submit", "--prediction", tmp_path / "p.json")
    assert not act("status")["closed"]


def test_a_prediction_past_the_limit_is_refused(act, toy, tmp_path):
    act("start", "--reference", toy.file)
    with (tmp_path / "p.json").open("wb") as file:
        file.truncate(64 * 2**20 + 1)
    with pytest.raises(ValueError, match="the limit is 67,108,864"):
        act("submit", "--prediction", tmp_path / "p.json")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["status"], "holds no episode"),
        (["start"], "--reference FILE or --task NAME"),
        (["start", "--task", "wines"], "unknown task"),
        (["observe"], "needs --masks"),
        (["submit"], "needs --prediction"),
        (["status", "0001"], "takes no masks"),
        (["buy"], "unknown action"),
    ],
)
def test_misuse_is_named_and_leaves_no_folder(act, tmp_path, words, cause):
    with pytest.raises(ValueError, match=cause):
        act(*words)
    assert not (tmp_path / "episode").exists()


def test_a_refusal_exits_non_zero_with_its_cause(wwb, act, toy, tmp_path):
    act("start", "--reference", toy.file, "--budget", 1)
    done = wwb("episode", "observe", "--episode", tmp_path / "episode", "--masks", "0001", "0010")
    assert (done.returncode, done.stdout) == (1, "")
    assert "over budget" in done.stderr


def test_status_loads_no_scientific_library(act, toy, tmp_path):
    act("start", "--reference", toy.file)
    command = [sys.executable, "-X", "importtime", "-m", "wwblab.cli", "episode", "status"]
    done = subprocess.run([*command, "--episode", tmp_path / "episode"], capture_output=True)
    assert done.returncode == 0
    assert b"pydantic" in done.stderr
    assert b" numpy" not in done.stderr
