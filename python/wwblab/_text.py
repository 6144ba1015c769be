"""Text on its way to a terminal or a chart."""

from collections.abc import Sequence


def printable(text: object) -> str:
    """Blank out control characters, which a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def first_few(items: Sequence[object], most: int, separator: str = ", ") -> str:
    """List up to ``most`` items, and mark that there are more.

    >>> first_few([1, 2, 3], 2), first_few([1, 2], 2)
    ('1, 2, ...', '1, 2')
    """
    shown = [str(item) for item in items[:most]]
    if len(items) > most:
        shown.append("...")
    return separator.join(shown)
