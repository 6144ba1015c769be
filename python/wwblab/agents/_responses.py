"""Requests and replies of the Responses API, which some models need in order to call tools."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wwblab.agents._replies import LenientModel, arguments_of, parse_reply, text_of
from wwblab.agents._turns import Call, Entry, Receipt, Turn, Usage, at

API = PATH = "responses"
SMALLEST_CAP = 16  # OpenAI refuses less.
# Where the fields of a chat request go in this one.
_MOVED = {"reasoning_effort": ("reasoning", "effort"), "verbosity": ("text", "verbosity")}
# Nothing is kept at the provider, so the reasoning has to travel with the conversation.
_STATELESS = {"store": False, "include": ["reasoning.encrypted_content"]}


class _OutputItem(LenientModel):
    type: str
    content: str | list[Any] | None = None
    summary: list[Any] | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None


class _ResponseBody(LenientModel):
    model: str | None = None
    status: str | None = None
    reason: str | None = at("incomplete_details.reason")
    output: list[_OutputItem]
    usage: Usage | None = None


def request(
    history: Sequence[Entry], specs: list[dict[str, Any]], fields: Mapping[str, Any]
) -> dict[str, Any]:
    """Return a request's body, but for the model, from a chat request's fields."""
    body: dict[str, Any] = _STATELESS | dict(fields)
    body["max_output_tokens"] = max(body["max_output_tokens"], SMALLEST_CAP)
    for old, (group, new) in _MOVED.items():
        if old in body:
            body[group] = {**(body.get(group) or {}), new: body.pop(old)}
    match body.get("tool_choice"):
        case {"function": {"name": name}}:
            body["tool_choice"] = {"type": "function", "name": name}
    return {
        "input": [item for entry in history for item in _items(entry)],
        # A strict schema would make every argument required.
        "tools": [{"type": "function", **spec, "strict": False} for spec in specs],
        **body,
    }


def _items(entry: Entry) -> Iterator[dict[str, Any]]:
    if isinstance(entry, str):
        yield {"role": "user", "content": entry}
    elif isinstance(entry, Receipt):
        yield {"type": "function_call_output", "call_id": entry.call.id, "output": entry.text}
    elif entry.api == API and entry.echo:
        yield from entry.echo
    else:
        if entry.sendable_text:
            yield {"role": "assistant", "content": entry.sendable_text}
        yield from map(_call_item, entry.calls)


def _call_item(call: Call) -> dict[str, Any]:
    return {
        "type": "function_call",
        "call_id": call.id,
        "name": call.sendable_name,
        "arguments": call.sendable_arguments,
    }


def read(body: str, first_id: int) -> Turn:
    """Return the turn in a reply. Calls that have no id are numbered from ``first_id``."""
    reply = parse_reply(body, _ResponseBody, "response")
    calls: list[Call] = []
    texts, thoughts, echo = [], [], []
    for item in reply.output:
        echo.append(item.model_dump(exclude_none=True))
        if item.type == "function_call":
            call_id = item.call_id or f"call_{first_id + len(calls)}"
            calls.append(Call(call_id, item.name or "", arguments_of(item.arguments)))
            echo[-1] |= _call_item(calls[-1])
        elif item.type == "message":
            texts.append(text_of(item.content))
        elif item.type == "reasoning":
            thoughts.append(text_of(item.content) or text_of(item.summary))
    while echo and echo[-1]["type"] == "reasoning":  # It is refused without what it led to.
        echo.pop()
    reason = reply.reason or reply.status
    text = "\n".join(filter(None, texts))
    return Turn(
        text=text,
        calls=tuple(calls),
        reasoning="\n".join(filter(None, thoughts)) or None,
        finish=tuple(filter(None, ["length" if reason == "max_output_tokens" else reason])),
        usage=reply.usage or Usage(),
        model=reply.model,
        api=API,
        echo=echo if calls or text.strip() else None,
    )
