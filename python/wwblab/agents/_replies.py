"""The body of a reply, read as loosely as the servers that imitate OpenAI's formats write it."""

import json
import re
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from wwblab._files import parse_json
from wwblab.agents._blame import AFTER_200
from wwblab.agents._turns import RequestFailure, Turn, Usage

_STREAMED_TEXT = ("content", "refusal", "arguments", "reasoning", "reasoning_content", "text")


class LenientModel(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)


Shape = TypeVar("Shape", bound=LenientModel)


def parse_reply(body: str, shape: type[Shape], name: str) -> Shape:
    """Read the body of a 200. The `RequestFailure` says what the provider sent instead."""
    if not body.strip():
        raise RequestFailure("the reply was blank")
    try:
        is_stream = re.match(r"\s*(data|event|id|):", body)
        document = _joined(body) if is_stream else parse_json(body, "the reply")
    except ValueError as error:
        raise RequestFailure(str(error)) from None
    match document:
        # A router that has sent its 200 can only put a later error, and its status, in the body.
        case {"error": dict() | str() as sent} if sent and not document.get("choices"):
            code = sent.get("code") if isinstance(sent, dict) else None
            failure = RequestFailure(document, code if isinstance(code, int) else AFTER_200)
            with suppress(ValueError):
                usage = Usage.model_validate(document.get("usage"))
                failure.usage = Turn(usage=usage).request_fields()
            raise failure
    try:
        # Python reads NaN and half a surrogate pair, but neither could be sent back.
        text = json.dumps(document, ensure_ascii=False, allow_nan=False).encode(errors="replace")
        return shape.model_validate(json.loads(text))
    except ValueError:
        raise RequestFailure(f"the reply is no {name}: {body.strip()}") from None


def _joined(stream: str) -> Any:
    """Return the reply that server-sent events add up to."""
    reply: Any = {}
    for data in re.findall(r"^data: ?(.*?)\r?$", stream, re.MULTILINE):
        match None if data.strip() in ("", "[DONE]") else parse_json(data, "the stream"):
            case {"response": response}:  # The Responses API repeats the whole in its last event.
                reply = response
            case {"type": "error"} as event:
                reply = {"error": event}
            case dict(chunk) if "type" not in chunk:
                reply = _added(reply, chunk)
    return reply


def _added(whole: Any, piece: Any, field: str = "") -> Any:
    """Add a piece of a chat completion to those before it."""
    if isinstance(whole, dict) and isinstance(piece, dict):
        return whole | {name: _added(whole.get(name), part, name) for name, part in piece.items()}
    if isinstance(whole, list) and isinstance(piece, list):
        for item in piece:
            if same := [n for n, earlier in enumerate(whole) if _goes_on(earlier, item)]:
                whole[same[-1]] = _added(whole[same[-1]], item)
            else:
                whole.append(item)
        return whole
    is_text = field in _STREAMED_TEXT and isinstance(whole, str) and isinstance(piece, str)
    return whole + piece if is_text else whole if piece in (None, "") else piece


def _goes_on(earlier: Any, item: Any) -> bool:
    # Some servers give every call the same index, and only the id tells that another begins.
    return (
        isinstance(earlier, dict)
        and isinstance(item, dict)
        and earlier.get("index") == item.get("index")
        and item.get("id") in (None, "", earlier.get("id"))
    )


def text_of(content: str | list[Any] | None) -> str:
    """Return a message's text, which may come in parts. A refusal is the model's text too."""
    if not isinstance(content, list):
        return content or ""
    parts = (part for part in content if isinstance(part, dict))
    return "".join(str(part.get("text") or part.get("refusal") or "") for part in parts)


def arguments_of(given: Any) -> str:
    """Return a call's arguments as text. Some servers send the object instead."""
    return given if isinstance(given, str) else json.dumps(given or {})
