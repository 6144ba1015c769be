"""Each provider's own way to refuse or to fail, and whose fault the runner makes of it."""

import json

import pytest
from tests.lab.agents.conftest import BUY, SUBMIT, outcome
from tests.lab.agents.endpoint import (
    HIGH_CAPS,
    fails,
    finishes,
    gemini,
    raw,
    refusal,
    says,
)

from wwblab.episodes import Message

GROQ = {
    "message": "Failed to call a function. Please adjust your prompt.",
    "code": "tool_use_failed",
    "failed_generation": "<function=observe_many{the context length is too large",
}


MALFORMED = {
    "groq": (fails(400, {"error": GROQ}), "Failed to call a function"),
    "ollama": (refusal(500, "error parsing tool call: raw='{\"masks', err=EOF"), "err=EOF"),
    "ollama, a long call": (
        refusal(500, f"error parsing tool call: raw='{'0' * 3000}', err=EOF"),
        "err=EOF",
    ),
    "groq, after a router's 200": (fails(200, {"error": GROQ}), "Failed to call a function"),
    "ollama, as text": (fails(500, {"error": "error parsing tool call: \ud83d"}), "error parsing"),
    "llama.cpp": (refusal(500, "Failed to parse input at pos 12: <tool_call>{"), "pos 12"),
    "gemini": (finishes("function_call_filter: MALFORMED_FUNCTION_CALL"), "MALFORMED"),
    "gemini, no message": (finishes("MALFORMED_FUNCTION_CALL", message=None), "MALFORMED"),
    "openrouter": (finishes("error", native_finish_reason="MALFORMED_FUNCTION_CALL"), "MALFORMED"),
}


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([HIGH_CAPS["vllm"]], "the task alone does not fit"),
        ([HIGH_CAPS["unlisted"]], "valid range"),
        ([refusal(401, "Incorrect API key")], "Incorrect API key"),
        ([refusal(404, "No such model")], "No such model"),
        ([gemini("Unknown name 'top_k'")], "Unknown name 'top_k'"),
    ],
)
def test_a_request_that_cannot_be_mended_is_a_settings_fault(play, script, cause):
    record = play(*script)
    assert outcome(record) == ("provider_error", "setting", False)
    assert cause in record.end.detail


def test_geminis_list_of_errors_can_say_that_the_input_is_too_long(play):
    record = play(says(BUY), gemini("The input token count (9000) exceeds the maximum (8192)."))
    assert outcome(record) == ("tokens", "model", True)
    assert "input token count (9000)" in record.end.detail


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("context_length_exceeded", ("tokens", "model", True)),
        ("server_error", ("provider_error", "provider", False)),
    ],
)
def test_a_failure_after_the_200_is_judged_by_its_words(play, code, expected):
    failed = fails(200, {"status": "failed", "error": {"code": code, "message": "It failed."}})
    assert outcome(play(says(BUY), failed)) == expected


def test_an_outage_that_speaks_of_the_context_is_still_an_outage(play):
    record = play(says(BUY), refusal(503, "no worker for this context length", retry_after_ms=1))
    assert outcome(record) == ("provider_error", "provider", False)


@pytest.mark.parametrize("who", MALFORMED)
def test_a_malformed_call_is_an_idle_turn_of_the_model(play, endpoint, who):
    answer, cause = MALFORMED[who]
    assert outcome(play(answer)) == ("gave_up", "model", True)
    assert len(endpoint.requests) == 3  # None was retried unseen.
    _, turn, told = endpoint.requests[1].body["messages"]
    assert (turn["role"], told["role"]) == ("assistant", "user")
    assert turn["content"]
    assert cause in told["content"]


def test_a_model_may_mend_its_call_and_pays_for_both(play):
    record = play(MALFORMED["groq"][0], says(SUBMIT))
    written = [e.content for e in record.events if isinstance(e, Message) and e.by == "model"]
    assert (record.end.ending, written[0]) == ("submitted", GROQ["failed_generation"])
    assert record.output_tokens > 10


def test_an_aborted_generation_is_the_providers(play, endpoint):
    aborted = says(content="I will", finish="aborted")
    assert outcome(play(aborted)) == ("provider_error", "provider", False)
    assert play(aborted, says(SUBMIT)).end.ending == "submitted"
    assert len(endpoint.requests[-1].body["messages"]) == 1


def test_an_error_page_is_quoted(play):
    assert "Bad Gateway" in play(raw("<h1>Bad Gateway</h1>", 502), retries=0).end.detail


def test_xais_full_context_is_the_models(play):
    text = "This model's maximum prompt length is 131072 but the request contains 136973 tokens."
    assert outcome(play(says(BUY), fails(400, {"error": text}))) == ("tokens", "model", True)


@pytest.mark.parametrize("answer", [refusal(400, "Words of next year"), HIGH_CAPS["unlisted"]])
def test_a_refusal_after_a_turn_that_no_row_knows_is_not_guessed_at(play, answer):
    assert outcome(play(says(BUY), answer)) == ("provider_error", "unknown", False)


def unfinished(arguments):
    call = {"id": "a", "function": {"name": "submit_diagnosis", "arguments": arguments}}
    return finishes(None, message={"tool_calls": [call]})


def test_a_reply_with_no_finish_reason_counts_only_if_its_calls_are_whole(play, endpoint):
    assert outcome(play(unfinished('{"estim'))) == ("provider_error", "unknown", False)
    assert len(endpoint.requests) == 2
    assert play(unfinished(json.dumps(SUBMIT[1]))).end.ending == "submitted"


def test_a_filtered_reply_is_the_providers_even_with_text(play):
    assert play(says(content="I", finish="content_filter")).end.fault == "provider"
