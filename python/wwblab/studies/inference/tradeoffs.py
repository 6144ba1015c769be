"""With several responses, the settings that no other beats on all of them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from wwbcore._internal import keys_of, matching
from wwblab.studies.factors import Floats, Integers
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.parts import RankedSetting, Tradeoff

MAX_TRADEOFFS = 1000


def tradeoffs(inquiries: Sequence[Inquiry]) -> list[Tradeoff]:
    """Compare the means of the settings that have every response, best in the first one first."""
    space = inquiries[0].view.whole
    keys = [keys_of(space.core.canonical(inquiry.corners.runs)) for inquiry in inquiries]
    shared = reduce(np.intersect1d, keys)
    rows = [np.intersect1d(own, shared, return_indices=True)[1] for own in keys]
    means = np.transpose(
        [
            inquiry.sample.unshifted.means[inquiry.sample.unshifted.cell[own]]
            for inquiry, own in zip(inquiries, rows, strict=True)
        ]
    )
    # Rounded, so that the last bit of a mean beats nothing.
    units = [inquiry.sign * (inquiry.sample.resolution or 1.0) for inquiry in inquiries]
    return [
        Tradeoff(
            space.setting(inquiries[0].corners.runs[rows[0][at]]),
            {
                i.response.name: i.in_units(mean)
                for i, mean in zip(inquiries, means[at], strict=True)
            },
        )
        for at in _unbeaten(np.round(means / units).astype(float))
    ]


def with_others(row: RankedSetting, inquiries: Sequence[Inquiry]) -> RankedSetting:
    """Add a setting's measured mean in each of these inquiries."""
    means: dict[str, float | None] = {}
    for inquiry in inquiries:
        rows = matching(inquiry.corners.runs, inquiry.view.whole.pattern(row.setting))
        cells = inquiry.sample.unshifted
        found = cells.means[cells.cell[rows]]
        means[inquiry.response.name] = inquiry.in_units(found.mean()) if len(found) else None
    return replace(row, others=means)


def _unbeaten(scores: Floats) -> Integers:
    """Return the rows that no other equals or exceeds everywhere and exceeds somewhere."""
    left, found = np.lexsort(-scores.T[::-1]), list[int]()
    while len(left) and len(found) < MAX_TRADEOFFS:
        found.append(left[0])
        best, left = scores[left[0]], left[1:]
        left = left[(scores[left] > best).any(axis=1) | (scores[left] == best).all(axis=1)]
    return np.array(found, dtype=np.int64)
