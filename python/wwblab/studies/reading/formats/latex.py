"""The tables of a LaTeX document, and the text that their cells show."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest

from wwblab.studies.reading.formats.sheet import MAX_COLUMNS, Row

TICK, CROSS = "\N{CHECK MARK}", "\N{BALLOT X}"

_ENVIRONMENT = re.compile(r"\\(begin|end)\{(tabular[x*y]?|longtable|tblr|NiceTabular|tabu)\}")
_TOKEN = re.compile(r"\\\\(?:\[[^\[\]]{0,20}\])?|\\tabularnewline|\\(?:begin|end)\b|\\.|[{}&]")
_NESTING = {"{": 1, "\\begin": 1, "}": -1, "\\end": -1}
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
SYMBOLS = dict.fromkeys(("checkmark", "cmark", "Checkmark", "CheckmarkBold", "surd"), TICK)
SYMBOLS |= dict.fromkeys(("ding{51}", "ding{52}", "faCheck", "tick"), TICK)
SYMBOLS |= dict.fromkeys(("xmark", "XSolidBrush", "XSolid", "ding{55}", "ding{56}"), CROSS)
SYMBOLS |= {"times": "\xd7", "texttimes": "\xd7", "pm": "\xb1", "textpm": "\xb1", "mu": "\u03bc"}
SYMBOLS |= {"uparrow": "\u2191", "downarrow": "\u2193", "dagger": "", "ddagger": "", "dag": ""}
SYMBOLS |= {"bullet": "\u25cf", "circ": "\u25cb", "textminus": "-", "textendash": "-"}
_COMMAND = re.compile(r"\\(ding\{\d\d\}|[A-Za-z]{1,40})(\s?\{(?!\}))?")
_CHANGE = re.compile(r"(?<=\d)\$?[_^]\{((?:[(+-]|\\(?:up|down)arrow)[^{}]{1,20})\}")
_POWER = re.compile(r"(?:([\d.]{1,20}) ?(?:\\times|\\cdot) ?|(?<![\d.]))10\^\{?([+-]?\d{1,3})\}?")


def latex_tables(text: str) -> list[tuple[str, list[Row]]]:
    """Return the caption and rows of each ``tabular``, which may lack its environment."""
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
        tables.append((title, _with_one_header(list(_latex_rows(text[start:end], line)))))
    return tables


def _latex_rows(body: str, line: int) -> Iterator[Row]:
    cells: list[str] = []
    depth = start = 0
    for token in _TOKEN.finditer(body + "\\\\"):
        word = token[0]
        if word in _NESTING:
            depth = max(0, depth + _NESTING[word])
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


@lru_cache(maxsize=4096)
def without_latex(cell: str) -> str:
    r"""Return the text that a LaTeX cell shows.

    >>> without_latex(r"\textbf{w/o} drop\_path"), without_latex(r"$3\times10^{-4}$")
    ('w/o drop_path', '3e-4')
    """
    if not re.search(r"[\\{}$^~]", cell):
        return " ".join(cell.split())
    cell = _POWER.sub(lambda power: f"{power[1] or 1}e{power[2]}", _LAYOUT.sub("", cell))
    cell = re.sub(r"\^\{?(\*|\\d?dagger|\\star|\\ast)\}?|_(?=\{? ?\\(pm|text|scri|tiny))", "", cell)
    cell = re.sub(r"\\\\|\\[ ,;:]|~", " ", cell.replace("\\!", ""))
    cell = _CHANGE.sub(lambda change: f" ({change[1].strip('()')})", cell)

    def shown(command: re.Match[str]) -> str:
        # A command with an argument styles it. One without is a name, such as \alpha.
        return SYMBOLS.get(command[1], "" if command[2] else command[1])

    cell = re.sub(r"(?<!\\)[{}$]", "", _COMMAND.sub(shown, cell))
    return " ".join(re.sub(r"\\([%&_#${}])", r"\1", cell).split())
