"""A conversation with a model, in the terms of no one interface."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Protocol

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from wwblab._files import parse_json
from wwblab.agents._blame import FailureKind, classify_error
from wwblab.agents._secrets import redact

CAP_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_CHARACTERS_PER_TOKEN = 4
_NO_TEXT = "(no reply)"


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: str
    echo: Mapping[str, Any] = field(default_factory=dict)
    """What its own interface wants back with it."""

    @cached_property
    def sendable_arguments(self) -> str:
        """Servers with a chat template parse past arguments, and fail the request on bad ones."""
        try:
            json.dumps(document := parse_json(self.arguments, "arguments"), allow_nan=False)
        except ValueError:
            return "{}"
        return self.arguments if isinstance(document, dict) else "{}"


Tokens = Annotated[int, Field(ge=0, lt=2**40)] | None


def _count(*paths: str) -> Any:
    """Return a field that is read from the first of these dotted paths that a reply has."""
    choices = (AliasPath(*path.split(".")) for path in paths)
    return Field(None, validation_alias=AliasChoices(*choices))


class Usage(BaseModel, frozen=True, populate_by_name=True):
    """A reply's tokens, from either of OpenAI's interfaces. None is a count that was not sent."""

    input: Tokens = _count("prompt_tokens", "input_tokens")
    output: Tokens = _count("completion_tokens", "output_tokens")
    total: Tokens = _count("total_tokens")
    cached: Tokens = _count(
        "prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens"
    )
    reasoning: Tokens = _count(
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
        return not (wrote or spent or {"length", "max_tokens"} & set(self.finish))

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

    ``body`` is the provider's error, parsed if it is JSON. ``retried`` tells that the client's
    library has already tried again as often as it may. The ``secrets`` are blanked.
    """

    def __init__(
        self,
        body: object,
        status: int | None = None,
        *,
        retried: bool = False,
        secrets: Sequence[str] = (),
    ) -> None:
        while isinstance(body, list) and body:  # Gemini sends its error in a list.
            body = body[0]
        error = body.get("error", body) if isinstance(body, dict) else body
        fields = dict(error) if isinstance(error, dict) else {"message": error}
        self.written = _clean(fields.pop("failed_generation", None), secrets)
        """What the model wrote, where Groq could not read its call."""
        self.message = _clean(fields.pop("message", None), secrets)
        # The code, and the upstream error that a router passes on, may be all that names the cause.
        details = {name: value for name, value in fields.items() if value is not None}
        more = _clean(details and json.dumps(details, default=str), secrets)
        text = f"{self.message} {more}".strip()
        super().__init__(text if status is None else f"HTTP {status}: {text}")
        self.kind, self.retried = classify_error(status, text), retried


def _clean(value: object, secrets: Sequence[str]) -> str:
    # Half a surrogate pair could not be sent back to the model.
    return redact(str(value or ""), secrets).encode(errors="replace").decode()


class ReplyTimeout(RequestFailure):
    """No whole reply came in time. ``failed_before`` tells that this request had failed before."""

    def __init__(self, seconds: float, failed_before: bool) -> None:
        super().__init__(f"no whole reply came in {seconds:.3g} seconds")
        self.failed_before = failed_before


class Connection(Protocol):
    """One attempt's connection to a model, through a library that retries outages itself."""

    cap: int | None
    """The most output tokens to ask for in one turn, or None to leave that to the provider."""
    retries: int

    async def send(self, history: Sequence[Entry], cap: int | None) -> Turn:
        """Return the model's next turn, or raise `RequestFailure`. Excuse a library's retries."""

    def adapt(self, kind: FailureKind) -> bool:
        """Change the form of later requests to avoid this failure, and tell whether that helps."""

    async def run(self, call: Call) -> dict[str, Any]:
        """Return the host's receipt for a call."""
