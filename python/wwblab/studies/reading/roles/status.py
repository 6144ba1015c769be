"""Which runs finished, by the columns that tell: a status, an exit code, a switch or a message."""

import re

import numpy as np
from numpy.typing import NDArray

from wwblab.studies import spelling
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells import order
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import Table
from wwblab.studies.reading.roles import evidence

TELLS_STATUS = "it tells which runs gave a value"

_FINISHED = re.compile(
    r"(job_)?(complete(d)?|finished|done|ok|okay|success(ful)?|succeeded|terminated|valid|normal"
    r"|converged|optimal|solved|measured|keep|discard)"
)
_UNDER_WAY = re.compile(
    r"running|pending|queued|waiting|scheduled|staged|candidate|paused|new|in[_ -]progress|todo"
    r"|started|submitted|suspended"
)


def statuses_of(table: Table) -> NDArray[np.str_]:
    """Return each row's status. Trackers keep a crashed run's last value, or a 0, as its result."""
    statuses = np.full(len(table), "done", dtype="U10")
    for column in sorted(table.columns, key=lambda column: column.name):
        chosen = column.stated or column.marked or _is_pruning(column, table)
        if not chosen and (said := _told_by(column)):
            column.role, column.note = "status", TELLS_STATUS
            own = np.array([said.get(text) or "done" for text in column.texts])[column.which]
            statuses = np.where(statuses == "done", own, statuses)
    return statuses


def _is_pruning(column: Column, table: Table) -> bool:
    """A trial is pruned by chance, and a network by a plan, which crosses that with the rest."""
    if vocabulary.words(column.name) != "pruned" or not evidence.is_switch(column):
        return False
    others = [other for other in table.columns if other is not column and evidence.recurs(other)]
    return not np.ptp(column.counts) and evidence.is_crossed(column, others)


def _told_by(column: Column) -> dict[str, str]:
    """Return the status that each text gives, if the column is one that tells."""
    name, texts = column.name, [text for text in column.texts if not spelling.is_missing(text)]
    good, gaps = vocabulary.is_success(name), len(texts) < len(column.texts)
    coded = re.search(r"status$|^code$|^signal$", word := vocabulary.words(name))
    if (coded or vocabulary.is_exit_code(name)) and all(
        re.fullmatch(r"([\d\s.,:\[\]-]|None)+", text) for text in texts
    ):
        said = {t: "failed" if re.search(r"[1-9N]", t) and t != "200" else "done" for t in texts}
        share = column.each(lambda text: said.get(text) == "done").mean() if said else 0
        # Small numbers may be a setting's levels. A shell's own codes start at 124.
        sure = vocabulary.is_exit_code(name) or any(re.fullmatch(r"\d{3}", text) for text in texts)
        return said if share > 2 / 3 or (sure and share) or "_code" in word else {}
    if good or vocabulary.is_failure(name):
        switches = set(map(order.switch, texts[:10]))
        if None not in switches and (switches != {not good} or gaps):
            return {text: "done" if order.switch(text) is good else "failed" for text in texts}
        if not good and gaps and not any(map(spelling.is_number, texts)):
            return {text: "done" if order.is_none(text) else "failed" for text in texts}
    if vocabulary.is_remark(name):  # Only a bare word counts: "error bars redone" is no failure.
        return {t: "failed" for t in texts if spelling.status_of(spelling.folded(t)) == "failed"}
    said = {text: _status(text) for text in texts} if len(texts) <= 200 else {}
    # Beside "pass", a "fail" is a verdict on a value that was measured.
    if any(text.casefold() in ("pass", "passed") for text in said):
        verdicts = [text for text in said if re.fullmatch(r"(?i)(pass|fail)(ed)?", text)]
        said = {} if len(verdicts) == len(said) else said | dict.fromkeys(verdicts, "done")
    kinds = set(said.values())
    named = vocabulary.is_status(name) and kinds not in ({""}, {"", "pending"})  # New or worn.
    if named or ("done" in kinds and kinds & {"failed", "impossible"} and "" not in kinds):
        return {text: status or "failed" * ("done" in kinds) for text, status in said.items()}
    return {}


def _status(text: str) -> str:
    word = re.sub(r"^\w+(state|status)\.|^\W+", "", spelling.folded(text))
    if _FINISHED.fullmatch(word) or _UNDER_WAY.fullmatch(word):
        return "done" if _FINISHED.fullmatch(word) else "pending"
    status = spelling.status_of(word) or spelling.status_of(re.split(r"[ :(+]", word)[0])
    return "" if status in (None, "pending") else str(status)
