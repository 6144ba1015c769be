"""Requests and replies of the Chat Completions API."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field

from wwblab.agents._replies import LenientModel, arguments_of, parse_reply, text_of
from wwblab.agents._turns import Call, Entry, Receipt, Turn, Usage, at

API, PATH = "chat", "chat/completions"
# Some providers refuse a later turn unless the model's reasoning comes back with it.
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")


class _CompletionCall(LenientModel):
    id: str | None = None
    name: str | None = at("function.name")
    arguments: Any = at("function.arguments")
    extra_content: Any = None  # Gemini's signature of its thoughts.


class _CompletionMessage(LenientModel):
    content: str | list[Any] | None = None
    refusal: str | None = None
    tool_calls: list[_CompletionCall] | None = None


class _Choice(LenientModel):
    message: _CompletionMessage | None = None  # Gemini may leave it out after a malformed call.
    delta: _CompletionMessage | None = None  # Its name in a stream.
    finish_reason: str | None = None
    native_finish_reason: str | None = None


class _Completion(LenientModel):
    model: str | None = None
    choices: list[_Choice] = Field(min_length=1)
    usage: Usage | None = None


def request(
    history: Sequence[Entry], specs: list[dict[str, Any]], fields: Mapping[str, Any]
) -> dict[str, Any]:
    """Return a request's body, but for the model."""
    return {
        "messages": [_message(entry) for entry in history],
        "tools": [{"type": "function", "function": spec} for spec in specs],
        **fields,
    }


def _message(entry: Entry) -> dict[str, Any]:
    if isinstance(entry, str):
        return {"role": "user", "content": entry}
    if isinstance(entry, Receipt):
        return {"role": "tool", "tool_call_id": entry.call.id, "content": entry.text}
    message = {"role": "assistant", "content": entry.sendable_text, **(entry.echo or {})}
    if entry.calls:
        message["tool_calls"] = [
            {
                **call.echo,
                "id": call.id,
                "type": "function",
                "function": {"name": call.sendable_name, "arguments": call.sendable_arguments},
            }
            for call in entry.calls
        ]
    return message


def read(body: str, first_id: int) -> Turn:
    """Return the turn in a reply. Calls that have no id are numbered from ``first_id``."""
    reply = parse_reply(body, _Completion, "chat completion")
    choice = reply.choices[0]
    message = choice.message or choice.delta or _CompletionMessage()
    extra = message.model_extra or {}
    thoughts = {name: extra[name] for name in _REASONING_FIELDS if extra.get(name) is not None}
    calls = [
        Call(
            call.id or f"call_{number}",
            call.name or "",
            arguments_of(call.arguments),
            call.model_dump(include={"extra_content"}, exclude_none=True),
        )
        for number, call in enumerate(message.tool_calls or (), first_id)
    ]
    return Turn(
        text="\n".join(filter(None, [text_of(message.content), message.refusal])),
        calls=tuple(calls),
        reasoning=next((text for text in thoughts.values() if isinstance(text, str)), None),
        finish=tuple(filter(None, [choice.finish_reason, choice.native_finish_reason])),
        usage=reply.usage or Usage(),
        model=reply.model,
        api=API,
        echo=thoughts,
    )
