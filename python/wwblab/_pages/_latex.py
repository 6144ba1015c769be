"""A `Table` for a paper. Whatever a user named stays text."""

import re
import textwrap
import unicodedata

from wwblab._pages._table import MISSING, Column, Number, Significant, Table
from wwblab._text import printable

_COMMANDS = {
    **{special: "\\" + special for special in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    # The default font encoding prints other signs for these.
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # At the start of a row, these would be read as part of the command before it.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "\N{DAGGER}": r"\dag{}",
    "\N{EN DASH}": r"\textendash{}",
    "\N{MINUS SIGN}": "$-$",
    "\N{LESS-THAN OR EQUAL TO}": r"$\leq$",
    "\N{GREATER-THAN OR EQUAL TO}": r"$\geq$",
    "\N{HORIZONTAL ELLIPSIS}": r"\ldots{}",
    "\N{UPWARDS ARROW}": r"$\uparrow$",
    "\N{DOWNWARDS ARROW}": r"$\downarrow$",
    "\N{RIGHTWARDS ARROW}": r"$\rightarrow$",
    "\N{LEFTWARDS ARROW}": r"$\leftarrow$",
    # The ticks and crosses of ablation tables.
    **dict.fromkeys("\u2713\u2714\u2705", r"$\surd$"),
    **dict.fromkeys("\u2717\u2718\u274c", r"$\times$"),
}
# Parameters are often named in Greek, which pdfLaTeX has only in formulas.
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
for _letter in _GREEK.split():
    _case = "SMALL" if _letter.islower() else "CAPITAL"
    _name = f"GREEK {_case} LETTER {_letter.upper().replace('LAMBDA', 'LAMDA')}"
    _COMMANDS[unicodedata.lookup(_name)] = f"$\\{_letter}$"

# What pdfLaTeX prints beyond ASCII with no package: most of Latin-1, dashes and quotation marks.
_PRINTED = {*map(chr, range(0xA1, 0x100)), *"\u2014\u2018\u2019\u201c\u201d"} - set("«»ÐÞðþ")
_RULES = "".join(rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom"))
_LINES_ON_A_PAGE = 40
# In characters: a longer cell is set as a paragraph, and a wider table in smaller type.
_LONGEST_CELL, _WIDEST_TABLE = 40, 64
# A table that is still too wide for the line shrinks if graphicx is loaded, and is centred anyway.
_FITTED = (
    r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
    r"\makebox[\linewidth]{\usebox0}"
)


def to_latex(table: Table) -> str:
    """Write a ``table`` environment for each page that it fills. None needs a package.

    If the first column names groups of rows, a rule parts each group from the next.
    """
    table = table.head()
    is_grouped = "" in table.columns[0].cells
    pages: list[list[str]] = []
    height = _LINES_ON_A_PAGE
    for row in table.rows:
        lines = 1 + max(map(len, row)) // _LONGEST_CELL
        if (height := height + lines) > _LINES_ON_A_PAGE:
            pages.append([])
            height = lines
        if not pages[-1] or (is_grouped and row[0]):
            pages[-1].append(r"\midrule")
        pages[-1].append(" & ".join(map(_cell, row)) + r" \\")
    # LaTeX holds only so many floats back, so each page is put out before the next.
    return "\\clearpage\n".join(
        _environment(table, "Continued." if number else table.caption_with_key, rows)
        for number, rows in enumerate(pages)
    )


def _environment(table: Table, caption: str, rows: list[str]) -> str:
    size = r"\small" if table.width < _WIDEST_TABLE else r"\scriptsize\setlength{\tabcolsep}{3pt}"
    alignment = "".join("r" if column.numeric else "l" for column in table.columns)
    lines = [
        r"\begin{table}[htbp]",
        _RULES,
        r"\centering" + size,
        rf"\caption{{{escaped(caption)}}}\smallskip",
        rf"\sbox0{{\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(_heading, table.columns)) + r" \\",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}%",
        _FITTED,
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _heading(column: Column) -> str:
    """Break a heading that is much wider than its column."""
    lines = textwrap.wrap(column.heading, column.width + 3, break_long_words=False)
    stack = r"\\".join(map(escaped, lines))
    return rf"\shortstack[{'r' if column.numeric else 'l'}]{{{stack}}}" if lines[1:] else stack


def _cell(cell: str) -> str:
    if not isinstance(cell, Number):
        text = escaped(cell)
        is_long = len(cell) > _LONGEST_CELL
        return rf"\parbox[t]{{17em}}{{\raggedright {text}\strut}}" if is_long else text
    digits = cell.replace("%", r"\%").replace(",", "{,}").replace("inf", r"\infty")
    digits = digits.replace(MISSING, r"\mbox{--}").replace("\N{DAGGER}", r"\rlap{$^\dagger$}")
    digits = re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", digits).replace(" to ", "$ to $")
    return rf"$\mathbf{{{digits}}}$" if isinstance(cell, Significant) else f"${digits}$"


def escaped(text: str) -> str:
    r"""Return LaTeX that prints ``text``.

    >>> print(escaped("50% of a_b --fast"))
    50\% of a\_b -{}-fast
    """
    # Two hyphens would be joined into a dash.
    return re.sub("-(?=-)", "-{}", "".join(map(_escaped_sign, printable(text))))


def _escaped_sign(sign: str) -> str:
    if sign in _COMMANDS or sign.isascii() or sign in _PRINTED:
        return _COMMANDS.get(sign, sign)
    # XeLaTeX and LuaLaTeX take any sign. pdfLaTeX would stop, so it gets the sign's number.
    return rf"\ifdefined\Umathchar {sign}\else{{[}}U+{ord(sign):04X}{{]}}\fi{{}}"
