"""An attempt as a list of turns. All of it is plain text, which the template escapes."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from wwblab.episodes import Message, Record, Request, ToolCall
from wwblab.reports._attempts import Attempt

# The record keeps the rest of a longer turn.
MAX_TURN_CHARACTERS = 20_000


class Turn(NamedTuple):
    by: str
    what: str
    text: str


def transcript(attempt: Attempt) -> Iterator[Turn]:
    """Yield what was said and done, in order."""
    for by, what, text in _events(attempt.record) if attempt.record else _results(attempt):
        if (excess := len(text) - MAX_TURN_CHARACTERS) > 0:
            text = f"{text[:MAX_TURN_CHARACTERS]}\n[{excess:,} more characters are in the record]"
        yield Turn(by, what, text)


def _events(record: Record) -> Iterator[Turn]:
    for event in record.events:
        if isinstance(event, Message):
            if event.reasoning:
                yield Turn(event.by, "reasoning", event.reasoning)
            if event.content:
                yield Turn(event.by, event.role, event.content)
        elif isinstance(event, ToolCall):
            yield Turn(event.by, event.name, _fields(event.arguments))
            yield Turn("host", "receipt" if event.ok else "refusal", _fields(event.receipt))
        elif isinstance(event, Request) and event.error:
            yield Turn("host", "provider's error", event.error)
    end = record.end
    yield Turn("host", "end", f"{end.ending.replace('_', ' ')} after {end.at:.1f} s\n{end.detail}")


def _results(attempt: Attempt) -> Iterator[Turn]:
    """The release keeps no conversation, only what came of it."""

    def cells(values: Any) -> str:
        return "   ".join(f"{mask:0{attempt.n_factors}b}: {value:.4f}" for mask, value in values)

    yield Turn("host", "measurements", cells(attempt.observations.items()))
    if attempt.table is not None:
        yield Turn("model", "table", cells(enumerate(attempt.table)))
    yield Turn("host", "end", "submitted" if attempt.valid else "no valid submission")


def _fields(value: Any) -> str:
    """Show an object a field to a line, with code and output as they were written."""

    def text(part: Any) -> str:
        return part if isinstance(part, str) else json.dumps(part, ensure_ascii=False)

    if not isinstance(value, dict):
        return text(value)
    shown = {key: text(part) for key, part in value.items()}
    return "\n".join(key + (":\n" if "\n" in part else ": ") + part for key, part in shown.items())
