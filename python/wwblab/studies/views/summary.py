"""`Findings` as plain text for a terminal."""

import re

from wwblab._pages import Table, to_text, wrapped
from wwblab.studies.inference.findings import Findings
from wwblab.studies.views.lead import Command, headline, lead
from wwblab.studies.views.outline import BRIEF, FULL, Item, outline

WIDTH = BRIEF.width + 2  # Tables are indented.
_LEAD_LINES = 10
_FLAG = r"--[a-z-]+ (?:'[^']*'|\S+)"
_JOINER = "\N{SYMBOL FOR SPACE}"  # Stands for a space at which no line may break.


def summary(analysis: Findings, full: bool = False) -> str:
    names = [role for role in (*analysis.schema.space.names, *analysis.left_out) if " " in role]
    unbroken = re.compile("|".join([_FLAG, *map(re.escape, sorted(names, key=len, reverse=True))]))
    for factors in (3, 2, 1, 0):
        texts = [headline(analysis), *lead(analysis, factors)]
        if len(first := [line for text in texts for line in _lines(text, unbroken)]) <= _LEAD_LINES:
            break
    paragraphs, has_stars = [first], False
    for section in outline(analysis, FULL._replace(width=BRIEF.width) if full else BRIEF):
        paragraphs.append([])
        for part in section.parts:
            if isinstance(part, Table):
                paragraphs += [[to_text(part, WIDTH)], []]
                has_stars |= part.has_significant
            else:
                paragraphs[-1] += _lines(part, unbroken)
    last = ["* marks an interval that leaves out zero."] * has_stars
    paragraphs.append([" ".join(last + ["For all the rest: --full or --html."] * (not full))])
    return "\n\n".join("\n".join(lines) for lines in paragraphs if any(lines))


def _lines(text: str, unbroken: re.Pattern[str]) -> list[str]:
    if isinstance(text, Command):
        lines = text.split("\n")
        if all(line.replace("\t", " ").isprintable() for line in lines):
            return lines
        return ["(Its command has control characters; see best_command in the JSON.)"]
    indent = "  " * isinstance(text, Item)
    text = unbroken.sub(lambda x: x[0].replace(" ", _JOINER) if len(x[0]) < 36 else x[0], text)
    return [
        indent + line.replace(_JOINER, " ") for line in wrapped(text, WIDTH - len(indent), "  ")
    ]
