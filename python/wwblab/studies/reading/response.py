"""Read the response column: a number for each run, or the reason why there is none."""

import re
from collections.abc import Container, Sequence

import numpy as np
from numpy.typing import NDArray

from wwblab.studies import spelling
from wwblab.studies.factors import MAX_VALUE, Floats
from wwblab.studies.reading.sheet import Sheet
from wwblab.studies.spelling import Status

_SPREAD = re.compile(r"(?<=[\d%]) ?((\u00b1|\+/-) ?[\d.,]+%?|\([\u00b1\u2212+-]?[\d.,]+%?\))")
_BOLD = re.compile(r"^\*\*([^*]+)\*\*")
_OUTCOMES = [("no", "yes"), ("n", "y"), ("false", "true"), ("fail", "pass"), ("failed", "passed")]
_OUTCOMES += [("failure", "success"), ("-", "+")]


def read_response(
    sheet: Sheet, column: int, decimal: str | None
) -> tuple[Floats, list[Status], str]:
    """Return each row's value (NaN for none), each row's status, and the file's decimal mark."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark is '.' or ',', not {decimal!r}")
    name = sheet.header[column]
    texts = [spelling.tidy(row[column]) for row in sheet.rows]
    words = {spelling.plain(text).casefold() for text in texts if not spelling.is_missing(text)}
    for bad, good in _OUTCOMES:
        if good in words and words <= {bad, good}:
            sheet.notes.append(f"{name} counts {good!r} as 1 and {bad!r} as 0.")
            codes = {bad: "0", good: "1"}
            texts = [codes.get(spelling.plain(text).casefold(), text) for text in texts]
    reasons = {text: spelling.status_of(text) for text in texts}
    # Markdown tables set the best value in bold.
    bare = {text: _BOLD.sub(r"\1", text) for text, reason in reasons.items() if reason is None}
    if any(map(_SPREAD.search, bare.values())):
        sheet.notes.append(f"The spread or change after each value of {name} is not used.")
        bare = {text: _SPREAD.sub("", value, count=1) for text, value in bare.items()}
    numerals = dict(zip(bare, spelling.without_unit(list(bare.values())), strict=True))
    decimal = decimal or _decimal_mark(sheet, column, list(numerals.values()))
    numbers = {text: spelling.number(numeral, decimal) for text, numeral in numerals.items()}
    for text, value in numbers.items():
        if value is None or abs(value) > MAX_VALUE:
            problem = f"beyond {MAX_VALUE:g}" if value else f"not a number such as 12{decimal}5"
            raise ValueError(
                f"{sheet.source}, row {sheet.lines[texts.index(text)]}: {name} is {text[:60]!r}, "
                f"which is {problem}. "
                "Give numbers in one unit, 'failed', 'impossible' or an empty cell"
            )
    values = np.array([numbers.get(text, np.nan) for text in texts], dtype=float)
    return values, [reasons[text] or "done" for text in texts], decimal


def apply_status_columns(
    sheet: Sheet, statuses: NDArray[np.str_], taken: Container[int]
) -> list[int]:
    """Let a column named status or state say which runs did not finish; return those that do.

    Trackers keep a crashed run's last value, or a 0, in the response.
    """
    found = []
    for index, name in enumerate(sheet.header):
        if index in taken or name.casefold() not in ("status", "state"):
            continue
        words = [spelling.tidy(row[index]).casefold() for row in sheet.rows]
        said = {word: status for word in set(words) if (status := _unfinished(word))}
        # Beside "pass", a "fail" is a verdict on a value that was measured.
        if said and {"pass", "passed"}.isdisjoint(words):
            found.append(index)
            for row, word in enumerate(words):
                if word in said and statuses[row] != "impossible":
                    statuses[row] = said[word]
    return found


def _unfinished(word: str) -> Status | None:
    if word in ("running", "killed"):
        return "pending" if word == "running" else "failed"
    status = spelling.status_of(word)
    return None if status == "pending" or spelling.is_missing(word) else status


def _decimal_mark(sheet: Sheet, column: int, texts: Sequence[str]) -> str:
    """Decide what 1,250 and 1.250 mean, from the other numbers of the column or the file."""
    proofs = spelling.decimal_marks(texts)
    if len(proofs) == 1:
        return next(iter(proofs))
    if proofs:
        raise ValueError(
            f"{sheet.source}: {sheet.header[column]} mixes decimal marks, as in "
            f"{proofs['.']!r} and {proofs[',']!r}; use one"
        )
    unclear = [text for text in texts if spelling.number(text) != spelling.number(text, ",")]
    elsewhere = spelling.decimal_marks({cell.strip() for row in sheet.rows[:200] for cell in row})
    if not unclear:
        return "," if list(elsewhere) == [","] else "."
    mark, other = (",", ".") if "," in unclear[0] else (".", ",")
    # Semicolons separate columns in the places where the comma marks decimals.
    usual = list(elsewhere) or ["," if sheet.separator == ";" else "."]
    if usual == [mark] == ["."]:
        return mark
    if usual == [mark] or (sheet.separator == ";" and not elsewhere and unclear == texts):
        sheet.notes.append(
            f"{mark!r} in {unclear[0]} was read as the decimal mark; if it groups thousands, "
            f"pass --decimal {other!r}."
        )
        return mark
    raise ValueError(
        f"{sheet.source}: in the column {sheet.header[column]}, {unclear[0]!r} may hold decimals "
        "or thousands. Pass the decimal mark: --decimal , or --decimal ."
    )
