"""Find the table among rows of text: its header, and which of the other rows are runs."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, islice

from wwblab.studies.phrases import rows_named, some
from wwblab.studies.spelling import is_missing, is_number, plain, status_of, tidy

MAX_CELLS = 10_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 2_000

_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|avg|median|std|sd):?", re.IGNORECASE)
# What a worksheet computes or cites under its runs. Such a row has no response.
_FOOTER = re.compile(
    r"(sum|total|mean|average|avg|(main )?effect|contrast|divisor|coef(ficient)?|source|note)s?\b",
    re.IGNORECASE,
)
_RULE = re.compile(r":?[-=]{2,}:?")

Row = tuple[int, list[str]]


@dataclass
class Sheet:
    """A table of text. ``lines`` holds the number by which the user knows each row."""

    source: str
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    separator: str = ","
    notes: list[str] = field(default_factory=list)
    numbered: bool = False  # The file's header has no cell above the first column.

    def find(self, name: str) -> int:
        """Return the position of the one column with this name."""
        matches = _matches(self.header, name)
        if not matches:
            raise ValueError(f"{self.source} has no column {name!r}; it has {some(self.header)}")
        if len(matches) > 1:
            places = " and ".join(str(match + 1) for match in matches[:2])
            raise ValueError(f"{self.source}: columns {places} are both {name!r}; rename one")
        return matches[0]


def _matches(cells: Sequence[str], name: str) -> list[int]:
    """Find a name exactly, else in any letter case, else without its punctuation."""
    for form in (tidy, _folded, _letters):
        wanted = form(name)
        if wanted and (found := [i for i, cell in enumerate(cells) if form(cell) == wanted]):
            return found
    return []


def _folded(text: str) -> str:
    return plain(tidy(text)).casefold()


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", _folded(text))


def header_index(top: Sequence[Row], response: str) -> int | None:
    """Of the rows that hold the response's name, as a title may, pick the likeliest header.

    It is as wide as most rows, then the richest in names, then right above a number.
    """
    candidates = []
    widths = Counter(len(cells) for _, cells in top)
    for index, (_, cells) in enumerate(top):
        if len(cells) < 2 or _letters(response) not in _letters(",".join(cells)):
            continue
        if found := _matches(cells[: MAX_COLUMNS + 1], response):
            below = top[index + 1][1][found[0] :] if index + 1 < len(top) else []
            usual = 2 * widths[len(cells)] > len(top) - index
            above_number = bool(below) and is_number(tidy(below[0]))
            candidates.append((usual, _names(cells), above_number, -index))
    if not candidates:
        return None
    best = top[-max(candidates)[-1]][1]
    return next(index for index, (_, cells) in enumerate(top) if cells == best)


def _names(cells: Sequence[str]) -> int:
    return sum(not is_number(text) for text in set(map(tidy, cells[: MAX_COLUMNS + 1])) if text)


def no_header(source: str, response: str, rows: Iterable[Row]) -> ValueError:
    likeliest = max(rows, key=lambda row: _names(row[1]), default=None)
    if likeliest is None:
        return ValueError(f"{source} is empty, or holds no table")
    names = some([repr(tidy(cell)) for cell in likeliest[1] if cell.strip()], 30)
    return ValueError(
        f"{source} has no header row with a column {response!r} beside the factors; "
        f"row {likeliest[0]} has {names}. Pass the measured column as --response"
    )


def table_of(
    rows: Iterator[Row], source: str, response: str, separator: str, numbered: bool = False
) -> Sheet:
    """Take the first row as the header, and keep those of the others that are runs."""
    aligned = separator in (" ", "  ")
    names, first = [tidy(cell) for cell in next(rows)[1]], list(islice(rows, 1))
    if aligned and names[0] == "#" and [len(cells) for _, cells in first] != [len(names)]:
        del names[0]  # It marks a comment, and names no column.
    header = [""] * numbered + names
    check_size(source, 0, len(header))
    sheet = Sheet(source, header, separator=separator or ",", numbered=numbered)
    column, skipped = sheet.find(response), []
    for line, cells in chain(first, rows):
        if tidy(cells[0]) == names[0] and [tidy(cell) for cell in cells] == names:
            continue  # Rows were appended together with their header.
        if _is_remark(cells, ragged=aligned and len(cells) != len(header)):
            skipped.append(line)
            continue
        if aligned and len(cells) != len(header):
            raise ValueError(
                f"{source}, row {line}: {len(cells)} cells under {len(header)} names. With spaces "
                "between columns, every column needs a name and every empty cell an NA"
            )
        if separator and "".join(cells[len(header) :]).strip():
            raise ValueError(
                f"{source}, row {line}: {len(cells)} cells under {len(header)} names. "
                f"Name every column, and quote any cell that holds {separator!r}"
            )
        broken = [cell for cell in cells if "\n" in cell and separator]
        if any(cell.count("\n") > 1 and cell.count(separator) > 2 for cell in broken):
            raise ValueError(f"{source}, row {line}: a quote is left open and swallows later rows")
        if not "".join(cells[: len(header)]).strip():
            continue  # A worksheet's notes, off to the right of the table.
        sheet.rows.append(cells[: len(header)] + [""] * (len(header) - len(cells)))
        sheet.lines.append(line)
        check_size(source, len(sheet.rows), len(header))
    if numbered:
        sheet.notes.append("The header is one name short, so the first column names the rows.")
    if skipped := sorted(skipped + _drop_commented(sheet) + _drop_margins(sheet, column)):
        sheet.notes.append(f"Skipped as units, totals or remarks: {rows_named(skipped)}.")
    return sheet


def _is_remark(cells: Sequence[str], ragged: bool) -> bool:
    """Tell a comment, a ruled line or a sentence from a run."""
    filled = [text for cell in cells if (text := cell.strip())]
    if filled[0] == "#" or filled[0].startswith(("# ", "```")):
        return True
    if len(filled) > 1 and all(map(_RULE.fullmatch, filled)):
        return True
    if ragged:
        return bool(_SUMMARY.fullmatch(filled[0])) or not any(map(is_number, filled[-3:]))
    return len(filled) == 1 and " " in filled[0] and not is_number(filled[0])


def _drop_commented(sheet: Sheet) -> list[int]:
    """Drop the few rows that start with #. Where many do, it is part of a label such as #4."""
    marked = [row[0].startswith("#") and not is_missing(row[0]) for row in sheet.rows]
    if sum(marked) * 4 > len(marked):
        return []
    dropped, kept = list(compress(sheet.lines, marked)), [not mark for mark in marked]
    sheet.rows, sheet.lines = list(compress(sheet.rows, kept)), list(compress(sheet.lines, kept))
    return dropped


def _drop_margins(sheet: Sheet, response: int) -> list[int]:
    """Drop a row of units from the top and rows of totals from the end; return their numbers."""
    rows, dropped = sheet.rows, []
    if len(rows) > 1 and not any(is_number(tidy(cell)) for cell in rows[0]):
        value = tidy(rows[0][response])
        above_numbers = [
            i for i, cell in enumerate(rows[0]) if cell.strip() and is_number(tidy(rows[1][i]))
        ]
        is_unit = status_of(value) is None and not re.match(r"\W?\d", value)
        if above_numbers and (above_numbers != [response] or is_unit):
            del rows[0]
            dropped.append(sheet.lines.pop(0))
    for _ in range(len(rows) // 2)[:8]:
        at, word = next((i, cell) for i, cell in enumerate(rows[-1]) if cell.strip())
        # "mean" can be a level too, as of an imputer, but then other rows have it.
        footer = _FOOTER.match(tidy(word)) and not rows[-1][response].strip()
        if not (footer or _SUMMARY.fullmatch(tidy(word))) or any(
            row[at] == word for row in rows[:-1]
        ):
            break
        del rows[-1]
        dropped.append(sheet.lines.pop())
    return dropped


def check_size(source: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ValueError(
            f"{source} is above the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns "
            f"or {MAX_CELLS:,} cells"
        )
