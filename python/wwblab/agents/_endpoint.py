"""The connection to an OpenAI-compatible endpoint, under a deadline.

OpenAI's SDK is not used: it gives up on long waits, is strict about replies that other servers
write loosely, and sends headers from the environment to any host.
"""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2

from wwblab._files import parse_json
from wwblab.agents import _completions, _responses
from wwblab.agents._blame import FailureKind
from wwblab.agents._turns import CAP_NAMES, Entry, RequestFailure, Turn
from wwblab.episodes import Tools
from wwblab.episodes._secrets import secrets_in, secrets_in_url

MAX_REPLY_BYTES = 64 * 2**20  # A stream takes some 300 bytes for each token.
_STREAM = {"stream": True, "stream_options": {"include_usage": True}}


class Endpoint:
    """One attempt's connection. With the ``api`` "auto", it starts on Chat Completions."""

    def __init__(self, tools: Tools, agent: Any) -> None:
        """``agent`` is the `ChatAgent`, which imports this module only when it plays."""
        self._tools, self._agent, self._api = tools, agent, agent.api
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
        url = urlsplit(base_url)  # Each request's path would be added to the end of a query.
        ours = {"authorization": f"Bearer {key or 'none'}", "content-type": "application/json"}
        self.client = httpx2.AsyncClient(
            base_url=url._replace(query="").geturl(),
            headers=ours | {name.lower(): value for name, value in headers.items()},
            params={**dict(parse_qsl(url.query)), **query},
            follow_redirects=True,
            # Keep-alive lines would reset a timeout for reading, so `_post` keeps a deadline.
            timeout=httpx2.Timeout(None, connect=min(agent.timeout, 10)),
        )

    async def send(self, history: Sequence[Entry], cap: int | None) -> Turn:
        is_chat = self._api != "responses"
        api = _completions if is_chat else _responses
        fields = {**self._fields, self._cap_name if is_chat else "max_output_tokens": cap}
        if is_chat and fields.get("stream"):
            fields = _STREAM | fields
        request = {"model": self._agent.model, **api.request(history, self._tools.specs, fields)}
        turn: Turn = api.read(await self._post(api.PATH, json.dumps(request)), len(history))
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

    async def _post(self, path: str, request: str) -> str:
        body = bytearray()
        try:
            async with (
                asyncio.timeout(min(self._agent.timeout, self._tools.journal.seconds_left)),
                self.client.stream("POST", path, content=request) as response,
            ):
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise RequestFailure(f"the reply passed {MAX_REPLY_BYTES:,} bytes")
        except TimeoutError:
            raise RequestFailure("no whole reply came in time") from None
        except (httpx2.HTTPError, OSError) as error:
            raise RequestFailure(f"the connection failed or was cut: {error!r}") from None
        text = document = body.decode(errors="replace")
        if response.is_success:
            return text
        with suppress(ValueError):
            document = parse_json(text, "the reply")
        failure = RequestFailure(document, response.status_code, response.headers)
        if response.status_code in (401, 403) and not self._agent._key():
            failure.args = (f"{failure} (no key was sent: {self._agent.api_key_env} is not set)",)
        raise failure
