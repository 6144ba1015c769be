"""A table of text, how its header is found, and how large it may be."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from wwblab._text import first_few
from wwblab.studies.schema import SetAside
from wwblab.studies.spelling import bare, is_number, plain, tidy

MAX_CELLS = 10_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 2_000
MAX_FILE_BYTES = 128 * 2**20
HEADER_SEARCH_ROWS = 200
FORMATS = "Separated text, Markdown, LaTeX, xlsx, JSON and Parquet are read, and no other format"
UNCALCULATED = "#UNCALCULATED!"
"""In a workbook's cell whose formula has no value yet."""

Row = tuple[int, list[str]]


@dataclass
class RawRows:
    """The rows of a file that hold anything, each with its number, before a header is found."""

    rows: Iterable[Row]
    separator: str
    """Empty where every cell has its own place, as in a workbook."""
    title: str = ""
    numbered: bool = False
    unwritable: str = ""


@dataclass
class Sheet:
    """A table of text. ``lines`` holds the number by which the user knows each row."""

    source: str
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    separator: str = ","
    notes: list[str] = field(default_factory=list)
    numbered: bool = False
    """Whether the file's header has no cell above the first column."""
    title: str = ""
    set_aside: list[SetAside] = field(default_factory=list)
    sections: list[str] = field(default_factory=list)
    """For each row, the heading inside the table under which it stands, if there are any."""
    orders: dict[str, list[str]] = field(default_factory=dict)
    """The levels of each column for which the format holds an order."""
    continues: bool = False
    """Whether it only starts the table before it again, after an empty row."""
    restarts: list[int] = field(default_factory=list)
    """The first row of each such table that was joined to this one."""
    unwritable: str = ""
    """The file's form, if rows cannot be added at its end."""

    def find(self, name: str) -> int:
        """Return the position of the one column with this name."""
        return find(self.header, name, self.source)


def find(names: Sequence[str], name: str, source: str) -> int:
    """Return the position of the one of ``names`` that the user means."""
    found = matches(names, name)
    if not found:
        raise ValueError(f"{source} has no column {name!r}; it has {first_few(names, 40)}")
    if len({names[place] for place in found}) > 1:
        alike = first_few([repr(names[place]) for place in found])
        raise ValueError(f"{source}: {name!r} may mean {alike}; give the whole name")
    if len(found) > 1:
        places = " and ".join(str(place + 1) for place in found[:2])
        raise ValueError(f"{source}: columns {places} are both {name!r}; rename one")
    return found[0]


def matches(cells: Sequence[str], name: str) -> list[int]:
    """Find a name exactly, else in any case, else without its punctuation, unit or prefix."""
    forms = [(tidy, tidy), (_folded, _folded), (_letters, _letters)]
    for asked, held in (*forms, (_letters, _without_unit), (_letters, _last_part)):
        wanted = asked(name)
        if wanted and (found := [i for i, cell in enumerate(cells) if held(cell) == wanted]):
            return found
    return []


def _folded(text: str) -> str:
    return plain(tidy(text)).casefold()


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+|(?<=\\)(up|down)arrow", "", _folded(text).replace("$\\", " \\"))


def _without_unit(text: str) -> str:
    return _letters(re.sub(r"[(\[][^()\[\]]{0,20}[)\]]\W{0,3}$", "", text))


def _last_part(text: str) -> str:
    return _letters(re.split(r"[./](?=\w)|^Param: |^param(?:s|eter)?_", text)[-1])


def is_declaration(cell: str) -> bool:
    """Tell whether a cell is the one in which a file of ours names its own columns."""
    return "&" in cell and re.match(r"(?i)wwb=\d{1,9}&", cell.strip()) is not None


def is_value(cell: str) -> bool:
    """Tell whether a cell starts like a measured value."""
    return re.match(r"[\[(<$]? ?[+-]?\.?\d", plain(bare(tidy(cell)))) is not None


def header_index(top: Sequence[Row], response: str | None) -> int | None:
    """Of the rows that hold the response's name, as a title may, pick the first header.

    The likeliest is as wide as most rows, then the richest in names, then right above a number.
    An earlier one that stands above several numbers heads a table of its own.
    """
    candidates, heading = [], []
    widths = Counter(len(cells) for _, cells in top)
    for index, (_, cells) in enumerate(top):
        if len(cells) > 1 and any(map(is_declaration, cells)):
            return index
        if response is None or len(cells) < 2:
            continue
        if _letters(response) not in _letters(",".join(cells)):
            continue
        # In YAML and TOML, "y: 1" and "y = 1" are a key and its value.
        if (found := matches(cells[: MAX_COLUMNS + 1], response)) and not _is_pair(cells):
            below = ["".join(row[found[0] : found[0] + 1]) for _, row in top[index + 1 : index + 3]]
            usual = 2 * widths[len(cells)] > len(top) - index
            above_number = bool(below) and is_value(below[0])
            candidates.append((usual, names_in(cells), above_number, -index))
            if len(below) == 2 and all(map(is_value, below)) and not any(map(is_number, cells)):
                heading.append(index)
    if not candidates:
        return None
    best = top[-max(candidates)[-1]][1]
    return min([next(i for i, (_, cells) in enumerate(top) if cells == best), *heading])


def _is_pair(cells: Sequence[str]) -> bool:
    return re.fullmatch(r"[\w.]+(:| =) \S+", " ".join(cells).strip()) is not None


def names_in(cells: Sequence[str]) -> int:
    """Count the different cells that could be names."""
    return sum(not is_number(text) for text in set(map(tidy, cells[: MAX_COLUMNS + 1])) if text)


def no_header(source: str, response: str | None, rows: Iterable[Row]) -> ValueError:
    """Return the error for a file in which no row names the response."""
    likeliest = max(rows, key=lambda row: names_in(row[1]), default=None)
    if likeliest is None:
        return ValueError(f"{source} is empty, or holds no table")
    names = first_few([repr(tidy(cell)) for cell in likeliest[1] if cell.strip()], 30)
    problem = f"has no header row with a column {response!r} beside the factors"
    return ValueError(
        f"{source} {problem if response else 'does not say which column was measured'}; "
        f"row {likeliest[0]} has {names}. Pass the measured column as --response. {FORMATS}"
    )


def check_size(source: str, rows: int, columns: int) -> None:
    """Refuse a table that is too large."""
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ValueError(
            f"{source} is above the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns "
            f"or {MAX_CELLS:,} cells"
        )


def check_bytes(source: str, size: int) -> None:
    """Refuse a file that is too large, as it is or once it is unpacked."""
    if size > MAX_FILE_BYTES:
        raise ValueError(f"{source} is above the limit of {MAX_FILE_BYTES:,} bytes, unpacked")
