"""Reading a record, and refusing one whose lines are each well formed but do not fit together."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from wwblab._files import read_json_lines
from wwblab._stored import check_format, naming, validate
from wwblab.episodes._migration import upgrade
from wwblab.episodes._record import VERSION, End, Event, Header, Message, Record, Request, ToolCall

_EVENT = TypeAdapter[Event](
    Annotated[Message | Request | ToolCall | End, Field(discriminator="kind")]
)
# These keep the episode in memory, where no other process can buy from it.
_SOLE_BUYERS = ("python", "chat", "inspect", "command")


def read_record(path: str | PathLike[str]) -> Record:
    """Read a record, leaving out a last line that a crash cut short.

    A ValueError says that the file is no record or contradicts itself, as by overspending.
    """
    path = Path(path)
    first, *lines = read_json_lines(path) or [None]
    check_format(first, "wwb-record", VERSION, path)
    header = validate(Header, upgrade(first, path), f"{path}, line 1")
    events = tuple(_event(line, f"{path}, line {n}") for n, line in enumerate(lines, 2))
    record = Record(path, header, events)
    if fault := _bad_shape(record) or _bad_amount(record) or _bad_receipt(record):
        raise ValueError(f"{path} is damaged: {fault}")
    return record


def _event(line: Any, source: str) -> Event:
    with naming(source):
        return _EVENT.validate_python(line)


def _bad_shape(record: Record) -> str | None:
    d, calls, submission = record.header.n_factors, record.calls(), record.submission
    masks = [*record.header.evidence]
    masks += [mask for call in calls for mask in (*(call.bought or ()), *(call.failed or ()))]
    named = [f for call in calls for rule in call.rules or [] for f in (rule.factor, *rule.when)]
    if any(len(mask) != d or mask.strip("01") for mask in masks):
        return f"a mask is not {d} zeros and ones"
    if sorted(record.header.factor_order) != list(range(d)):
        return f"factor_order is not an order of {d} factors"
    if any(call.table is not None and len(call.table) != 2**d for call in calls):
        return f"a table does not have {2**d} values"
    if any(not 0 <= factor < d for factor in named):
        return "a rule names a factor that the task lacks"
    if submission and not (submission.table and "recovery" in (submission.score or {})):
        return "the submission has no table or no score"
    if (record.end.ending == "submitted") != (submission is not None):
        return "its ending disagrees with its calls"
    return None


def _bad_amount(record: Record) -> str | None:
    header, spent, observations = record.header, record.credits_spent, record.observations
    fixed = header.settings.conditions.fixed_evidence is not None
    if spent > header.settings.budget:
        return f"it spends {spent} credits, above its budget of {header.settings.budget}"
    if len(observations) < len(header.evidence) + spent:
        return "it buys a mask that was measured already"
    if header.driver in _SOLE_BUYERS and not fixed and len(header.evidence) > 2:
        return "it starts with more than the anchors, and names no fixed evidence"
    if header.bounds is not None:
        low, high = header.bounds
        predicted = [value for call in record.calls() for value in call.table or ()]
        if any(not low <= value <= high for value in (*observations.values(), *predicted)):
            return f"a value is outside [{low:g}, {high:g}]"
    return None


def _bad_receipt(record: Record) -> str | None:
    """Hold the host's account of the purchases against what the agent was told."""
    header = record.header
    known, spent, order = dict(header.evidence), 0, header.factor_order
    for call in record.calls():
        bought = call.bought or {}
        known |= bought
        spent += len(bought)
        rows: Any = call.receipt.get("observations", [])
        try:
            shown = {in_task_order(row["mask"], order): row["utility"] for row in rows}
        except (TypeError, LookupError, ValueError):
            return f"a receipt of {call.name} is not a list of masks and utilities"
        for mask, value in shown.items():
            if known.get(mask) != value:
                return f"the value of mask {mask} is unlike its receipt's"
        if unseen := bought.keys() - shown.keys():
            # Another process may buy from an episode on disk. The credits left then tell of it.
            left = call.receipt.get("credits_remaining", 0)
            paid_for = isinstance(left, int) and spent + left <= header.settings.budget
            if header.driver in _SOLE_BUYERS or not paid_for:
                return f"mask {min(unseen)} was bought, but is in no receipt"
    return None


def in_task_order(mask: str, order: list[int]) -> str:
    """Return an agent's mask in the task's factor order."""
    return "".join(level for _, level in sorted(zip(order, mask, strict=True)))
