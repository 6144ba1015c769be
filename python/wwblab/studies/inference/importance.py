"""Each factor's share of all absolute conditional effects, and the factors that have none."""

from collections import Counter

import numpy as np

from wwblab.studies.factors import Floats
from wwblab.studies.inference.effects import Curve
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.parts import LEVEL, Effect

# An effect below this share of the strongest factor's is too small to mention.
NEGLIGIBLE = 0.05
# An inactive factor's effects are surely below this share of those that count.
_MOST_EFFECT = 0.2
_DRAWS = 128
_MOST_BACKGROUNDS = 2**12


class Importance:
    """The mean absolute change between two levels of each factor.

    Attributes
    ----------
    shares : dict
        Of the sum over the factors, from the largest.
    sizes : dict
        In the response's units.
    """

    def __init__(self, inquiry: Inquiry, curves: dict[str, Curve]) -> None:
        self._inquiry, surface = inquiry, inquiry.steps[1]
        self.shares: dict[str, Effect] = {}
        self.sizes: dict[str, Effect] = {}
        if not curves:
            return
        unit = np.ptp(inquiry.sample.values) or 1.0
        draws = surface.draws[:, :_DRAWS].clip(*inquiry.model.bounds)
        values = (np.column_stack([surface.means, draws]) - surface.means.mean()) / unit
        values = values.clip(-1e9, 1e9).astype(np.float32)
        twins = Counter(curve.factor for curve in curves.values())
        sizes = np.array(
            [self._sizes(curve, values) / twins[curve.factor] for curve in curves.values()]
        )
        sizes[sizes <= inquiry.sample.resolution / unit] = 0
        fitted, drawn = sizes[:, :1], sizes[:, 1:]
        # Noise enlarges an absolute change, unless estimates are shrunk, and a draw adds as much.
        free = drawn if surface.shrunk else np.sqrt(np.maximum(2 * fitted**2 - drawn**2, 0))
        for found, scaled in ((self.sizes, lambda x: unit * x), (self.shares, _shares)):
            middle = scaled(drawn if surface.shrunk else fitted).mean(axis=1)
            ends = [
                np.quantile(scaled(x), [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=1)
                for x in (drawn, free)
            ]
            low, high = np.sort(np.vstack([*ends, middle]), axis=0)[[0, -1]]
            rows = dict(zip(curves, np.transpose([middle, low, high]).tolist(), strict=True))
            order = np.argsort(-np.round(middle / (middle.max() or 1), 9), kind="stable")
            found |= {name: Effect(*rows[name]) for name in np.array(list(curves), object)[order]}

    def _sizes(self, curve: Curve, values: Floats) -> Floats:
        """Return a factor's size under each column of values."""
        places, weights = curve.places, np.ones(len(curve.places))
        if (
            self._inquiry.space.factors[curve.factor].size > len(self._inquiry.knots[curve.factor])
            and not self._inquiry.space.factors[curve.factor].has_levels
        ):
            weights[[0, -1]] = 0.5  # The ends of a range stand for half as much of it.
        sums, count = np.zeros(values.shape[1]), 0.0
        for part in np.array_split(places, places.shape[1] // _MOST_BACKGROUNDS + 1, axis=1):
            own = values[part]
            for level in range(1, len(part)):
                pairs = (
                    weights[:level, None]
                    * weights[level]
                    * ((part[:level] >= 0) & (part[level] >= 0))
                )
                sums += np.tensordot(pairs, abs(own[:level] - own[level]), 2)
                count += pairs.sum()
        return sums / count

    def inactive(self) -> tuple[list[str], bool]:
        """Return the factors that surely do next to nothing, and whether the runs could show it."""
        inquiry, largest = self._inquiry, max(size.estimate for size in self.sizes.values())
        # One huge effect must not hide those that decide among the good settings.
        scores = np.sort(inquiry.sign * inquiry.sample.unshifted.means)
        yardstick = min(largest, 4 * float(scores[len(scores) // 2 :].std())) or largest
        most = _MOST_EFFECT * yardstick
        found = [
            name
            for name, size in self.sizes.items()
            if not size.estimate or (size.high <= most and size.low <= NEGLIGIBLE * yardstick / 2)
        ]
        doubtful = any(size.low <= NEGLIGIBLE * yardstick / 2 for size in self.sizes.values())
        return found, bool(found) or not doubtful


def _shares(sizes: Floats) -> Floats:
    totals = sizes.sum(axis=0)
    return np.divide(sizes, totals, out=np.zeros(sizes.shape), where=totals > 0)
