"""Getting one turn from a model: adjusting a request that was refused, and retrying an outage."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import anyio

from wwblab.agents._blame import FailureKind, Stop, classify_finish, stop_for
from wwblab.agents._turns import Connection, Entry, RequestFailure, Turn, Usage
from wwblab.episodes._journal import Journal

FIRST_PAUSE_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 3600
SMALLEST_CAP = 128  # A turn with fewer tokens could hardly hold a call.
_FINE_STEP = 15 / 16
_CAP_ALONE = (FailureKind.BAD_CAP, FailureKind.CAP_NAME)
_ABOUT_CAP = (*_CAP_ALONE, FailureKind.CONTEXT_OVERFLOW, FailureKind.ALLOWANCE)
_LONGEST_CAUSE = 1000
_CUT = (
    "the provider counted {now:,} input tokens after {before:,}, so it may be dropping the oldest "
    "messages, the task among them. Raise its context length: for Ollama, start the server with "
    "OLLAMA_CONTEXT_LENGTH=64000"
)


class Provider:
    """One attempt's requests. Each goes into the record, and a failed one's time is excused."""

    def __init__(self, connection: Connection, journal: Journal) -> None:
        self._connection, self._journal = connection, journal
        self._highest, self._lowest = connection.cap, 0  # The range in which the cap is kept.
        self._passed = self._refused = 0  # The last cap that passed, and that was too high.
        self._lowered_for: FailureKind | None = None
        self._answered = False  # Some request has been answered.
        self._healthy = False  # One has, and there has been no outage since.
        self._input_tokens = 0
        self._warned = False

    @property
    def _cap(self) -> int | None:
        return self._highest and max(min(self._highest, self._journal.tokens_left), self._lowest)

    async def turn(self, history: Sequence[Entry]) -> Turn:
        """Return the model's next turn, or raise the `Stop` that ends the attempt."""
        journal = self._journal
        seconds, left = journal.seconds_left, journal.tokens_left
        turn = await self._ask(history)
        assert turn is not None
        if turn.is_cut and (cap := self._cap) and self._refused and cap < left:
            # We halved the cap, so we may have cut the turn ourselves. Refusals cost nothing, so
            # step down from the cap that was refused, to nearly the highest that passes.
            journal.excuse(max(seconds - journal.seconds_left, 0))
            self._highest = int(self._refused * _FINE_STEP)
            if longer := await self._ask(history, above=cap):
                journal.request(**turn.request_fields(), error=f"cut at a lowered cap of {cap}")
                turn = longer
            else:
                self._highest = cap
        is_held_back = turn.is_cut and self._lowered_for is FailureKind.ALLOWANCE
        self._accept(turn)
        if is_held_back and journal.tokens_left:
            cause = f"a turn was cut at {self._highest} tokens, all that the account allows"
            raise Stop("provider_error", cause, "setting")
        if self._lowest > left and (turn.usage.output or 0) > left:
            raise Stop("tokens", f"the last turn took more than the {left} tokens that were left")
        return turn

    async def _ask(self, history: Sequence[Entry], above: int = 0) -> Turn | None:
        """Send the request until it passes. Return None if no cap ``above`` that one does."""
        journal, outages = self._journal, 0
        while (cap := self._cap) is None or cap > above:
            seconds_before = journal.seconds_left
            try:
                turn = check_reply(await self._connection.send(history, cap))
                self._passed = cap or 0
                return turn
            except RequestFailure as error:
                failure, kind = error, error.kind
            if kind is FailureKind.MALFORMED_CALL:
                cause = self._quoted(failure.message or str(failure))
                return Turn(failure.written, finish=("malformed",), malformed=cause)
            if kind is FailureKind.CAP_SPENT:
                return Turn(finish=("length",), usage=Usage(output=cap))

            cause = self._quoted(str(failure))
            journal.request(**failure.usage, error=cause)
            if kind is FailureKind.OUTAGE and not (failure.status or journal.seconds_left):
                # The model may be writing if the request before was answered. Else it is stuck.
                timeout = Stop("time", f"the time ran out: {cause}")
                raise timeout if self._healthy else stop_for(kind, cause, self._answered)
            pause: float | None = 0.0
            if kind in (FailureKind.OUTAGE, FailureKind.ODD_FINISH):
                self._healthy = False
                pause = _pause(failure, outages) if outages < self._connection.retries else None
                outages += 1
            elif not self._adjust(kind, cap or 0, _FINE_STEP if above else 0.5):
                pause = None
            if pause is None:
                raise stop_for(kind, cause, self._answered)
            if pause >= 30:
                self._warn(f"waiting {pause:.0f} seconds for the provider")
            journal.excuse(max(seconds_before - journal.seconds_left, 0) + pause)
            await anyio.sleep(pause)
        return None

    def _adjust(self, kind: FailureKind, cap: int, step: float) -> bool:
        """Change the next request so that it may pass, and tell whether anything was changed."""
        if self._connection.adapt(kind):
            return True
        if kind in _CAP_ALONE and cap < self._passed:
            # A higher cap has passed, so this one is too low, as under a budget for thinking.
            self._lowest, self._passed = self._passed, 0
            return True
        if kind not in _ABOUT_CAP or cap <= SMALLEST_CAP:
            return False
        self._highest, self._lowest = max(int(cap * step), SMALLEST_CAP), 0
        self._passed, self._refused, self._lowered_for = 0, cap, kind
        return True

    def _accept(self, turn: Turn) -> None:
        fields: dict[str, Any] = turn.request_fields()
        before, now = self._input_tokens, fields["input_tokens"]
        if 0 < now < before:  # A conversation only grows.
            fields["warning"] = _CUT.format(now=now, before=before)
            if not self._warned:
                self._warn(fields["warning"])
            self._warned = True
        self._input_tokens = now or before
        self._journal.request(**fields)
        self._answered = self._healthy = True

    def _warn(self, text: str) -> None:
        task = self._journal.record.header.task
        logging.getLogger(__name__).warning("warning: %s: %s", task, text)

    def _quoted(self, cause: str) -> str:
        """Keep both ends, since Ollama quotes the whole of a malformed call before it says why."""
        cause, half = self._journal._redact(cause), _LONGEST_CAUSE // 2
        return cause if len(cause) <= _LONGEST_CAUSE else f"{cause[:half]} [...] {cause[-half:]}"


def _pause(failure: RequestFailure, outages: int) -> float | None:
    """Return the seconds to wait before another try, or None if there should be none."""
    if failure.wait is not None:
        return failure.wait if failure.wait <= LONGEST_WAIT_SECONDS else None
    # Rate limits are counted by the minute, and three of these pauses outlast one.
    scale = 20 if failure.status == 429 else 1
    return None if failure.is_final else scale * FIRST_PAUSE_SECONDS * 2 ** min(outages, 4)


def check_reply(turn: Turn) -> Turn:
    """Return a reply that is the model's turn, and raise one that is the provider's failure."""
    kind, reasons = classify_finish(turn.finish), ", ".join(dict.fromkeys(turn.finish))
    if kind is FailureKind.MALFORMED_CALL:
        return replace(turn, malformed=reasons)
    if kind is FailureKind.ODD_FINISH and turn.calls and all(c.is_whole for c in turn.calls):
        return turn
    if turn.is_blank and kind in (None, FailureKind.ODD_FINISH):
        failure = RequestFailure(f"the reply was blank ({reasons or 'no finish reason'})")
    elif kind:
        failure = RequestFailure(f"the provider cut the reply short ({reasons or 'no reason'})")
        failure.kind = kind
    else:
        return turn
    failure.usage = turn.request_fields()
    raise failure
