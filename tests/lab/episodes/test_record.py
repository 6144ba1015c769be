import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wwbcore
from wwblab.episodes import Episode, Settings, Tools, read_record

FIXTURE = Path(__file__).parents[2] / "fixtures" / "record" / "v1" / "attempt.jsonl"


def lines_of(path):
    return [json.loads(text) for text in path.read_text().splitlines()]


def parts_of(record):
    events = [event.model_dump(mode="json", exclude_none=True) for event in record.events]
    return [record.header.model_dump(mode="json"), *events]


def write(folder, lines):
    path = folder / "edited.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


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
        (0, {"version": 4}, "version 4.*upgrade"),
        (0, {"format": None}, "not a wwb-record file"),
        (0, {"n_factors": 99}, "line 1: n_factors"),
        (0, {"evidence": {"0": 0.5}}, "a mask is not 2 zeros"),
        (1, {"kind": []}, "line 2: .*'kind' does not match any of the expected tags"),
        (2, {"output_tokens": -1}, "line 3: request.output_tokens"),
        (5, {"rules": [{"factor": 7, "when": {}}]}, "a rule names a factor"),
        (9, {"table": [0.5]}, "does not have 4 values"),
        (9, {"score": {}}, "no score"),
        (9, {"score": {"recovery": 10**400}}, "line 10: tool.score"),
        (9, {"table": [0, 0, 0, 2]}, "outside"),
        (10, {"fault": "host"}, "never a fault of the host"),
        (10, {"ending": "time"}, "ending disagrees"),
    ],
)
def test_damage_is_named(tmp_path, line, change, cause):
    lines = lines_of(FIXTURE)
    lines[line] |= change
    with pytest.raises(ValueError, match=rf"edited\.jsonl.*{cause}"):
        read_record(write(tmp_path, lines))


def test_an_empty_file_is_no_record(tmp_path):
    (tmp_path / "empty.jsonl").touch()
    with pytest.raises(ValueError, match="not a wwb-record"):
        read_record(tmp_path / "empty.jsonl")


@pytest.mark.parametrize(
    ("ending", "fault"),
    [("gave_up", "model"), ("agent_error", "model"), ("provider_error", "provider")],
)
def test_an_ending_of_version_1_gets_its_usual_fault(tmp_path, ending, fault):
    lines = lines_of(FIXTURE)
    record = read_record(write(tmp_path, [*lines[:9], lines[10] | {"ending": ending}]))
    assert (record.end.fault, record.scored) == (fault, fault == "model")
    assert (record.header.driver, record.header.bounds) == (None, (0, 1))


def test_version_1_knew_an_mcp_client_by_the_files_name(tmp_path):
    (path := tmp_path / "record.jsonl").write_bytes(FIXTURE.read_bytes())
    header = read_record(path).header
    assert (header.version, header.driver) == (3, "mcp")
    assert path.read_bytes() == FIXTURE.read_bytes()


def test_version_2_opens_whole():
    path = FIXTURE.parents[1] / "v2" / "attempt.jsonl"
    record = read_record(path)
    lines = lines_of(path)
    lines[0]["version"], lines[0]["settings"]["revision"] = 3, None
    lines[0]["settings"]["conditions"] |= {"interface": "json", "allow_wwbcore": True}
    assert parts_of(record) == lines
    assert (record.header.driver, record.header.bounds) == ("chat", None)
    assert (record.end.fault, record.requests[1].api) == ("setting", "chat")
    assert "context length" in record.requests[1].warning


def test_version_3_opens_whole():
    path = FIXTURE.parents[1] / "v3" / "attempt.jsonl"
    record = read_record(path)
    assert parts_of(record) == lines_of(path)
    assert (record.header.driver, record.settings.conditions.interface) == ("command", "menu")
    assert (record.submission.estimator, len(record.submission.rules)) == ("gp", 1)
    again = wwbcore.score([0, 0, 0.4, 1], record.submission.table, list(record.observations))
    assert record.recovery == pytest.approx(again.recovery)


@pytest.mark.parametrize("driver", [None, "chat"])
@pytest.mark.parametrize(
    ("bought", "cause"),
    [
        ({format(mask, "04b"): 0.5 for mask in range(1, 15)}, "14 credits, above its budget of 4"),
        ({"0001": 1.5}, r"outside \[0, 1\]"),
        ({"0001": 0.5}, "unlike its receipt's"),
        ({"0010": 0.5}, "mask 0010 was bought, but is in no receipt"),
        ({"0000": 0.5}, "measured already"),
        (None, "unlike its receipt's"),
    ],
)
def test_edited_purchases_are_refused(make_tools, tmp_path, driver, bought, cause):
    tools = make_tools(budget=4)
    tools.observe_many(["0001"])
    header, call = lines_of(tools.journal.record.path)
    call["bought"] = bought and call["bought"] | bought
    with pytest.raises(ValueError, match=cause):
        read_record(write(tmp_path, [header | {"driver": driver}, call]))


def test_purchases_by_another_process_are_no_edit(tmp_path, toy):
    episode = Episode.start(tmp_path / "shared", toy, 4)
    episode.observe(["0001"])
    tools = Tools(episode, Settings(model="m", cohort="c", budget=4), tmp_path / "record")
    episode.observe(["0010"])
    tools.observe_many(["0100"])
    episode.observe(["1000"])
    tools.submit_diagnosis(estimator="ridge_main")
    assert len(read_record(tmp_path / "record").observations) == 6


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.data())
def test_any_edit_is_read_or_named(tmp_path_factory, data):
    lines = part = lines_of(FIXTURE)
    while True:
        key = data.draw(st.sampled_from(list(part if isinstance(part, dict) else range(len(part)))))
        if not (part[key] and isinstance(part[key], dict | list) and data.draw(st.integers(0, 3))):
            break
        part = part[key]
    part[key] = data.draw(st.sampled_from([None, -1, 10**400, 0.5, "", "01", [], [{}], {}, True]))
    path = write(tmp_path_factory.getbasetemp(), lines)
    try:
        record = read_record(path)
    except ValueError as error:
        assert path.name in str(error)  # noqa: PT017
    else:
        assert record.credits_spent <= record.settings.budget
        assert isinstance(record.recovery, float) == record.scored
