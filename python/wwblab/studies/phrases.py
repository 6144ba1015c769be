"""Row numbers, options and columns as messages and tables spell them."""

import shlex
from collections.abc import Collection, Sequence

from wwblab._text import first_few


def rows_named(lines: Sequence[int]) -> str:
    """Name rows in a message."""
    return f"{'rows' if len(lines) > 1 else 'row'} {first_few(lines)}"


def flag(name: str, value: str) -> str:
    """Spell an option so that it can be pasted into a shell."""
    return f"--{name} {shlex.quote(value[:600])}"


def unused(name: str, taken: Collection[str]) -> str:
    """Add underscores to a column's name until it is none of those ``taken``."""
    while name in taken:
        name += "_"
    return name
