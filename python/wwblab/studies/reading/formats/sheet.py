"""A table of text, how its columns are found by name, and how large it may be."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from wwblab._text import first_few
from wwblab.studies.schema import SetAside
from wwblab.studies.spelling import bare, is_number, plain, tidy

MAX_CELLS = 10_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 2_000
MAX_TABLES = 1_000
MAX_FILE_BYTES = 128 * 2**20
HEADER_SEARCH_ROWS = 200
FORMATS = "Separated text, Markdown, LaTeX, xlsx, JSON and Parquet are read, and no other format"

_UNIT = r"[(\[][^()\[\]]{0,20}[)\]]\W{0,3}$"
_PREFIX = r"^.*[./](?=\w)|^Param: |^param(?:s|eter)?_"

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
    numbered: bool = False
    """Whether the file's header has no cell above the first column."""
    title: str = ""
    set_aside: list[SetAside] = field(default_factory=list)
    sections: list[str] = field(default_factory=list)
    """For each row, the heading inside the table under which it stands, if there are any."""
    orders: dict[str, list[str]] = field(default_factory=dict)
    """The levels of each column for which the format holds an order."""
    restarts: list[int] = field(default_factory=list)
    """The rows at which an empty row and the header start the table again."""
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
    exact = [(tidy, ""), (_folded, ""), (letters, "")]
    for form, extra in (*exact, (letters, _UNIT), (letters, _PREFIX), (letters, r"^\w+\.")):
        held = [form(re.sub(extra, "", cell[:400]) if extra else cell) for cell in cells]
        if (wanted := form(name)) and wanted in held:
            return [place for place, text in enumerate(held) if text == wanted]
    return []


def _folded(text: str) -> str:
    return plain(tidy(text)).casefold()


def letters(text: str) -> str:
    return re.sub(r"[\W_]+|(?<=\\)(up|down)arrow", "", _folded(text).replace("$\\", " \\"))


def is_declaration(cell: str) -> bool:
    """Tell whether a cell is the one in which a file of ours names its own columns."""
    return "&" in cell and re.match(r"(?i)wwb=\d{1,9}&", cell.strip()) is not None


def is_value(cell: str) -> bool:
    """Tell whether a cell starts like a measured value."""
    return re.match(r"[\[(<$]? ?[+-]?\.?\d", plain(bare(tidy(cell)))) is not None


def names_in(cells: Sequence[str]) -> int:
    """Count the different cells that could be names."""
    return sum(not is_number(text) for text in set(map(tidy, cells[: MAX_COLUMNS + 1])) if text)


def no_header(source: str, response: str | None, rows: Iterable[Sequence[str]]) -> ValueError:
    """Return the error for a file in which none of some rows names the response."""
    if (likeliest := max(rows, key=names_in, default=None)) is None:
        return ValueError(f"{source} is empty, or holds no table with named columns")
    check_size(source, 0, len(likeliest))
    names = first_few([repr(tidy(cell)) for cell in likeliest if cell.strip()], 40)
    problem = f"has no column {response!r} beside others in its first {HEADER_SEARCH_ROWS} rows"
    return ValueError(
        f"{source} {problem if response else 'does not say which column was measured'}; "
        f"it has {names}. Pass the measured column as --response. {FORMATS}"
    )


@contextmanager
def blaming(source: str, problem: str) -> Iterator[None]:
    """Name the file where a library fails on it, as each does in its own ways."""
    try:
        yield
    except Exception as error:
        ours = str(error).startswith(source)
        raise ValueError(str(error) if ours else f"{source} {problem}: {error}") from None


def check_size(source: str, rows: int, columns: int) -> None:
    """Refuse a table that is too large."""
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ValueError(
            f"{source} is above the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns "
            f"or {MAX_CELLS:,} cells"
        )


def check_tables(source: str, count: int) -> None:
    if count > MAX_TABLES:
        raise ValueError(f"{source} is above the limit of {MAX_TABLES:,} tables")


def check_bytes(source: str, size: int) -> None:
    """Refuse a file that is too large, as it is or once it is unpacked."""
    if size > MAX_FILE_BYTES:
        limit = f"{MAX_FILE_BYTES / 2**20:g} MiB"
        raise ValueError(f"{source} is above the limit of {limit}, packed or unpacked")
