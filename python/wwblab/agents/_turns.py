"""A conversation with a model, in the terms of no one interface."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Protocol

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from wwblab._files import parse_json
from wwblab._text import encodable
from wwblab.agents._blame import FailureKind, classify_error

CAP_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_CHARACTERS_PER_TOKEN = 4
_NO_TEXT = "(no reply)"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: str
    echo: Mapping[str, Any] = field(default_factory=dict)
    """What its own interface wants back with it."""

    @cached_property
    def is_whole(self) -> bool:
        try:
            json.dumps(document := parse_json(self.arguments, "arguments"), allow_nan=False)
        except ValueError:
            return False
        return isinstance(document, dict)

    @property
    def sendable_arguments(self) -> str:
        """Servers with a chat template parse past arguments, and fail the request on bad ones."""
        return self.arguments if self.is_whole else "{}"

    @property
    def sendable_name(self) -> str:
        """A model may make up a name that its own provider refuses in the next request."""
        return re.sub(r"[^a-zA-Z0-9_-]", "_", self.name)[:64] or "unnamed"


Tokens = Annotated[int, Field(ge=0, lt=2**40)] | None


def at(*paths: str) -> Any:
    """Return a field that is read from the first of these dotted paths that a reply has."""
    choices = (AliasPath(*path.split(".")) for path in paths)
    return Field(None, validation_alias=AliasChoices(*choices))


class Usage(BaseModel, frozen=True, populate_by_name=True):
    """A reply's tokens, from either of OpenAI's interfaces. None is a count that was not sent."""

    input: Tokens = at("prompt_tokens", "input_tokens")
    output: Tokens = at("completion_tokens", "output_tokens")
    total: Tokens = at("total_tokens")
    cached: Tokens = at("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens")
    reasoning: Tokens = at(
        "completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens"
    )


@dataclass(frozen=True)
class Turn:
    """One reply of the model."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    reasoning: str | None = None
    finish: tuple[str, ...] = ()
    """Its finish reason, and then any that a router passed on from the model's host."""
    usage: Usage = field(default_factory=Usage)
    model: str | None = None
    api: str | None = None
    echo: Any = None
    """What its own interface wants back with it, such as its reasoning."""
    malformed: str | None = None
    """Why the provider could not read the call that the model wrote."""

    @property
    def sendable_text(self) -> str:
        """Mistral refuses a past turn that has neither text nor calls."""
        return self.text if self.calls or self.text.strip() else _NO_TEXT

    @property
    def is_blank(self) -> bool:
        """A model that spent its tokens on hidden reasoning is silent for a cause of its own."""
        wrote = self.text.strip() or self.calls or self.reasoning
        spent = self.usage.output or self._uncounted
        return not (wrote or spent or self.is_cut)

    @property
    def is_cut(self) -> bool:
        """Whether the turn ran into the output cap."""
        return not {"length", "max_tokens"}.isdisjoint(self.finish)

    @property
    def _uncounted(self) -> int:
        """Gemini counts its thinking in the total alone."""
        usage = self.usage
        if usage.total is None or usage.input is None:
            return 0
        return max(usage.total - usage.input - (usage.output or 0), 0)

    def request_fields(self) -> dict[str, Any]:
        """Return the turn's usage as the fields of a `Request`."""
        usage = self.usage
        output = (usage.output or 0) + self._uncounted
        thinking = 0 if usage.output is None else self._uncounted
        estimated = usage.output is None and not output
        if estimated:  # The token limit must hold for a server that does not count.
            texts = [self.text, self.reasoning or "", *(call.arguments for call in self.calls)]
            output = -(-sum(map(len, texts)) // _CHARACTERS_PER_TOKEN)
        return {
            "model": self.model,
            "input_tokens": usage.input or 0,
            "output_tokens": output,
            "cached_tokens": usage.cached or 0,
            "reasoning_tokens": max(usage.reasoning or 0, thinking),
            "estimated": estimated,
            "finish_reason": " ".join(dict.fromkeys(self.finish)) or None,
            "api": self.api,
        }


class Receipt(NamedTuple):
    call: Call
    text: str


Entry = str | Turn | Receipt  # A string is a message to the model.


class RequestFailure(Exception):
    """A request that brought no turn.

    ``body`` is the provider's error, parsed if it is JSON, and ``headers`` are its response's.
    """

    def __init__(
        self, body: object, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        while isinstance(body, list) and body:  # Gemini sends its error in a list.
            body = body[0]
        error = body.get("error", body) if isinstance(body, dict) else body
        fields = dict(error) if isinstance(error, dict) else {"message": error}
        self.written = encodable(fields.pop("failed_generation", None) or "")
        """What the model wrote, where Groq could not read its call."""
        self.message = encodable(fields.pop("message", None) or "")
        # The code, and the upstream error that a router passes on, may be all that names the cause.
        details = {name: value for name, value in fields.items() if value is not None}
        text = f"{self.message} {json.dumps(details, default=str) if details else ''}".strip()
        super().__init__(text if status is None else f"HTTP {status}: {text}")
        self.kind, self.status = classify_error(status, text), status
        self.is_final = 400 <= (status or 0) < 500 and status not in (408, 409, 429)
        """Whether it is of no use to try again, unless the provider says when."""
        self.wait = None if self.is_final else _wait(headers or {}, text)
        self.usage: dict[str, Any] = {}
        """What the request cost nonetheless, as the fields of a `Request`."""


def _wait(headers: Mapping[str, str], text: str) -> float | None:
    """Return the seconds that a provider asks for, in a header or in words such as "1m20s"."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) * unit
    with suppress(KeyError, ValueError, OverflowError):
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0)
    span = r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h)"
    if asked := re.search(rf"(?:retry|try again)\D{{1,20}}((?:{span})+)", text, re.IGNORECASE):
        return sum(float(n) * _SECONDS[unit] for n, unit in re.findall(span, asked[1].lower()))
    return None


class Connection(Protocol):
    """One attempt's connection to a model, through some library."""

    cap: int | None
    """The most output tokens to ask for in one turn, or None to leave that to the provider."""
    retries: int

    async def send(self, history: Sequence[Entry], cap: int | None) -> Turn:
        """Return the model's next turn, or raise `RequestFailure`. Excuse a library's retries."""

    def adapt(self, kind: FailureKind) -> bool:
        """Change the form of later requests to avoid this failure, and tell whether that helps."""
