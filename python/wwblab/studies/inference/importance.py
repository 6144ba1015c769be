"""Each factor's share of all absolute conditional effects, and the factors that have none."""

from collections import Counter

import numpy as np

from wwblab.studies.factors import Floats, Integers
from wwblab.studies.inference.effects import Curve
from wwblab.studies.inference.findings import LEVEL, Effect
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.model import WIDENING

# An effect below this share of the strongest factor's is too small to mention.
NEGLIGIBLE = 0.05
# An inactive factor's effects are surely below this share of those that count.
_MOST_EFFECT = 0.2
_DRAWS = 128


def importance(inquiry: Inquiry, curves: dict[str, Curve]) -> list[dict[str, Effect]]:
    """Return each factor's share, and its mean absolute change between two levels."""
    surface, unit = inquiry.steps[1], np.ptp(inquiry.sample.values) or 1.0
    if not curves:
        return [{}, {}]
    values = np.c_[surface.means, surface.draws[:, :_DRAWS]]
    values = ((values - np.median(surface.means)) / unit).clip(-1e9, 1e9).astype(np.float32)
    twins = Counter(curve.factor for curve in curves.values())
    sizes = unit * np.array([_sizes(c.places, values) / twins[c.factor] for c in curves.values()])
    sizes[sizes <= inquiry.sample.resolution] = 0
    fitted, drawn = sizes[:, :1], sizes[:, 1:]
    # Noise enlarges an absolute change, unless estimates are shrunk, and a draw adds as much.
    parts = [fitted, drawn, np.sqrt(np.maximum(2 * fitted**2 - drawn**2, 0))]
    parts = [drawn] * 3 if surface.shrunk else parts
    shares = [part / np.where(part.any(axis=0), part.sum(axis=0), 1) for part in parts]
    if len(curves) == 1:
        shares = shares[:1] * 3
    elif not surface.shrunk:  # A share is highest where the others are all at their lowest.
        lowest = np.quantile(parts[2], (1 - LEVEL) / 2, axis=1, keepdims=True)
        totals = parts[2] + lowest.sum() - lowest
        shares[2] = parts[2] / np.where(totals, totals, 1)
    widening = WIDENING if surface.shrunk else 1
    found = [_summary([x[at] for x in shares], widening, 1) for at in range(len(curves))]
    if surface.shrunk and inquiry.view.space.has_ranges and fitted.any():
        # Along ranges, draws are rougher than real responses, and estimates are smoother.
        halfway = (shares[0].mean(axis=1) + fitted[:, 0] / fitted.sum()) / 2
        found = [
            Effect(x, min(e.low, x), max(e.high, x))
            for x, e in zip(halfway.tolist(), found, strict=True)
        ]
    ranked = sorted(zip(curves, found, strict=True), key=lambda item: -round(item[1].estimate, 9))
    changes = {n: _summary([x[at] for x in parts], widening, np.inf) for at, n in enumerate(curves)}
    return [dict(ranked), changes]


def _sizes(places: Integers, values: Floats) -> Floats:
    """Return a factor's mean absolute change under each column of values."""
    own, valid, sums, count = values[places], places >= 0, np.zeros(values.shape[1]), 0
    for level in range(1, len(places)):
        both = valid[:level] & valid[level]
        sums += abs(own[:level] - own[level])[both].sum(axis=0, dtype=float)
        count += both.sum()
    return sums / count


def _summary(parts: list[Floats], widening: float, most: float) -> Effect:
    middle, *draws = parts
    estimate, tails = min(float(middle.mean()), most), [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
    ends = estimate + widening * np.append(np.quantile(draws, tails, axis=1) - estimate, 0)
    return Effect(estimate, float(max(ends.min(), 0)), float(min(ends.max(), most)))


def inactive_factors(inquiry: Inquiry, sizes: dict[str, Effect], active: set) -> list[str] | None:
    """List the factors that surely do next to nothing, or None if the runs could not show one."""
    largest = max((size.estimate for size in sizes.values()), default=0)
    # One huge effect must not hide those that decide among the good settings.
    scores = np.sort(inquiry.sign * inquiry.sample.unshifted.means)
    yardstick = min(largest, 4 * float(scores[len(scores) // 2 :].std())) or largest
    small = {
        n: x for n, x in sizes.items() if x.low <= NEGLIGIBLE * yardstick / 2 and n not in active
    }
    found = [n for n, x in small.items() if not x.estimate or x.high <= _MOST_EFFECT * yardstick]
    return found if found or not small else None
