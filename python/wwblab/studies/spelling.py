"""What the text of one cell means: a number, a level, a run that gave no value."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from itertools import product
from typing import Any, Literal

Status = Literal["done", "pending", "failed", "impossible"]

# An empty cell would read back as a missing level, so a level with no text is written as this.
EMPTY_LEVEL = "(none)"

_DASHES = str.maketrans(dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\u2014", "-"))
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00\u200b\u2060\ufeff]")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_MISSING = re.compile(r"|na|n/a|n\.a\.|nan|\?|#[a-z/0]+[!?]|#n/a")
_FAILED = re.compile(r"fail(ed|ure)?|crash(ed)?|error|timeout|timed out|oom|[+-]?inf(inity)?|nan")
_NO_VALUE = re.compile(r"-+|\.|null|none|nd|n\.d\.|tbd|todo|pending|missing|\*")
_CLOCK = re.compile(r"(\d{1,2})(?::(\d\d))?(?::(\d\d))? ?(?:([ap])\.?m\.?)?")
_WITH_UNIT = re.compile(
    r"([$\u20ac\u00a3\u00a5]?) ?([+-]?[\d.,]*\d(?:[eE][+-]?\d+)?) ?([^\d\s.,+-][^\d]{0,11})?"
)
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]+?)s?")
_SECONDS = {"s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hr": 3600}
_SECONDS |= {"hour": 3600, "d": 86400, "day": 86400, "week": 604800}
_DAYS = ["%d/%m/", "%m/%d/", "%d-%m-", "%m-%d-", "%d.%m.", "%d %b ", "%d %B ", "%d-%b-"]
_DATES = [day + year for day in (*_DAYS, "%b %d, ", "%B %d, ") for year in ("%Y", "%y")]
_PAIRS = [("0", "1"), ("-1", "1"), ("-1", "+1"), ("-", "+"), ("no", "yes"), ("n", "y")]
_PAIRS += [("false", "true"), ("off", "on")]
TICKS = (*"\u2713\u2714\u2705\u2611\u221a", "\u2714\ufe0f", "\u2611\ufe0f", "\\checkmark")
_CROSSES = (*"\u2715\u2716\u2717\u2718\u274c", "\u2716\ufe0f")
_SWITCHES = dict.fromkeys(("no", "false", *_CROSSES), 0) | dict.fromkeys(("yes", "true", *TICKS), 1)


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|\d+"
    body = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[+-]?(?:{body})(?:[eE][+-]?\d+)?", re.ASCII)


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def tidy(text: str) -> str:
    """Return a cell as its author saw it, without the guard that `guard` adds."""
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def guard(text: str) -> str:
    """Keep a spreadsheet from running ``text`` as a formula."""
    harmless = text in ("+", "-") or _NUMBERS["."].fullmatch(text) or _NUMBERS[","].fullmatch(text)
    return "'" + text if _FORMULA.match(text) and not harmless else text


def plain(text: str) -> str:
    """Replace typographic minus signs and full-width characters by their plain forms."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_DASHES)


def with_plain_minus(text: str) -> str:
    """Replace a leading typographic minus."""
    return text[:1].translate(_DASHES) + text[1:]


def number(text: str, decimal: str = ".") -> float | None:
    """Return the finite number that ``text`` spells with this decimal mark, if it spells one."""
    text = plain(text)
    if not _NUMBERS[decimal].fullmatch(text):
        return None
    value = float(re.sub(rf"[^\deE+\-{decimal}]", "", text).replace(",", "."))
    return value if math.isfinite(value) else None


def is_number(text: str) -> bool:
    """Tell whether ``text`` is a number with either decimal mark."""
    return number(text) is not None or number(text, ",") is not None


def without_unit(texts: list[str]) -> list[str]:
    """Drop a unit such as % or ms, if every text is a number with the same one."""
    numerals, units = [], set()
    for text in texts:
        match = _WITH_UNIT.fullmatch(plain(text))
        units.add(match and (match[1], match[3]))
        if not match or len(units) > 1:
            return texts
        numerals.append(match[2])
    return numerals


def decimal_marks(texts: Iterable[str]) -> dict[str, str]:
    """Map each decimal mark to the first text that is a number with that mark only."""
    proofs: dict[str, str] = {}
    for text in map(plain, texts):
        marks = [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(text)]
        if len(marks) == 1:
            proofs.setdefault(marks[0], text)
    return proofs


def is_missing(text: str) -> bool:
    """Tell whether a factor's cell is empty or says so. "None", "-" and sodium are real levels."""
    return text != "Na" and _MISSING.fullmatch(text.casefold()) is not None


def status_of(text: str) -> Status | None:
    """Return why a response cell holds no number, if it is one of the usual ways to say so."""
    word = plain(text).casefold()
    if word in ("impossible", "invalid", "infeasible"):
        return "impossible"
    if _FAILED.fullmatch(word):
        return "failed"
    return "pending" if _MISSING.fullmatch(word) or _NO_VALUE.fullmatch(word) else None


def level_key(text: str, decimal: str = ".") -> float | str:
    """Return what identifies a level, so that 1, +1, 1.0 and + are one, and 9:00 is 09:00."""
    text = plain(text)
    signed = re.sub(r"^\(?([+-]) ?([^()]*)\)?$", r"\1\2", text)  # As in (+) and (- 1).
    if signed in ("+", "-"):
        return float(signed + "1")
    signed = re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", signed)  # As accounts write a minus.
    for mark in (decimal, ".", ","):
        if (value := number(signed, mark)) is not None:
            return value
    clock = _CLOCK.fullmatch(text.casefold())
    if clock and (clock[2] or clock[4]):
        hours = int(clock[1]) % 12 + 12 * (clock[4] == "p") if clock[4] else int(clock[1])
        return f"{hours}:{clock[2] or '00'}:{clock[3] or '00'}"
    return text


def seconds(text: str) -> float | None:
    """Return the length of a time such as 30 min or 2 h, if ``text`` is one."""
    span = _DURATION.fullmatch(plain(text).casefold())
    return float(span[1]) * _SECONDS[span[2]] if span and span[2] in _SECONDS else None


def in_two_units(first: str, second: str) -> bool:
    """Tell whether two levels are amounts that cannot be compared, as 512 MB and 2 GB."""
    one, other = (_WITH_UNIT.fullmatch(plain(text)) for text in (first, second))
    timed = None not in (seconds(first), seconds(second))
    return bool(one and other and one[3] != other[3] and first != "0" and not timed)


def level_order(key: float | str) -> tuple[Any, ...]:
    """Sort levels from off to on: by size or time, no before yes, else in natural order."""
    if isinstance(key, float):
        return (0, key)
    if (word := key.casefold()) in _SWITCHES:
        return (-1,) if _SWITCHES[word] == 0 else (2,)
    # A minus is a sign only at the start: "-5 C" is below zero, "gcc-5" is not.
    parts = re.split(r"((?:^-)?\d+(?:[.,]\d+(?![.\d]))?)", word)
    if re.search(r"(^v|[a-z][- ]?)\d+\.\d", word):  # A version, where 3.9 comes before 3.10.
        parts = re.split(r"(\d+)", word)
    natural = [float(part.replace(",", ".")) if i % 2 else part for i, part in enumerate(parts)]
    return (1, natural, key)


def later_dates(first: str, second: str) -> set[bool]:
    """Tell whether ``second`` is the later date, by each format that both can be read in."""
    answers = set()
    for date, time in product(_DATES, ("", " %H:%M", " %H:%M:%S")):
        with suppress(ValueError):
            one, other = (datetime.strptime(text, date + time) for text in (first, second))
            answers.add(one < other)
    return answers


def usual_levels(text: str, neighbours: Iterable[tuple[str, str]]) -> tuple[str, str] | None:
    """Complete a factor of which only the level ``text`` was seen, from a familiar pair."""
    word = text.casefold()
    known = [pair for pair in neighbours if (pair[0].casefold(), pair[1].casefold()) in _PAIRS]
    for off, on in (*known, *_PAIRS):
        if word in (off.casefold(), on.casefold()):
            return (text, on) if word == off.casefold() else (off, text)
    return None
