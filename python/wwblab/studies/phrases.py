"""Lists and row numbers as messages spell them."""

import shlex
from collections.abc import Sequence


def some(items: Sequence[object], most: int = 12) -> str:
    """List items in a message, cutting long lists and long items short."""
    shown = ", ".join(str(item)[:60] for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def rows_named(lines: Sequence[int]) -> str:
    """Name rows in a message."""
    return f"{'rows' if len(lines) > 1 else 'row'} {some(lines)}"


def flag(name: str, value: str) -> str:
    """Spell an option so that it can be pasted into a shell."""
    return f"--{name} {shlex.quote(value[:600])}"
