"""`Findings` as plain text for a terminal."""

from wwblab._pages import Table, to_text, wrapped
from wwblab.studies.inference.findings import Findings
from wwblab.studies.views.outline import BRIEF, Command, Item, headline, outline
from wwblab.studies.views.rounding import titled

WIDTH = BRIEF.width + 2  # Tables are indented.


def summary(analysis: Findings) -> str:
    paragraphs, has_stars = [wrapped(f"{titled(analysis)}: {headline(analysis)}", WIDTH)], False
    for section in outline(analysis, BRIEF):
        paragraphs.append([])
        for part in section.parts:
            if isinstance(part, Table):
                paragraphs += [[to_text(part, WIDTH)], []]
                has_stars |= part.has_significant
            else:
                paragraphs[-1] += _lines(part)
    if has_stars:
        paragraphs[-1].append("* marks an interval that leaves out zero.")
    paragraphs.append(wrapped(analysis.verdict, WIDTH))
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _lines(text: str) -> list[str]:
    if isinstance(text, Command):
        lines = text.split("\n")
        if all(line.replace("\t", " ").isprintable() for line in lines):
            return lines
        return ["(Its command has control characters; see best_command in the JSON.)"]
    if isinstance(text, Item):
        return ["  " + line for line in wrapped(text, WIDTH - 2, "  ")]
    return wrapped(text, WIDTH, "  ")
