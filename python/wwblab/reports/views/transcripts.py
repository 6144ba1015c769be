"""An attempt as a list of passages. All of it is plain text, which the template escapes."""

import json
from collections.abc import Iterator
from typing import Any

from wwblab.episodes import Message, Record, Request, ToolCall
from wwblab.reports.inputs.attempts import Attempt

# The record keeps the rest of a longer passage.
MAX_PASSAGE_CHARACTERS = 20_000

Passage = tuple[str, str, str]  # who spoke, what kind of passage it is, and its text


def transcript(attempt: Attempt) -> Iterator[Passage]:
    """Yield what was said and done, in order."""
    for by, what, text in _events(attempt.record) if attempt.record else _results(attempt):
        if (excess := len(text) - MAX_PASSAGE_CHARACTERS) > 0:
            text = (
                f"{text[:MAX_PASSAGE_CHARACTERS]}\n[{excess:,} more characters are in the record]"
            )
        yield by, what, text


def _events(record: Record) -> Iterator[Passage]:
    for event in record.events:
        if isinstance(event, Message):
            if event.reasoning:
                yield event.by, "reasoning", event.reasoning
            if event.content:
                yield event.by, event.role, event.content
        elif isinstance(event, ToolCall):
            yield event.by, event.name, _fields(event.arguments)
            yield "host", "receipt" if event.ok else "refusal", _fields(event.receipt)
        elif isinstance(event, Request) and event.error:
            yield "host", "provider's error", event.error
        elif isinstance(event, Request) and event.warning:
            yield "host", "warning", event.warning
    ending = f"{record.end.ending.replace('_', ' ')} after {record.end.at:.1f} s"
    yield "host", "end", f"{ending}\n{record.end.detail}"


def _results(attempt: Attempt) -> Iterator[Passage]:
    """The release keeps no conversation, only what came of it."""

    def cells(values: Any) -> str:
        return "   ".join(f"{mask:0{attempt.n_factors}b}: {value:.4f}" for mask, value in values)

    yield "host", "measurements", cells(attempt.observations.items())
    if attempt.table is not None:
        yield "model", "table", cells(enumerate(attempt.table))
    yield "host", "end", "submitted" if attempt.valid else "no valid submission"


def _fields(value: Any) -> str:
    """Show an object a field to a line, with code and output as they were written."""

    def text(part: Any) -> str:
        return part if isinstance(part, str) else json.dumps(part, ensure_ascii=False)

    if not isinstance(value, dict):
        return text(value)
    shown = {key: text(part) for key, part in value.items()}
    return "\n".join(key + (":\n" if "\n" in part else ": ") + part for key, part in shown.items())
