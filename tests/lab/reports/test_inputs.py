"""The release's format, and input that is damaged."""

import json
import os
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from tests.lab.reports.players import catalog, entry, honest, reasons, row, save, tasks

from wwblab.catalog import load_catalog
from wwblab.episodes import Episode
from wwblab.reports import report
from wwblab.reports.inputs import load
from wwblab.reports.inputs.attempts import grade
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.inputs.release import read_release
from wwblab.sweeps import run_sweep

pytestmark = pytest.mark.usefixtures("few_controls")


def read(path, entries):
    notes = Notes()
    return list(read_release(save(path, entries), catalog(), notes)), notes


def test_the_masks_length_tells_a_six_factor_task(tmp_path):
    six = entry("wine__d6", 0.5) | {"instance": "wine"}
    beats = entry("mitdb_100__d6", None) | {"instance": "mitdb_100"}
    silent = six | {"artifact_valid": False, "observations": None, "score": None, "budget": 20}
    attempts, _ = read(tmp_path / "r.json", [six, entry("wine", 0.5), beats, silent])
    assert [a.task for a in attempts] == ["wine__d6", "wine", "mitdb_100__d6", "wine__d6"]
    assert attempts[0].source == attempts[1].source


def test_anchors_need_not_be_listed_nor_masks_ordered(tmp_path):
    listed = entry("wine", 0.5, bought=[3])
    bare = json.loads(json.dumps(listed)) | {"observations": listed["observations"][2:]}
    bare["score"]["prediction_table"] = dict(reversed(bare["score"]["prediction_table"].items()))
    attempts, notes = read(tmp_path / "r.json", [listed, bare])
    grade(attempts, catalog(), notes)
    assert [a.recovery for a in attempts] == approx([listed["score"]["effect_recovery"]] * 2)
    assert [a.credits for a in attempts] == [1, 1]


def test_the_releases_arguana_keeps_its_stored_score(shared, tmp_path):
    published = load_catalog(shared / "published")
    arguana, wine = entry(published["arguana"], 0.5), entry(published["wine"], 0.8)
    earned, arguana["score"]["effect_recovery"] = arguana["score"]["effect_recovery"], 0.123
    path, on_wine = save(tmp_path / "r.json", [arguana, wine]), wine["score"]["effect_recovery"]
    result = report(path)
    assert row(result, "m")["recovery"] == approx((0.123 + on_wine) / 2)
    assert row(result, "m")["shared_recovery"] == approx(on_wine)
    assert row(result, "ridge-pair")["tasks"] == 1
    assert reasons(result, "stored score").startswith(f"arguana ({path}, entry 1): it measured")
    assert "(arguana)" in reasons(result, "mixed")
    assert result.audit["regrade"][["regraded", "not_regraded"]].to_numpy().tolist() == [[1, 1]]
    assert row(report(path, catalog=published), "m")["recovery"] == approx((earned + on_wine) / 2)


def test_one_repeat_that_disagrees_stays_in_the_mean(tmp_path):
    other = replace(catalog()["wine"], table=catalog()["wine"].table / 2)
    entries = [entry("wine", 1), entry(other, 0.5, repeat=1)]
    result = report(save(tmp_path / "r.json", entries))
    assert row(result, "m")["recovery"] == approx((1 + entries[1]["score"]["effect_recovery"]) / 2)
    assert "entry 2" in reasons(result, "stored score")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"budget": -1}, "budget"),
        ({"model": None}, "model"),
        ({"score": {}}, "has no score"),
        ({"score": {"effect_recovery": 7.0}}, "effect_recovery"),
        ({"score": {"effect_recovery": float("nan")}}, "effect_recovery"),
        ({"score": {"prediction_table": {"0000": 0.5}}}, "1 of 16 masks"),
        ({"score": {"prediction_table": {"0000": True}}}, "valid number"),
        ({"observations": [{"mask": "000", "utility": 0.5}]}, "differ in length"),
        ({"observations": [{"mask": 1000, "utility": 0.5}]}, "mask"),
        ({"observations": [{"mask": "0001", "utility": u} for u in (0, 1)]}, "two different"),
    ],
)
def test_a_damaged_entry_is_named_and_the_rest_load(tmp_path, change, cause):
    attempts, notes = read(tmp_path / "r.json", [entry("wine", 0.5) | change, entry("co2", 0.5)])
    [(kind, subject, reason)] = notes.frame().to_numpy()
    assert [a.task for a in attempts] == ["co2"]
    assert (kind, subject) == ("damaged", f"{tmp_path / 'r.json'}, entry 1")
    assert cause in reason


@settings(max_examples=100)
@given(
    st.sampled_from(list(entry("wine", 0.5))),
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text("01a", max_size=7),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.dictionaries(st.sampled_from(["mask", "utility", "prediction_table", "01"]), inner)
        ),
        max_leaves=6,
    ),
)
def test_any_value_in_any_field_is_read_or_named(tmp_path, key, value):
    attempts, notes = read(tmp_path / "r.json", [entry("wine", 0.5) | {key: value}])
    assert len(attempts) + len(notes.frame()) == 1
    grade(attempts, catalog(), notes)
    assert all(0 <= attempt.recovery <= 1 for attempt in attempts)


def test_damaged_files_are_named_and_the_rest_load(tmp_path, play, command):
    runs = play(honest)
    record = next(runs.glob("*.jsonl")).read_text()
    broken = {
        "cut.json": json.dumps([entry("wine", 0.5)])[:200],
        "deep.json": "[" * 9999,
        "empty.jsonl": "",
        "large.json": "",
        "garbled.jsonl": record.replace("\n", "\n{{\n", 1),
        "inflated.jsonl": record.replace('"recovery": 0.', '"recovery": 5.'),
        "surrogate.jsonl": record.replace('"cohort": "c"', '"cohort": "\\ud800"'),
        "huge.jsonl": record.replace('"repeat": 0', f'"repeat": {10**30}'),
        "newer.jsonl": record.replace('"version": ', '"version": 9', 1),
    }
    for name, text in broken.items():
        (runs / name).write_text(text)
    os.truncate(runs / "large.json", 256 * 2**20 + 1)
    for name in ("bad shard", "bad manifest", "no manifest", "unfinished"):
        run_sweep(tasks(["wine", "co2", "wine__d6"]), ["gp-grid"], [8], out=tmp_path / name)
    shard = sorted((tmp_path / "bad shard").glob("*.parquet"))[-1]
    shard.write_bytes(shard.read_bytes()[:-50])
    (tmp_path / "bad manifest" / "_manifest.json").write_text("{}")
    (tmp_path / "no manifest" / "_manifest.json").unlink()
    (tmp_path / "unfinished" / shard.name).unlink()
    (tmp_path / "other.json").write_text('{"a": 1}')
    (tmp_path / "loop").symlink_to(tmp_path)

    done = command("report", tmp_path, "--json")
    document = json.loads(done.stdout)
    named = {note["subject"] for note in document["notes"] if note["kind"] == "damaged"}
    paths = [
        *(runs / n for n in broken),
        shard,
        tmp_path / "bad manifest",
        tmp_path / "no manifest",
    ]
    assert named == set(map(str, paths))
    assert all(name in done.stderr for name in named)
    assert "the limit is 268,435,456" in done.stderr
    assert "it lacks 1 shard" in done.stderr
    assert "other.json: it is not a list of recorded" in done.stderr
    attempts = {row["contestant"]: row["attempts"] for row in document["leaderboard"]}
    assert attempts == {"honest": 2, "gp-grid": 2, "ridge-pair": 2}


def test_an_episodes_state_beside_its_record_is_no_damage(play):
    runs = play(honest)
    Episode.start(runs, catalog()["wine"], 8)
    assert report(runs).notes.empty


def test_a_file_name_need_not_be_unicode(tmp_path):
    save(tmp_path / "r\udcff.json", [entry("wine", 0.5), {"model": "m"}])
    assert "r?.json, entry 2" in reasons(report(tmp_path), "damaged")


def test_with_nothing_to_report_the_error_says_why(tmp_path, wwb):
    with pytest.raises(ValueError, match="does not exist"):
        report(tmp_path / "typo")
    with pytest.raises(ValueError, match="holds no sweep"):
        report(tmp_path)
    (tmp_path / "r.json").write_bytes(b"\xff\xfe")
    done = wwb("report", tmp_path)
    assert done.returncode == 1
    assert "r.json: is not UTF-8" in done.stderr


def test_too_many_rows_are_refused_before_any_is_read(tmp_path, monkeypatch):
    run_sweep(tasks(["wine"]), ["random-pair"], [8], seeds=11, out=tmp_path)
    monkeypatch.setattr(load, "MAX_ROWS", 10)
    monkeypatch.delattr(load.SweepFolder, "read")
    with pytest.raises(ValueError, match="11 rows; one report takes 10"):
        report(tmp_path)
