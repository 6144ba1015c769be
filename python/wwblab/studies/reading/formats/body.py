"""Tell a table's runs from its units, totals, remarks and broken rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

from wwblab.studies.phrases import rows_named
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.formats.sheet import (
    RawRows,
    Row,
    Sheet,
    check_size,
    is_declaration,
    is_value,
    matches,
)
from wwblab.studies.schema import SetAside
from wwblab.studies.spelling import is_missing, is_number, status_of, tidy

_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|avg|median|std|sd):?", re.IGNORECASE)
# What a worksheet computes or cites under its runs. Such a row has no response.
_FOOTER = re.compile(
    r"(sum|total|mean|average|avg|(main )?effect|contrast|divisor|coef(ficient)?|source|note)s?\b",
    re.IGNORECASE,
)
RULE = re.compile(r":?[-=\u2500-\u257f]{2,}:?|\.\.\.|\u2026")


@dataclass
class Part:
    """A header and the rows under it."""

    title: str
    names: list[str]
    rows: list[Row] = field(default_factory=list)
    others: list[int] = field(default_factory=list)
    """The rows after it that belong to a table without the response."""
    continues: bool = False
    """Whether its header only comes again, after an empty row."""


def sheet_of(part: Part, grid: RawRows, source: str, response: str | None) -> Sheet:
    """Keep the rows that are runs."""
    separator, names, rows = grid.separator, part.names, part.rows
    aligned = separator in (" ", "  ")
    if aligned and names[0] == "#" and [len(cells) for _, cells in rows[:1]] != [len(names)]:
        del names[0]  # It marks a comment, and names no column.
    header = [""] * grid.numbered + names
    check_size(source, len(rows), len(header))
    sheet = Sheet(source, header, separator=separator or ",", numbered=grid.numbered)
    sheet.title, sheet.unwritable, sheet.continues = part.title, grid.unwritable, part.continues
    stamp = next((place for place, name in enumerate(header) if is_declaration(name)), None)
    declared = stamp is not None
    found = [] if response is None else matches(header, response)
    skipped, short, section = [], {}, ""
    for line, cells in rows:
        filled = list(filter(None, map(str.strip, cells)))
        if not filled or not "".join(cells[: len(header)]).strip():
            continue  # A worksheet's notes, off to the right of the table.
        written = stamp is not None and len(cells) == len(header) and cells[stamp]
        if not written and _is_remark(
            filled, aligned and len(cells) != len(header), len(header), declared
        ):
            skipped.append(line)
            if len(filled) == 1 and not filled[0].startswith(("#", "`")) and filled[0][0].isalnum():
                section = tidy(filled[0])
            continue
        _check_row(cells, sheet, separator, line)
        if separator and len(cells) < len(header):
            short[len(sheet.rows)] = len(cells) - (separator == "|" and not header[-1])
        sheet.rows.append(cells[: len(header)] + [""] * (len(header) - len(cells)))
        sheet.lines.append(line)
        sheet.sections.append(section)
    if part.others:
        sheet.notes.append(
            f"Skipped as another table, without {response}: {rows_named(part.others)}."
        )
    margins = set() if declared or not found else _commented(sheet) | _margins(sheet, found[0])
    shifted = _shifted(sheet, {r: n for r, n in short.items() if r not in margins}, found, declared)
    if skipped := sorted(skipped + [sheet.lines[row] for row in margins]):
        sheet.notes.append(f"Skipped as units, totals or remarks: {rows_named(skipped)}.")
    if lines := tuple(sheet.lines[row] for row in sorted(shifted)):
        sheet.set_aside.append(SetAside("Too short, so its cells may have shifted", lines))
    kept = [row not in margins and row not in shifted for row in range(len(sheet.rows))]
    sheet.rows, sheet.lines = list(compress(sheet.rows, kept)), list(compress(sheet.lines, kept))
    sheet.sections = list(compress(sheet.sections, kept))
    return sheet


def _check_row(cells: list[str], sheet: Sheet, separator: str, line: int) -> None:
    width = len(sheet.header)
    if separator in (" ", "  ") and len(cells) != width:
        advice = "With spaces between columns, every column needs a name and every empty cell an NA"
    elif separator and "".join(cells[width:]).strip():
        advice = f"Name every column, and quote any cell that holds {separator!r}"
    elif separator and "".join(cells).count("\n") > 1 and _swallows(cells, separator, width):
        raise ValueError(
            f"{sheet.source}, row {line}: a quote is left open and swallows later rows"
        )
    else:
        return
    raise ValueError(
        f"{sheet.source}, row {line}: {len(cells)} cells under {width} names. {advice}"
    )


def _swallows(cells: list[str], separator: str, width: int) -> bool:
    later = (line for cell in cells if cell.count("\n") > 1 for line in cell.splitlines()[1:])
    return any(line.count(separator) == width - 1 for line in later)


def _is_remark(filled: Sequence[str], ragged: bool, width: int, declared: bool) -> bool:
    """Tell a comment, a ruled line, a heading or a sentence from a run."""
    first = filled[0]
    if first == "#" or first.startswith(("# ", "```")):
        return True
    if (len(filled) > 1 or ragged) and all(map(RULE.fullmatch, filled)):
        return True
    if ragged:
        return bool(_SUMMARY.fullmatch(first)) or not any(map(is_number, filled[-3:]))
    if len(filled) > 1 or declared or is_number(first):
        return False
    return " " in first or (width > 2 and len(first) > 2 and not is_missing(first))


def _commented(sheet: Sheet) -> set[int]:
    """Find the few rows that start with #. Where many do, it is part of a label such as #4."""
    marked = {i for i, row in enumerate(sheet.rows) if row[0][:1] == "#" and not is_missing(row[0])}
    return marked if len(marked) * 4 <= len(sheet.rows) else set()


def _margins(sheet: Sheet, response: int) -> set[int]:
    """Find a row of units at the top, and rows of totals at the end."""
    rows, found = sheet.rows, set()
    if len(rows) > 1 and not any(is_number(tidy(cell)) for cell in rows[0]):
        value = tidy(rows[0][response])
        above_numbers = [
            i for i, cell in enumerate(rows[0]) if cell.strip() and is_number(tidy(rows[1][i]))
        ]
        is_unit = status_of(value) is None and not re.search(r"(^|\s)\W?\d", value)
        if (
            (above_numbers and above_numbers != [response] and not is_value(value))
            or (above_numbers and is_unit)
            or (
                not value
                and all(bool(a) != bool(b) for a, b in zip(sheet.header, rows[0], strict=True))
            )
        ):
            found.add(0)
        if found and not value:  # As pandas prints the names of an index: one row lower.
            sheet.header = [a or tidy(b) for a, b in zip(sheet.header, rows[0], strict=True)]
    for last in range(len(rows) - 1, (len(rows) - 1) // 2, -1)[:8]:
        at, word = next((i, cell) for i, cell in enumerate(rows[last]) if cell.strip())
        footer = _FOOTER.match(tidy(word)) and not rows[last][response].strip()
        if not (footer or _SUMMARY.fullmatch(tidy(word))):
            break
        # "mean" can be a level too, as of an imputer, but then other rows have it.
        if any(row[at] == word for row in rows[:last]):
            break
        found.add(last)
    return found


def _shifted(sheet: Sheet, short: dict[int, int], response: list[int], declared: bool) -> set[int]:
    """Of the rows with too few cells, find those that may lack others than their last ones."""
    if declared or not short:
        return set(short)
    header = sheet.header
    whole = [row for i, row in enumerate(sheet.rows) if i not in short]
    last = max(i for i, name in enumerate(header) if name)
    ends = {row[last].strip() for row in whole} - {""}
    # Had a remark moved left, it would stand where the short row ends in a number.
    wordy = not any(map(is_value, ends)) if whole else vocabulary.is_remark(header[last])
    seen = {size: {row[size - 1] for row in whole} for size in set(short.values())}
    shifted = set()
    for row, size in short.items():
        end = sheet.rows[row][size - 1]
        unmeasured = size <= response[0] and (end in seen[size] or not whole)
        if not (size > last or unmeasured or (wordy and size == last and is_value(end))):
            shifted.add(row)
    if len(shifted) == len(sheet.rows):
        raise ValueError(
            f"{sheet.source}, row {sheet.lines[0]}: {short[0]} cells under {len(header)} names, "
            "and no row has them all. Remove the name of the column that is not there"
        )
    return shifted
