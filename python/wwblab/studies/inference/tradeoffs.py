"""With several responses, the settings that no other beats on all of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wwblab.studies.factors import Floats, Integers, Runs
from wwblab.studies.inference.findings import RankedSetting, Tradeoff
from wwblab.studies.inference.inquiry import Inquiry

MAX_TRADEOFFS = 1000


def tradeoffs(inquiries: Sequence[Inquiry]) -> list[Tradeoff]:
    """Compare the acceptable settings that have every response, best in the first one first."""
    first = inquiries[0]
    runs = first.sample.cells.runs[first.acceptable(first.sample.cells.runs)]
    runs, scores = first.view.lengthen(runs), []
    for inquiry in inquiries:
        cells = inquiry.sample.unshifted
        cell = cells.holding(inquiry.view.shorten(runs))
        # Rounded, so that the last bit of a mean beats nothing.
        means = np.round(inquiry.sign * cells.means / (inquiry.sample.resolution or 1.0))
        scores.append(np.where(cell >= 0, means[cell], np.nan))
    known = ~np.isnan(scores).any(axis=0)
    return [
        Tradeoff(first.view.whole.setting(run.tolist()), _measured(run, inquiries))  # type: ignore[arg-type]
        for run in runs[known][_unbeaten(np.transpose(scores)[known])]
    ]


def with_others(row: RankedSetting, inquiries: Sequence[Inquiry]) -> RankedSetting:
    """Add a setting's measured mean in each inquiry but the first."""
    space = inquiries[0].view.whole
    return replace(row, others=_measured(space.runs([space.codes(row.setting)])[0], inquiries[1:]))


def _measured(run: Runs, inquiries: Sequence[Inquiry]) -> dict[str, float | None]:
    return {each.response.name: each.measured(each.view.shorten(run))[0] for each in inquiries}


def _unbeaten(scores: Floats) -> Integers:
    """Return the rows that no other equals or exceeds everywhere and exceeds somewhere."""
    left, found = np.lexsort(-scores.T[::-1]), list[int]()
    while len(left) and len(found) < MAX_TRADEOFFS:
        found.append(left[0])
        best, left = scores[left[0]], left[1:]
        left = left[(scores[left] > best).any(axis=1) | (scores[left] == best).all(axis=1)]
    return np.array(found, dtype=np.int64)
