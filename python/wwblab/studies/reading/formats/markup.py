"""Tables that are drawn with bars: Markdown, and the boxes that console programs print."""

import re
from functools import lru_cache

from markdown_it import MarkdownIt

from wwblab.studies.reading.formats.latex import SYMBOLS, without_latex
from wwblab.studies.reading.formats.sheet import MAX_COLUMNS, Row, check_size
from wwblab.studies.spelling import tidy

_BARS = str.maketrans(dict.fromkeys("\u2502\u2503\u2551\u2506\u2507\u250a\u250b\uff5c", "|"))
_RULED = re.compile(r"[\s|:+=\-\u2500-\u257f]+")
_DASHED = re.compile(r"[-=\u2500\u2501\u2550\u254c]")
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_MARKDOWN = MarkdownIt().enable("strikethrough")


def drawn_tables(text: str, source: str) -> list[tuple[str, list[Row]]]:
    """Return the title and the rows of each table that has bars between its cells, and a rule."""
    tables, title, ruled = [], "", False
    rows: list[Row] = []
    for number, line in enumerate([*re.split(r"\r\n?|\n", text), ""], 1):
        line = tidy(line).removeprefix("> ")
        line = line if line.isascii() else line.translate(_BARS)
        if _RULED.fullmatch(line) and len(_DASHED.findall(line)) > 1 and _is_rule(line, rows):
            ruled = True
        elif "|" in line:
            # Markdown lets a row omit the last bar that the header has.
            closing = "|" if rows and not rows[0][1][-1] and line[-1] != "|" else ""
            cells = _CELL_EDGE.split(line + closing, MAX_COLUMNS + 2)
            check_size(source, len(rows), len(cells) - 2)
            rows.append((number, list(map(without_markdown, cells))))
        else:
            if ruled and len(rows) > 1:
                tables.append((title.strip("#*: "), [row for row in rows if any(row[1])]))
            if rows:
                rows, title = [], ""
            ruled = False
            if line.startswith("#") or (line and line[:3] != "```" and title[:1] != "#"):
                title = line
    return tables


def _is_rule(line: str, above: list[Row]) -> bool:
    """Tell a rule from a run whose levels and value are all dashes or signs."""
    return len(above) < 2 or bool(re.search(r"[-=]{3}|[\u2500-\u257f]", line))


@lru_cache(maxsize=4096)
def without_markdown(cell: str) -> str:
    """Return the text that a Markdown cell shows.

    >>> without_markdown(" **[ours](https://example.org)** "), without_markdown("`snake_case`")
    ('ours', 'snake_case')
    """
    cell = cell.strip()
    if not re.search(r"[*_`~<\[&$\\]", cell):
        return cell
    if cell.count("$") > 1 or cell.removeprefix("\\") in SYMBOLS.keys() - {cell}:
        cell = without_latex(cell)
    # A superscript is a footnote or a change, unless it has a word.
    text = re.sub(r"<sup>(?![^<]{0,40}[^\W\d]{2})[^<]{0,40}</sup>", "", cell)
    tokens = _MARKDOWN.parseInline(text)[0].children or []
    # A tag such as <int> belongs to a name; only those of HTML's own styles are dropped.
    styles = re.compile(r"</?(b|i|u|em|strong|ins|sub|code|span|font|mark|a)\b")
    shown = "".join(token.content for token in tokens if not styles.match(token.content))
    return re.sub(r"(<br ?/?>|</?sup>)+", " ", shown).strip()
