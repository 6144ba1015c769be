"""A language model as an agent: the loop between its endpoint and the tools."""

import json
import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from wwblab._extras import require
from wwblab.agents._replies import as_history
from wwblab.agents._stops import IDLE, MAX_IDLE_TURNS, REMINDER, Stop
from wwblab.episodes import Tools

_RESERVED = ("model", "messages", "tools", "stream")


@dataclass(frozen=True)
class ChatAgent:
    """A model behind an OpenAI-compatible endpoint.

    The key is read from the environment variable ``api_key_env``; a local server needs none.
    ``request`` adds fields to each request, and ``timeout`` bounds the wait for one reply.
    """

    model: str
    base_url: str = field(repr=False)
    _: KW_ONLY
    api_key_env: str = "OPENAI_API_KEY"
    request: Mapping[str, Any] = field(default_factory=dict)
    retries: int = 3
    timeout: float = 600

    def __post_init__(self) -> None:
        require("agents", "openai")
        url = urlsplit(self.base_url)
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("the base URL must look like http://localhost:8080/v1")
        if self.retries < 0 or not self.timeout > 0:
            raise ValueError("retries must be at least 0, and the request timeout above 0")
        if not isinstance(self.request, Mapping):
            raise ValueError('the request fields must be an object, such as {"temperature": 0}')
        for name, value in self.request.items():
            if name in _RESERVED:
                raise ValueError(f"the request field {name!r} is set by the runner")
            if name in ("max_tokens", "max_completion_tokens") and not (
                isinstance(value, int) and value > 0
            ):
                raise ValueError(f"{name} must be a positive whole number, got {value!r}")
        if not (self._key().isascii() and self._key().isprintable()):
            raise ValueError(f"{self.api_key_env} holds characters that no key has")
        import_module("openai.resources.chat")  # Now, and not on the first attempt's clock.

    @property
    def _endpoint(self) -> str:
        """The base URL as a record keeps it, without any password or query."""
        url = urlsplit(self.base_url)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"

    def _key(self) -> str:
        return os.environ.get(self.api_key_env, "").strip()

    async def __call__(self, tools: Tools) -> None:
        from wwblab.agents._provider import Provider

        journal, idle = tools.journal, 0
        provider = Provider(
            tools,
            model=self.model,
            base_url=self.base_url,
            key=self._key(),
            key_name=self.api_key_env,
            request=self.request,
            retries=self.retries,
            timeout=self.timeout,
        )
        messages: list[dict[str, Any]] = [{"role": "user", "content": tools.prompt}]
        journal.message("host", "user", tools.prompt)
        async with provider.client:
            while not journal.over and journal.tokens_left:
                if idle == MAX_IDLE_TURNS:
                    raise Stop("gave_up", IDLE)
                if idle:
                    messages.append({"role": "user", "content": REMINDER})
                    journal.message("scaffold", "user", REMINDER)
                turn = (await provider.reply(messages)).turn
                messages.append(sent := as_history(turn, len(messages)))
                calls = [
                    (call.function.name or "", call.arguments) for call in turn.tool_calls or ()
                ]
                journal.message(
                    "model",
                    "assistant",
                    turn.text,
                    reasoning=turn.reasoning_text,
                    tool_calls=[{"name": name, "arguments": text} for name, text in calls],
                )
                for (name, text), call in zip(calls, sent.get("tool_calls", ()), strict=True):
                    if journal.over:
                        return
                    receipt = json.dumps(tools.call(name, text))
                    messages.append(
                        {"role": "tool", "tool_call_id": call["id"], "content": receipt}
                    )
                idle = 0 if calls else idle + 1
