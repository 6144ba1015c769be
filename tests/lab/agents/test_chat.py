import json
import socket

import pytest
from tests.lab.agents.conftest import BUY, SUBMIT, TABLE
from tests.lab.agents.endpoint import keep_alive, raw, refusal, says, silence

from wwblab.agents import ChatAgent, _endpoint
from wwblab.episodes import Message, read_record

KEY = "made-up-key-0123456789"


def errors(record):
    return [request.error for request in record.requests]


def test_a_whole_episode(play, endpoint, direct_recovery):
    details = {"prompt_tokens_details": {"cached_tokens": 64}, "completion_tokens_details": None}
    record = play(
        says(BUY, content="Buying."),
        says(("calculate_python", {"code": "print(len(observations))"})),
        says(
            ("submit_diagnosis", {"predictions": TABLE}),
            usage={"prompt_tokens": 300, "completion_tokens": 50, **details},
        ),
        request={"temperature": 0},
    )
    assert (record.end.ending, record.recovery) == ("submitted", direct_recovery)
    assert (record.input_tokens, record.output_tokens, record.credits_spent) == (500, 70, 5)
    assert [(r.model, r.cached_tokens) for r in record.requests[1:]] == [
        ("fake-2026-12", 0),
        ("fake-2026-12", 64),
    ]
    assert [e.by for e in record.events if isinstance(e, Message)] == ["host", *["model"] * 3]
    assert {call.by for call in record.calls()} == {"model"}
    last = endpoint.requests[-1].body
    assert json.loads(last["messages"][-1]["content"])["stdout"] == "7\n"
    assert (last["model"], last["temperature"], last["max_tokens"]) == ("fake", 0, 32768 - 20)
    assert "tool_choice" not in last


def test_429_waits_as_told_and_costs_the_model_no_time(play, pauses):
    record = play(refusal(429, Retry_After=300), says(SUBMIT), limits={"seconds": 299})
    assert pauses == [300]
    assert (record.end.ending, errors(record)) == ("submitted", ["HTTP 429: no", None])


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (refusal(429, retry_after_ms=1), "HTTP 429"),
        (refusal(500, retry_after_ms=1), "HTTP 500"),
        (raw(""), "blank"),
        (raw("\n\n"), "blank"),
        (says(content="", usage=None), "blank"),
        (raw('{"choices": [{"mess'), "not valid JSON"),
        (raw('{"choices": [{"mess', length=500), "cut"),
        (raw('{"choices": []}'), "no chat completion"),
        (says(BUY, reasoning_content=float("nan")), "no chat completion"),
        (raw('{"error": {"message": "upstream is down"}}'), "upstream is down"),
        (says(content="I w", finish="insufficient_system_resource"), "cut the reply short"),
    ],
)
def test_a_failure_is_retried_and_if_it_lasts_is_the_providers(play, failure, cause):
    record = play(says(BUY), failure)
    assert (record.end.ending, record.finished, len(record.requests)) == (
        "provider_error",
        False,
        3,
    )
    assert cause in record.end.detail
    later = play(failure, says(SUBMIT))
    assert (later.end.ending, later.header.retry) == ("submitted", 1)
    assert later.header.key == record.header.key
    assert read_record(record.path) == record


def test_402_is_not_retried_at_once(play, endpoint):
    record = play(refusal(402, "Insufficient Balance"))
    assert (record.end.ending, len(endpoint.requests)) == ("provider_error", 1)
    assert "402" in record.end.detail
    assert "Insufficient Balance" in record.end.detail


def test_nothing_listening(play):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        record = play(url=f"http://127.0.0.1:{ours.getsockname()[1]}/v1", retries=0)
    assert record.end.ending == "provider_error"


@pytest.mark.parametrize("stall", [silence, keep_alive])
def test_a_stall_is_the_providers_failure(play, stall):
    record = play(stall, timeout=0.3)
    assert (record.end.ending, len(record.requests)) == ("provider_error", 2)
    assert "no whole reply" in record.end.detail


def test_a_provider_that_never_answers_is_to_blame_at_the_time_limit_too(play, clock):
    record = play(clock.taking(600, keep_alive), limits={"seconds": 600}, timeout=0.3)
    assert record.end.ending == "provider_error"


def test_a_model_still_writing_at_the_time_limit_is_out_of_time(play, clock):
    record = play(clock.taking(599.7, says(BUY)), keep_alive, limits={"seconds": 600})
    assert (record.end.ending, record.finished, record.recovery) == ("time", True, 0)


def test_an_endless_reply_is_dropped(play, monkeypatch):
    monkeypatch.setattr(_endpoint, "MAX_REPLY_BYTES", 1000)
    assert "1,000 bytes" in play(says(content="x" * 1000)).end.detail


def test_malformed_arguments_go_back_to_the_model(play, endpoint):
    record = play(says(("observe_many", '{"masks": ["00'), ("look", "{}")), says(SUBMIT))
    assert [(call.ok, call.arguments) for call in record.calls()[:2]] == [
        (False, '{"masks": ["00'),
        (False, "{}"),
    ]
    _, turn, first, second = endpoint.requests[1].body["messages"]
    assert turn["tool_calls"][0]["function"]["arguments"] == "{}"
    assert "not valid JSON" in first["content"]
    assert "no tool 'look'" in second["content"]
    assert record.end.ending == "submitted"


def test_several_calls_in_a_turn_run_in_order_and_its_tokens_count_once(play, endpoint):
    late = ("observe_many", {"masks": ["1110"]})
    record = play(says(BUY, ("view_evidence", "")), says(SUBMIT, late))
    receipts = endpoint.requests[1].body["messages"][2:]
    assert [receipt["tool_call_id"] for receipt in receipts] == ["id0", "id1"]
    assert json.loads(receipts[1]["content"])["credits_remaining"] == 3
    assert (record.end.ending, record.credits_spent, record.output_tokens) == ("submitted", 5, 20)


def test_a_model_that_never_submits_is_reminded_and_then_gives_up(play, endpoint):
    record = play(says(BUY), says(content="B matters most \ud83d"))
    assert (record.end.ending, record.finished, record.recovery) == ("gave_up", True, 0)
    authors = [event.by for event in record.events if isinstance(event, Message)]
    assert authors == ["host", "model", "model", "scaffold", "model", "scaffold", "model"]


def test_a_model_that_calls_for_ever_is_stopped(play):
    record = play(says(("view_evidence", {})), limits={"tool_calls": 3})
    assert (record.end.ending, len(record.requests)) == ("gave_up", 3)


@pytest.mark.parametrize("usage", [{"completion_tokens": 10}, None])
def test_the_token_limit_holds_with_or_without_usage(play, endpoint, usage):
    record = play(
        says(content="x" * 40, usage=usage, finish="length"), limits={"output_tokens": 15}
    )
    assert [request.body["max_tokens"] for request in endpoint.requests] == [15, 5]
    assert (record.end.ending, record.requests[0].estimated) == ("tokens", usage is None)


def test_a_full_context_is_the_models_ending(play):
    full = refusal(400, "This model's maximum context length is 8192 tokens")
    assert play(full).end.ending == "provider_error"  # The task alone does not fit.
    assert play(says(BUY), full).end.ending == "tokens"


def test_the_newer_name_of_the_cap_is_used_when_asked_for(play, endpoint):
    play(refusal(400, "Use 'max_completion_tokens'"), says(SUBMIT), request={"max_tokens": 99})
    assert endpoint.requests[1].body["max_completion_tokens"] == 99
    assert "max_tokens" not in endpoint.requests[1].body


def test_reasoning_is_sent_back_and_recorded(play, endpoint):
    record = play(says(BUY, reasoning_content="Try singles."), says(SUBMIT))
    assert endpoint.requests[1].body["messages"][1]["reasoning_content"] == "Try singles."
    assert [e.reasoning for e in record.events if isinstance(e, Message)][1] == "Try singles."


def test_a_refusal_for_want_of_a_key_names_its_variable(play):
    assert "UNSET_KEY is not set" in play(refusal(401), api_key_env="UNSET_KEY").end.detail


def test_the_key_reaches_the_provider_and_never_the_record(play, endpoint, monkeypatch):
    monkeypatch.setenv("FAKE_KEY", KEY)
    record = play(says(BUY, content=KEY), refusal(401, f"Bad key {KEY}"), api_key_env="FAKE_KEY")
    assert endpoint.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert "Bad key [key]" in record.end.detail
    assert KEY not in record.path.read_text()
    assert (
        ChatAgent("m", f"http://me:{KEY}@localhost:1/v1?key={KEY}")._settings()["endpoint"]
        == "http://localhost:1/v1"
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"base_url": "localhost:8080"}, "must look like"),
        ({"request": {"tools": []}}, "set by the runner"),
        ({"api": "messages"}, "auto, chat or responses"),
        ({"request": {"max_tokens": "9"}}, "positive whole number"),
        ({"request": [1]}, "must be an object"),
        ({"request": {"extra_body": {"model": "other"}}}, "set by the runner"),
        ({"request": {"extra_headers": {"X-Key": "a\nb"}}}, "printable ASCII"),
        ({"request": {"extra_headers": {"X-Key:": "a"}}}, "one word"),
        ({"request": {"extra_headers": {"X-Key": "Bearer "}}}, "end with a space"),
        ({"base_url": "http://me:pass/word@localhost:1/v1"}, "must look like"),
        ({"timeout": 0}, "above 0"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(ValueError, match=cause):
        ChatAgent("m", **{"base_url": "http://localhost:1/v1"} | options)
