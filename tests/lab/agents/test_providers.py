"""Each provider's own way to refuse or to fail, and whose fault the runner makes of it."""

import json
import re
import time
from contextlib import suppress
from email.utils import formatdate
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.lab.agents.conftest import BUY, SUBMIT
from tests.lab.agents.endpoint import capped, fails, finishes, raw, refusal, says, streams

from wwblab.agents import _completions, _provider, _responses
from wwblab.agents._turns import RequestFailure
from wwblab.episodes import Message, Request


def gemini(message):
    return fails(400, [{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}])


HIGH_CAPS = {
    "vllm": fails(
        400, {"object": "error", "message": "This model's maximum context length is 8192 tokens."}
    ),
    "vllm, naming both caps": refusal(
        400, "'max_tokens' or 'max_completion_tokens' is too large: 32768."
    ),
    "vllm, newest": refusal(400, "max_tokens=32768 cannot be greater than max_model_len=8192"),
    "openrouter": refusal(400, "This endpoint's maximum context length is 8192 tokens."),
    "openrouter, after its 200": fails(
        200, {"error": {"code": 400, "message": "This endpoint's maximum context length is 8192"}}
    ),
    "gpt-4o": refusal(400, "This model supports at most 16384 completion tokens"),
    "gemini": gemini("Unable to submit request because it has a maxOutputTokens value of 32768"),
    "unlisted": refusal(400, "The valid range of max_tokens is [1, 8192]"),
}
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


def outcome(record):
    return record.end.ending, record.end.fault, record.scored


def caps(endpoint):
    return [request.body["max_tokens"] for request in endpoint.requests]


@pytest.mark.parametrize("who", HIGH_CAPS)
def test_a_refused_cap_is_halved_and_stays_so(play, endpoint, who):
    buy, submit = (capped(9000, HIGH_CAPS[who], says(call)) for call in (BUY, SUBMIT))
    record = play(buy, buy, buy, submit, retries=0)
    assert (record.end.ending, record.credits_spent) == ("submitted", 5)
    assert caps(endpoint) == [32768, 16384, 8192, 8192]


def test_a_conversation_that_still_fits_goes_on(play):
    record = play(says(BUY), capped(300, HIGH_CAPS["openrouter"], says(SUBMIT)))
    assert record.end.ending == "submitted"


def test_the_context_is_full_only_when_a_small_cap_fails_too(play, endpoint):
    assert outcome(play(says(BUY), HIGH_CAPS["vllm"])) == ("tokens", "model", True)
    assert caps(endpoint)[-1] == 128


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


@pytest.mark.parametrize(("second", "warned"), [(4000, True), (4090, False), (4200, False)])
def test_input_tokens_that_fall_are_warned_of(play, caplog, second, warned):
    record = play(
        says(BUY, usage={"prompt_tokens": 4090, "completion_tokens": 9}),
        says(SUBMIT, usage={"prompt_tokens": second, "completion_tokens": 9}),
    )
    assert ("OLLAMA_CONTEXT_LENGTH=64000" in caplog.text) == warned
    assert [bool(request.warning) for request in record.requests] == [False, warned]


def test_thinking_that_is_only_in_the_total_counts(play):
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 103}
    record = play(says(BUY, usage=usage), limits={"output_tokens": 150})
    assert [(r.output_tokens, r.reasoning_tokens) for r in record.requests] == [(94, 93)] * 2
    assert record.end.ending == "tokens"


def test_an_aborted_generation_is_the_providers(play, endpoint):
    aborted = says(content="I will", finish="aborted")
    assert outcome(play(aborted)) == ("provider_error", "provider", False)
    assert play(aborted, says(SUBMIT)).end.ending == "submitted"
    assert len(endpoint.requests[-1].body["messages"]) == 1


def test_a_refusal_is_the_models_text(play, endpoint):
    record = play(says(refusal="I cannot help.", usage=None))
    assert outcome(record) == ("gave_up", "model", True)
    assert [e.content for e in record.events if isinstance(e, Message)][1] == "I cannot help."
    assert endpoint.requests[1].body["messages"][1]["content"] == "I cannot help."


def test_an_empty_turn_goes_back_as_mistral_needs_it(play):
    def mistral(handler):
        turn = handler.body["messages"][1]
        empty = refusal(400, "Assistant message must have either content or tool_calls")
        (says(SUBMIT) if turn["content"].strip() else empty)(handler)

    assert play(says(content=" "), mistral).end.ending == "submitted"


def test_the_sdks_options_are_sent_as_such_and_their_secrets_never_stored(play, endpoint):
    request = {
        "extra_headers": {"X-Auth": "Bearer made-up-header"},
        "extra_query": {"code": "made-up-query"},
        "extra_body": {"top_k": 5},
    }
    record = play(refusal(403, "made-up-header and made-up-query are wrong"), request=request)
    [sent] = endpoint.requests
    assert sent.headers["X-Auth"] == "Bearer made-up-header"
    assert sent.path.endswith("?code=made-up-query")
    assert sent.body.keys() == {"model", "messages", "tools", "max_tokens", "top_k"}
    assert record.settings.request == {"model": "fake", "extra_body": {"top_k": 5}}
    assert "made-up" not in record.path.read_text()


def test_a_base_url_may_hold_a_password_and_a_query_and_neither_is_stored(play, endpoint):
    def echo(handler):
        refusal(404, f"no {handler.path} for the password made-up@word")(handler)

    url = endpoint.url.replace("//", "//me:made-up%40word@") + "?key=made-up%2Fkey"
    record = play(echo, url=url, request={"extra_query": {"code": "made-up=code"}})
    sent = "/v1/chat/completions?key=made-up%2Fkey&code=made-up%3Dcode"
    assert [request.path for request in endpoint.requests] == [sent]
    assert "?key=[key]&code=[key] for the password [key]" in record.end.detail
    assert "made-up" not in record.path.read_text()


FIELDS = """choices message content refusal tool_calls function name arguments id finish_reason
usage prompt_tokens total_tokens error code output type call_id summary status text""".split()  # noqa: SIM905
DOCUMENTS = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["", "\ud83d", "message", "{"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), inner),
    max_leaves=8,
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(DOCUMENTS, st.sampled_from(FIELDS), st.sampled_from(["function_call", "message"]))
def test_any_reply_is_a_failure_or_a_turn_that_can_be_kept_and_sent_back(part, field, kind):
    message = {"tool_calls": [{"function": {field: part}, field: part}], field: part}
    reply = {"choices": [{"message": message}], "output": [{"type": kind, field: part}]}
    for document in (part, reply, reply | {field: part}):
        assert str(RequestFailure(document, 400)).encode()
        for api, wrapped in product((_completions, _responses), ("{}", "data: {0}\n\ndata: {0}")):
            with suppress(RequestFailure):
                turn = api.read(wrapped.format(json.dumps(document)), 0)
                Request(at=0, **turn.request_fields())
                sent = api.request([turn], [], {"max_output_tokens": 1})
                assert json.dumps(sent, ensure_ascii=False, allow_nan=False).encode()


def test_an_error_page_is_quoted(play):
    assert "Bad Gateway" in play(raw("<h1>Bad Gateway</h1>", 502), retries=0).end.detail


def test_a_cap_that_the_model_spent_is_its_turn(play, endpoint):
    spent = "Could not finish the message because max_tokens or model output limit was reached."
    record = play(refusal(400, spent), limits={"output_tokens": 2768})
    assert (outcome(record), caps(endpoint)) == (("tokens", "model", True), [2768])
    assert record.output_tokens == 2768


@pytest.mark.parametrize(("used", "ending"), [(16000, "submitted"), (16001, "tokens")])
def test_a_cap_stays_above_a_budget_for_thinking(play, endpoint, used, ending):
    def anthropic(handler):
        low = refusal(400, "`max_tokens` must be greater than `thinking.budget_tokens`.")
        fits = handler.body["max_tokens"] > 16000
        (says(SUBMIT, usage={"completion_tokens": used}) if fits else low)(handler)

    assert play(says(BUY, usage={"completion_tokens": 16768}), anthropic).end.ending == ending
    assert caps(endpoint) == [32768, 16000, 32768]


def checks_names(handler):
    calls = [call for m in handler.body["messages"] for call in m.get("tool_calls", ())]
    passes = all(re.fullmatch("[a-zA-Z0-9_-]+", call["function"]["name"]) for call in calls)
    bad = refusal(400, "Invalid 'messages[1].tool_calls[0].function.name': does not match pattern")
    (says(SUBMIT) if passes else bad)(handler)


def test_a_made_up_name_does_not_end_the_attempt(play):
    record = play(says(("multi_tool_use.parallel", {})), checks_names)
    assert (record.end.ending, record.calls()[0].name) == ("submitted", "multi_tool_use.parallel")


def test_xais_full_context_is_the_models(play):
    text = "This model's maximum prompt length is 131072 but the request contains 136973 tokens."
    assert outcome(play(says(BUY), fails(400, {"error": text}))) == ("tokens", "model", True)


@pytest.mark.parametrize("answer", [refusal(400, "Words of next year"), HIGH_CAPS["unlisted"]])
def test_a_refusal_after_a_turn_that_no_row_knows_is_not_guessed_at(play, answer):
    assert outcome(play(says(BUY), answer)) == ("provider_error", "unknown", False)


def needs(tokens, most, refused):
    """Answer as a model that thinks for ``tokens`` at a provider that allows ``most``."""

    def answer(handler):
        cap = handler.body["max_tokens"]
        cut = says(content="Hm", finish="length", usage={"completion_tokens": cap})
        done = says(SUBMIT, usage={"completion_tokens": tokens})
        capped(most, refused, done if cap >= tokens else cut)(handler)

    return answer


def test_a_turn_that_our_halved_cap_cut_is_asked_again(play, endpoint):
    record = play(needs(9000, 16384 - 2500, HIGH_CAPS["vllm"]))
    assert caps(endpoint) == [32768, 16384, 8192, 15360, 14400, 13500]
    assert record.end.ending == "submitted"
    assert [r.output_tokens for r in record.requests if not r.error] == [9000]


def test_a_turn_that_no_cap_would_hold_is_the_models(play):
    record = play(needs(9000, 8192, HIGH_CAPS["gpt-4o"]))
    assert outcome(record) == ("gave_up", "model", True)
    assert record.output_tokens == 3 * 8192


ALLOWANCES = [
    refusal(413, "Request too large for model on tokens per minute (TPM): Limit 8000"),
    refusal(402, "This request requires more credits, or fewer max_tokens."),
]


@pytest.mark.parametrize("refused", ALLOWANCES)
def test_an_allowance_lowers_the_cap_and_is_never_the_models_zero(play, refused):
    assert outcome(play(needs(9000, 6000, refused))) == ("provider_error", "setting", False)
    assert play(needs(5000, 6000, refused)).end.ending == "submitted"


RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "20s"}


@pytest.mark.parametrize(
    ("answer", "seconds"),
    [
        (raw(json.dumps([{"error": {"message": "Quota", "details": [RETRY_INFO]}}]), 429), 20),
        (refusal(429, Retry_After=180), 180),
        (refusal(429, "Rate limit reached. Please try again in 1m2.5s."), 62.5),
        (lambda h: refusal(503, Retry_After=formatdate(time.time() + 600, usegmt=True))(h), 600),
    ],
)
def test_a_wait_is_kept_wherever_it_is_asked_and_the_turns_stay(play, pauses, answer, seconds):
    record = play(says(BUY), answer, says(SUBMIT))
    assert (record.end.ending, record.credits_spent) == ("submitted", 5)
    assert pauses == [pytest.approx(seconds, rel=0.02)]


def test_a_wait_of_a_day_is_left_to_the_next_run(play, pauses):
    assert (play(refusal(429, Retry_After=86400)).end.fault, pauses) == ("provider", [])


def test_retries_outlast_a_limit_by_the_minute(play, pauses, monkeypatch):
    monkeypatch.setattr(_provider, "FIRST_PAUSE_SECONDS", 0.5)
    play(refusal(429), retries=3)
    assert sum(pauses) > 60


def unfinished(arguments):
    call = {"id": "a", "function": {"name": "submit_diagnosis", "arguments": arguments}}
    return finishes(None, message={"tool_calls": [call]})


def test_a_reply_with_no_finish_reason_counts_only_if_its_calls_are_whole(play, endpoint):
    assert outcome(play(unfinished('{"estim'))) == ("provider_error", "unknown", False)
    assert len(endpoint.requests) == 2
    assert play(unfinished(json.dumps(SUBMIT[1]))).end.ending == "submitted"


def test_a_filtered_reply_is_the_providers_even_with_text(play):
    assert play(says(content="I", finish="content_filter")).end.fault == "provider"


def chunk(finish=None, **delta):
    return {"model": "fake", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def piece(index, arguments, name=None):
    named = {"id": f"id{index}", "type": "function"} if name else {}
    function = {"name": name, "arguments": arguments}
    return chunk(tool_calls=[{"index": index, "function": function, **named}])


def test_an_endpoint_that_only_streams(play, endpoint):
    events = [chunk(role="assistant", content="Buy"), chunk(content="ing.")]
    events += [piece(0, "", "observe_many"), piece(0, '{"masks": '), piece(0, '["0001"]}')]
    events += [piece(1, '{"estimator": ', SUBMIT[0]), piece(1, '"ridge_main"}')]
    end = [chunk("tool_calls"), {"choices": [], "usage": {"completion_tokens": 7}}, "[DONE]"]
    only = refusal(400, "This model only support stream mode, please enable the stream parameter")
    record = play(only, streams(*events[:-1]), streams(*events, *end))
    assert (record.end.ending, record.credits_spent) == ("submitted", 1)
    assert [bool(request.error) for request in record.requests] == [True, True, False]
    assert record.requests[-1].output_tokens == 7
    assert [e.content for e in record.events if isinstance(e, Message)][1] == "Buying."
    assert endpoint.requests[-1].body["stream_options"] == {"include_usage": True}
