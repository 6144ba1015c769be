"""A chat completion, read as loosely as the servers that imitate the format write it."""

import json
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from wwblab._files import parse_json

# Some providers refuse a later turn unless the model's reasoning comes back with it.
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
# The finish reasons with which OpenRouter and DeepSeek own up to a fault of theirs.
_FAULTS = ("error", "insufficient_system_resource")
_CHARACTERS_PER_TOKEN = 4


class _Loose(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)


class Function(_Loose):
    name: str | None = None
    arguments: Any = None


class Call(_Loose):
    id: str | None = None
    function: Function = Function()

    @property
    def arguments(self) -> str:
        given = self.function.arguments
        return given if isinstance(given, str) else json.dumps(given or {})


class Turn(_Loose):
    content: str | list[Any] | None = None
    tool_calls: list[Call] | None = None

    @property
    def text(self) -> str:
        if not isinstance(self.content, list):
            return self.content or ""
        return "".join(str(part.get("text", "")) for part in self.content if isinstance(part, dict))

    @property
    def thoughts(self) -> dict[str, Any]:
        return {
            k: v
            for k, v in (self.model_extra or {}).items()
            if k in _REASONING_FIELDS and v is not None
        }

    @property
    def reasoning_text(self) -> str | None:
        return next((text for text in self.thoughts.values() if isinstance(text, str)), None)


class Choice(_Loose):
    message: Turn
    finish_reason: str | None = None


class Details(_Loose):
    cached_tokens: NonNegativeInt | None = Field(default=None, lt=2**40)
    reasoning_tokens: NonNegativeInt | None = Field(default=None, lt=2**40)


class Usage(_Loose):
    prompt_tokens: NonNegativeInt | None = Field(default=None, lt=2**40)
    completion_tokens: NonNegativeInt | None = Field(default=None, lt=2**40)
    prompt_tokens_details: Details | None = None
    completion_tokens_details: Details | None = None


class Reply(_Loose):
    model: str | None = None
    choices: list[Choice] = Field(min_length=1)
    usage: Usage | None = None

    @property
    def turn(self) -> Turn:
        return self.choices[0].message

    @property
    def fault(self) -> str | None:
        """Why this is the provider's failure and not the model's turn, if it is."""
        reason = self.choices[0].finish_reason
        if reason in _FAULTS:
            return f"the provider cut the reply short ({reason})"
        # A model that spent its tokens on hidden reasoning is silent for a cause of its own.
        silent = not (self.turn.text.strip() or self.turn.tool_calls or self.turn.reasoning_text)
        spent = self.usage and self.usage.completion_tokens
        return "the reply was blank" if silent and not spent and reason != "length" else None

    def request_fields(self) -> dict[str, Any]:
        """Return the reply's usage as the fields of a `Request`."""
        usage, turn = self.usage or Usage(), self.turn
        output = usage.completion_tokens
        if output is None:  # The token limit must hold for a server that does not count.
            texts = [
                turn.text,
                turn.reasoning_text or "",
                *(c.arguments for c in turn.tool_calls or ()),
            ]
            output = -(-sum(map(len, texts)) // _CHARACTERS_PER_TOKEN)
        return {
            "model": self.model,
            "input_tokens": usage.prompt_tokens or 0,
            "output_tokens": output,
            "cached_tokens": (usage.prompt_tokens_details or Details()).cached_tokens or 0,
            "reasoning_tokens": (usage.completion_tokens_details or Details()).reasoning_tokens
            or 0,
            "estimated": usage.completion_tokens is None,
            "finish_reason": self.choices[0].finish_reason,
        }


def parse_reply(body: str) -> Reply:
    """Read the body of a response. The ValueError says what the provider sent instead."""
    if not body.strip():
        raise ValueError("the reply was blank")
    document = parse_json(body, "the reply")
    try:
        # Python reads NaN and half a surrogate pair, but neither could be sent back.
        text = json.dumps(document, ensure_ascii=False, allow_nan=False).encode(errors="replace")
        return Reply.model_validate(json.loads(text))
    except ValueError:
        raise ValueError(f"the reply is no chat completion: {body.strip()[:300]}") from None


def as_history(turn: Turn, first_id: int) -> dict[str, Any]:
    """Return the model's turn as it is sent back with later requests."""
    message = {"role": "assistant", "content": turn.text, **turn.thoughts}
    if turn.tool_calls:
        message["tool_calls"] = [
            {
                **{k: v for k, v in (call.model_extra or {}).items() if k == "extra_content"},
                "id": call.id or f"call_{number}",
                "type": "function",
                "function": {"name": call.function.name or "unnamed", "arguments": _valid(call)},
            }
            for number, call in enumerate(turn.tool_calls, first_id)
        ]
    return message


def _valid(call: Call) -> str:
    # Servers that apply a chat template parse past arguments, and fail the request on bad ones.
    try:
        json.dumps(document := parse_json(call.arguments, "arguments"), allow_nan=False)
    except ValueError:
        return "{}"
    return call.arguments if isinstance(document, dict) else "{}"
