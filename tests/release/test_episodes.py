"""After an upgrade in place, the episodes and the agents' records of each release go on."""

import hashlib
import json
from pathlib import Path

import pytest
from tests.release import work_397bd06 as work
from tests.release.frozen import FIRST, answers, contents

import wwblab
from wwblab.catalog import load_catalog
from wwblab.episodes import Episode, Tools, read_record
from wwblab.reports import report

PACKAGE = Path(wwblab.__file__).resolve().parent


@pytest.fixture
def episodes(release, stored):
    """They point into the installed package, which now holds today's files."""
    folder = stored(release / "episodes")
    for state in folder.glob("*/episode.jsonl"):
        state.write_text(state.read_text().replace("$PACKAGE", json.dumps(str(PACKAGE))[1:-1]))
    return folder


def test_every_built_in_table_keeps_its_path_and_its_bytes():
    tasks = load_catalog()
    for name, then in answers(FIRST, "built_in_tasks").items():
        assert hashlib.sha256((PACKAGE / then["file"]).read_bytes()).hexdigest() == then["sha256"]
        assert tasks[name].digest == then["digest"]


def test_an_open_episode_goes_on(release, episodes):
    episode, truth = Episode(episodes / "open"), load_catalog()["wine"].table
    assert episode.status() == answers(release, "episodes")["open"]
    status = episode.observe(["0001", "1000"])
    assert (status["credits_remaining"], status["observations"]["1000"]) == (3, truth[8])
    episode.submit({f"{mask:04b}": value for mask, value in enumerate(truth)})
    assert Episode(episodes / "open").score()["effect_recovery"] == 1


def test_a_closed_episode_keeps_its_score(release, episodes):
    episode, then = Episode(episodes / "closed"), answers(release, "episodes")
    assert episode.status() == then["closed"]
    score = episode.score()
    for name, value in then["score"].items():
        assert score[name] == pytest.approx(value), name


def test_an_open_record_goes_on(episodes):
    path = episodes / "served/attempt.jsonl"
    before = path.read_bytes()
    tools = Tools(Episode(episodes / "served"), work.MCP_SETTINGS, path)
    tools.observe_many(["0101"])
    tools.submit_diagnosis(estimator="ridge_main")
    record = read_record(path)
    assert path.read_bytes().startswith(before)
    assert (record.finished, record.credits_spent, record.output_tokens) == (True, 3, 30)


@pytest.mark.parametrize(
    "pattern", ["records/wine*", "records/co2*", "episodes/served/attempt.jsonl"]
)
def test_a_record_opens_whole(release, pattern):
    def holds(now, then):
        if isinstance(then, dict):
            return all(holds(now[key], value) for key, value in then.items())
        return now == then

    [path] = release.glob(pattern)
    record = read_record(path)
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    del lines[0]["version"]
    parts = [record.header, *record.events]
    if lines[-1].get("kind") == "end" and parts[-1] is not record.end:
        parts.append(record.end)
    for part, line in zip(parts, lines, strict=True):
        assert holds(part.model_dump(mode="json"), line)


def test_a_run_repeats_only_the_attempt_that_was_cut_short(release, stored):
    folder, (finished, cut) = stored(release / "records"), answers(release, "records")
    before = contents(folder)
    kept, repeated = work.run_attempts(work.agent, folder)
    assert (kept.path.name, kept.recovery) == (finished["file"], finished["recovery"])
    assert repeated.path.name == cut["file"].replace(".jsonl", "-retry1.jsonl")
    assert repeated.finished
    assert contents(folder) == before | {repeated.path.name: repeated.path.read_bytes()}


def test_a_report_grades_a_record_as_the_release_did(release):
    attempts = report(release / "records", tasks=["wine"]).attempts
    assert attempts["recovery"].tolist() == pytest.approx(
        [answers(release, "records")[0]["recovery"]]
    )
