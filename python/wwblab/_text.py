"""Text on its way to a message, a terminal, a chart or a spreadsheet."""

import re
from collections.abc import Callable
from typing import Any

# Text that is guarded already is guarded again, so that it reads back as it was.
_FORMULA = re.compile(r"'*([\t\r]| *[=+\-@])")
_SIGNED_NUMBER = re.compile(r"[+-]([.,]?[0-9][0-9.,' \u2019]*([eE][+-]?[0-9]+)?)?")


def printable(text: object) -> str:
    """Blank out control characters, which a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def encodable(text: object) -> str:
    """Replace what UTF-8 cannot hold: JSON and file names can carry half a surrogate pair."""
    return str(text).encode(errors="replace").decode()


def guard_formula(text: str) -> str:
    """Keep a spreadsheet from running ``text`` as a formula. Numbers and lone signs are harmless.

    >>> [guard_formula(text) for text in ("-O2", "-1.5", "+")]
    ["'-O2", '-1.5', '+']
    """
    return "'" + text if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def unguard_formula(text: str) -> str:
    """Remove the quote that `guard_formula` adds, and any spaces after it."""
    return text[1:].lstrip(" ") if text.startswith("'") and _FORMULA.match(text, 1) else text


def counted(count: int, noun: str) -> str:
    """Return ``"1 task"`` or ``"2 tasks"``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(
    items: Any,
    most: int = 12,
    separator: str = ", ",
    spell: Callable[[Any], str] = "{!s:.60}".format,
) -> str:
    """List up to ``most`` items of a sequence or an array, each cut short, and count the rest.

    >>> first_few([1, 2, 3], 2), first_few([1, 2], 2)
    ('1, 2 and 1 more', '1, 2')
    """
    shown = separator.join(map(spell, items[:most]))
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown
