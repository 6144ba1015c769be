"""The everyday order of levels: none first, low before high, a cross before a tick."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from natsort import natsort_keygen, ns

from wwblab.studies.reading.cells import dates
from wwblab.studies.spelling import EMPTY_LEVEL, plain

_TICKS = {*"\u2713\u2714\u2705\u2611\u221a\U0001f5f8\u25cf\u2022", "checkmark", "cmark"}
_TICKS |= {":heavy_check_mark:", ":white_check_mark:", ":check:"}
_CROSSES = {*"\xd7\u2715\u2716\u2717\u2718\u274c\u274e\u2610\u25cb", "times", "xmark", ":x:"}
_CROSSES |= {":heavy_multiplication_x:", ":negative_squared_cross_mark:"}
_SWITCHES = dict.fromkeys([*_CROSSES, "0", "no", "n", "false", "off"], False)
_SWITCHES |= dict.fromkeys([*_TICKS, "1", "yes", "y", "true", "on"], True)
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


def _word(text: str) -> str:
    return re.sub(r"^\$?\\(\w+)\$?$", r"\1", plain(text).casefold().removesuffix("\ufe0f"))


def switch(text: str) -> bool | None:
    """Return whether ``text`` says on or off, if it says either."""
    return _SWITCHES.get(_word(text))


def is_none(text: str) -> bool:
    """Tell whether ``text`` says that there is nothing."""
    return text != "Na" and _word(text) in _NONE


def in_order(levels: Mapping[float | str, str], given: Sequence[str] = ()) -> list[float | str]:
    """Sort levels, which map their sizes or other keys to their labels, from off to on.

    >>> in_order({word: word for word in ["high", "none", "low"]})
    ['none', 'low', 'high']
    """
    keys, labels = list(levels), list(levels.values())
    if set(labels) <= set(given):
        return sorted(keys, key=lambda key: given.index(levels[key]))
    if len(dated := date_orders(labels)) == 1:
        return [keys[place] for place in dated.pop()]
    offs = [label for label in labels if is_none(label) or switch(label) is False]
    grades = grades_of([x for key, x in levels.items() if isinstance(key, str) and x not in offs])

    def rank(key: float | str) -> tuple[Any, ...]:
        if not isinstance(key, str):
            return 1, key
        label = key if re.fullmatch(r"\d+:\d\d:\d\d", key) else levels[key]
        word = _word(label)
        group = 0 if label in offs else 4 if switch(label) else 2 if _NEGATED.match(word) else 3
        # A minus is a sign only at the start, and 3.9 comes before 3.10 in a version.
        version = re.search(r"(^v|[a-z][- ]?)\d+\.\d|^\d+\.\d+(\.\d|$)", word)
        kind = ns.INT if version else ns.REAL if word[:1] == "-" else ns.FLOAT
        return group, grades.get(label, 0), natsort_keygen(alg=kind)(word), label

    return sorted(keys, key=rank)


def grades_of(labels: Sequence[str]) -> dict[str, int]:
    """Rank labels that each hold one word of the same scale, as low_temp and high_temp do."""
    # A letter is a grade only by itself: "5 m" and "2 h" are neither medium nor high.
    split = [re.findall(r"^[a-z]$|[a-z]{2,}", _word(label)) for label in labels]
    for ranks in _RANKS:
        found = [[ranks[word] for word in words if word in ranks] for words in split]
        if all(len(own) == 1 for own in found):
            return {
                label: 3 * rank + ("very" in words) * (1 if 2 * rank > max(ranks.values()) else -1)
                for label, words, [rank] in zip(labels, split, found, strict=True)
            }
    return {}


def are_versions(labels: Sequence[str]) -> bool:
    return all(re.fullmatch(r"v?\d+(\.\d+)+", label) for label in labels)


def date_orders(labels: Sequence[str]) -> set[tuple[int, ...]]:
    """Return the order of dates such as 03/02/2024, by each way that all can be read."""
    places = range(len(labels))
    return {tuple(sorted(places, key=moments.__getitem__)) for moments in dates.readings(labels)}
