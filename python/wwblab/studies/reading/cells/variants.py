"""Leave-one-out tables whose variants are named in one column: full, no_bn, w/o dropout, + EMA."""

import re
from itertools import pairwise

from wwblab.studies.factors import MAX_FACTORS
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.names import columns_of
from wwblab.studies.reading.cells.order import is_none
from wwblab.studies.reading.cells.table import Table
from wwblab.studies.spelling import folded, is_missing, is_number, plain

_TAKEN = r"no|without|w/o|w\.o\.|wo|minus|remove[d]?|ablate[d]?|drop|disable[d]?|exclude[d]?|sans"
_MARK = re.compile(
    rf"(?:^|(?<=[\s_(,-]))(?:{_TAKEN}|(?P<added>with|w/|w\.|plus|add(?:ed)?))(?:[\s_-]+|(?<=/)(?!o))"
    r"|(?-i:^[Nn]o(?=[A-Z]))|(?:^-+|(?<=\s)-+)\s*|(?P<plus>\++\s*)",
    re.IGNORECASE,
)
_SUFFIXED = re.compile(r"(?i)^(.+?)[\s_-](?:removed|ablated|disabled|dropped|off)$")
_GLUED_NO = re.compile(r"(?i)(?:^|(?<=[\s_-]))no(?=[a-z]{2})")
_ORNAMENT = re.compile(
    r"(?i)^[\u2500-\u257f\u21b3 ]*((\(\w{1,3}\)|\w\)|\d\d?\.) +)?| ?\((ours|full( model)?|final)\)$"
)
_FULL = re.compile(r"(?i)(?<![^\W_])(full|all|complete|ours|proposed|everything|final)(?![^\W_])")
_BASE = re.compile(
    r"(?i)(?<![^\W_])(base(line)?|vanilla|plain|default|original|reference|control|none)(?![^\W_])"
)
_REMOVED = re.compile(
    r"(\w+_)?(removed|ablated|left_out|without|dropped|omitted|excluded|knock(ed)?_?out)(_\w+)?"
)


def variants_in(column: Column, table: Table, steps: str | None) -> list[Column]:
    """Split a column that names a system and its variants into a column for each part."""
    if not 3 <= len(column.texts) <= 2 * MAX_FACTORS or max(map(len, column.texts)) > 200:
        return []
    names = _spelled_out(column)
    parsed = {name: _changes(name) for name in names.values()}
    usual: dict[str, str] = {}
    changes = {
        name: {usual.setdefault(part.casefold(), part): on for part, on in found.items()}
        for name, (_, found) in parsed.items()
        if found
    }
    stems = {stem for stem, _ in parsed.values()} - {""}
    others = [name for name in parsed if name not in changes]
    signs = {added for found in changes.values() for added in found.values()}
    # Of the names that mark no change, one is the system that the variants change.
    origin = others if len(others) == 1 else [name for name in others if name.casefold() in stems]
    for pattern in (_BASE, _FULL) if signs == {True} else (_FULL, _BASE):
        origin = origin or list(filter(pattern.search, others))
    if len(origin) != 1 or len(changes) < max(2, len(others) - 1) or len(stems) > 1:
        return []
    if all(re.match(r"-\S", name) for name in changes) and not _FULL.search(origin[0]):
        return []  # -O2 beside default is no part taken away.
    base = {part: not on for found in changes.values() for part, on in found.items()}
    if any(base[part] == on for found in changes.values() for part, on in found.items()):
        return []
    note = f"The names in {column.name} are read as changes to {origin[0]!r}."
    added = [name for name, found in changes.items() if all(found.values())]
    listed = [part for name in added for part in changes[name]]
    opposite = {part: not on for part, on in base.items()}
    for name in (name for name in others if name != origin[0]):
        if len(signs) == 1 and (_FULL if True in signs else _BASE).search(name):
            changes[name] = opposite
            listed += opposite if True in signs else []
        else:  # A change of another kind, such as "ReLU for GELU".
            changes[name], base[name] = {name: True}, False
    # A row that names a part again, or spells out its system, shows that rows name all they have.
    if len(added) > 1 and len(set(listed)) == len(listed) and not stems and steps != "alone":
        pluses = [re.match(r"[+ ]*", name)[0].count("+") for name in added]  # type: ignore[index]
        crowned = re.search(r"(?i)\((full|final)", added[-1])
        if not (steps or crowned or all(a < b for a, b in pairwise(pluses))):
            raise table.error(
                f"in {column.name}, {added[0]!r} and {added[1]!r} may each be added to "
                f"{origin[0]!r} alone, or may add up. Pass --steps alone or --steps cumulative"
            )
        for before, name in pairwise(added):
            changes[name] = changes[before] | changes[name]
        note += " Each row keeps the parts above it."
    levels = {
        text: {p: "with" if on else "without" for p, on in (base | changes.get(name, {})).items()}
        for text, name in names.items()
    }
    parts = columns_of(column, levels, note)
    for part, on in zip(parts, base.values(), strict=True):
        part.reference, part.order = "with" if on else "without", ("without", "with")
    return parts


def _spelled_out(column: Column) -> dict[str, str]:
    """Give each variant one name, which says what only the whole column shows: noaug is no aug."""
    texts = [column.texts[i] for i in dict.fromkeys(column.which.tolist())]
    usual = {folded(text): plain(text) for text in reversed(texts)}
    names = {text: usual[folded(text)] for text in texts}
    heading = vocabulary.words(column.name)
    if _REMOVED.fullmatch(heading) or (heading == "ablation" and any(map(is_none, texts))):
        for text, name in names.items():
            marked = _FULL.search(name) or _changes(name)[1]
            names[text] = "none" if is_none(name) else name if marked else f"no {name}"
    # One or two such words may be "noise" and "normal".
    glued = {name for name in names.values() if _GLUED_NO.search(name) and not is_none(name)}
    if len(glued) == len(usual) - 1 > 2:
        names |= {text: _GLUED_NO.sub("no ", n) for text, n in names.items() if n in glued}
    return {text: name for text, name in names.items() if not is_missing(name)}


def _changes(name: str) -> tuple[str, dict[str, bool]]:
    """Return the name of the system, if it is spelled out, and whether each part is added."""
    name = _ORNAMENT.sub("", name)
    name = name if _MARK.search(name) else _SUFFIXED.sub(r"no \1", name)
    if is_number(name) or not (marks := list(_MARK.finditer(name))):
        return "", {}
    changes: dict[str, bool] = {}
    for mark, end in zip(marks, [*(m.start() for m in marks[1:]), len(name)], strict=True):
        listed = name[mark.end() : end].strip(" _,&-").removesuffix(" and")
        listed = listed.removesuffix(")") if listed.count(")") > listed.count("(") else listed
        parts = filter(None, re.split(r" ?[,&] ?| and ", listed))
        changes |= dict.fromkeys(parts, bool(mark["added"] or mark["plus"]))
    return name[: marks[0].start()].strip(" _-(,:").casefold(), changes
