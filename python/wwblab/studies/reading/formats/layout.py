"""Find the tables among rows of text, whichever way round they stand, and choose one."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import chain, islice, pairwise, starmap, takewhile

from wwblab._text import first_few
from wwblab.studies.phrases import rows_named
from wwblab.studies.reading.formats import sheet as base
from wwblab.studies.reading.formats.body import RULE, with_runs
from wwblab.studies.reading.formats.sheet import Row, Sheet, is_declaration, is_value, matches
from wwblab.studies.spelling import is_number, status_of, tidy


def header_index(top: Sequence[Row], response: str | None) -> int | None:
    """Of the rows that hold the response's name, as a title may, pick the first header.

    The likeliest is as wide as most rows, then the richest in names, then right above a number.
    An earlier one that stands above several numbers heads a table of its own.
    """
    candidates, heading, widths = [], [], Counter(len(cells) for _, cells in top)
    for index, cells in ((i, cells) for i, (_, cells) in enumerate(top) if len(cells) > 1):
        if any(map(is_declaration, cells)):
            return index
        named = response and base.letters(response) in base.letters(",".join(cells))
        # In YAML and TOML, "y: 1" and "y = 1" are a key and its value.
        if not named or re.fullmatch(r"[\w.]+(:| =) \S+", " ".join(cells).strip()):
            continue
        for at in matches(cells[: base.MAX_COLUMNS + 1], str(response))[:1]:
            below = [is_value("".join(row[at : at + 1])) for _, row in top[index + 1 : index + 3]]
            usual = 2 * widths[len(cells)] > len(top) - index
            candidates.append((usual, base.names_in(cells), any(below[:1]), -index))
            heading += [index] if sum(below) == 2 and not any(map(is_number, cells)) else []
    if not candidates:
        return None
    return min([[cells for _, cells in top].index(top[-max(candidates)[-1]][1]), *heading])


def sheets_in(blank: Sheet, rows: Iterable[Row], response: str | None) -> list[Sheet]:
    """Return each table among ``rows`` that has the response, in the form of a ``blank`` one."""
    top = list(islice(rows := iter(rows), base.HEADER_SEARCH_ROWS))
    if (start := header_index(top, response)) is None:
        return []
    if response is not None and (turned := _transposed(top, start, response)):
        note = "Each run is a column, so 'row' here means a column of the file."
        form = replace(blank, header=list(map(tidy, turned[0])), separator="", numbered=False)
        form.notes, form.unwritable = [note], "a table with one run a column"
        return [with_runs(form, list(enumerate(turned[1:], 2)), response)]
    line, names = top[start][0], list(map(tidy, top[start][1]))
    if not base.names_in(names) and any("." in name for name in names):
        raise ValueError(f"{blank.source}, row {line}: these are numbers, so add a row of names")
    found = matches(names, response) if response else []
    name = names[found[0]] if found else next(filter(is_declaration, names))
    title = (_title(top[start - 1][1]) if start else "") or blank.title
    parts: list[tuple[Sheet, list[Row]]] = [
        (replace(deepcopy(blank), header=names, title=title), [])
    ]
    others, ours, titled = [], True, False
    for count, (number, cells) in enumerate(chain(top[start + 1 :], rows)):
        (sheet, held), column = parts[-1], names.index(name) + blank.numbered
        base.check_size(blank.source, count, len(names))
        after_gap, line = titled or number > line + 1, number
        titled = after_gap and not any(cells[1:])
        named = name.casefold() in map(str.casefold, map(str.strip, cells))
        if named and _is_header(spelt := _spelt_as(parts[0][0].header, cells), sheet.header):
            # A header that only repeats, as in a log, starts no table.
            names, title = spelt, _taken_title(held, sheet) if ours else ""
            if names != sheet.header or title not in ("", sheet.title) or not ours:
                parts.append((replace(deepcopy(blank), header=names, title=title), []))
            elif after_gap and held:
                sheet.restarts.append(number + 1)
            ours = True
        elif not ours or (after_gap and held and _heads_another(cells, column)):
            ours = False
            others.append(number)
        else:
            held.append((number, cells))
        base.check_tables(blank.source, len(parts) + len(sheet.restarts))
    for sheet, _ in parts if others else ():
        sheet.notes.append(f"Skipped as another table, without {response}: {rows_named(others)}.")
    return [with_runs(sheet, held, response) for sheet, held in parts]


def chosen_sheet(sheets: list[Sheet], wanted: str | None, response: str | None) -> Sheet:
    """Return the only table, or the one that the user names or numbers, or all as one."""
    base.check_tables(sheets[0].source, len(sheets))
    sheets = [sheet for sheet in sheets if sheet.rows] or sheets[:1]
    named = [sheet for sheet in sheets if sheet.title.casefold() == str(wanted).casefold()]
    if len(named) == 1 or (len(sheets) == 1 and not (wanted and sheets[0].restarts)):
        return (named or sheets)[0]
    sheets = [piece for sheet in sheets for piece in _pieces(sheet)]
    if wanted is not None and wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
        return sheets[int(wanted) - 1]
    if wanted != "all":
        titles = (sheet.title[:40] or f"from row {sheet.lines[0]}" for sheet in sheets)
        raise ValueError(
            f"{sheets[0].source} has several tables with {response!r}; of these {len(sheets)} "
            f"tables, {first_few([f'{i} ({title})' for i, title in enumerate(titles, 1)])}, "
            "pass --sheet with the number or title of one, or --sheet all"
        )
    sheets = [replace(each, header=_spelt_as(sheets[0].header, each.header)) for each in sheets]
    header = list(dict.fromkeys(name for sheet in sheets for name in sheet.header if name))
    whole = Sheet(sheets[0].source, [*header, "table"], unwritable="several tables")
    base.check_size(whole.source, sum(len(sheet.rows) for sheet in sheets), len(whole.header))
    for number, sheet in enumerate(sheets, 1):
        places = [sheet.find(name) if name in sheet.header else None for name in header]
        label = f"#{number} {sheet.title}" if sheet.title else str(number)
        whole.rows += ([*("" if p is None else r[p] for p in places), label] for r in sheet.rows)
        whole.lines += sheet.lines
        whole.sections += sheet.sections or [""] * len(sheet.rows)
        whole.notes += sheet.notes
        whole.set_aside += (each for each in sheet.set_aside if each not in whole.set_aside)
    return replace(whole, separator=sheets[0].separator)


def _pieces(sheet: Sheet) -> Iterable[Sheet]:
    """Split a table where it starts again."""
    edges = {0, len(sheet.rows), *(bisect_left(sheet.lines, line) for line in sheet.restarts)}
    for span in starmap(slice, pairwise(sorted(edges))):
        rows, lines, sections = sheet.rows[span], sheet.lines[span], sheet.sections[span]
        yield replace(sheet, rows=rows, lines=lines, sections=sections, restarts=[])


def _title(cells: Sequence[str]) -> str:
    """Return a row's text, unless it looks like a run or a rule."""
    filled = [text for cell in cells if (text := tidy(cell))]
    if not filled or (is_value(filled[-1]) and len(filled) == len(cells) > 2 and filled[0] != "#"):
        return ""
    return "" if all(map(RULE.fullmatch, filled)) else " ".join(filled).lstrip("# ")


def _taken_title(rows: list[Row], sheet: Sheet) -> str:
    """Remove a table's last row if it is the title of the next, and return it."""
    cells = rows[-1][1] if rows else []
    filled = [cell for cell in cells if cell.strip()]
    is_run = len(filled) > 1 and filled[0] != "#" and len(cells) - len(sheet.header) in (0, 1)
    return _title(rows.pop()[1]) if _title(cells) and not is_run else ""


def _transposed(top: Sequence[Row], start: int, response: str) -> list[list[str]]:
    """Turn a table round if the response names a row of numbers, and the other rows have names."""
    cells = top[start][1]
    at = min(matches(cells, response), default=len(cells))
    values = [cell for cell in cells[at + 1 :] if cell.strip()]
    if sum(map(is_value, values)) < max(2, 0.7 * len(values)) or any(map(is_value, cells[:at])):
        return []
    above, below = (
        list(
            takewhile(
                lambda r: len(r) > at + 1 and not is_number(tidy(r[at])), (r for _, r in side)
            )
        )
        for side in (top[:start][::-1], top[start:])
    )
    rows = [(row + [""] * len(cells))[at : len(cells)] for row in (*above[::-1], *below)]
    rows = [r for r in rows if not all(RULE.fullmatch(c.strip()) for c in r[1:] if c.strip())]
    return list(map(list, zip(*rows, strict=True))) if len(rows) > 1 else []


def _spelt_as(header: Sequence[str], cells: Sequence[str]) -> list[str]:
    """Return a later header's names, in the letter case of an earlier one."""
    names = [*map(tidy, cells)]
    known = {name.casefold(): name for name in header if name not in names}
    return [name if name in header else known.pop(name.casefold(), name) for name in names]


def _is_header(names: list[str], last: list[str]) -> bool:
    return names == last or (sum(map(bool, names)) > 1 and not any(map(is_value, names)))


def _heads_another(cells: Sequence[str], column: int) -> bool:
    """Tell whether a row after an empty one is the header of a table without the response."""
    names = [text for cell in cells if (text := tidy(cell))]
    if len(set(names)) < max(2, len(cells) - 1) or names[0].startswith("#"):
        return False
    wordy = all(re.search(r"[^\W\d]", text) and not is_value(text) for text in names)
    return wordy and column < len(cells) and not any(map(status_of, [*names, cells[column]]))
