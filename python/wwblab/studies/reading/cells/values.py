"""Read a column of measurements: its numbers in one unit, or the reason why a cell has none."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wwblab.studies import spelling, units
from wwblab.studies.factors import MAX_VALUE, Flags, Floats, Integers
from wwblab.studies.reading.table import Column, Table

_PLUS_MINUS = re.compile(r"(?<=\S) ?\(? ?(?:\xb1|\+/?-|\$?\\pm\$?) ?(\.?\d[^()]*)\)?")
_ASIDE = re.compile(r"(?<=\S) ?(\([^()]*\d[^()]*\)|\[[^\[\]]*\d\]|[\u2191\u2193][\d.,%]*)$")
_TRIPLES = re.compile(r"\d{3}([ ,]\d{3}){2,}")
_SLASHED = re.compile(r"-?\d*\.\d+( ?/ ?-?\d+(\.\d+)?){2,}|-?\d+( / -?\d+(\.\d+)?){2,}")
_FOOTNOTE = "*\u2020\u2021 "
_LISTED = re.compile(r"(?:c|list)?\((.*[,; ].*)\)|\[(.*)\]|\{(.*)\}", re.DOTALL)
_INNER = re.compile(r"(?:\w{1,9}\.)?\w{1,12}\(([^(),]*)[^()]*\)")
_OUTCOMES = [("no", "yes"), ("n", "y"), ("false", "true"), ("fail", "pass"), ("failed", "passed")]
_OUTCOMES += [("failure", "success"), ("-", "+"), ("\u2717", "\u2713"), ("\u274c", "\u2705")]


class Numbers(NamedTuple):
    """The values of a column, one for each repeat, in the order of the rows."""

    rows: Integers
    values: Floats
    """NaN where ``statuses`` says why there is none."""
    statuses: NDArray[np.str_]
    unit: str
    decimal: str


def read_numbers(table: Table, column: Column, counted: Flags, decimal: str | None) -> Numbers:
    """Read the cells of the rows that are ``counted``. What the others hold does not matter."""
    used = np.zeros(len(column.texts), dtype=bool)
    used[column.which[counted]] = True
    texts = [text if wanted else "" for text, wanted in zip(column.texts, used, strict=True)]
    cells = _split(table, column.name, _as_outcomes(table, column.name, texts))
    flat = [item for items in cells for item in items]
    reasons = {item: None if item[:1].isdigit() else spelling.status_of(item) for item in flat}
    valued = [item for item, reason in reasons.items() if reason is None]
    decimal = decimal or _decimal_mark(table, column.name, valued)
    amounts = [units.amount(item, decimal) for item in valued]

    def refusal(item: str, problem: str) -> ValueError:
        index = next(i for i, items in enumerate(cells) if item in items)
        return ValueError(
            f"{table.source}, row {table.lines[np.argmax(counted & (column.which == index))]}: "
            f"{column.name} is {texts[index][:60]!r}, which is {problem}. "
            "Give numbers in units that compare, 'failed', 'impossible' or an empty cell"
        )

    for item, amount in zip(valued, amounts, strict=True):
        if amount is None or abs(amount.value) > MAX_VALUE:
            beyond = f"beyond {MAX_VALUE:g}"
            raise refusal(item, beyond if amount else f"not a number such as 12{decimal}5")
    found = [amount for amount in amounts if amount is not None]
    if (converted := units.in_one_unit(found)) is None:
        kinds = [unit for _, unit in found]
        odd = min(sorted(set(kinds)), key=kinds.count)
        raise refusal(valued[kinds.index(odd)], "not in one unit with the others")
    if len(kinds := sorted({unit for _, unit in found} - {""})) > 1:
        table.notes.append(
            f"{column.name} mixes {', '.join(kinds)}, and is given in {converted[1]}."
        )
    if any(re.fullmatch(r"\d+:\d\d", item) for item in valued):
        table.notes.append(f"{column.name} is read as minutes:seconds, and is given in s.")
    numbers = dict(zip(valued, converted[0], strict=True))
    lengths = np.array([len(items) for items in cells], dtype=np.int64)
    repeats = lengths[column.which]
    rows = np.repeat(np.arange(len(repeats)), repeats)
    within = np.arange(len(rows)) - (np.cumsum(repeats) - repeats)[rows]
    at = (np.cumsum(lengths) - lengths)[column.which[rows]] + within
    values = np.array([numbers.get(item, np.nan) for item in flat], dtype=float)[at]
    statuses = np.array([reasons[item] or "done" for item in flat], dtype="U10")[at]
    return Numbers(rows, values, statuses, converted[1], decimal)


def spreads_of(column: Column) -> Column:
    """Return what stands after the plus-minus sign in each cell."""
    found = (_PLUS_MINUS.search(text) for text in column.texts)
    return column.respelled(match[1].strip() if match else "" for match in found)


def _as_outcomes(table: Table, name: str, texts: list[str]) -> list[str]:
    """Spell yes and no, or pass and fail, as 1 and 0."""
    if len(texts) > 20:
        return texts
    words = {spelling.plain(text).casefold() for text in texts if not spelling.is_missing(text)}
    for bad, good in _OUTCOMES:
        if good in words and words <= {bad, good}:
            table.notes.append(f"{name} counts {good!r} as 1 and {bad!r} as 0.")
            return [{bad: "0", good: "1"}.get(spelling.plain(t).casefold(), t) for t in texts]
    return texts


def _split(table: Table, name: str, texts: list[str]) -> list[list[str]]:
    """Return the values in each cell: one, without what follows it, or a list of repeats."""
    cells, trimmed = [], False
    if "/" not in name:  # Under P/R/F1, the parts of a cell are different things.
        texts = [text.replace("/", ";") if _SLASHED.fullmatch(text) else text for text in texts]
    triples = [list(map(int, re.split("[ ,]", t))) for t in texts if _TRIPLES.fullmatch(t)]
    # The groups of digits in millions are not all alike, as the repeats 120 130 125 are.
    if len(triples) > 3 and all(max(group) < 1.5 * min(group) for group in triples):
        texts = [re.sub("[ ,]", ";", text) for text in texts]
    for text in texts:
        if spelling.is_number(text):
            cells.append([text])
        elif (items := _listed(text)) is not None:
            cells.append(items)
        else:
            value = spelling.bare(_ASIDE.sub("", _PLUS_MINUS.sub("", text[:200], count=1)).strip())
            trimmed = trimmed or len(value) < len(text)
            cells.append([value.rstrip(_FOOTNOTE) or value])
    if any(len(items) > 1 for items in cells):
        # Beside lists, 101 102 103 is one too, and no number with its thousands set apart.
        for mark in " ,":
            if any(
                len(items) > 1 and items == t.split(mark)
                for t, items in zip(texts, cells, strict=True)
            ):
                cells = [
                    i[0].split(mark) if len(i) == 1 and spelling.is_number(i[0]) else i
                    for i in cells
                ]
        table.notes.append(f"The values that a cell of {name} lists are read as repeats.")
    if trimmed:
        table.notes.append(f"The spread or change after each value of {name} is not used.")
    return cells


def _listed(text: str) -> list[str] | None:
    """Split a list of repeats, in brackets or not. None if ``text`` is not one."""
    if bracketed := _LISTED.fullmatch(text):
        inner = _INNER.sub(r"\1", next(group for group in bracketed.groups() if group is not None))
        inner = re.sub(r"""[\[\]'"]""", " ", inner).strip()
        items = re.split(";" if ";" in inner else "," if "," in inner else r"\s+", inner)
        return [item.strip() for item in items if item.strip()] or [""]
    for mark in (";", "|", ", ", "\n", None, ","):
        items = [item.strip() for item in text.split(mark)]
        if len(items) > 1 + (mark == ",") and all(
            spelling.is_number(item) or item.casefold() in ("nan", "na") for item in items
        ):
            return items
    return None


def _decimal_mark(table: Table, name: str, items: Sequence[str]) -> str:
    """Decide what 1,250 and 1.250 mean, from the other numbers of the column or the file."""
    texts = [numeral for item in items for numeral in units.numerals(item)]
    if any("," in text for text in texts):
        proofs = spelling.decimal_marks(texts)
    else:  # Without a comma, one proof is enough.
        proofs = next(filter(None, (spelling.decimal_marks([text]) for text in texts)), {})
    if len(proofs) == 1:
        return next(iter(proofs))
    if proofs:
        raise ValueError(
            f"{table.source}: {name} mixes decimal marks, as in "
            f"{proofs['.']!r} and {proofs[',']!r}; use one"
        )
    unclear = [text for text in texts if spelling.number(text) != spelling.number(text, ",")]
    elsewhere = spelling.decimal_marks(t for column in table.columns for t in column.texts[:200])
    if not unclear:
        return "," if list(elsewhere) == [","] else "."
    mark = "," if "," in unclear[0] else "."
    # Semicolons separate columns in the places where a stop groups thousands.
    if list(elsewhere) == [mark] or (mark == "." and not elsewhere and table.separator != ";"):
        return mark
    raise ValueError(
        f"{table.source}: in the column {name}, {unclear[0]!r} may hold decimals "
        "or thousands. Pass the decimal mark: --decimal , or --decimal ."
    )
