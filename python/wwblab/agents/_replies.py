"""The body of a reply, read as loosely as the servers that imitate OpenAI's formats write it."""

import json
from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from wwblab._files import parse_json
from wwblab.agents._blame import AFTER_200
from wwblab.agents._secrets import redact
from wwblab.agents._turns import RequestFailure


class LenientModel(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)


Shape = TypeVar("Shape", bound=LenientModel)


def parse_reply(body: str, shape: type[Shape], name: str, secrets: Sequence[str]) -> Shape:
    """Read the body of a 200. The `RequestFailure` says what the provider sent instead."""
    if not body.strip():
        raise RequestFailure("the reply was blank")
    try:
        document = parse_json(body, "the reply")
    except ValueError as error:
        raise RequestFailure(str(error)) from None
    match document:
        # A router that has sent its 200 can only put a later error, and its status, in the body.
        case {"error": {"code": int(status)}} if not document.get("choices"):
            raise RequestFailure(document, status, secrets=secrets)
        case {"error": dict() | str()} if document["error"] and not document.get("choices"):
            raise RequestFailure(document, AFTER_200, secrets=secrets)
    try:
        # Python reads NaN and half a surrogate pair, but neither could be sent back.
        text = json.dumps(document, ensure_ascii=False, allow_nan=False).encode(errors="replace")
        return shape.model_validate(json.loads(text))
    except ValueError:
        raise RequestFailure(
            f"the reply is no {name}: {redact(body.strip(), secrets)[:300]}"
        ) from None


def text_of(content: str | list[Any] | None) -> str:
    """Return a message's text, which may come in parts. A refusal is the model's text too."""
    if not isinstance(content, list):
        return content or ""
    parts = (part for part in content if isinstance(part, dict))
    return "".join(str(part.get("text") or part.get("refusal") or "") for part in parts)


def arguments_of(given: Any) -> str:
    """Return a call's arguments as text. Some servers send the object instead."""
    return given if isinstance(given, str) else json.dumps(given or {})
