"""Read measured cells: their numbers in one unit, or the reason why a cell has none."""

import re
from itertools import chain

import numpy as np

from wwblab.studies import spelling, units
from wwblab.studies.factors import MAX_VALUE, Flags, Floats, Integers
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import Table
from wwblab.studies.reading.formats.sheet import check_size

PLUS_MINUS = re.compile(r"(?<=\S) ?\(? ?(?:\xb1|\+/?-|\$?\\pm\$?) ?(\.?\d[^()]*)\)?")
_ASIDE = re.compile(r"(?<=\S) ?(\([^()]*\d[^()]*\)|\[[^\[\]]*\d\]|[\u2191\u2193] ?[\d.,%]*)$")
_SLASHED = re.compile(r"-?\d*\.\d+( ?/ ?-?\d+(\.\d+)?){2,}|-?\d+( / -?\d+(\.\d+)?){2,}")
_LISTED = re.compile(r"(?:c|list)?\((.*[,; ].*)\)|\[(.*)\]|\{(.*)\}", re.DOTALL)
_INNER = re.compile(r"(?:\w{1,9}\.)?\w{1,12}\(([^(),]*)[^()]*\)")
_OUTCOMES = [("no", "yes"), ("n", "y"), ("false", "true"), ("fail", "pass"), ("failed", "passed")]
_OUTCOMES += [("failure", "success"), ("-", "+"), ("\u2717", "\u2713"), ("\u274c", "\u2705")]


def items_in(table: Table, column: Column, counted: Flags) -> tuple[Integers, list[str]]:
    """Return the row and the text of each value, of which a cell may list several.

    What the rows that are not ``counted`` hold does not matter.
    """
    texts, name = column.at(counted).texts, column.name
    cells = {text: [text] if spelling.is_number(text) else _split(text, name) for text in texts}
    words = {spelling.folded(text) for text in texts[:20] if not spelling.is_missing(text)}
    for bad, good in (pair for pair in _OUTCOMES if pair[1] in words and words <= {*pair}):
        table.notes.append(f"{name} counts {good!r} as 1 and {bad!r} as 0.")
        cells = {text: [{bad: "0", good: "1"}.get(spelling.folded(text), text)] for text in texts}
        break
    else:
        if any(
            len(items) == 1 and text[:1] != "[" and items != [text] for text, items in cells.items()
        ):
            table.notes.append(f"The spread or change after each value of {name} is not used.")
    # 120 130 125 is a list if other cells are, or if its groups are too alike for millions.
    for mark in " ,":
        groups = {text: text.split(mark) for text in texts if mark in text}
        triples = [g for t, g in groups.items() if re.fullmatch(r"\d{3}([ ,]\d{3}){2,}", t)]
        alike = len(triples) > 3 and all(int(max(g)) < 1.5 * int(min(g)) for g in triples)
        if alike or any(cells[text] == group for text, group in groups.items()):
            cells |= {text: group for text, group in groups.items() if spelling.is_number(text)}
    lengths = np.where(counted, column.each(lambda text: len(cells.get(text, "")), np.int64), 1)
    check_size(table.source, lengths.sum(), 1)
    if (lengths > 1).any():
        table.notes.append(f"The values that a cell of {name} lists are read as repeats.")
    rows = zip(column.which.tolist(), counted.tolist(), strict=True)
    items = chain.from_iterable(cells[column.texts[i]] if kept else [""] for i, kept in rows)
    return np.repeat(np.arange(len(table)), lengths), list(items)


def _split(text: str, name: str) -> list[str]:
    """Return the values in a cell: a list of repeats, or one value without what follows it."""
    if bracketed := _LISTED.fullmatch(text):
        inner = re.sub(r"""[\[\]'"]""", " ", _INNER.sub(r"\1", "".join(bracketed.groups(""))))
        items = inner.split(";" if ";" in inner else "," if "," in inner else None)
        return [item.strip() for item in items if item.strip()] or [""]
    # Under P/R/F1, the parts of a cell are different things.
    slash = ["/"] if "/" not in name and _SLASHED.fullmatch(text) else []
    for mark in (*slash, ";", "|", ", ", "\n", None, ","):
        items = [item.strip() for item in text.split(mark)]
        numbers = (spelling.is_number(item) or item.casefold() in ("nan", "na") for item in items)
        if len(items) > 1 + (mark == ",") and all(numbers):
            return items
    value = spelling.bare(_ASIDE.sub("", PLUS_MINUS.sub("", text[:200], count=1)).strip())
    return [value.rstrip(spelling.FOOTNOTES) or value]


def holds_readings(column: Column) -> bool:
    """Tell cells that could be a response's, as 76.1 (0.2) could, from names such as 4-bit."""
    firsts = (_split(text, "")[0] for text in column.labels if "_" not in text)
    found = [amount for text in firsts if (amount := units.amount(text, column.decimal))]
    versions = all(map(spelling.is_number, column.labels)) and not column.numeric
    return 2 * len(found) > len(column.labels) and bool(units.in_one_unit(found)) and not versions


def status_of(item: str) -> spelling.Status:
    return "done" if item[:1].isdigit() else spelling.status_of(item) or "done"


def numbers_in(table: Table, rows: Integers, items: Column, decimal: str | None) -> Floats:
    """Return each item's number or NaN, and give ``items`` their unit and decimal mark."""
    name, valued = items.name, [text for text in items.texts if status_of(text) == "done"]
    items.decimal = decimal = decimal or _decimal_mark(table, name, valued)

    def refusal(text: str, problem: str) -> ValueError:
        advice = "Give numbers in units that compare, 'failed', 'impossible' or an empty cell"
        row = rows[np.argmax(items.which == items.texts.index(text))]
        return table.error(f"{name} is {text[:60]!r}, which is {problem}. {advice}", row)

    amounts = []
    for text in valued:
        if (amount := units.amount(text, decimal)) is None:
            raise refusal(text, f"not a number such as 12{decimal}5")
        if abs(amount.value) > MAX_VALUE:
            raise refusal(text, f"beyond {MAX_VALUE:g}")
        amounts.append(amount)
    kinds = [unit for _, unit in amounts]
    if (converted := units.in_one_unit(amounts)) is None:
        odd = min(sorted(set(kinds)), key=kinds.count)
        raise refusal(valued[kinds.index(odd)], "not in one unit with the others")
    numbers, items.unit = dict(zip(valued, converted[0], strict=True)), converted[1]
    if len(mixed := sorted(set(kinds) - {""})) > 1:
        table.notes.append(f"{name} mixes {', '.join(mixed)}, and is given in {items.unit}.")
    if any(re.fullmatch(r"\d+:\d\d", text) for text in valued):
        table.notes.append(f"{name} is read as minutes:seconds, and is given in s.")
    return items.each(lambda text: numbers.get(text, np.nan), float)


def _decimal_mark(table: Table, name: str, items: list[str]) -> str:
    """Decide what 1,250 and 1.250 mean, from the other numbers of the column or the file."""
    texts = [numeral for item in items for numeral in units.numerals(item)]
    # Without a comma, a few proofs are enough.
    proofs = spelling.decimal_marks(texts if "," in "".join(texts) else texts[:1_000])
    if len(proofs) > 1:
        examples = f"{proofs['.']!r} and {proofs[',']!r}"
        raise table.error(f"{name} mixes decimal marks, as in {examples}; use one")
    for text in () if proofs else texts:
        if (
            spelling.number(text) != spelling.number(text, ",")
            and (table.decimal or "?") not in text
        ):
            raise table.error(
                f"in the column {name}, {text!r} may hold decimals or thousands. "
                "Pass the decimal mark: --decimal , or --decimal ."
            )
    return next(iter(proofs), table.decimal or ".")
