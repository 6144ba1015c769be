"""The moments that a column's dates spell, by each convention that fits them all."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from dateutil.parser import parse

_YEAR = r"(?:19|20)\d\d"
_TIME = r"[ T]\d\d?:\d\d[\d:.,]{0,13}( ?[AaPp][Mm])? ?(Z|UTC|[+-]\d\d(:?\d\d)?)?"
_YEAR_LAST = rf"(\w{{1,9}})[-/. ](\w{{1,9}}),?[-/. ](?:{_YEAR}|(?<=[-/])\d\d)"
# 5-10-15 is a fertiliser.
_DATE = re.compile(rf"(?!\d-\d+-\d\d$)(?:{_YEAR}[-/.]\d\d?[-/.]\d\d?|{_YEAR_LAST})({_TIME})?")


def day_of(text: str) -> str:
    """Return a date without its time, however that is spelt."""
    return re.split(r"(?<=\d)[ T_]\d\d?[:-]\d\d", text)[0]


def readings(texts: Sequence[str]) -> set[tuple[datetime, ...]]:
    """Return no reading unless all are dates, and two if 03/02 may be February or March.

    Of two readings, one by which more spellings are the same moment is the only one.

    >>> [len(readings(["03/02/2024", other])) for other in ("04/02/2024", "2024-02-03", "x")]
    [2, 1, 0]
    """
    found = set()
    for day_first in (True, False):
        with suppress(ValueError, OverflowError):
            moments = tuple(_moment(text, day_first) for text in texts)
            found |= {moments} if len({m.utcoffset() is None for m in moments}) == 1 else set()
    fewest = min((len({*moments}) for moments in found), default=0)
    return {moments for moments in found if len({*moments}) == fewest}


def _moment(text: str, day_first: bool) -> datetime:
    if not (match := _DATE.fullmatch(text)):
        raise ValueError(text)
    if not match[1]:
        with suppress(ValueError):
            return datetime.fromisoformat(text)  # Far quicker, for a log's time stamps.
        return parse(text, yearfirst=True)
    numbered, day_first = (match[1] + match[2]).isdecimal(), day_first or text[match.end(1)] == "."
    moment = parse(text, dayfirst=day_first, default=datetime(1, 1, 1))
    # The library turns day and month round where that makes a date, and fills in what is missing.
    day = match[1] if (day_first if numbered else match[1].isdecimal()) else match[2]
    if moment.day != int(day) or moment.year == 1:
        raise ValueError(text)
    return moment
