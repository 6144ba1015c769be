import json
from pathlib import Path

import pytest

import wwbcore
from wwblab.episodes import read_record

FIXTURE = Path(__file__).parents[2] / "fixtures" / "record" / "v1" / "attempt.jsonl"


def test_version_1_opens_whole_and_scores_again():
    record = read_record(FIXTURE)
    assert (record.header.task, record.settings.conditions.mutation) == ("tiny", 1)
    assert [event.kind for event in record.events] == [
        *("message", "request", "request", "message"),
        *["tool"] * 5,
        "end",
    ]
    assert record.observations == {0: 0, 3: 1, 1: 0.2}
    assert (record.input_tokens, record.output_tokens, record.credits_spent) == (90, 12, 1)
    assert [(rule.factor, rule.when) for rule in record.named_rules] == [(0, {1: 0})]
    assert (record.drafts, record.end.ending) == ([[0.5] * 4], "submitted")
    again = wwbcore.score([0, 0.2, 0.4, 1], record.submission.table, list(record.observations))
    assert record.recovery == pytest.approx(0.9) == again.recovery


def test_a_record_cut_anywhere_after_its_first_line_loads(tmp_path):
    data, path = FIXTURE.read_bytes(), tmp_path / "cut.jsonl"
    for size in range(data.index(b"\n"), len(data), 17):
        path.write_bytes(data[:size])
        record = read_record(path)
        whole = data[: size + 1].count(b"\n") - 1
        assert len(record.events) == whole
        assert record.end.ending == ("submitted" if whole >= 9 else "interrupted")


@pytest.mark.parametrize(
    ("line", "change", "cause"),
    [
        (0, {"version": 3}, "version 3.*upgrade"),
        (0, {"format": None}, "not a wwb-record file"),
        (0, {"n_factors": 99}, "line 1: n_factors"),
        (0, {"evidence": {"0": 0.5}}, "a mask is not 2 zeros"),
        (1, {"kind": []}, "line 2: kind must be"),
        (2, {"output_tokens": -1}, "line 3: output_tokens"),
        (5, {"rules": [{"factor": 7, "when": {}}]}, "a rule names a factor"),
        (9, {"table": [0.5]}, "does not have 4 values"),
        (9, {"score": {}}, "no score"),
        (10, {"ending": "time"}, "ending disagrees"),
    ],
)
def test_damage_is_named(tmp_path, line, change, cause):
    lines = [json.loads(text) for text in FIXTURE.read_text().splitlines()]
    lines[line] |= change
    (tmp_path / "bad.jsonl").write_text("".join(json.dumps(text) + "\n" for text in lines))
    with pytest.raises(ValueError, match=rf"bad\.jsonl.*{cause}"):
        read_record(tmp_path / "bad.jsonl")


def test_an_empty_file_is_no_record(tmp_path):
    (tmp_path / "empty.jsonl").touch()
    with pytest.raises(ValueError, match="not a wwb-record"):
        read_record(tmp_path / "empty.jsonl")
