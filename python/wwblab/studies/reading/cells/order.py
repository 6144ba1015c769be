"""The everyday order of levels: none first, low before high, a cross before a tick."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import product
from typing import Any

from natsort import natsort_keygen, ns

from wwblab.studies.spelling import EMPTY_LEVEL, is_missing, plain

TICKS = {*"\u2713\u2714\u2705\u2611\u221a\U0001f5f8\u25cf\u2022", "checkmark", "cmark"}
TICKS |= {":heavy_check_mark:", ":white_check_mark:"}
_CROSSES = {*"\xd7\u2715\u2716\u2717\u2718\u274c\u274e\u2610\u25cb", "times", "xmark", ":x:"}
_SWITCHES = dict.fromkeys([*_CROSSES, "0", "no", "n", "false", "off"], False)
_SWITCHES |= dict.fromkeys([*TICKS, "1", "yes", "y", "true", "on"], True)
_NONE = {"", EMPTY_LEVEL, "-", "--", "none", "null", "nil", "na", "n/a", "nan", "nothing", "never"}
_NONE |= {"without", "w/o", "disabled", "disable", "absent", "inactive", "untreated", "control"}
_NONE |= {"baseline", "placebo", "nein", "non", "ohne"}
_NEGATED = re.compile(r"(no|non|not|without|w/o)[ _-]|--?(f|m)?no-")
_SCALES = [
    "lowest/min/minimum/minimal lo/low/l/lower med/medium/mid/middle/m/moderate/normal "
    "hi/high/h/higher highest/max/maximum/maximal/ultra/extreme",
    "nano micro/xs tiny mini small/s base medium/m/mid large/l/big xl/xlarge xxl/huge giant",
    "short medium long/tall",
    "slow/slower medium/normal fast/faster",
    "cold cool warm hot",
    "old new",
    "young old",
    "partial/half full",
    "before/pre after/post",
    "early mid late",
    "thin thick",
    "narrow wide",
    "shallow deep",
    "weak/light/mild/minimal medium/moderate strong/heavy/severe/aggressive",
    "easy medium hard",
    "few many",
    "minus plus",
    "niedrig mittel hoch",
    "bajo medio alto",
    "zero one/single/first two/double/second three/triple/third four/fourth",
    "morning noon afternoon evening night",
    "mon/monday tue/tuesday wed/wednesday thu/thursday fri/friday sat/saturday sun/sunday",
    "jan feb mar apr may jun jul aug sep oct nov dec",
]
_RANKS = [
    {word: rank for rank, step in enumerate(scale.split()) for word in step.split("/")}
    for scale in _SCALES
]
_DAYS = ["%d/%m/", "%m/%d/", "%d-%m-", "%m-%d-", "%d.%m.", "%d %b ", "%d %B ", "%d-%b-"]
_DATES = [day + year for day in (*_DAYS, "%b %d, ", "%B %d, ") for year in ("%Y", "%y")]
_YEAR_LAST = re.compile(r"\w{1,9}[-/. ]\w{1,9},?[-/. ](\d{4}|(?<=[-/])\d\d)( [\d:]+)?")


def _word(text: str) -> str:
    return re.sub(r"^\$?\\(\w+)\$?$", r"\1", plain(text).casefold().removesuffix("\ufe0f"))


def switch(text: str) -> bool | None:
    """Return whether ``text`` says on or off, if it says either."""
    return _SWITCHES.get(_word(text))


def is_tick(text: str) -> bool:
    """Tell whether ``text`` is a mark that says "with"."""
    return _word(text) in TICKS


def is_none(text: str) -> bool:
    """Tell whether ``text`` says that there is nothing."""
    return text != "Na" and _word(text) in _NONE


def is_blank(text: str) -> bool:
    """Tell whether ``text`` stands for an empty cell."""
    return text == "-" or is_missing(text)


def in_order(labels: Sequence[str], sizes: Sequence[float | None]) -> list[int]:
    """Return the places of ``labels``, from off to on. ``sizes`` has those that are amounts.

    >>> in_order(["high", "none", "low"], [None] * 3), in_order(["gcc-12", "gcc-9"], [None] * 2)
    ([1, 2, 0], [1, 0])
    """
    words = [
        label
        for label, size in zip(labels, sizes, strict=True)
        if size is None and not is_none(label) and switch(label) is not False
    ]
    graded = _graded(words)

    def rank(place: int) -> tuple[Any, ...]:
        label, size = labels[place], sizes[place]
        if size is not None:
            return (1, size, label)
        if label not in words:
            return (0, label)
        if switch(label):
            return (5, label)
        group = 2 if _NEGATED.match(_word(label)) else 3
        return (group, graded.get(label, 0), _natural(_word(label)), label)

    return sorted(range(len(labels)), key=rank)


def _graded(labels: Sequence[str]) -> dict[str, int]:
    """Rank labels that each hold one word of the same scale, as low_temp and high_temp do."""
    split = {label: re.findall(r"[a-z]+", _word(label)) for label in labels}
    for ranks in _RANKS:
        found = {label: [ranks[w] for w in words if w in ranks] for label, words in split.items()}
        # A letter is a grade only by itself: "5 m" and "2 h" are neither medium nor high.
        clear = all(
            len(found[label]) == 1
            and (len(label) == 1 or all(len(w) > 1 for w in words if w in ranks))
            for label, words in split.items()
        )
        if clear:
            very = {label: "very" in words or "extra" in words for label, words in split.items()}
            middle = max(ranks.values()) / 2
            outward = {label: 1 if found[label][0] > middle else -1 for label in labels}
            return {k: 3 * found[k][0] + (outward[k] if very[k] else 0) for k in labels}
    return {}


def _natural(word: str) -> tuple[Any, ...]:
    # A minus is a sign only at the start: "-5 C" is below zero, "gcc-5" is not.
    version = re.search(r"(^v|[a-z][- ]?)\d+\.\d|^\d+\.\d+(\.\d|$)", word)  # 3.9 before 3.10.
    kind = ns.INT if version else ns.REAL if word[:1] == "-" else ns.FLOAT
    return natsort_keygen(alg=kind)(word)


def date_orders(labels: Sequence[str]) -> set[tuple[int, ...]]:
    """Return the order of dates such as 03/02/2024, by each format that all can be read in."""
    orders: set[tuple[int, ...]] = set()
    if not all(map(_YEAR_LAST.fullmatch, labels)):
        return orders
    for date, time in product(_DATES, ("", " %H:%M", " %H:%M:%S")):
        with suppress(ValueError):
            moments = [datetime.strptime(label, date + time) for label in labels]
            orders.add(tuple(sorted(range(len(labels)), key=moments.__getitem__)))
    return orders
