"""Factors, responses and constraints as they are typed on a command line."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from wwbcore import Range
from wwblab.studies.factors import Categorical, Level, NamedFactor, NamedRange, Ordered, Setting
from wwblab.studies.spelling import number

# A name may itself start with =, and a level may hold one, as in -march=native.
_WITH_LEVELS = re.compile(r"([^=].*?|=[^=]*)=(.*,.*)", re.DOTALL)
_RANGE = re.compile(r"([^=]+)=([^,]*?)\.\.([^,:]*)(?::([^,]*))?")
# Double quotes are ours only around a comma. Elsewhere they belong to the level.
_ITEM = re.compile(r'(?:((?:[^,"=]*=)?)\s*"([^",]*,[^"]*)"\s*|((?:\\,|[^,])*))(,|\Z)', re.DOTALL)


def parse_columns(
    listed: str | None,
    singles: Iterable[str],
    ordered: Sequence[str] = (),
    categorical: Sequence[str] = (),
) -> tuple[list[str] | None, dict[str, Ordered | Categorical | Range]]:
    """Read ``--factors`` and ``--factor`` as the columns chosen, if any, and the levels given."""
    names = [name.strip() for name in (listed or "").split(",") if name.strip()]
    if listed is not None and not names:
        raise ValueError("--factors needs column names, as in --factors A,B,C")
    factors = [
        (parse_factor(text), _WITH_LEVELS.fullmatch(text) or _RANGE.fullmatch(text))
        for text in singles
    ]
    levels: dict[str, NamedFactor] = {}
    for factor in (factor for factor, stated in factors if stated):
        if levels.setdefault(factor.name, factor) != factor:
            raise ValueError(f"two factors are named {factor.name!r}")
    for flag, kinds in [("--ordered", ordered), ("--categorical", categorical)]:
        for name in kinds:
            if type(levels.get(name)) is not NamedFactor:
                raise ValueError(f"{flag} {name} needs its levels too: --factor {name}=A,B,C")
            if name in ordered and name in categorical:
                raise ValueError(f"{name!r} cannot be both --ordered and --categorical")
            levels[name] = replace(levels[name], ordered=name in ordered)
    given = {
        f.name: f.core
        if isinstance(f, NamedRange)
        else (Ordered if f.ordered else Categorical)(f.levels)
        for f in levels.values()
    }
    if names or not all(stated for _, stated in factors):
        return list(dict.fromkeys([*names, *(factor.name for factor, _ in factors)])), given
    return None, given


def parse_factor(text: str) -> NamedFactor:
    """Read ``NAME``, whose levels are 0 and 1, ``NAME=A,B,...`` or ``NAME=LOW..HIGH[:log]``."""
    if span := _RANGE.fullmatch(text):
        ends, scale = [span[2].strip(), span[3].strip()], (span[4] or "").strip()
        if None in map(number, ends) or scale not in ("", "log"):
            raise ValueError(f"a range is NAME=LOW..HIGH or NAME=LOW..HIGH:log, got {text!r}")
        whole = all(re.fullmatch(r"[+-]?\d+", end) for end in ends)
        return NamedRange(span[1].strip(), tuple(map(number, ends)), True, scale == "log", whole)
    match = _WITH_LEVELS.fullmatch(text)
    if match is None:
        if re.fullmatch(r"\w+(,\w+)+|\w+=\w+", text):
            raise ValueError(f"--factor takes one NAME or NAME=LEVEL,LEVEL,..., got {text!r}")
        return NamedFactor(text.strip(), ("0", "1"))
    # A factor has two levels at least, so a lone comma parts them, even after a backslash.
    parts = match[2].split(",") if match[2].count(",") == 1 else _items(match[2])
    levels = tuple(level.strip() for level in parts)
    return NamedFactor(match[1].strip(), levels, looks_ordered(levels))


def looks_ordered(levels: Sequence[Level]) -> bool:
    """Tell whether typed levels are ordered without being said to be: three or more numbers."""
    return len(levels) > 2 and all(number(str(level)) is not None for level in levels)


def parse_responses(texts: Iterable[str], minimize: bool | None) -> dict[str, bool | None]:
    """Read each ``NAME``, ``NAME:min`` or ``NAME:max`` as whether lower is better, if known.

    ``minimize`` speaks for the first.
    """
    responses: dict[str, bool | None] = {}
    for text in texts:
        name, _, direction = text.rpartition(":")
        if name and direction in ("min", "max"):
            responses[name] = direction == "min"
        else:
            responses[text] = None if responses else minimize
    return responses


def parse_setting(text: str) -> Setting:
    """Read ``A=1,B=fast``."""
    parts = [re.fullmatch(r"\s*(.+?)\s*=\s*(.*?)\s*", part) for part in _items(text)]
    setting = {part[1]: part[2] for part in parts if part}
    if len(setting) < len(parts):
        raise ValueError(f"expected NAME=LEVEL,NAME=LEVEL with each name once, got {text!r}")
    return setting


def parse_rules(texts: Iterable[str]) -> dict[str, dict[str, list[Level]]]:
    """Read rules of the form ``NAME:GUARD=LEVEL``. The levels of one guard add up."""
    rules: dict[str, dict[str, list[Level]]] = {}
    for text in texts:
        name, colon, needs = text.partition(":")
        if not colon or "=" not in needs:
            raise ValueError(f"--inactive-unless takes NAME:GUARD=LEVEL, got {text!r}")
        for guard, level in parse_setting(needs).items():
            rules.setdefault(name.strip(), {}).setdefault(guard, []).append(level)
    return rules


def _items(text: str) -> list[str]:
    """Split at the commas that are neither after a backslash nor in double quotes."""
    items = []
    for match in _ITEM.finditer(text):
        items.append(match[1] + match[2] if match[2] else match[3].replace("\\,", ","))
        if not match[4]:
            break
    return items
