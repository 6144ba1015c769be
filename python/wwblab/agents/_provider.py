"""Getting one reply from an OpenAI-compatible endpoint, through retries and under a deadline."""

import asyncio
import re
import time
from collections.abc import Mapping
from typing import Any

import openai

from wwblab.agents._replies import Reply, parse_reply
from wwblab.agents._stops import ProviderError, Stop
from wwblab.episodes import Tools

MAX_REPLY_BYTES = 16 * 2**20
FIRST_PAUSE_SECONDS = 0.5
_SHORTEST_SECRET = 8  # Placeholders such as "none" are ordinary words.
_CONTEXT_FULL = re.compile(r"context[ _](length|size|window)|prompt is too long", re.IGNORECASE)


class Provider:
    """One attempt's connection. Every request, failed or not, goes into the attempt's record.

    The SDK retries refusals (408, 409, 429, 5xx) and lost connections, and honours Retry-After.
    Stalls and unreadable replies are retried here. Time lost to either is not the model's.
    """

    def __init__(
        self,
        tools: Tools,
        *,
        model: str,
        base_url: str,
        key: str,
        key_name: str,
        request: Mapping[str, Any],
        retries: int,
        timeout: float,
    ) -> None:
        self._journal, self._model = tools.journal, model
        self._key, self._retries, self._timeout = key, retries, timeout
        self._key_name = key_name
        self._tools = [{"type": "function", "function": spec} for spec in tools.specs]
        self._options = dict(request)
        # OpenAI's reasoning models take only the newer name, and many other servers only the older.
        newer = "max_completion_tokens"
        self._cap_name = newer if newer in self._options else "max_tokens"
        self._cap: Any = self._options.pop(self._cap_name, None)
        self._answered = False  # Some request has been answered.
        self._healthy = False  # The last one was.
        self._sent = time.monotonic()
        self._deadline = asyncio.timeout(None)
        self.client = openai.AsyncOpenAI(
            base_url=base_url,
            api_key=key or "none",
            max_retries=retries,
            # Keep-alive lines would reset the SDK's own timeout, so `_deadline` stands in for it.
            timeout=openai.Timeout(None, connect=min(timeout, 10)),
            on_retry=self._before_retry,
        )

    async def reply(self, messages: list[dict[str, Any]]) -> Reply:
        """Return the model's next turn, or raise the `Stop` that ends the attempt."""
        failures = 0
        while True:
            usage: dict[str, Any] = {}
            try:
                reply = parse_reply(await self._fetch(messages))
            except openai.APIStatusError as error:
                self._refused(error)
                continue
            except openai.APIError as error:
                raise self._failure(f"{error} {error.__cause__ or ''}".strip()) from None
            except TimeoutError:
                cause = f"no whole reply came in {time.monotonic() - self._sent:.3g} seconds"
                if not self._journal.seconds_left:
                    failure = self._failure(cause)
                    raise (
                        Stop("time", f"the time ran out: {cause}") if self._healthy else failure
                    ) from None
            except ValueError as error:
                cause = str(error)
            else:
                usage = reply.request_fields()
                if reply.fault is None:
                    self._journal.request(**usage)
                    self._answered = self._healthy = True
                    return reply
                cause = reply.fault
            failure, self._healthy = self._failure(cause, **usage), False
            if failures >= self._retries:
                raise failure
            pause = min(FIRST_PAUSE_SECONDS * 2**failures, 8)
            self._journal.excuse(time.monotonic() - self._sent + pause)
            await asyncio.sleep(pause)
            failures += 1

    async def _fetch(self, messages: list[dict[str, Any]]) -> str:
        left = self._journal.tokens_left
        create: Any = self.client.chat.completions.with_streaming_response.create
        request = create(
            model=self._model,
            messages=messages,
            tools=self._tools,
            extra_body={**self._options, self._cap_name: min(self._cap or left, left)},
        )
        body = bytearray()
        self._sent = time.monotonic()
        self._deadline = asyncio.timeout(min(self._timeout, self._journal.seconds_left))
        async with self._deadline, request as response:
            try:
                async for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise ValueError(f"it passed {MAX_REPLY_BYTES:,} bytes")
            except Exception as error:  # The SDK lets its HTTP library's errors through here.
                raise ValueError(f"the reply was cut: {error!r}") from None
        return self._redact(body.decode(errors="replace"))

    def _before_retry(self, event: Any) -> None:
        self._journal.request(
            error=f"HTTP {event.status_code}" if event.status_code else "no connection"
        )
        self._healthy = False
        lost, self._sent = self._sent, time.monotonic() + event.planned_delay
        self._journal.excuse(self._sent - lost)
        allowed = min(self._timeout + event.planned_delay, self._journal.seconds_left)
        self._deadline.reschedule(asyncio.get_running_loop().time() + allowed)

    def _refused(self, error: openai.APIStatusError) -> None:
        """Raise the ending that a refusal means, unless the request can be mended."""
        text, status = self._redact(error.message), error.status_code
        cause = f"HTTP {status}: {text.removeprefix(f'Error code: {status} - ')}"
        if status in (401, 403) and not self._key:
            cause += f" (no key was sent: {self._key_name} is not set)"
        failure = self._failure(cause)
        if status == 400 and _CONTEXT_FULL.search(text) and self._answered:
            raise Stop("tokens", f"the conversation outgrew the context. {failure}") from None
        if status == 400 and self._cap_name == "max_tokens" and "max_completion_tokens" in text:
            self._cap_name = "max_completion_tokens"
            return
        raise failure from None

    def _failure(self, cause: str, **usage: Any) -> ProviderError:
        cause = self._redact(cause)[:1000]
        self._journal.request(**usage, error=cause)
        return ProviderError(cause)

    def _redact(self, text: str) -> str:
        # Providers quote the key in their errors.
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text
