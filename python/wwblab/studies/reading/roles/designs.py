"""What the tables of designed experiments hold besides factors: missed set points, centre
points and products.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wwblab.studies.factors import Flags
from wwblab.studies.reading.cells.levels import Levels
from wwblab.studies.reading.roles.state import Roles
from wwblab.studies.reading.table import crossed, determines
from wwblab.studies.schema import CENTRE


def as_planned(roles: Roles, columns: Sequence[Levels]) -> list[Levels]:
    """Read the factors and some further columns as a plan had them. Return those that remain."""
    read = _with_centre_points([_at_set_points(c) for c in (*roles.factors, *columns)])
    roles.factors, others = read[: len(roles.factors)], read[len(roles.factors) :]
    corners = ~np.any([np.zeros(roles.rows), *(c.codes == CENTRE for c in read)], axis=0)
    roles.ignored |= {c: why for c, why in _products(read, corners).items() if c in others}
    for column in others:
        if corners.any() and not np.ptp(column.codes[corners]):
            roles.ignored[column] = "it only marks the centre points"
    return [column for column in others if column not in roles.ignored]


def _at_set_points(column: Levels) -> Levels:
    """Join readings that crowd around a few values, such as 59.7, 60 and 60.2 beside 80."""
    sizes, counts = column.sizes, column.counts
    if column.declared or column.column.marked or len(sizes) < 3 or np.isnan(sizes).any():
        return column
    gaps = np.diff(sizes)
    groups = np.append(0, np.cumsum(gaps > gaps.max() / 5))
    rows = np.bincount(groups, counts)
    # Levels that were chosen close together, as 0.98 and 0.99 are, each have many rows.
    chosen = counts.min() > 1 and np.bincount(groups).min() < 3
    if chosen or not 1 < len(rows) < min(len(sizes), 6) or rows.min() < max(2, rows.max() / 4):
        return column
    points = []
    for group in range(len(rows)):
        held = np.repeat(sizes[groups == group], counts[groups == group])
        middle, width = np.median(held), np.ptp(held)
        if width > min(gaps.max() / 4, 0.06 * (abs(middle) or np.ptp(sizes))):
            return column
        rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
        points.append(next(point for point in rounded if abs(point - middle) <= width / 2))
    labels = tuple(f"{point:.12g}" for point in points)
    note = f"{column.name} is read as the set points {', '.join(labels)}, which some runs missed."
    codes = np.where(column.codes < 0, column.codes, groups[np.maximum(column.codes, 0)])
    return replace(column, labels=labels, sizes=np.array(points), codes=codes, notes=(note,))


def _with_centre_points(columns: Sequence[Levels]) -> list[Levels]:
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
    if (
        len(column.labels) != 3
        or len(column.amounts) != 3
        or column.declared
        or column.column.marked
    ):
        return False
    low, middle, high = column.counts
    return bool(3 * min(low, high) > min(middle, max(low, high)))


def _marks_centre(group: list[Levels]) -> bool:
    first = group[0]
    if len(group) > 1 and not all(determines(first.codes, other.codes) for other in group):
        return True
    (low, middle, high), (least, size, most) = first.counts, first.sizes
    halfway = np.isclose(2 * size, least + most, rtol=0.02, atol=0.02 * (most - least))
    return bool(halfway and abs(low - high) <= 1 and 2 * middle <= min(low, high))


def _centred(column: Levels) -> Levels:
    codes = np.select([column.codes == 1, column.codes == 2], [CENTRE, 1], column.codes)
    return replace(column, labels=column.labels[::2], sizes=column.sizes[::2], codes=codes)


def _products(columns: Sequence[Levels], corners: Flags) -> dict[Levels, str]:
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
    name = re.sub(r"^(interaction|int)[ _]|[ _](interaction|int)$", "", name[:200])
    if digits := re.fullmatch(r"(\D*)(\d{2,6})", name):  # As in x12.
        name = "*".join(digits[1] + digit for digit in digits[2])
    known = sorted((part for part in columns if part != name and part in name), key=len)
    parts = re.findall("|".join(map(re.escape, known)), name) if known else []
    joints = re.sub("|".join(map(re.escape, known)), "", name)
    return [] if joints.strip(" *:._x\xd7\xb7#-") else [columns[part] for part in parts]
