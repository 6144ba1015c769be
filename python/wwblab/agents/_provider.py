"""Getting one turn from a model: adjusting a request that was refused, and retrying an outage."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import anyio

from wwblab.agents._blame import FailureKind, classify_finish, stop_for, stop_for_time
from wwblab.agents._turns import Connection, Entry, ReplyTimeout, RequestFailure, Turn
from wwblab.episodes._journal import Journal

FIRST_PAUSE_SECONDS = 0.5
SMALLEST_CAP = 128  # A turn with fewer tokens could hardly hold a call.
_ABOUT_CAP = (FailureKind.CONTEXT_OVERFLOW, FailureKind.HIGH_CAP, FailureKind.CAP_NAME)
_LONGEST_CAUSE = 1000
_CUT = (
    "the provider counted {now:,} input tokens after {before:,}, so it may be dropping the oldest "
    "messages, the task among them. Raise its context length: for Ollama, start the server with "
    "OLLAMA_CONTEXT_LENGTH=64000"
)


class Provider:
    """One attempt's requests. Each goes into the record, and a failed one's time is excused."""

    def __init__(self, connection: Connection, journal: Journal) -> None:
        self._connection, self._journal, self._cap = connection, journal, connection.cap
        self._answered = False  # Some request has been answered.
        self._healthy = False  # One has, and there has been no outage since.
        self._input_tokens = 0
        self._warned = False

    async def turn(self, history: Sequence[Entry]) -> Turn:
        """Return the model's next turn, or raise the `Stop` that ends the attempt."""
        journal, outages = self._journal, 0
        while True:
            seconds_before, usage = journal.seconds_left, {}
            try:
                turn = await self._connection.send(history, self._cap)
                usage = turn.request_fields()
                return self._accept(_checked(turn))
            except RequestFailure as error:
                failure = error
            if failure.kind is FailureKind.MALFORMED_CALL:
                cause = _shortened(failure.message or str(failure))
                return self._accept(Turn(failure.written, finish=("malformed",), malformed=cause))

            cause = _shortened(str(failure))
            journal.request(**usage, error=cause)
            if isinstance(failure, ReplyTimeout) and not journal.seconds_left:
                raise stop_for_time(cause, self._healthy and not failure.failed_before)
            pause = 0.0
            if failure.kind is FailureKind.OUTAGE:
                self._healthy = False
                can_go_on = not failure.retried and outages < self._connection.retries
                pause = min(FIRST_PAUSE_SECONDS * 2 ** min(outages, 10), 8)
                outages += 1
            else:
                can_go_on = self._adjust(failure.kind)
            if not can_go_on:
                raise stop_for(failure.kind, cause, self._answered)
            journal.excuse(max(seconds_before - journal.seconds_left, 0) + pause)
            await anyio.sleep(pause)

    def _adjust(self, kind: FailureKind) -> bool:
        """Change the next request so that it may pass, and tell whether anything was changed."""
        if self._connection.adapt(kind):
            return True
        cap = min(self._cap or 0, self._journal.tokens_left)
        if kind not in _ABOUT_CAP or cap <= SMALLEST_CAP:
            return False
        self._cap = max(cap // 2, SMALLEST_CAP)
        return True

    def _accept(self, turn: Turn) -> Turn:
        fields: dict[str, Any] = turn.request_fields()
        before, now = self._input_tokens, fields["input_tokens"]
        if 0 < now < before:  # A conversation only grows.
            fields["warning"] = _CUT.format(now=now, before=before)
            if not self._warned:
                task = self._journal.record.header.task
                logging.getLogger(__name__).warning("warning: %s: %s", task, fields["warning"])
            self._warned = True
        self._input_tokens = now or before
        self._journal.request(**fields)
        self._answered = self._healthy = True
        return turn


def _shortened(cause: str) -> str:
    """Keep both ends, since Ollama quotes the whole of a malformed call before it says why."""
    half = _LONGEST_CAUSE // 2
    return cause if len(cause) <= _LONGEST_CAUSE else f"{cause[:half]} [...] {cause[-half:]}"


def _checked(turn: Turn) -> Turn:
    """Return a reply that is the model's turn, and raise one that is the provider's failure."""
    kind, reasons = classify_finish(turn.finish), ", ".join(dict.fromkeys(turn.finish))
    if kind is FailureKind.MALFORMED_CALL:
        return replace(turn, malformed=reasons)
    if kind:
        failure = RequestFailure(f"the provider cut the reply short ({reasons})")
        failure.kind = kind
        raise failure
    if turn.is_blank:
        raise RequestFailure(
            f"the reply was blank ({reasons})" if reasons else "the reply was blank"
        )
    return turn
