"""Factors and constraints as they are typed on a command line."""

import re
from collections.abc import Iterable

from wwblab.studies._space import Factor, Setting


def parse_names(text: str | None) -> list[str] | None:
    """Read ``A,B,C``."""
    if text is None:
        return None
    if not (names := [name.strip() for name in text.split(",") if name.strip()]):
        raise ValueError("--factors needs column names, as in --factors A,B,C")
    return names


def parse_factor(text: str) -> Factor:
    """Read ``NAME``, whose levels are 0 and 1, or ``NAME=OFF,ON``."""
    # A name may itself start with =, and a level may hold one, as in -march=native.
    match = re.fullmatch(r"([^=].*?|=[^=]*)=(.*,.*)", text, re.DOTALL)
    if match is None:
        if re.fullmatch(r"\w+(,\w+)+|\w+=\w+", text):
            raise ValueError(f"--factor takes one NAME or NAME=OFF,ON, got {text!r}")
        return Factor(text.strip(), "0", "1")
    levels = [level.strip() for level in match[2].split(",")]
    if len(levels) != 2:
        raise ValueError(f"--factor {text!r} gives {len(levels)} levels; a factor has two")
    return Factor(match[1].strip(), *levels)


def parse_setting(text: str) -> Setting:
    """Read ``A=1,B=fast``."""
    parts = [re.fullmatch(r"\s*(.+?)\s*=\s*(.*?)\s*", part) for part in text.split(",")]
    setting = {part[1]: part[2] for part in parts if part}
    if len(setting) < len(parts):
        raise ValueError(f"expected NAME=LEVEL,NAME=LEVEL with each name once, got {text!r}")
    return setting


def parse_rules(texts: Iterable[str]) -> dict[str, Setting]:
    """Read rules of the form ``NAME:GUARD=LEVEL``."""
    rules: dict[str, Setting] = {}
    for text in texts:
        name, colon, needs = text.partition(":")
        if not colon or "=" not in needs:
            raise ValueError(f"--inactive-unless takes NAME:GUARD=LEVEL, got {text!r}")
        rules[name.strip()] = {**rules.get(name.strip(), {}), **parse_setting(needs)}
    return rules
