"""Reading a reply, whole or streamed, and sending it back in a form that providers take."""

import json
from contextlib import suppress
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.lab.agents.conftest import BUY, SUBMIT, checks_names, outcome
from tests.lab.agents.endpoint import (
    refusal,
    says,
    streams,
)

from wwblab.agents import _completions, _responses
from wwblab.agents._turns import RequestFailure
from wwblab.episodes import Message, Request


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


def test_a_made_up_name_does_not_end_the_attempt(play):
    record = play(says(("multi_tool_use.parallel", {})), checks_names)
    assert (record.end.ending, record.calls()[0].name) == ("submitted", "multi_tool_use.parallel")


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
