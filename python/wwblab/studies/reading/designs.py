"""What the tables of designed experiments hold besides factors: centre points and products."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wwblab.studies.factors import Flags
from wwblab.studies.reading.levels import Levels
from wwblab.studies.reading.table import crossed, determines
from wwblab.studies.schema import CENTRE


def with_centre_points(columns: Sequence[Levels]) -> list[Levels]:
    """Take a middle value as the centre where it marks centre points, and not a third level."""
    groups: dict[bytes, list[Levels]] = defaultdict(list)
    for column in filter(_may_have_centre, columns):
        groups[(column.codes == 1).tobytes()].append(column)
    # A design has one set of centre runs, shared by all its numeric factors.
    centred = max(filter(_marks_centre, groups.values()), key=len, default=[])
    if len(centred) == 1 and len(groups) > 1:
        return list(columns)
    return [_centred(column) if column in centred else column for column in columns]


def _may_have_centre(column: Levels) -> bool:
    """Tell three numbers from two and a stray one beyond them, as 11 typed for 1."""
    if len(column.labels) != 3 or None in column.sizes or column.declared is not None:
        return False
    low, middle, high = column.counts
    return bool(3 * min(low, high) > min(middle, max(low, high)))


def _marks_centre(group: list[Levels]) -> bool:
    first = group[0]
    if len(group) > 1 and not all(determines(first.codes, other.codes) for other in group):
        return True
    (low, middle, high), (least, size, most) = first.counts, np.array(first.sizes)
    halfway = np.isclose(2 * size, least + most, rtol=0.02, atol=0.02 * (most - least))
    return bool(halfway and 5 * min(low, high) >= 2 * (low + high) and 2 * middle <= min(low, high))


def _centred(column: Levels) -> Levels:
    codes = np.select([column.codes == 1, column.codes == 2], [CENTRE, 1], column.codes)
    return replace(column, labels=column.labels[::2], sizes=column.sizes[::2], codes=codes)


def centre_rows(columns: Sequence[Levels], rows: int) -> Flags:
    """Return the rows in which some column is at its centre."""
    return np.any([np.zeros(rows, dtype=bool), *(c.codes == CENTRE for c in columns)], axis=0)


def products(columns: Sequence[Levels], corners: Flags) -> dict[Levels, str]:
    """Find the columns that write out an interaction, such as AB or x1*x2, and say so."""
    simple = {column.name.casefold(): column for column in columns if len(column.labels) <= 3}
    found = {}
    for column in columns:
        parts = _parts(column.name.casefold(), simple) if len(column.labels) <= 9 else []
        if len(parts) > 1:
            cells = crossed([part.codes[corners] for part in parts], int(corners.sum()))
            own = column.codes[corners]
            if determines(cells, own) and not any(determines(p.codes[corners], own) for p in parts):
                found[column] = f"it is the product of {', '.join(part.name for part in parts)}"
    return found


def _parts(name: str, columns: dict[str, Levels]) -> list[Levels]:
    """Spell a name by the names of other columns, the shortest first. Empty if it cannot be."""
    if (digits := re.fullmatch(r"(\D*)(\d{2,6})", name)) and len(set(digits[2])) == len(digits[2]):
        listed = [digits[1] + digit for digit in digits[2]]  # As in x12.
        if all(part in columns for part in listed):
            return [columns[part] for part in listed]
    name = re.sub(r"^(interaction|int)[ _]|[ _](interaction|int)$", "", name[:200])
    spelled: dict[int, list[Levels]] = {0: []}
    for start in range(len(name)):
        if start not in spelled:
            continue
        for end in range(start + 1, len(name) + (start > 0)):
            if name[start:end] in columns:
                spelled.setdefault(end, [*spelled[start], columns[name[start:end]]])
        if start and name[start] in " *:._x\xd7\xb7#-":
            spelled.setdefault(start + 1, spelled[start])
    return spelled.get(len(name), [])
