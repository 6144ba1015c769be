"""Tables for a paper. Whatever a user named stays text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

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


class Latex(str):
    """Markup of our own, which `latex_text` leaves as it is."""


def latex_text(text: object) -> Latex:
    r"""Return LaTeX that prints ``text``.

    >>> print(latex_text("50% of a_b --fast"))
    50\% of a\_b -{}-fast
    """
    if isinstance(text, Latex):
        return text
    # Two hyphens would be joined into a dash.
    return Latex(re.sub("-(?=-)", "-{}", "".join(map(_escaped, printable(text)))))


def _escaped(sign: str) -> str:
    if sign in _COMMANDS or sign.isascii() or sign in _PRINTED:
        return _COMMANDS.get(sign, sign)
    # XeLaTeX and LuaLaTeX take any sign. pdfLaTeX would stop, so it gets the sign's number.
    return rf"\ifdefined\Umathchar {sign}\else{{[}}U+{ord(sign):04X}{{]}}\fi{{}}"


def latex_number(value: float | None, spec: str = ".3f", bold: bool = False) -> Latex:
    r"""Return a figure with a true minus sign, or a dash where there is none.

    >>> print(latex_number(-0.25, "+.2f"), latex_number(0.5, ".0%"), latex_number(None))
    $-0.25$ $50\%$ --
    """
    if value is None or value != value:
        return Latex("--")
    digits = format(value, spec).replace("%", r"\%").replace(",", "{,}").replace("inf", r"\infty")
    digits = re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", digits)
    return Latex(rf"$\mathbf{{{digits}}}$" if bold else f"${digits}$")


def latex_table(
    columns: Sequence[object],
    groups: Iterable[Iterable[Sequence[object]]],
    caption: object,
    text: int = 1,
) -> Latex:
    """Return a ``table`` environment, with a rule between one group of rows and the next.

    The first ``text`` columns are set left, and the rest right. Every heading, cell and caption
    is escaped unless it is `Latex`. The table needs no package, and uses booktabs if it is loaded.
    """

    def line(cells: Sequence[object]) -> str:
        return " & ".join(map(latex_text, cells)) + r" \\"

    lines = [r"\begin{table}[htbp]", _RULES, r"\centering\small"]
    lines.append(rf"\caption{{{latex_text(caption)}}}\smallskip")
    lines.append(rf"\begin{{tabular}}{{{'l' * text}{'r' * (len(columns) - text)}}}")
    lines += [r"\toprule", line(columns)]
    for rows in groups:
        lines += [r"\midrule", *map(line, rows)]
    return Latex("\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]))
