"""Users' and models' text on its way to a terminal or a chart."""


def printable(text: object) -> str:
    """Blank out control characters, which a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in str(text))
