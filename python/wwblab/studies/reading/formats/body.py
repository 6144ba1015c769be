"""Tell a table's runs from its units, totals, remarks and broken rows."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from wwblab.studies.phrases import rows_named
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.formats.sheet import Row, Sheet, is_declaration, is_value, matches
from wwblab.studies.schema import SetAside
from wwblab.studies.spelling import is_missing, is_number, number, status_of, tidy

RULE = re.compile(r":?[-=\u2500-\u257f]{2,}:?|\.\.\.|\u2026")
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|avg|median|std|sd):?", re.IGNORECASE)
_STATISTICS: dict[str, Any] = dict.fromkeys(("mean", "avg", "average"), np.mean)
_STATISTICS |= {"median": np.median, "sum": np.sum}
# What a worksheet computes or cites under its runs. Such a row has no response.
_FOOTER = re.compile(
    r"(sum|total|mean|average|avg|(main )?effect|contrast|divisor|coef(ficient)?|source|note)s?\b",
    re.IGNORECASE,
)


def with_runs(sheet: Sheet, rows: list[Row], response: str | None) -> Sheet:
    """Fill a sheet that has only its header with those of some rows that are runs."""
    aligned, header = sheet.separator in (" ", "  "), [""] * sheet.numbered + sheet.header
    if aligned and header[0] == "#" and [len(cells) for _, cells in rows[:1]] != [len(header)]:
        del header[0]  # It marks a comment, and names no column.
    sheet.header, width = header, len(header)
    stamp = next((place for place, name in enumerate(header) if is_declaration(name)), None)
    runs, skipped, short, headings, heading = {}, set(), {}, {}, ""
    # A worksheet may have notes off to the right of the table.
    rows = [row for row in rows if "".join(row[1][:width]).strip()]
    numbers = [line for line, _ in rows]  # Rows go by position, since LaTeX's may share a line.
    for at, (line, cells) in enumerate(rows):
        filled = list(filter(None, map(str.strip, cells)))
        written = stamp is not None and len(cells) == width and cells[stamp]
        ragged, fewest = aligned and len(cells) != width, stamp is None and width
        if not written and _is_remark(filled, ragged, fewest):
            _check_remark(filled, sheet, line)
            skipped.add(at)
            heading = tidy(filled[0]) if len(filled) == 1 and filled[0][0].isalnum() else heading
            continue
        _check_row(cells, sheet, line)
        if sheet.separator and len(cells) < width:
            short[at] = len(cells) - (sheet.separator == "|" and not header[-1])
        runs[at], headings[at] = cells[:width] + [""] * (width - len(cells)), heading
    for column in matches(header, response)[:1] if response and stamp is None else ():
        skipped |= _margins(sheet, runs, column)
        runs = {at: row for at, row in runs.items() if at not in skipped}
        if (short := _shifted(sheet, runs, short, column)) and len(short) == len(runs):
            raise ValueError(
                f"{sheet.source}, row {numbers[min(short)]}: {short[min(short)]} cells under "
                f"{width} names, and no row has them all. Remove the spare name"
            )
    if passed := [numbers[at] for at in sorted(skipped)]:
        sheet.notes.append(f"Skipped as units, totals or remarks: {rows_named(passed)}.")
    if cut := tuple(numbers[at] for at in short):
        sheet.set_aside.append(SetAside("Too short, so its cells may have shifted", cut))
    kept = [at for at in runs if at not in short]
    sheet.rows, sheet.sections = [runs[at] for at in kept], [headings[at] for at in kept]
    sheet.lines, sheet.separator = [numbers[at] for at in kept], sheet.separator or ","
    return sheet


def _check_row(cells: list[str], sheet: Sheet, line: int) -> None:
    width, separator, where = len(sheet.header), sheet.separator, f"{sheet.source}, row {line}"
    later = (text for cell in cells if cell.count("\n") > 1 for text in cell.splitlines()[1:])
    if separator and "\n" in "".join(cells) and any(t.count(separator) == width - 1 for t in later):
        raise ValueError(f"{where}: a quote is left open and swallows later rows")
    aligned = separator in (" ", "  ")
    # Where a separator ends every line, a cell that was split moves into the unnamed last column.
    named = width if sheet.header[-1] else width - 1
    spare = cells[named:] if separator and len(cells) > width else ()
    if (aligned and len(cells) != width) or "".join(spare).strip():
        advice = "write NA in each empty cell" if aligned else f"quote any cell with {separator!r}"
        problem = f"{len(cells)} cells under {width} names"
        raise ValueError(f"{where}: {problem}. Name every column, and {advice}")


def _check_remark(filled: Sequence[str], sheet: Sheet, line: int) -> None:
    """Stop at a run that was written with another separator."""
    if len(filled) > 1 or (text := filled[0]).startswith("#") or not sheet.separator:
        return
    for mark in (mark for mark in ",;\t|" if mark != sheet.separator and f"{mark} " not in text):
        if len(cells := text.split(mark)) == len(sheet.header) > 1 and any(map(is_number, cells)):
            raise ValueError(
                f"{sheet.source}, row {line}: its cells are separated by {mark!r}, unlike the "
                "header's. Use one separator"
            )


def _is_remark(filled: Sequence[str], ragged: bool, width: int) -> bool:
    """Tell a comment, a rule, a heading or a sentence from a run. Our own files have no width."""
    first, ruled = filled[0], (len(filled) > 1 or ragged) and all(map(RULE.fullmatch, filled))
    if ruled or first == "#" or first.startswith(("# ", "```")):
        return True
    if ragged:
        return bool(_SUMMARY.fullmatch(first)) or not any(map(is_number, filled[-3:]))
    lone = len(filled) == 1 and width > 0 and not is_number(first)
    return lone and (" " in first or (width > 2 and len(first) > 2 and not is_missing(first)))


def _margins(sheet: Sheet, runs: dict[int, list[str]], response: int) -> set[int]:
    """Find a row of units at the top, totals at the end, and runs that are commented out."""
    lines, rows = list(runs), list(runs.values())
    found = {line for line, row in runs.items() if row[0][:1] == "#" and not is_missing(row[0])}
    found = found if 4 * len(found) <= len(rows) else set()  # Or else it is part of a label.
    if len(rows) > 1 and not any(is_number(tidy(cell)) for cell in rows[0]):
        value, pairs = tidy(rows[0][response]), list(zip(sheet.header, rows[0], strict=True))
        above = {
            i for i, cell in enumerate(rows[0]) if cell.strip() and is_number(tidy(rows[1][i]))
        }
        is_unit = status_of(value) is None and not re.search(r"(^|\s)\W?\d", value)
        # pandas prints the names of an index one row lower.
        index = not value and all(bool(name) != bool(cell) for name, cell in pairs)
        if index or (above and is_unit) or (above - {response} and not is_value(value)):
            found.add(lines[0])
            sheet.header = sheet.header if value else [name or tidy(cell) for name, cell in pairs]
    for last in range(len(rows) - 1, (len(rows) - 1) // 2, -1)[:8]:
        at, word = next((i, cell) for i, cell in enumerate(rows[last]) if cell.strip())
        footer = _FOOTER.match(tidy(word)) and not rows[last][response].strip()
        # "mean" can be a level too, as of an imputer or a pooling layer.
        level = any(r[at] == word for r in rows[:last]) or _is_run(rows[: last + 1], response)
        if level or not (footer or _SUMMARY.fullmatch(tidy(word))):
            break
        found.add(lines[last])
    return found


def _is_run(rows: list[list[str]], response: int) -> bool:
    """Tell whether the last row is whole, and its value is not the mean or sum that it names."""
    last = [tidy(cell) for cell in rows[-1]]
    above = (row[response] for row in rows[:-1] if not _SUMMARY.fullmatch(tidy(row[0])))
    if not (all(last) and (compute := _STATISTICS.get(last[0].casefold()))):
        return False
    values = np.array([number(tidy(text)) for text in (last[response], *above)], dtype=float)
    digit = 10.0 ** -len(last[response].partition(".")[2])
    return len(values) > 1 and bool(
        abs(compute(values[1:]) - values[0]) > digit + 1e-6 * abs(values[0])
    )


def _shifted(
    sheet: Sheet, runs: dict[int, list[str]], short: dict[int, int], response: int
) -> dict[int, int]:
    """Of the rows with too few cells, keep those that may lack others than their last ones."""
    whole = [row for line, row in runs.items() if line not in short] if short else []
    last = max(place for place, name in enumerate(sheet.header) if name)
    # Had a remark moved left, it would stand where the short row ends in a number.
    wordy = not any(is_value(r[last]) for r in whole) and (
        whole or vocabulary.is_remark(sheet.header[last])
    )
    seen, shifted = {size: {row[size - 1] for row in whole} for size in {*short.values()}}, {}
    for line, size in (pair for pair in short.items() if pair[0] in runs):
        end = runs[line][size - 1]
        unmeasured = size <= response and (end in seen[size] or not whole)
        if not (size > last or unmeasured or (wordy and size == last and is_value(end))):
            shifted[line] = size
    return shifted
