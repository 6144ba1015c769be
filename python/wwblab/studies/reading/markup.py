"""Tables inside documents: Markdown, the boxes that console programs draw, and LaTeX."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from wwblab.studies.reading.sheet import MAX_COLUMNS, Grid, Row, check_size
from wwblab.studies.spelling import tidy

TICK, CROSS = "\N{CHECK MARK}", "\N{BALLOT X}"

_BARS = str.maketrans(dict.fromkeys("\u2502\u2503\u2551\u2506\u2507\u250a\u250b\uff5c", "|"))
_RULED = re.compile(r"[\s|:+=\-\u2500-\u257f]+")
_DASHED = re.compile(r"[-=\u2500\u2501\u2550\u254c]")
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_TAG = re.compile(
    r"<sup>[^<]{0,40}</sup>|</?(b|i|u|em|strong|ins|sub|code|span|font|mark)\b[^<>]{0,99}>"
)
_LINK = re.compile(r"\[([^\[\]]{0,200})\]\([^()]{0,400}\)")
_EMPHASIS = re.compile(r"(?<![\w*\\])(\*{1,3}|_{1,3}|`{1,2}|~~)(?=\S)([^*`]{1,200}?)\1(?![\w*])")
_EMOJI = dict.fromkeys((":x:", ":heavy_multiplication_x:", ":negative_squared_cross_mark:"), CROSS)
_EMOJI |= dict.fromkeys((":heavy_check_mark:", ":white_check_mark:", ":check:"), TICK)

_ENVIRONMENT = re.compile(r"\\(begin|end)\{(tabular[x*y]?|longtable|tblr|NiceTabular|tabu)\}")
_TOKEN = re.compile(r"\\\\(?:\[[^\[\]]{0,20}\])?|\\tabularnewline|\\(?:begin|end)\b|\\.|[{}&]")
_ARGUMENT = r"\{(?:[^{}]|\{[^{}]{0,200}\}){0,200}\}"
_OPTION = r"(?:\[[^\[\]]{0,40}\])?"
_PREAMBLE = re.compile(rf"\s*{_OPTION}(?:\s?\{{(?:[^{{}}]|{_ARGUMENT}){{0,400}}\}}){{1,2}}")
_CAPTION = re.compile(rf"\\caption{_OPTION}({_ARGUMENT})")
_SPAN = re.compile(rf"\\multicolumn\s?\{{(\d{{1,3}})\}}\s?{_ARGUMENT}")
_LAYOUT = re.compile(
    rf"\\(?:multirow{_OPTION}{_ARGUMENT}(?:{_ARGUMENT}|\*){_OPTION}|specialrule(?:{_ARGUMENT}){{3}}"
    rf"|(?:c(?:mid)?rule|cmidrule|cline|(?:row|cell|text)?color|colorbox|cite[pt]?|label|ref|caption"
    rf"|[hv]space|[hv]?phantom|footnote|tnote|textsuperscript|rotatebox|noalign|Xhline|begin|end)"
    rf"\*?(?:\([lr]{{1,2}}\))?{_OPTION}{_ARGUMENT}(?:\{{@[^&]{{0,20}}@\{{\}}\}}|\{{[lcr]\}})?"
    rf"|(?:(?:top|mid|bottom)rule|hline|hdashline|shline|addlinespace|end\w*(?:head|foot)"
    rf"|makecell|thead|shortstack|q?quad|bf(?:series)?|it|small|scriptsize|footnotesize|tiny)\b{_OPTION})"
)
_SYMBOLS = dict.fromkeys(("checkmark", "cmark", "Checkmark", "CheckmarkBold", "surd"), TICK)
_SYMBOLS |= dict.fromkeys(("ding{51}", "ding{52}", "faCheck", "tick"), TICK)
_SYMBOLS |= dict.fromkeys(("xmark", "XSolidBrush", "XSolid", "ding{55}", "ding{56}"), CROSS)
_SYMBOLS |= {"times": "\xd7", "texttimes": "\xd7", "pm": "\xb1", "textpm": "\xb1", "mu": "\u03bc"}
_SYMBOLS |= {"uparrow": "\u2191", "downarrow": "\u2193", "dagger": "", "ddagger": "", "dag": ""}
_SYMBOLS |= {"bullet": "\u25cf", "circ": "\u25cb", "textminus": "-", "textendash": "-"}
_COMMAND = re.compile(r"\\(ding\{\d\d\}|[A-Za-z]{1,40})(\s?\{(?!\}))?")
_POWER = re.compile(r"(?:([\d.]{1,20}) ?(?:\\times|\\cdot) ?|(?<![\d.]))10\^\{?([+-]?\d{1,3})\}?")


def drawn_tables(text: str, source: str) -> list[Grid]:
    """Return the tables whose cells stand between bars, under or above a ruled line."""
    tables, title, ruled = [], "", False
    rows: list[Row] = []
    for number, line in enumerate([*re.split(r"\r\n?|\n", text), ""], 1):
        line = tidy(line).removeprefix("> ").translate(_BARS)
        if _RULED.fullmatch(line) and len(_DASHED.findall(line)) > 1 and _is_rule(line, rows):
            ruled = True
        elif "|" in line:
            cells = _CELL_EDGE.split(line, MAX_COLUMNS + 2)
            check_size(source, len(rows), len(cells) - 2)
            rows.append((number, list(map(without_markdown, cells))))
        else:
            if ruled and len(rows) > 1:
                tables.append(Grid(_squared(rows), "|", title.strip("#*: ")))
            if rows:
                rows, title = [], ""
            ruled = False
            if (
                line and not line.startswith("```") and not title.startswith("#")
            ) or line.startswith("#"):
                title = line
    return tables


def _is_rule(line: str, above: list[Row]) -> bool:
    """Tell a rule from a run whose levels and value are all dashes or signs."""
    return len(above) < 2 or bool(re.search(r"[-=]{3}|[\u2500-\u257f]", line))


def _squared(rows: list[Row]) -> list[Row]:
    """Give each row the outer bars that the header has, since Markdown lets a row omit them."""
    header = rows[0][1]
    for _, cells in rows[1:]:
        if len(cells) < len(header) and not header[-1] and cells[-1]:
            cells.append("")
    return [row for row in rows if any(row[1])]


def without_markdown(cell: str) -> str:
    """Return the text that a Markdown cell shows.

    >>> without_markdown(" **[ours](https://example.org)** "), without_markdown("`snake_case`")
    ('ours', 'snake_case')
    """
    cell = cell.strip()
    if not re.search(r"[*_`~<\[&$\\:]", cell):
        return cell
    cell = _LINK.sub(r"\1", _TAG.sub("", re.sub(r"<br ?/?>", " ", cell)))
    for _ in range(3):
        cell = _EMPHASIS.sub(r"\2", cell)
    if cell.count("$") > 1 or cell.removeprefix("\\") in _SYMBOLS.keys() - {cell}:
        cell = without_latex(cell)
    cell = re.sub(r"&#?\w{1,10};", lambda entity: html.unescape(entity[0]), cell)
    return _EMOJI.get(cell, re.sub(r"\\([|*_+\-#])", r"\1", cell)).strip()


def latex_tables(text: str) -> list[Grid]:
    """Return each ``tabular``, or the rows of one that was pasted without its environment."""
    text = re.sub(r"(?<!\\)%.*", "", re.sub(r"\r\n?", "\n", text))
    bodies, depth, start = [], 0, 0
    for edge in _ENVIRONMENT.finditer(text):
        depth = max(0, depth + (1 if edge[1] == "begin" else -1))
        if edge[1] == "begin" and depth == 1:
            preamble = _PREAMBLE.match(text, edge.end())
            start = preamble.end() if preamble else edge.end()
        elif edge[1] == "end" and depth == 0 and start:
            bodies.append((start, edge.start()))
            start = 0
    if not bodies and len(re.findall(r"&[^&\n]*\\\\[ \t]*(?:\\\w+)?$", text, re.MULTILINE)) > 2:
        bodies = [(0, len(text))]
    captions = [without_latex(caption) for caption in _CAPTION.findall(text)]
    titles = captions if len(captions) == len(bodies) else [""] * len(bodies)
    tables, line, counted = [], 1, 0
    for (start, end), title in zip(bodies, titles, strict=True):
        line, counted = line + text.count("\n", counted, start), start
        rows = _with_one_header(list(_latex_rows(text[start:end], line)))
        tables.append(Grid(rows, "&", title, unwritable="LaTeX"))
    return tables


def _latex_rows(body: str, line: int) -> Iterator[Row]:
    cells: list[str] = []
    depth = start = 0
    for token in _TOKEN.finditer(body + "\\\\"):
        word = token[0]
        depth = max(0, depth + (word in ("{", "\\begin")) - (word in ("}", "\\end")))
        ends_row = word.startswith(("\\\\", "\\tabularnewline"))
        if depth or not (ends_row or word == "&"):
            continue
        cell, start = body[start : token.start()], token.end()
        line += cell.count("\n")
        span = _SPAN.search(cell)
        if len(cells) <= MAX_COLUMNS:
            cells += [without_latex(_SPAN.sub("", cell))] * (int(span[1]) if span else 1)
        if ends_row:
            if any(cells):
                heading = span is not None and len(set(cells)) == 1
                yield line, [cells[0]] + [""] * (len(cells) - 1) if heading else cells
            cells = []


def _with_one_header(rows: list[Row]) -> list[Row]:
    """Join a header of two rows, in which the upper names groups of columns."""
    if len(rows) < 3 or any(re.match(r"[+-]?\.?\d[\d.,%]*($|[ (\xb1])", c) for c in rows[1][1]):
        return rows
    (_, upper), (line, lower) = rows[:2]
    if {TICK, CROSS, "\xd7"} & {*upper, *lower}:
        return rows
    if sum(map(bool, lower)) < 2 or (all(upper) and len(set(upper)) == len(upper)):
        return rows
    counts, spans = Counter(lower), Counter(upper)
    names = [
        below if counts[below] == 1 and below and spans[above] > 1 else f"{above} {below}".strip()
        for above, below in zip_longest(upper, lower, fillvalue="")
    ]
    return [(line, names), *rows[2:]]


def without_latex(cell: str) -> str:
    r"""Return the text that a LaTeX cell shows.

    >>> without_latex(r"\textbf{w/o} drop\_path"), without_latex(r"$3\times10^{-4}$")
    ('w/o drop_path', '3e-4')
    """
    cell = _POWER.sub(lambda power: f"{power[1] or 1}e{power[2]}", _LAYOUT.sub("", cell))
    cell = re.sub(r"\^\{?(\*|\\d?dagger|\\star|\\ast)\}?|_(?=\{? ?\\(pm|text|scri|tiny))", "", cell)
    cell = re.sub(r"\\\\|\\[ ,;:]|~", " ", cell.replace("\\!", ""))
    cell = re.sub(r"(?<=\d)\$?[_^]\{([(+-][^{}]{1,20})\}", lambda m: f" ({m[1].strip('()')})", cell)

    def shown(command: re.Match[str]) -> str:
        # A command with an argument styles it. One without is a name, such as \alpha.
        return _SYMBOLS.get(command[1], "" if command[2] else command[1])

    cell = re.sub(r"(?<!\\)[{}$]", "", _COMMAND.sub(shown, cell))
    return " ".join(re.sub(r"\\([%&_#${}])", r"\1", cell).split())
