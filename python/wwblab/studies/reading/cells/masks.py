"""Columns of masks or genotypes, in which each position is a factor."""

import re
from collections import Counter

from wwblab.studies import spelling, units
from wwblab.studies.factors import MAX_FACTORS
from wwblab.studies.reading.cells.column import Column

_MASK_NAME = re.compile(r"(mask|genotype|haplotype|bit.?string|pattern)s?$", re.IGNORECASE)
_LISTED_BITS = re.compile(r"[(\[]?[01]((, ?|[ _-])[01]){2,}[)\]]?")


def masks_in(column: Column) -> list[Column]:
    """Return a column for each position that varies. A column of damaged masks is ignored."""
    masks = {text: spelling.plain(text) for text in column.texts if not spelling.is_missing(text)}
    widths, listed = set(map(len, masks.values())), all(map(_LISTED_BITS.fullmatch, masks.values()))
    hinted = listed or bool(_MASK_NAME.search(column.name))
    binary, note = not any(mask.strip("01") for mask in masks.values()), ""
    # Three labels, such as Jan, Jun and Jul, often fit by chance.
    fewest = (1 if hinted else 3) if binary else (3 if hinted else 4)
    if len(masks) < fewest or not 2 <= max(widths) <= 5_000 or (column.marked and not hinted):
        return []
    if len(widths) > 1:
        if not binary or not (hinted or any(mask.count("1") > 1 for mask in masks.values())):
            return []
        if not (hinted or column.stated):
            column.ignore("it may hold masks that lost their leading zeros; if so, pass --factors")
            return []
        note = f"{column.name} lost leading zeros; its masks were padded."
        masks = {text: mask.zfill(max(widths)) for text, mask in masks.items()}
    letters = dict(enumerate(map(Counter, zip(*masks.values(), strict=True))))
    whole = binary and (hinted or column.stated)
    varying = [place for place, seen in letters.items() if len(seen) > 1 or whole]
    for place in (place for place in varying if len(letters[place]) > 2):
        [rarest, count] = letters[place].most_common()[-1]
        if hinted and count == 1 and len(varying) > 1:
            column.ignore(f"its position {place + 1} has a third letter, {rarest!r}")
        return []
    if not (binary or hinted) and any(
        units.amount(mask) or re.search(r"[ =:]|^\d+([-/.])\d+\1\d", mask) for mask in masks
    ):
        return []
    parts, first = [], next(iter(masks.values()))
    for place in varying[: MAX_FACTORS + 1]:
        # In "[0, 1, 1]" the digits are counted, not the characters.
        number = 1 + (sum(map(str.isdigit, first[:place])) if listed else place)
        texts = (masks.get(text, "")[place : place + 1] for text in column.texts)
        part = column.respelled(texts, name=f"{column.name}[{number}]", note=note)
        part.place = column.place and (column.place[0], place)
        parts.append(part)
    return parts
