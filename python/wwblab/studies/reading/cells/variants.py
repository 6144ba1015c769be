"""Leave-one-out tables whose variants are named in one column: full, no_bn, w/o dropout, + EMA."""

import re
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wwblab.studies.factors import MAX_FACTORS, Flags
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.order import is_none
from wwblab.studies.reading.table import Column
from wwblab.studies.spelling import folded, is_missing, is_number, plain

WITHOUT, WITH = "without", "with"

_TAKEN = r"no|without|w/o|w\.o\.|wo|minus|remove[d]?|ablate[d]?|drop|disable[d]?|exclude[d]?|sans"
_ADDED = r"with|w/|w\.|plus|add(?:ed)?"
_MARK = re.compile(
    rf"(?:^|(?<=[\s_(,-]))(?:(?P<taken>{_TAKEN})|(?P<added>{_ADDED}))(?:[\s_-]+|(?<=/)(?!o))"
    r"|(?P<camel>(?-i:^[Nn]o(?=[A-Z])))|(?P<minus>(?:^-+|(?<=\s)-+)\s*)|(?P<plus>\++\s*)",
    re.IGNORECASE,
)
_SUFFIX = re.compile(r"(.+?)[\s_-](?:removed|ablated|disabled|dropped|off)", re.IGNORECASE)
_FULL = re.compile(r"\b(full|all|complete|ours|proposed|everything|final)\b", re.IGNORECASE)
_BASE = re.compile(r"\b(base(line)?|vanilla|plain|default|original|reference|control|none)\b", re.I)
_REMOVED = re.compile(
    r"(\w+_)?(removed|ablated|left_out|without|dropped|omitted|excluded|knock(ed)?_?out)(_\w+)?"
)
_CROWNED = re.compile(r" ?\((ours|(?P<whole>full( model)?|final))\)$", re.IGNORECASE)
_GLUED_NO = re.compile(r"(?i)(?:^|(?<=[\s_-]))no(?=[a-z]{2})")
_LEADING = re.compile(r"(\(\w{1,3}\)|\w\)|\d{1,2}\.) +")


class Variants(NamedTuple):
    """A column for each part, and the rows of the run that the others are compared with."""

    columns: list[Column]
    reference: Flags


def variants_in(column: Column, reading: str | None, source: str) -> Variants | None:
    """Split a column that names a system and its variants into a column for each part."""
    if not 3 <= len(column.texts) <= 2 * MAX_FACTORS or max(map(len, column.texts)) > 200:
        return None
    usual = {
        folded(column.texts[i]): column.texts[i]
        for i in np.argsort(np.bincount(column.which), kind="stable")
    }
    column = _marked(column.respelled(usual[folded(text)] for text in column.texts))
    texts = [text for text in column.texts if not is_missing(text)]
    parsed = {text: _changes(text) for text in texts}
    name = vocabulary.words(column.name)
    if _REMOVED.fullmatch(name) or (name == "ablation" and any(map(is_none, texts))):
        for text, (stem, found) in parsed.items():
            if not (found or is_none(text) or _FULL.search(_spaced(text))):
                parsed[text] = stem, {text: False}
    stems = {stem for stem, changes in parsed.values() if changes} - {""}
    unmarked = [text for text, (_, changes) in parsed.items() if not changes]
    marks = [added for _, changes in parsed.values() for added in changes.values()]
    if not unmarked or len(texts) - len(unmarked) < max(2, len(unmarked) - 1) or len(stems) > 1:
        return None
    reference = _reference(unmarked, stems, adding=all(marks))
    flags = all(re.match(r"-\S", text) for text in texts if text not in unmarked)
    if reference is None or (flags and not _FULL.search(_spaced(reference))):
        return None  # -O2 beside default is no part taken away.
    spelled: dict[str, str] = {}
    changes = {
        text: {spelled.setdefault(part.casefold(), part): on for part, on in found.items()}
        for text, (_, found) in parsed.items()
    }
    base = {part: not on for found in changes.values() for part, on in found.items()}
    if any(base[part] == on for found in changes.values() for part, on in found.items()):
        return None
    for text in unmarked:
        if text == reference:
            continue
        if all(marks) and _FULL.search(_spaced(text)):
            changes[text] = dict.fromkeys(spelled.values(), True)
        elif not any(marks) and _BASE.search(_spaced(text)):
            changes[text] = dict.fromkeys(spelled.values(), False)
        else:  # A change of another kind, such as "ReLU for GELU".
            changes[text], base[text] = {text: True}, False
    note = f"The names in {column.name} are read as changes to {reference!r}."
    places = np.unique(column.which, return_index=True)[1]
    steps = [column.texts[i] for i in column.which[np.sort(places)]]
    steps = [
        text for text in steps if text in parsed and parsed[text][1] and all(changes[text].values())
    ]
    # A row that names a part again, or spells out its system, shows that rows name all they have.
    named = [part for text in texts for part, on in changes[text].items() if on]
    if len(steps) > 1 and len(set(named)) == len(named) and not stems:
        if reading is None and not _add_up(steps):
            raise ValueError(
                f"{source}: in {column.name}, {steps[0]!r} and {steps[1]!r} may each be added to "
                f"{reference!r} alone, or may add up. Pass --steps alone or --steps cumulative"
            )
        for before, text in pairwise(steps if reading != "alone" else ()):
            changes[text] = changes[before] | changes[text]
        note += "" if reading == "alone" else " Each row keeps the parts above it."
    columns = []
    for part, on in base.items():
        held = (changes[text].get(part, on) if text in changes else None for text in column.texts)
        levels = ("NA" if state is None else WITH if state else WITHOUT for state in held)
        columns.append(replace(column.respelled(levels), name=part, place=None, note=note))
    return Variants(columns, column.which == column.texts.index(reference))


def _marked(column: Column) -> Column:
    """Spell out what only the whole column shows: that a blank is "none", or noaug "no aug"."""
    if _REMOVED.fullmatch(vocabulary.words(column.name)):
        return column.respelled("none" if is_none(text) else text for text in column.texts)
    glued = [text for text in column.texts if _GLUED_NO.search(text) and not is_none(text)]
    # One or two such words may be "noise" and "normal".
    if len(glued) == len(column.texts) - 1 > 2:
        return column.respelled(_GLUED_NO.sub("no ", t) if t in glued else t for t in column.texts)
    return column


def _add_up(steps: list[str]) -> bool:
    """Tell whether added parts pile up: the signs grow, or the last row is the full system."""
    signs = [
        len(text) - len(text.lstrip("+")) for text in (plain(t).replace(" ", "") for t in steps)
    ]
    growing = all(earlier < later for earlier, later in pairwise(signs))
    # "(ours)" may be one of several rivals, each added alone.
    crown = _CROWNED.search(plain(steps[-1])) if steps else None
    return len(steps) > 1 and (growing or bool(crown and crown["whole"]))


def _spaced(text: str) -> str:
    return text.replace("_", " ")


def _changes(text: str) -> tuple[str, dict[str, bool]]:
    """Return the name of the system, if it is spelled out, and whether each part is added."""
    text = plain(text).lstrip("\u2514\u251c\u2500\u21b3\u2003 ")
    text = text[leading.end() :] if (leading := _LEADING.match(text)) else text
    text = _CROWNED.sub("", text) or text
    marks = list(_MARK.finditer(text))
    if not marks or is_number(text):
        suffixed = _SUFFIX.fullmatch(text)
        return "", {suffixed[1]: False} if suffixed else {}
    changes = {}
    for mark, end in zip(marks, [*(m.start() for m in marks[1:]), len(text)], strict=True):
        listed = text[mark.end() : end].strip(" _,&-")
        listed = listed.removesuffix(")") if listed.count(")") > listed.count("(") else listed
        for part in re.split(r" ?[,&] ?| and ", listed.removesuffix(" and")):
            if part:
                changes[part] = bool(mark["added"] or mark["plus"])
    return text[: marks[0].start()].strip(" _-(,:").casefold(), changes


def _reference(unmarked: list[str], stems: set[str], adding: bool) -> str | None:
    """Of the names that mark no change, return that of the system which the others change."""
    if len(unmarked) == 1:
        return unmarked[0]
    named = [text for text in unmarked if text.casefold() in stems]
    for pattern in (_BASE, _FULL) if adding else (_FULL, _BASE):
        named = named or [text for text in unmarked if pattern.search(_spaced(text))]
    return named[0] if len(named) == 1 else None
