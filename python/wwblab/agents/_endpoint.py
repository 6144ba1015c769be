"""The connection to an OpenAI-compatible endpoint, through the SDK and under a deadline."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai

from wwblab.agents import _completions, _responses
from wwblab.agents._blame import FailureKind, classify_error
from wwblab.agents._secrets import redact, secrets_in, secrets_in_url
from wwblab.agents._turns import CAP_NAMES, Call, Entry, ReplyTimeout, RequestFailure, Turn
from wwblab.episodes import Tools

MAX_REPLY_BYTES = 16 * 2**20


class Endpoint:
    """One attempt's connection, which starts on Chat Completions.

    The SDK retries refusals (408, 409, 429, 5xx) and lost connections, and honours Retry-After.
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
        self._tools, self._journal, self._model = tools, tools.journal, model
        self._key, self._key_name, self._timeout = key, key_name, timeout
        self._secrets = [key, *secrets_in(request), *secrets_in_url(base_url)]
        self._fields = {**request, **request.get("extra_body", {})}
        self._fields.pop("extra_body", None)
        headers, query = (self._fields.pop(name, None) for name in ("extra_headers", "extra_query"))
        newer = "max_completion_tokens"
        self._cap_name = newer if newer in self._fields else "max_tokens"
        caps = [self._fields.pop(name) for name in CAP_NAMES if name in self._fields]
        self.cap: int | None = min(caps, default=tools.settings.limits.output_tokens)
        self.retries = retries
        self._uses_responses = False
        self._failed_before = False  # The SDK has retried the current request.
        self._sent = time.monotonic()
        self._deadline = asyncio.timeout(None)
        url = urlsplit(base_url)  # The SDK would add each request's path to the end of a query.
        self.client = openai.AsyncOpenAI(
            base_url=url._replace(query="").geturl(),
            api_key=key or "none",
            default_headers=headers,
            default_query={**dict(parse_qsl(url.query)), **(query or {})},
            max_retries=retries,
            # Keep-alive lines would reset the SDK's own timeout, so `_deadline` stands in for it.
            timeout=openai.Timeout(None, connect=min(timeout, 10)),
            on_retry=self._before_retry,
            http_client=openai.DefaultAsyncHttpxClient(event_hooks={"response": [_retry_outages]}),
        )

    async def send(self, history: Sequence[Entry], cap: int | None) -> Turn:
        api = _responses if self._uses_responses else _completions
        resource: Any = (
            self.client.responses if self._uses_responses else self.client.chat.completions
        )
        cap = min(cap or self._journal.tokens_left, self._journal.tokens_left)
        arguments = api.request(history, self._tools.specs, {**self._fields, self._cap_name: cap})
        try:
            body = await self._fetch(
                resource.with_streaming_response.create(model=self._model, **arguments)
            )
        except openai.APIStatusError as error:
            raise self._refusal(error) from None
        except openai.APIError as error:
            cause = f"{error} {error.__cause__ or ''}"
            raise RequestFailure(cause, retried=True, secrets=self._secrets) from None
        except TimeoutError:
            raise ReplyTimeout(time.monotonic() - self._sent, self._failed_before) from None
        # Only the key is blanked in a turn: a header's value may be a word that the model writes.
        turn: Turn = api.read(redact(body, [self._key]), len(history), self._secrets)
        return turn

    def adapt(self, kind: FailureKind) -> bool:
        if kind is FailureKind.CAP_NAME and self._cap_name == "max_tokens":
            self._cap_name = "max_completion_tokens"
        elif kind is FailureKind.NEEDS_RESPONSES and not self._uses_responses:
            self._uses_responses, self._cap_name = True, "max_output_tokens"
        else:
            return False
        return True

    async def run(self, call: Call) -> dict[str, Any]:
        return self._tools.call(call.name, call.arguments)

    async def _fetch(self, request: Any) -> str:
        body = bytearray()
        self._sent, self._failed_before = time.monotonic(), False
        self._deadline = asyncio.timeout(min(self._timeout, self._journal.seconds_left))
        async with self._deadline, request as response:
            try:
                async for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise ValueError(f"it passed {MAX_REPLY_BYTES:,} bytes")
            except Exception as error:  # The SDK lets its HTTP library's errors through here.
                raise RequestFailure(f"the reply was cut: {error!r}") from None
        return body.decode(errors="replace")

    def _before_retry(self, event: Any) -> None:
        self._journal.request(
            error=f"HTTP {event.status_code}" if event.status_code else "no connection"
        )
        self._failed_before = True
        lost, self._sent = self._sent, time.monotonic() + event.planned_delay
        self._journal.excuse(self._sent - lost)
        allowed = min(self._timeout + event.planned_delay, self._journal.seconds_left)
        self._deadline.reschedule(asyncio.get_running_loop().time() + allowed)

    def _refusal(self, error: openai.APIStatusError) -> RequestFailure:
        """Return the failure with its whole body, of which ``error.message`` may hold nothing."""
        failure = RequestFailure(error.body, error.status_code, retried=True, secrets=self._secrets)
        if error.status_code in (401, 403) and not self._key:
            failure.args = (f"{failure} (no key was sent: {self._key_name} is not set)",)
        return failure


async def _retry_outages(response: Any) -> None:
    """Keep the SDK from retrying a 5xx that is the model's own turn: that would be a free try."""
    if response.status_code >= 500:
        await response.aread()
        if classify_error(response.status_code, response.text) is not FailureKind.OUTAGE:
            response.headers["x-should-retry"] = "false"
