"""Columns of masks or genotypes, in which each position is a factor."""

import re
from collections import Counter

import numpy as np

from wwblab.studies import spelling, units
from wwblab.studies.factors import MAX_FACTORS
from wwblab.studies.reading.cells.levels import MISSING, Levels
from wwblab.studies.reading.cells.order import in_order
from wwblab.studies.reading.table import Column, Table

_MASK_NAME = re.compile(r"(mask|genotype|haplotype|bit.?string|pattern)s?$", re.IGNORECASE)
_LISTED_BITS = re.compile(r"[(\[]?[01]((, ?|[ _-])[01]){2,}[)\]]?")
_DATE_OR_TIME = re.compile(r"\d+([-/.:])\d+\1\d+.*|\d+:\d\d.*")
_WIDEST = 5_000


def positions(column: Column, table: Table, named: bool) -> list[Levels] | str:
    """Split masks into their varying positions. Empty if these are not such; or why they cannot be.

    ``named`` tells that the user chose this column as a factor.
    """
    hinted = _MASK_NAME.search(column.name) is not None
    sample = [text for text in column.texts[:40] if not spelling.is_missing(text)]
    if not (hinted or named) and any(len(set(at)) > 2 for at in zip(*sample, strict=False)):
        return []
    strings = {t: spelling.plain(t) for t in column.texts if not spelling.is_missing(t)}
    width = max(map(len, strings.values()), default=0)
    listed = all(map(_LISTED_BITS.fullmatch, strings.values()))
    hinted = hinted or listed
    binary = not any(string.strip("01") for string in strings.values())
    if not 2 <= width <= _WIDEST or len(strings) < (1 if hinted and binary else 3):
        return []

    def rows(texts: set[str]) -> str:
        return table.rows_named(column.each(texts.__contains__))

    notes: tuple[str, ...] = ()
    if any(len(string) != width for string in strings.values()):
        if not binary:
            [(usual, count)] = Counter(map(len, strings.values())).most_common(1)
            odd = {text for text, string in strings.items() if len(string) != usual}
            reason = f"its strings have {usual} letters, except in {rows(odd)}"
            return reason if hinted and count > 3 * len(odd) else []
        if not hinted and all(string.count("1") < 2 for string in strings.values()):
            return []  # 1, 10 and 100.
        if not (named or hinted):
            return "it may hold masks that lost their leading zeros; if so, name it in --factors"
        notes = (f"{column.name} lost leading zeros; its masks were padded.",)
        strings = {text: string.zfill(width) for text, string in strings.items()}
    elif not (binary or hinted) and any(
        units.amount(string) or _DATE_OR_TIME.fullmatch(string) or re.search(r"[ =:]", string)
        for string in strings.values()
    ):
        return []
    letters = np.array(list(strings.values())).view("U1").reshape(len(strings), width)
    varying = np.flatnonzero((letters != letters[0]).any(axis=0))[: MAX_FACTORS + 1]
    alphabets = {int(p): list(map(str, np.unique(letters[:, p]))) for p in varying}
    for position, alphabet in alphabets.items():
        if len(alphabet) > 2:
            rarest = Counter(letters[:, position].tolist()).most_common()[-1][0]
            odd = {text for text, string in strings.items() if string[position] == rarest}
            reason = f"its position {position + 1} has a third letter, {rarest!r} in {rows(odd)}"
            return reason if hinted and len(varying) > 1 else []
    if not (binary or hinted) and len(strings) == 3:
        return []  # Three labels, such as Jan, Jun and Jul, often fit by chance.
    if binary and (hinted or named):
        alphabets = {position: ["0", "1"] for position in range(min(width, MAX_FACTORS + 1))}
    found = []
    for position, alphabet in alphabets.items():
        sizes = [key if isinstance(key := spelling.level_key(a), float) else None for a in alphabet]
        off, on = (alphabet[place] for place in in_order(alphabet, sizes))
        held = [strings[t][position] == on if t in strings else MISSING for t in column.texts]
        # In "[0, 1, 1]" the digits are counted, not the characters.
        before = sum(map(str.isdigit, letters[0, :position])) if listed else position
        place = column.place and (column.place[0], position)
        codes = np.array(held, dtype=np.int64)[column.which]
        part = Column(f"{column.name}[{before + 1}]", [off, on], codes, place, column.marked)
        found.append(Levels(part, (off, on), codes, np.arange(2.0), notes))
    return found
