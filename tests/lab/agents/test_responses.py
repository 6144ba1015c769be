"""Models that take tools only through the Responses API."""

import json

import pytest
from openai.types.responses import Response
from tests.lab.agents.conftest import BUY, SUBMIT, TABLE
from tests.lab.agents.endpoint import raw, refusal, says, streams

from wwblab.episodes import Message

CODEX = refusal(404, "This model is only supported in v1/responses and not in v1/chat/completions.")
EFFORT = refusal(400, "Function tools with reasoning_effort are not supported for gpt-5.6.")
THOUGHT = {
    "type": "reasoning",
    "id": "rs_1",
    "summary": [{"type": "summary_text", "text": "Try singles."}],
    "encrypted_content": "sealed",
}
USAGE = {
    "input_tokens": 100,
    "input_tokens_details": {"cached_tokens": 64, "cache_write_tokens": 0},
    "output_tokens": 30,
    "output_tokens_details": {"reasoning_tokens": 20},
    "total_tokens": 130,
}


def call(name, arguments):
    fields = {"type": "function_call", "id": "fc_1", "call_id": "call_a", "name": name}
    return fields | {"arguments": json.dumps(arguments)}


def responds(*output, **fields):
    body = {"id": "resp_1", "object": "response", "created_at": 0, "model": "fake-2026-12"}
    body |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "usage": USAGE}
    body |= {"status": "completed", "output": output, **fields}
    Response.model_validate(body)  # The mock is held to the SDK's own schema.
    return raw(json.dumps(body))


def incomplete(reason):
    return responds(THOUGHT, status="incomplete", incomplete_details={"reason": reason})


NO_CHAT = refusal(
    404,
    "This is not a chat model and thus not supported in the v1/chat/completions endpoint. "
    "Did you mean to use v1/completions?",
)
AZURE = refusal(400, "The chatCompletion operation does not work with the specified model, gpt-5.")


@pytest.mark.parametrize("sign", [CODEX, EFFORT, NO_CHAT, AZURE])
def test_a_whole_episode(play, endpoint, direct_recovery, sign):
    submit = call("submit_diagnosis", {"predictions_json": json.dumps(TABLE)})
    record = play(sign, responds(THOUGHT, call(*BUY)), responds(submit), retries=0)
    assert (record.end.ending, record.recovery) == ("submitted", direct_recovery)
    assert [request.path for request in endpoint.requests[1:]] == ["/v1/responses"] * 2
    last = endpoint.requests[-1].body
    assert last.keys() == {"model", "input", "tools", "max_output_tokens", "store", "include"}
    assert (last["max_output_tokens"], last["store"]) == (32768 - 30, False)
    assert last["tools"][0].keys() == {"type", "name", "description", "parameters", "strict"}
    _, thought, made, receipt = last["input"]
    assert (thought, made) == (THOUGHT, call(*BUY))
    assert (receipt["type"], receipt["call_id"]) == ("function_call_output", "call_a")
    assert json.loads(receipt["output"])["credits_remaining"] == 3
    used = record.requests[-1]
    assert (used.api, used.cached_tokens, used.reasoning_tokens) == ("responses", 64, 20)
    assert [e.reasoning for e in record.events if isinstance(e, Message)][1] == "Try singles."


def test_the_users_fields_move_with_the_request(play, endpoint):
    forced = {"type": "function", "function": {"name": "submit_diagnosis"}}
    request = {"reasoning_effort": "high", "max_tokens": 999, "tool_choice": forced}
    play(EFFORT, responds(call(*SUBMIT)), request=request)
    body = endpoint.requests[-1].body
    assert (body["reasoning"], body["max_output_tokens"]) == ({"effort": "high"}, 999)
    assert body["tool_choice"] == {"type": "function", "name": "submit_diagnosis"}
    assert not body.keys() & {"reasoning_effort", "max_tokens"}


def test_a_conversation_can_move_after_its_first_turn(play, endpoint):
    assert play(says(BUY), EFFORT, responds(call(*SUBMIT))).end.ending == "submitted"
    kinds = [item.get("type") for item in endpoint.requests[-1].body["input"]]
    assert kinds == [None, "function_call", "function_call_output"]


def test_a_turn_cut_while_thinking_is_the_models(play, endpoint):
    cut = responds(THOUGHT, status="incomplete", incomplete_details={"reason": "max_output_tokens"})
    assert play(CODEX, cut, limits={"output_tokens": 35}).end.ending == "tokens"
    body = endpoint.requests[-1].body
    assert [item["role"] for item in body["input"]] == ["user", "assistant", "user"]
    assert body["max_output_tokens"] == 16


def test_a_refusal_is_the_models_text(play):
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    record = play(CODEX, responds(message | {"content": [{"type": "refusal", "refusal": "No."}]}))
    assert record.end.ending == "gave_up"
    assert [e.content for e in record.events if isinstance(e, Message)][1] == "No."


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (responds(status="failed", error={"code": "server_error", "message": "Oops"}), "provider"),
        (responds(THOUGHT, status="cancelled"), "provider"),
        (CODEX, "setting"),
        (incomplete("reasoning_deadline_exceeded"), "provider"),
        (incomplete("content_filter"), "provider"),
        (incomplete("max_messages"), "unknown"),
    ],
)
def test_a_failed_response_is_not_scored(play, answer, fault):
    record = play(CODEX, answer)
    assert (record.end.ending, record.end.fault) == ("provider_error", fault)


def test_the_api_can_be_chosen(play, endpoint):
    assert play(CODEX, api="chat").end.fault == "setting"
    assert play(responds(call(*SUBMIT)), api="responses").end.ending == "submitted"
    assert [r.path for r in endpoint.requests] == ["/v1/chat/completions", "/v1/responses"]


def test_an_invalid_prompt_is_not_retried_and_its_usage_is_kept(play, endpoint):
    failed = responds(status="failed", error={"code": "invalid_prompt", "message": "Flagged."})
    record = play(failed, api="responses")
    assert (len(endpoint.requests), record.input_tokens, record.output_tokens) == (1, 100, 30)
    assert (record.end.fault, record.recovery) == ("setting", None)


def test_a_made_up_name_goes_back_in_a_form_that_passes(play, endpoint):
    play(responds(call("multi_tool_use.parallel", {})), responds(call(*SUBMIT)), api="responses")
    assert endpoint.requests[1].body["input"][1]["name"] == "multi_tool_use_parallel"


def test_a_stream_counts_only_with_its_last_event(play):
    begun = {"type": "response.created", "response": {"status": "in_progress", "output": []}}
    delta = {"type": "response.function_call_arguments.delta", "delta": "{"}
    whole = {"status": "completed", "output": [call(*SUBMIT)], "usage": USAGE}
    done = streams(begun, delta, {"type": "response.completed", "response": whole})
    record = play(streams(begun, delta), done, api="responses", request={"stream": True})
    assert [bool(request.error) for request in record.requests] == [True, False]
    assert (record.end.ending, record.output_tokens) == ("submitted", 30)
