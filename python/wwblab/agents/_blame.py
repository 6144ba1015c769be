"""Whose fault a failure is. The chat runner, Inspect, MCP and Python agents all end here.

A failure is classed by its status, and by what its text is about, in whatever words. One that
fits no row is not guessed at: once the model has had a turn, its fault is "unknown", and reports
say so.
"""

import re
import traceback
from enum import Enum, auto
from pathlib import Path

from wwblab.episodes import Record, RefusedError, Tools
from wwblab.episodes._record import Ending, Fault


class FailureKind(Enum):
    """What went wrong with one request."""

    MALFORMED_CALL = auto()  # The model wrote a call that the provider could not read.
    CAP_SPENT = auto()  # The model used the whole output cap, and wrote nothing to return.
    LONG_INPUT = auto()  # The conversation alone does not fit the context.
    CONTEXT_OVERFLOW = auto()  # The conversation and the output cap do not fit together.
    ALLOWANCE = auto()  # The cap counts against an allowance of the account, and exceeds it.
    BAD_CAP = auto()  # The cap is refused, whatever the conversation.
    CAP_NAME = auto()  # The cap has another name here.
    NEEDS_RESPONSES = auto()  # The model takes tools only through the Responses API.
    NEEDS_STREAM = auto()
    NO_ACCESS = auto()  # A wrong key, model or address.
    REFUSED = auto()  # For a cause that no row knows.
    ODD_FINISH = auto()  # The reply ended for no reason, or for one that no row knows.
    OUTAGE = auto()


_REFUSED = (400, 413, 422)
_CAP = "max_(completion_|output_|new_)?tokens"
# A failure that comes after the 200 may name no status of its own, so its words alone decide.
AFTER_200 = 200
# Each row is a kind, its statuses and its words. The first that fits decides. A malformed call is
# first, as its error quotes the model's text.
ERROR_PATTERNS = (
    (
        FailureKind.MALFORMED_CALL,
        (400, 500, AFTER_200),
        "tool_use_failed|error parsing tool call"  # Groq, Ollama
        "|Failed to parse input at pos|MALFORMED_FUNCTION_CALL",  # llama.cpp, Gemini
    ),
    (FailureKind.CAP_SPENT, _REFUSED, f"({_CAP}|output limit).{{0,40}} reached"),
    (
        FailureKind.NEEDS_RESPONSES,
        (400, 404),
        "v1/responses|responses api|Function tools with reasoning_effort"  # OpenAI
        "|chat ?(model|completion operation)",  # Codex 5.3, Azure
    ),
    (
        FailureKind.CONTEXT_OVERFLOW,
        (*_REFUSED, AFTER_200),
        "context[ _](length|size|window|limit)|is too large|max_model_len"  # OpenAI, vLLM
        r"|supports at most \d+ completion tokens|maxOutputTokens value of",  # gpt-4o, Gemini
    ),
    (FailureKind.ALLOWANCE, (402, 413, 429), f"{_CAP}|too large"),  # Groq, OpenRouter
    # OpenAI's reasoning models take only this newer name, and many other servers only the older.
    (FailureKind.CAP_NAME, _REFUSED, "max_completion_tokens"),
    (FailureKind.BAD_CAP, _REFUSED, _CAP),
    (
        FailureKind.LONG_INPUT,
        (*_REFUSED, AFTER_200),
        r"\b(prompt|input)s? (is |are )?(length|token count|too long)",  # xAI, Gemini, Anthropic
    ),
    (FailureKind.NEEDS_STREAM, _REFUSED, r"\bstream(ing)?\b"),
    (FailureKind.NO_ACCESS, (401, 403, 404, 405), ""),
    (FailureKind.REFUSED, _REFUSED, ""),
    (FailureKind.REFUSED, (AFTER_200,), "invalid_|_policy|_mismatch"),
)
# A reply's finish reasons. Again the first row that fits decides.
FINISH_PATTERNS = {
    "MALFORMED_FUNCTION_CALL": FailureKind.MALFORMED_CALL,  # Gemini, also through OpenRouter
    "^(aborted|insufficient_system_resource)$": FailureKind.OUTAGE,  # DeepSeek
    "^(error|content_filter)$": FailureKind.OUTAGE,
    "^model_length$": FailureKind.LONG_INPUT,  # Mistral, and Inspect for any provider
    "^(failed|cancelled|queued|in_progress|reasoning_deadline_exceeded)$": FailureKind.OUTAGE,
    "^(stop|end|eos|tool|function_call|complete|length|max_tokens|refusal)": None,
}


def classify_error(status: int | None, text: str) -> FailureKind:
    """Return what an error with this HTTP status and text means."""
    for kind, statuses, words in ERROR_PATTERNS:
        if status in statuses and re.search(words, text, re.IGNORECASE):
            return kind
    return FailureKind.OUTAGE


def classify_finish(reasons: tuple[str, ...]) -> FailureKind | None:
    """Return what a reply's finish reasons say went wrong, if anything."""
    for pattern, kind in FINISH_PATTERNS.items():
        if any(re.search(pattern, reason, re.IGNORECASE) for reason in reasons):
            return kind
    return FailureKind.ODD_FINISH


class Stop(Exception):
    """Ends the attempt, and says how. The fault is the ending's usual one unless it is given."""

    def __init__(self, ending: Ending, detail: str, fault: Fault | None = None) -> None:
        super().__init__(detail)
        self.ending, self.fault = ending, fault


class ProviderError(Stop):
    """The model could not be reached. The attempt is not its zero, and the next run retries it."""

    def __init__(self, detail: str) -> None:
        super().__init__("provider_error", detail)


def stop_for(kind: FailureKind, cause: str, answered: bool) -> Stop:
    """Return the ending of a failure that retrying or adjusting the request did not cure.

    ``answered`` tells whether the model has had a turn, and so has added to the conversation.
    """
    if kind is FailureKind.OUTAGE:
        return ProviderError(cause)
    # The same settings have passed before, so what the model wrote may be the cause.
    is_odd = answered and kind in (FailureKind.REFUSED, FailureKind.BAD_CAP, FailureKind.CAP_NAME)
    if is_odd or kind is FailureKind.ODD_FINISH:
        return Stop("provider_error", cause, "unknown")
    if kind in (FailureKind.LONG_INPUT, FailureKind.CONTEXT_OVERFLOW):
        if answered:
            return Stop("tokens", f"the conversation outgrew the context. {cause}")
        cause = f"the task alone does not fit: raise the model's context length. {cause}"
    return Stop("provider_error", cause, "setting")


def conclude(tools: Tools, error: BaseException | None = None) -> Record:
    """End the record of an agent that returned, or that raised ``error``."""
    journal = tools.journal
    with tools._lock:  # A call that is under way comes before the end.
        if journal._closed:
            return journal.record
        if isinstance(error, Stop):
            return journal.close(error.ending, str(error), error.fault)
        if error is None or (isinstance(error, RefusedError) and journal.over):
            return journal.close()
        # A Python agent answers for its own code. With any other driver, the code was ours.
        is_own = journal.record.header.driver == "python"
        return journal.close("agent_error" if is_own else "interrupted", _describe(error))


def _describe(error: BaseException) -> str:
    """Name an exception, and the last line outside this package that it came through."""
    frames = traceback.extract_tb(error.__traceback__)
    package = Path(__file__).parents[1]
    place = ([f for f in frames if package not in Path(f.filename).parents] or frames)[-1]
    return f"{Path(place.filename).name}:{place.lineno}: {type(error).__name__}: {error}"
