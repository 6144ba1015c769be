"""Factors and constraints as they are typed on a command line."""

import re
from collections.abc import Iterable

from wwblab.studies.factors import Level, NamedFactor, Setting

# A name may itself start with =, and a level may hold one, as in -march=native.
_WITH_LEVELS = re.compile(r"([^=].*?|=[^=]*)=(.*,.*)", re.DOTALL)


def parse_columns(
    listed: str | None, singles: Iterable[str]
) -> tuple[list[str] | None, dict[str, tuple[Level, ...]]]:
    """Read ``--factors`` and ``--factor`` as the columns chosen, if any, and the levels given."""
    names = [name.strip() for name in (listed or "").split(",") if name.strip()]
    if listed is not None and not names:
        raise ValueError("--factors needs column names, as in --factors A,B,C")
    factors = {text: parse_factor(text) for text in singles}
    levels = {f.name: f.levels for text, f in factors.items() if _WITH_LEVELS.fullmatch(text)}
    if names or len(levels) < len(factors):
        return list(dict.fromkeys([*names, *(f.name for f in factors.values())])), levels
    return None, levels


def parse_factor(text: str) -> NamedFactor:
    """Read ``NAME``, whose levels are 0 and 1, or ``NAME=OFF,ON``."""
    match = _WITH_LEVELS.fullmatch(text)
    if match is None:
        if re.fullmatch(r"\w+(,\w+)+|\w+=\w+", text):
            raise ValueError(f"--factor takes one NAME or NAME=OFF,ON, got {text!r}")
        return NamedFactor(text.strip(), ("0", "1"))
    levels = [level.strip() for level in match[2].split(",")]
    if len(levels) != 2:
        raise ValueError(f"--factor {text!r} gives {len(levels)} levels; a factor has two")
    return NamedFactor(match[1].strip(), tuple(levels))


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
