"""The record of one attempt: an append-only JSON Lines file, enough to score it again.

Messages, arguments and receipts are kept as the agent saw them. The host's own fields
(``evidence``, ``bought``, ``failed``, ``table``, ``rules``, ``score``) are in the task's factor
order, whatever the mutation.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from wwblab.episodes._settings import Bounds, Settings, Stored

VERSION = 3

Author = Literal["model", "scaffold", "host"]
Driver = Literal["python", "chat", "inspect", "mcp", "command"]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Ending = Literal[
    "submitted", "time", "tokens", "gave_up", "provider_error", "agent_error", "interrupted"
]
Fault = Literal["model", "provider", "host", "setting", "unknown"]


# Whose fault an ending can be, if not the model's. The first holds unless the cause is known.
_FAULTS = {"provider_error": ("provider", "setting", "unknown"), "interrupted": ("host", "setting")}


class Header(Stored):
    """The first line of a record."""

    format: Literal["wwb-record"] = "wwb-record"
    version: Literal[3] = 3
    key: str
    """The same for every try of one attempt."""
    retry: Count = 0
    """How many earlier tries were left unfinished. The highest stands."""
    started: str
    settings: Settings
    task: str
    family: str
    source: str
    n_factors: int = Field(ge=1, le=24)
    reference_hash: str
    scorer: int
    versions: dict[str, str]
    factor_order: list[int]
    """For each position of the agent's masks, the task's factor."""
    evidence: dict[str, float]
    """What was measured at the start: the anchors, then any fixed evidence."""
    driver: Driver | None = None
    """How the agent was connected, if one of the runners connected it."""
    bounds: Bounds
    """The range that the agent was told its values lie in, if any."""


class Event(Stored):
    """A line after the first."""

    at: float = Field(ge=0)
    """Seconds since the attempt started."""


class Message(Event):
    """A turn of the conversation. Tool results are in `ToolCall`."""

    kind: Literal["message"] = "message"
    by: Author
    role: str
    content: str
    reasoning: str | None = None
    tool_calls: list[JsonValue] = Field(default_factory=list)


class Request(Event):
    """One request to a provider. Tokens are counted here and nowhere else."""

    kind: Literal["request"] = "request"
    model: str | None = None
    """The model's name as the provider returned it."""
    input_tokens: Count = 0
    output_tokens: Count = 0
    cached_tokens: Count = 0
    """The part of ``input_tokens`` that the provider had cached."""
    reasoning_tokens: Count = 0
    """The part of ``output_tokens`` spent on reasoning."""
    estimated: bool = False
    """The provider sent no usage, so the output was estimated from its length."""
    finish_reason: str | None = None
    error: str | None = None
    api: Literal["chat", "responses"] | None = None
    """Which of OpenAI's two interfaces `ChatAgent` used."""
    warning: str | None = None
    """A sign that a setting spoiled this turn, such as a context that was silently cut."""


class NamedRule(Stored):
    """A claim that ``factor`` is inactive while each guard in ``when`` has its level."""

    factor: Count
    when: dict[int, Literal[0, 1]]


class ToolCall(Event):
    """A call made by ``by``, and the host's receipt. A refusal's is ``{"error": cause}``."""

    kind: Literal["tool"] = "tool"
    by: Author
    name: str
    arguments: JsonValue = None
    receipt: dict[str, JsonValue]
    receipt_by: Literal["host"] = "host"
    ok: bool
    bought: dict[str, float] | None = None
    failed: list[str] | None = None
    rules: list[NamedRule] | None = None
    table: list[float] | None = None
    estimator: str | None = None
    score: dict[str, bool | Count | float] | None = None


class End(Event):
    """How the attempt ended. Lines follow it only where an MCP client left and came back."""

    kind: Literal["end"] = "end"
    ending: Ending
    detail: str = ""
    fault: Fault = "model"
    """Whose doing the ending is. Only the model's own endings are scored."""

    @model_validator(mode="before")
    @classmethod
    def _usual_fault(cls, fields: Any) -> Any:
        match fields:
            case {"ending": str(ending)} if fields.get("fault") is None:
                return fields | {"fault": _FAULTS.get(ending, ["model"])[0]}
        return fields

    @model_validator(mode="after")
    def _possible_fault(self) -> Self:
        if self.fault not in _FAULTS.get(self.ending, ["model"]):
            raise ValueError(f"the ending {self.ending} is never a fault of the {self.fault}")
        return self


@dataclass(frozen=True)
class Record:
    """One attempt, read back. Masks, tables and rules are in the task's own factor order."""

    path: Path
    header: Header
    events: tuple[Event, ...]

    @property
    def settings(self) -> Settings:
        return self.header.settings

    def calls(self, name: str | None = None) -> list[ToolCall]:
        """Return the calls of one tool, or of all, refused ones included."""
        return [e for e in self.events if type(e) is ToolCall and name in (None, e.name)]

    @property
    def requests(self) -> list[Request]:
        return [event for event in self.events if isinstance(event, Request)]

    @property
    def observations(self) -> dict[int, float]:
        """Every measurement by mask, in the order made, the anchors first."""
        batches = [self.header.evidence, *(call.bought or {} for call in self.calls())]
        return {int(mask, 2): value for batch in batches for mask, value in batch.items()}

    @property
    def credits_spent(self) -> int:
        return sum(len(call.bought or {}) for call in self.calls())

    @property
    def submission(self) -> ToolCall | None:
        """The accepted submission: its ``table``, its ``estimator`` if named, and its ``score``."""
        return next((call for call in self.calls("submit_diagnosis") if call.ok), None)

    @property
    def recovery(self) -> float | None:
        """The stored recovery: 0 without a submission, and None if the attempt is not scored."""
        if (submission := self.submission) and submission.score:
            return float(submission.score["recovery"])
        return 0.0 if self.scored else None

    @property
    def drafts(self) -> list[list[float]]:
        return [call.table for call in self.calls("submit_draft") if call.table]

    @property
    def named_rules(self) -> list[NamedRule] | None:
        """The rules that the agent reported, or None if it made no report."""
        return next((call.rules for call in self.calls("report_rules") if call.ok), None)

    @property
    def end(self) -> End:
        """How the attempt ended, also where a crash took the last line."""
        last = self.events[-1] if self.events else Event(at=0)
        if isinstance(last, End):
            return last
        return End(at=last.at, ending="submitted" if self.submission else "interrupted")

    @property
    def scored(self) -> bool:
        """Whether the ending is the agent's own, so that it has a `recovery`."""
        return self.end.fault == "model"

    @property
    def finished(self) -> bool:
        """Whether the attempt is scored and did not crash. Running again retries the others."""
        return self.scored and self.end.ending != "agent_error"

    @property
    def input_tokens(self) -> int:
        return sum(request.input_tokens for request in self.requests)

    @property
    def output_tokens(self) -> int:
        return sum(request.output_tokens for request in self.requests)
