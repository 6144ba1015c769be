"""The connection to an OpenAI-compatible endpoint, through the SDK and under a deadline."""

import asyncio
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai

from wwblab.agents import _completions, _responses
from wwblab.agents._blame import FailureKind
from wwblab.agents._turns import CAP_NAMES, Call, Entry, ReplyTimeout, RequestFailure, Turn
from wwblab.episodes import Tools
from wwblab.episodes._secrets import secrets_in, secrets_in_url

MAX_REPLY_BYTES = 64 * 2**20  # A stream takes some 300 bytes for each token.
_STREAM = {"stream": True, "stream_options": {"include_usage": True}}


class Endpoint:
    """One attempt's connection. With the ``api`` "auto", it starts on Chat Completions."""

    def __init__(self, tools: Tools, agent: Any) -> None:
        """``agent`` is the `ChatAgent`, which imports this module only when it plays."""
        self._tools, self._journal, self._agent, self._api = tools, tools.journal, agent, agent.api
        key, base_url, request = agent._key(), agent.base_url, agent.request
        tools.journal.hide(key, *secrets_in(request), *secrets_in_url(base_url))
        self._fields = {**request, **request.get("extra_body", {})}
        self._fields.pop("extra_body", None)
        headers, query = (self._fields.pop(name, {}) for name in ("extra_headers", "extra_query"))
        newer = "max_completion_tokens"
        self._cap_name = newer if newer in self._fields else "max_tokens"
        caps = [self._fields.pop(name) for name in CAP_NAMES if name in self._fields]
        self.cap: int | None = min(caps, default=tools.settings.limits.output_tokens)
        self.retries: int = agent.retries
        url = urlsplit(base_url)  # The SDK would add each request's path to the end of a query.
        self.client = openai.AsyncOpenAI(
            base_url=url._replace(query="").geturl(),
            api_key=key or "none",
            default_headers=_only_ours(key, headers),
            default_query={**dict(parse_qsl(url.query)), **query},
            max_retries=0,  # `Provider` retries: the SDK knows no long wait, and none in a body.
            # Keep-alive lines would reset the SDK's own timeout, so `_fetch` keeps a deadline.
            timeout=openai.Timeout(None, connect=min(agent.timeout, 10)),
        )

    async def send(self, history: Sequence[Entry], cap: int | None) -> Turn:
        is_chat = self._api != "responses"
        api = _completions if is_chat else _responses
        resource: Any = self.client.chat.completions if is_chat else self.client.responses
        fields = {**self._fields, self._cap_name if is_chat else "max_output_tokens": cap}
        if is_chat and fields.get("stream"):
            fields = _STREAM | fields
        arguments, sent = api.request(history, self._tools.specs, fields), time.monotonic()
        try:
            body = await self._fetch(
                resource.with_streaming_response.create(model=self._agent.model, **arguments)
            )
        except openai.APIStatusError as error:
            raise self._refusal(error) from None
        except openai.APIError as error:
            raise RequestFailure(f"{error} {error.__cause__ or ''}") from None
        except TimeoutError:
            raise ReplyTimeout(time.monotonic() - sent) from None
        turn: Turn = api.read(body, len(history))
        return turn

    def adapt(self, kind: FailureKind) -> bool:
        if kind is FailureKind.CAP_NAME and self._cap_name == "max_tokens":
            self._cap_name = "max_completion_tokens"
        elif kind is FailureKind.NEEDS_RESPONSES and self._api == "auto":
            self._api = "responses"
        elif kind is FailureKind.NEEDS_STREAM and "stream" not in self._fields:
            self._fields["stream"] = True
        else:
            return False
        return True

    async def run(self, call: Call) -> dict[str, Any]:
        return self._tools.call(call.name, call.arguments)

    async def _fetch(self, request: Any) -> str:
        body, deadline = bytearray(), min(self._agent.timeout, self._journal.seconds_left)
        async with asyncio.timeout(deadline), request as response:
            try:
                async for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise ValueError(f"it passed {MAX_REPLY_BYTES:,} bytes")
            except Exception as error:  # The SDK lets its HTTP library's errors through here.
                raise RequestFailure(f"the reply was cut: {error!r}") from None
        return body.decode(errors="replace")

    def _refusal(self, error: openai.APIStatusError) -> RequestFailure:
        """Return the failure with its whole body, of which ``error.message`` may hold nothing."""
        failure = RequestFailure(error.body, error.status_code, error.response.headers)
        if error.status_code in (401, 403) and not self._agent._key():
            failure.args = (f"{failure} (no key was sent: {self._agent.api_key_env} is not set)",)
        return failure


def _only_ours(key: str, headers: Mapping[str, str]) -> dict[str, Any]:
    """Return the headers to send, without those that the SDK adds from the environment.

    It would send them to any host, and their Authorization in place of the key.
    """
    ambient = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    names = ["OpenAI-Organization", "OpenAI-Project"]
    names += [line.partition(":")[0].strip() for line in ambient if ":" in line]
    ours = {"authorization": f"Bearer {key or 'none'}", "content-type": "application/json"}
    ours |= {name.lower(): value for name, value in headers.items()}
    return dict.fromkeys(names, openai.omit) | ours
