"""The connection to a model that Inspect drives."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import anyio
from inspect_ai.log import transcript
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageTool,
    ChatMessageUser,
    GenerateConfig,
    ModelOutput,
    get_model,
)
from inspect_ai.model._generate_config import active_generate_config
from inspect_ai.solver import TaskState
from inspect_ai.tool import ToolInfo
from inspect_ai.util import LimitExceededError, sample_limits
from tenacity import RetryError

from wwblab.agents._blame import FailureKind
from wwblab.agents._turns import Call, Entry, Receipt, RequestFailure, Turn, Usage
from wwblab.episodes import Tools
from wwblab.episodes._secrets import public_fields, public_url, secrets_in, secrets_in_url

RETRIES = 3  # Unless told otherwise, Inspect retries for ever.
# These change how a model is reached and not what it writes, so they are no part of an attempt.
_OPERATIONAL = {
    "max_retries",
    "timeout",
    "attempt_timeout",
    "stream_idle_timeout",
    "max_connections",
    "adaptive_connections",
    "batch",
}


def _config() -> GenerateConfig:
    # The model's own config lacks what the task sets, and what `eval` sets for a given `Model`.
    return get_model().config.merge(active_generate_config())


def model_settings() -> dict[str, Any]:
    """Return the fields of `Settings` that say which model runs, where and how."""
    model = get_model()
    fields = _config().model_dump(mode="json", exclude_none=True, exclude=_OPERATIONAL)
    return {
        "model": str(model),
        "endpoint": public_url(model.api.base_url) if model.api.base_url else None,
        "request": public_fields(fields),
    }


class InspectConnection:
    """One sample's connection."""

    def __init__(self, state: TaskState, tools: Tools) -> None:
        self._state, self._tools = state, tools
        self._offered = [ToolInfo.model_validate(spec) for spec in tools.specs]
        config, api = _config(), get_model().api
        tools.journal.hide(api.api_key or "", *secrets_in_url(api.base_url or ""))
        headers = {"headers": dict(get_model().model_args.get("default_headers") or {})}
        tools.journal.hide(*secrets_in(config.model_dump(exclude_none=True) | headers))
        # No strict schema can hold a table or an optional argument. Only Hugging Face needs it.
        if hasattr(api, "strict_tools") and not str(get_model()).startswith("hf-"):
            api.strict_tools = False
        self.cap = config.max_tokens or api.max_tokens_for_config(config)
        self.retries = RETRIES if config.max_retries is None else config.max_retries
        self._excused = _waited()
        # By default, Inspect keeps only the first few raw replies, which say why a reply ended.
        if getattr(transcript(), "_log_model_api", False) is None:
            transcript()._log_model_api = True

    def show(self, history: Sequence[Entry]) -> None:
        """Bring the sample's messages up to date."""
        for entry in history[len(self._state.messages) :]:
            self._state.messages.append(_message(entry))

    async def send(self, history: Sequence[Entry], cap: int | None) -> Turn:
        _never_retry_malformed_calls(get_model().api)
        outcome: ModelOutput | Exception | None = None
        async with anyio.create_task_group() as group:
            group.start_soon(self._keep_time, group.cancel_scope)
            try:
                self.show(history)
                config = GenerateConfig(max_retries=self.retries, max_tokens=cap)
                messages = self._state.messages
                outcome = await get_model().generate(messages, self._offered, config=config)
            except Exception as error:  # Raised in here, it would be wrapped in a group.
                outcome = error
            group.cancel_scope.cancel()
        self.excuse_waits()
        if outcome is None:
            raise RequestFailure("no whole reply came in time")
        if isinstance(outcome, LimitExceededError):
            raise outcome
        if isinstance(outcome, Exception):
            raise _failure(outcome) from outcome
        self._state.output = outcome
        return turn_of(outcome)

    def adapt(self, kind: FailureKind) -> bool:
        return False  # Inspect's providers choose the interface and the cap's name themselves.

    async def _keep_time(self, request: anyio.CancelScope) -> None:
        """Cancel the request once the attempt's time is up, not counting Inspect's waits."""
        while seconds := self._tools.journal.seconds_left:
            await anyio.sleep(max(seconds, 0.05))
            self.excuse_waits()
        request.cancel()

    def excuse_waits(self) -> None:
        waited = _waited()
        self._tools.journal.excuse(waited - self._excused)
        self._excused = waited


def _never_retry_malformed_calls(api: Any) -> None:
    """Ollama answers one with a 500. Retried as an outage, it would give the model a free turn."""

    def should_retry(error: Exception) -> Any:
        is_malformed = _failure(error).kind is FailureKind.MALFORMED_CALL
        return not is_malformed and type(api).should_retry(api, error)

    api.should_retry = should_retry
    if hasattr(client := getattr(api, "client", None), "max_retries"):  # An SDK retries as well.
        vars(client)["max_retries"] = 0


def _failure(error: BaseException) -> RequestFailure:
    """Return the provider's own error, from under Inspect's wrappers that quote the request."""
    while isinstance(error, RetryError) or hasattr(error, "provider_message"):
        if error.__cause__ is None:
            break
        error = error.__cause__
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    body = getattr(error, "body", None) or f"{type(error).__name__}: {error}"
    status = status if isinstance(status, int) else None
    failure = RequestFailure(
        body, status, getattr(getattr(error, "response", None), "headers", None)
    )
    failure.is_final = True  # Inspect has retried it, though never for as long as it is asked.
    return failure


def _waited() -> float:
    """Return the seconds that the sample has spent on failed tries, pauses and queues."""
    limits = sample_limits()
    return limits.time.usage - limits.working.usage


def _message(entry: Entry) -> ChatMessage:
    if isinstance(entry, str):
        return ChatMessageUser(content=entry)
    if isinstance(entry, Receipt):
        call = entry.call
        return ChatMessageTool(
            content=entry.text, tool_call_id=call.id, function=call.sendable_name
        )
    if entry.echo and entry.sendable_text == entry.text:
        message: ChatMessageAssistant = entry.echo
        pairs = zip(message.tool_calls or (), entry.calls, strict=True)
        calls = [replace(made, function=call.sendable_name) for made, call in pairs]
        return message.model_copy(update={"tool_calls": calls or None})
    return ChatMessageAssistant(content=entry.sendable_text)


def turn_of(output: ModelOutput) -> Turn:
    if output.empty:
        raise RequestFailure(output.error or "the reply was blank")
    if output.stop_reason == "model_length":
        refusal = RequestFailure(output.completion, 400)  # Inspect puts the provider's words here.
        if refusal.kind is FailureKind.CONTEXT_OVERFLOW:
            raise refusal
    message, usage = output.message, Usage()
    if counted := output.usage:
        cached = counted.input_tokens_cache_read or 0
        usage = Usage(
            input=counted.input_tokens + cached + (counted.input_tokens_cache_write or 0),
            output=counted.output_tokens,
            total=counted.total_tokens,
            cached=cached,
            reasoning=counted.reasoning_tokens,
        )
    thoughts = (part.reasoning for part in message.content_list if part.type == "reasoning")
    return Turn(
        text=message.text,
        calls=tuple(
            Call(call.id, call.function, call.parse_error or json.dumps(call.arguments))
            for call in message.tool_calls or ()
        ),
        reasoning="".join(thoughts) or None,
        finish=(output.stop_reason, *_providers_reasons(output)),
        usage=usage,
        model=output.model,
        echo=message,
    )


def _providers_reasons(output: ModelOutput) -> list[str]:
    """Return the finish reasons that Inspect calls unknown, where it has logged the raw reply."""
    if output.stop_reason != "unknown":
        return []
    if type(get_model().api).__name__ == "AnthropicAPI":
        return ["aborted"]  # Its stream broke off, and its SDK completes a half-written call.
    last = next((e for e in reversed(transcript().events) if e.event == "model"), None)
    match last and last.call and last.call.response:
        case {"choices": [dict(choice), *_]}:
            reasons = (choice.get(name) for name in ("finish_reason", "native_finish_reason"))
            return [str(reason) for reason in reasons if reason]
    return []
