"""Numbers with units, such as 840 ns, 1 min 55 s or 3 MB/s, and how they compare."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from wwblab.studies.spelling import number, plain

_MU = "\N{GREEK SMALL LETTER MU}"
_TIMES = {
    "ps": (1e-3, "psec picosecond"),
    "ns": (1, "nsec nanosecond"),
    "us": (1e3, f"usec {_MU}s {_MU}sec microsecond"),
    "ms": (1e6, "msec millisecond"),
    "s": (1e9, "sec second"),
    "min": (6e10, "minute"),
    "h": (3.6e12, "hr hour"),
    "d": (8.64e13, "day"),
    "week": (6.048e14, "wk"),
}
_TIME_WORDS = {
    word + plural: unit
    for unit, (_, words) in _TIMES.items()
    for word in words.split()
    for plural in ("", "s")
}
_TIME_WORDS |= {unit: unit for unit in _TIMES} | {"mins": "min", "weeks": "week"}
_MULTIPLES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_MULTIPLES |= {f"{letter}i": 1024.0 ** (i + 1) for i, letter in enumerate("KMGTP")}
_FRACTIONS = {"m": 1e-3, "u": 1e-6, _MU: 1e-6, "n": 1e-9}
_COUNTED = re.compile(r"([kKMGTP]i?)? ?(B|[bB]ytes?|bit|bps|b|Hz|FLOPs?|FLOPS|ops?|it|req|tok|)")
_METRIC = re.compile(rf"([kMmun{_MU}]?)(g|m|l|L|M|W|J|V|A|Pa|N|Wh)")

_NUMERAL = r"[+-]?(?:\d{1,3}(?:[ '\u2019]\d{3})+[\d.,]*|[\d.,]*\d)(?:[eE][+-]?\d+)?"
_WITH_UNIT = re.compile(rf"([$\u20ac\u00a3\u00a5]?) ?({_NUMERAL}) ?([^\d\s.,+-][^\d]{{0,15}})?")
_PART = re.compile(rf"(\d[\d.,]*) ?([a-z{_MU}]+),? ?")
_DURATION = re.compile(
    rf"(?:{_PART.pattern}){{2,5}}|PT(?:[\d.]+[HMS]){{1,3}}"
    r"|(?:\d+(?: days?,? |-)(?=\d+:\d+:))?(?:\d+:){1,2}[0-5]\d(?:[.,]\d+)?"
)
_PANDAS_UNITS = {w: {"d": "D", "week": "W"}.get(unit, unit) for w, unit in _TIME_WORDS.items()}
_PANDAS_UNITS["m"] = "min"
_LONGEST = 80


class Amount(NamedTuple):
    """A number and its unit, which is empty for a bare number."""

    value: float
    unit: str


def amount(text: str, decimal: str = ".") -> Amount | None:
    """Read a number with or without a unit. A duration in parts comes in seconds.

    >>> amount("1 min 55 s"), amount("1:55")
    (Amount(value=115.0, unit='s'), Amount(value=115.0, unit='s'))
    >>> amount("12 usec")
    Amount(value=12.0, unit='us')
    """
    if (bare := number(text, decimal)) is not None:
        return Amount(bare, "")
    text = plain(text).strip()
    if len(text) > _LONGEST:
        return None
    if match := _WITH_UNIT.fullmatch(text):
        value, unit = number(match[2], decimal), (match[1] + (match[3] or "")).strip()
        return None if value is None else Amount(value, _time_unit(unit) or unit)
    return _duration(text, decimal) if _DURATION.fullmatch(text) else None


def numerals(text: str) -> list[str]:
    """Return the numbers in an amount, as they are spelled."""
    text = plain(text)
    match = _WITH_UNIT.fullmatch(text) if len(text) <= _LONGEST else None
    return [match[2]] if match else re.findall(r"\d[\d.,]*\d", text)


def in_one_unit(amounts: Sequence[Amount]) -> tuple[list[float], str] | None:
    """Convert amounts to the smallest unit among them. None if they measure different things.

    >>> in_one_unit([Amount(1.5, "min"), Amount(30, "s")])
    ([90.0, 30.0], 's')
    """
    units = {unit for _, unit in amounts}
    if len(units) > 1:
        units = {unit for value, unit in amounts if unit or value}  # Zero needs no unit.
    ratios = conversions(units)
    if ratios is None:
        return None
    smallest = min(sorted(ratios), key=ratios.__getitem__, default="")
    return [float(value * ratios.get(unit, 1.0)) for value, unit in amounts], smallest


def conversions(units: Iterable[str]) -> dict[str, float] | None:
    """Return how many of the smallest unit each unit is. None if they measure different things."""
    scales = {unit: _scale(unit) for unit in units}
    kinds = {kind for kind, _ in scales.values()}
    if "m" in scales and kinds == {"time", "m"}:  # Beside seconds or hours, m is not metres.
        scales["m"], kinds = _scale("min"), {"time"}
    if {unit for unit in scales if scales[unit][0] != "M"} == {"M"} and len(scales) > 1:
        scales["M"], kinds = ("M", 1.0), {"M"}  # Beside mM, it is not a million.
    if "B" in scales and kinds == {"", "B"} and "" not in scales and scales.keys() & {"K", "M"}:
        scales["B"], kinds = ("", 1e9), {""}  # As in 350M and 7B.
    if len(kinds) > 1:
        return None
    least = min((size for _, size in scales.values()), default=1.0)
    return {unit: float(f"{size / least:.15g}") for unit, (_, size) in scales.items()}


def is_unit(text: str) -> bool:
    """Tell whether ``text`` is clearly a unit, and no label such as A or B."""
    known = not _scale(text)[0].startswith("?") and (len(text) > 1 or text == "s")
    return known or "/" in text or text == "%"


def is_time(unit: str) -> bool:
    """Tell whether ``unit`` measures time."""
    return _scale(unit)[0] == "time"


def _time_unit(word: str) -> str | None:
    """Letter case counts in a symbol, since Ms is not ms."""
    return _TIME_WORDS.get(word.lower() if len(word) > 2 else word)


@lru_cache(maxsize=1024)
def _scale(unit: str) -> tuple[str, float]:
    """Return what a unit measures, and its size. A unit that we do not know is its own kind."""
    above, per, below = (part.strip() for part in plain(unit).partition("/"))
    if per and "/" not in below:
        (kind, size), (each, span) = _scale(above), _scale(below)
        return f"{kind}/{each}", size / span
    if time := _time_unit(plain(unit)):
        return "time", _TIMES[time][0]
    if (counted := _COUNTED.fullmatch(unit)) and (counted[1] or "") in _MULTIPLES:
        thing = "B" if counted[2].lower().startswith("byte") else counted[2]
        return thing, _MULTIPLES[counted[1] or ""]
    if metric := _METRIC.fullmatch(above) if not per else None:
        return metric[2].replace("l", "L"), (_MULTIPLES | _FRACTIONS)[metric[1]]
    return "?" + unit.casefold(), 1.0


def _duration(text: str, decimal: str) -> Amount | None:
    import pandas as pd

    if ":" in text:  # pandas needs the hours, and does not know Slurm's 1-02:03:04.
        spelled = "0:" * (text.count(":") == 1) + re.sub(r",(?=\d)", ".", text)
        spelled = spelled.replace("-", " days ")
    else:
        parts = [(number(n, decimal), _PANDAS_UNITS.get(w)) for n, w in _PART.findall(text.lower())]
        if any(None in part for part in parts):
            return None
        spelled = " ".join(f"{value:.9f}{unit}" for value, unit in parts)
    try:
        return Amount(pd.Timedelta(spelled) / pd.Timedelta(seconds=1), "s")
    except (ValueError, OverflowError):
        return None
