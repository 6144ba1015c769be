"""Which runs finished, by the columns that tell: a status, an exit code, a switch or a message."""

import re

import numpy as np
from numpy.typing import NDArray

from wwblab.studies import spelling
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells import order
from wwblab.studies.reading.table import Column, Table
from wwblab.studies.spelling import Status

TELLS_STATUS = "it tells which runs gave a value"

_FINISHED = re.compile(
    r"(job_)?(complete(d)?|finished|done|ok|okay|success(ful)?|succeeded|terminated|valid|normal"
    r"|converged|optimal|solved|measured|keep|discard)"
)
_UNDER_WAY = re.compile(
    r"running|pending|queued|waiting|scheduled|staged|candidate|paused|new|in[_ -]progress|todo"
    r"|started|submitted|suspended"
)
_EXIT_CODES = re.compile(r"([\d\s.,:\[\]-]|None)+")


def statuses_of(table: Table, spared: set[str]) -> NDArray[np.str_]:
    """Return each row's status. Trackers keep a crashed run's last value, or a 0, as its result."""
    statuses = np.full(len(table.lines), "done", dtype="U10")
    for column in sorted(table.columns, key=lambda column: column.name):
        if column.name in spared or column.marked:
            continue
        filled = [text for text in column.texts if not spelling.is_missing(text)]
        failed = _failures(column, filled) if filled else None
        said = _in_words(column.name, filled) if failed is None else dict.fromkeys(failed, "failed")
        if said is not None:
            table.ignored[column.name], table.roles[column.name] = TELLS_STATUS, "status"
            own = np.array([said.get(text, "done") for text in column.texts])[column.which]
            statuses = np.where(statuses == "done", own, statuses)
    return statuses


def _failures(column: Column, filled: list[str]) -> list[str] | None:
    """Return the texts of failed runs, if the column holds codes, a switch or messages."""
    name, word = column.name, vocabulary.words(column.name)
    if vocabulary.is_exit_code(name) and all(map(_EXIT_CODES.fullmatch, filled)):
        bad = [text for text in filled if re.search(r"[1-9N]", text)]  # A signal leaves None.
        return bad if len(bad) < len(filled) or "code" in word else None
    if (good := vocabulary.is_success(name)) or vocabulary.is_failure(name):
        switches = set(map(order.switch, filled[:10]))
        if None not in switches and (switches != {not good} or "" in column.texts):
            return [text for text in filled if order.switch(text) is not good]
        if (
            not good
            and len(filled) < len(column.texts)
            and not any(map(spelling.is_number, filled))
        ):
            return [text for text in filled if not order.is_none(text)]
    if vocabulary.is_remark(name):  # Only a bare word counts: "error bars redone" is no failure.
        return [t for t in filled if spelling.status_of(spelling.folded(t)) == "failed"] or None
    if re.search(r"status$|^code$|^signal$", word) and all(map(spelling.is_number, filled)):
        codes = column.each(spelling.number, float)
        usual = 200 if 200 in codes else 0
        # Small numbers may be a setting's levels. A shell's own codes start at 124.
        mostly = 3 * (codes == usual).sum() > 2 * len(codes)
        least = {"code": 124, "signal": 2 if mostly else np.inf}.get(word, 1 if mostly else 3)
        if usual in codes and np.nanmax(codes) >= least:
            return [text for text in filled if spelling.number(text) != usual]
    return None


def _in_words(name: str, filled: list[str]) -> dict[str, Status] | None:
    """Return the status that each text gives, if the column holds words for them."""
    said = {text: _status(text) for text in filled} if len(filled) <= 200 else {}
    # Beside "pass", a "fail" is a verdict on a value that was measured.
    if {"pass", "passed"} & {text.casefold() for text in said}:
        verdicts = [text for text in said if re.fullmatch(r"(?i)(pass|fail)(ed)?", text)]
        said = {} if len(verdicts) == len(said) else said | dict.fromkeys(verdicts, "done")
    known, unknown = set(said.values()) - {None}, None in said.values()
    if vocabulary.is_status(name):
        if not known or (known == {"pending"} and unknown):  # A state may be new or worn.
            return None
    elif unknown or "done" not in known or not known & {"failed", "impossible"}:
        return None
    other: Status = "failed" if "done" in known else "done"
    return {text: status or other for text, status in said.items()}


def _status(text: str) -> Status | None:
    word = re.sub(r"^\w+(state|status)\.|^\W+", "", spelling.folded(text))
    if _FINISHED.fullmatch(word):
        return "done"
    if _UNDER_WAY.fullmatch(word):
        return "pending"
    first = re.split(r"[ :(+]", word)[0]
    status = spelling.status_of(word) or spelling.status_of(first)
    return status if status != "pending" else None
