"""What designs hold besides factors: set points, centre points, mixtures and products."""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np

from wwblab.studies.factors import Level, key_of
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.cells.table import cells_of, determines

_MOST_COMPONENTS = 16  # Every subset of the columns is tried.


def at_set_points(column: Column, named: Sequence[Level] = ()) -> Column:
    """Join readings that crowd around a few values, such as 59.7, 60 and 60.2 beside 80.

    If the user has ``named`` some values, they must be among those few.
    """
    sizes, counts = column.sizes, column.counts
    if len(sizes) < 3 or np.isnan(sizes).any():
        return column
    gaps = np.diff(sizes)
    groups = np.append(0, np.cumsum(gaps > gaps.max() / 5))
    rows, points = np.bincount(groups, counts), []
    # Levels that were chosen close together, as 0.98 and 0.99 are, each have many rows.
    steps = gaps[np.diff(groups) == 0]
    stepped = not np.ptp(counts) and np.allclose(steps, steps[:1])
    chosen = counts.min() > 1 and (np.bincount(groups).min() < 3 or stepped)
    if chosen or not 1 < len(rows) < min(len(sizes), 6) or rows.min() < max(2, rows.max() / 4):
        return column
    for held in np.split(np.repeat(sizes, counts), np.cumsum(rows[:-1], dtype=int)):
        middle, width = 0 if held[0] < 0 < held[-1] else np.median(held), np.ptp(held)
        if width > min(gaps.max() / 4, 0.06 * (abs(middle) or np.ptp(sizes))):
            return column
        rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
        points.append(f"{next(x for x in rounded if abs(x - middle) <= width / 2):.12g}")
    if rows.max() < 3 and any(float(point) != float(f"{float(point):.2g}") for point in points):
        return column  # Pairs of readings lie close by chance, but not around round numbers.
    if not {*map(key_of, named)} <= {*map(float, points)}:
        return column
    note = f"{column.name} is read as the set points {', '.join(points)}, which some runs missed."
    codes = column.codes[np.unique(column.which, return_index=True)[1]]
    texts = (points[groups[code]] if code >= 0 else "" for code in codes)
    return column.respelled(texts, note=note, rounded=True)


def with_centre(columns: list[Column]) -> list[Column]:
    """Return the columns whose middle value marks centre points, and is no third level."""
    groups: dict[bytes, list[Column]] = {}
    threes = (column for column in columns if len(column.labels) == len(column.amounts) == 3)
    for column in sorted(threes, key=lambda column: column.name):
        low, middle, high = column.counts
        if 3 * min(low, high) > min(middle, max(low, high)):  # Or else one end is a stray number.
            groups.setdefault((column.codes == 1).tobytes(), []).append(column)
    # A design has one set of centre runs, shared by all its numeric factors.
    for first, *others in sorted(groups.values(), key=len, reverse=True):
        (low, middle, high), (least, size, most) = first.counts, first.sizes
        halfway = np.isclose(2 * size, least + most, rtol=0.02, atol=0.02 * (most - least))
        rare = (
            abs(low - high) <= 1 and 2 * middle <= min(low, high) and (others or len(groups) == 1)
        )
        tied = (
            determines(first.codes, c.codes) or determines(c.codes, first.codes) for c in others
        )
        if (halfway and rare) or not all(tied):
            return [first, *others]
    return []


def components(columns: list[Column]) -> list[Column]:
    """Return three or more columns that add up to 1 or to 100 in each row, as in a mixture."""
    able = [c for c in columns if len(c.amounts) > 2 and 0 <= c.values.min() <= c.sizes[-1] <= 100]
    if not 3 <= len(able) <= _MOST_COMPONENTS or len(able[0].which) < 8:
        return []
    values = np.array([column.values for column in able])
    subsets = np.arange(2 ** len(able))[:, None] >> np.arange(len(able)) & 1
    for whole in (1, 100):
        near = np.isclose(subsets @ values[:, :8], whole, rtol=0.005).all(axis=1)
        for parts in subsets[near & (subsets.sum(axis=1) > 2)]:
            if np.allclose(parts @ values, whole, rtol=0.005):
                return list(compress(able, parts))
    return []


def product_of(column: Column, columns: list[Column]) -> list[str]:
    """Return the names of the columns whose interaction this one writes out, as AB or x1*x2 do."""
    name = re.sub(
        r"^(interaction|int)[ _]|[ _](interaction|int)$", "", column.name.casefold()[:200]
    )
    if digits := re.fullmatch(r"(\D*)(\d{2,6})", name):  # As in x12.
        name = "*".join(digits[1] + digit for digit in digits[2])
    known = {c.name.casefold(): c for c in columns if c is not column and c.name.casefold() in name}
    pattern = "|".join(map(re.escape, sorted(known, key=len))) or "(?!)"
    parts = [known[part] for part in re.findall(pattern, name)]
    if len(parts) < 2 or re.sub(pattern, "", name).strip(" *:._x\xd7\xb7#-"):
        return []
    follows = determines(cells_of(parts, len(column.which)), column.codes)
    own = all(len(p.labels) <= 3 and not determines(p.codes, column.codes) for p in parts)
    return [part.name for part in parts] if follows and own else []
