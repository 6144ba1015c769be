"""With several responses, the settings that no other beats on all of them."""

from collections.abc import Sequence

import numpy as np

from wwblab.studies.factors import Floats, Integers
from wwblab.studies.inference.findings import Tradeoff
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
        steps = np.round(inquiry.sign * cells.means / (inquiry.sample.resolution or 1.0))
        scores.append(np.where(cell >= 0, steps[cell], np.nan))
    known = ~np.isnan(scores).any(axis=0)
    found = []
    for run in runs[known][_unbeaten(np.transpose(scores)[known])]:
        means = {each.response.name: each.measured(run)[0] or 0.0 for each in inquiries}
        found.append(Tradeoff(first.view.whole.setting(run.tolist()), means))
    return found


def _unbeaten(scores: Floats) -> Integers:
    """Return the rows that no other equals or exceeds everywhere and exceeds somewhere."""
    left, found = np.lexsort(-scores.T[::-1]), list[int]()
    while len(left) and len(found) < MAX_TRADEOFFS:
        found.append(left[0])
        best, left = scores[left[0]], left[1:]
        left = left[(scores[left] > best).any(axis=1) | (scores[left] == best).all(axis=1)]
    return np.array(found, dtype=np.int64)
