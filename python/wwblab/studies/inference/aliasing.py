"""What the layout of the runs can and cannot tell apart."""

from collections.abc import Sequence

import numpy as np

from wwbcore._internal import LinearModel, Regression, first_of_each, sightings
from wwblab._text import first_few
from wwblab.studies.factors import NamedSpace, Need, Pattern, Runs, describe
from wwblab.studies.inference.sample import Sample

# A pair of levels is taken to be impossible if chance would have shown it this many times.
_EXPECTED_SIGHTINGS = 10


class Separable:
    """The factors as a model is given them.

    Those of a file are sorted by name, so that the order of its columns changes no answer, and
    one stands for all that only ever change together. A study's own stay as they are.

    Attributes
    ----------
    space : NamedSpace
        Those factors.
    source : dict
        For each factor that varies, in the user's order: the place in ``space`` of the factor that
        stands for it, and whether its two levels run the other way.
    """

    def __init__(self, whole: NamedSpace, runs: Runs, planned: bool) -> None:
        distinct, order = runs[first_of_each(runs)], list(range(len(whole.names)))
        order = order if planned else sorted(order, key=whole.names.__getitem__)
        varied = [i for i in order if np.ptp(distinct[:, i])]
        twins = _twins(whole, distinct, varied)
        groups: dict[int, list[int]] = {}
        for twin, first in twins.items():
            groups.setdefault(first, [first]).append(twin)
        self.aliases = [[whole.names[i] for i in g] for g in sorted(map(sorted, groups.values()))]
        # Rules are stated in terms of all the factors, and few runs alias factors by accident.
        few = len(distinct) <= max(len(varied) - len(twins), 3)
        if planned or few or whole.invalid or whole.needs:
            twins = {}
        self.whole, self._kept = whole, [i for i in order if i not in twins]
        place = {factor: k for k, factor in enumerate(self._kept)}
        self.space = NamedSpace(
            tuple(whole.factors[i] for i in self._kept),
            tuple(tuple((place[i], code) for i, code in pattern) for pattern in whole.invalid),
            tuple(Need(place[n.factor], place[n.guard], n.level) for n in whole.needs),
        )
        firsts = [twins.get(i, i) for i in range(len(order))]
        self._places, self._flipped = [place[i] for i in firsts], distinct[0] != distinct[0, firsts]
        self.source = {
            whole.names[i]: (self._places[i], bool(self._flipped[i])) for i in sorted(varied)
        }

    def shorten(self, runs: Runs) -> Runs:
        return runs[..., self._kept]

    def lengthen(self, runs: Runs) -> Runs:
        long = runs[..., self._places]
        return np.where(self._flipped, 1 - long, long)

    def spelled(self, factors: Sequence[int]) -> tuple[str, ...]:
        """Name some factors of ``space``, in the user's order."""
        return tuple(sorted((self.space.names[i] for i in factors), key=self.whole.index))


def _twins(space: NamedSpace, runs: Runs, varied: list[int]) -> dict[int, int]:
    """Map each two-level factor that only ever changes with an earlier one to that one."""
    firsts: dict[bytes, int] = {}
    twins = {}
    for i in varied:
        if space.factors[i].core.has_levels and len(space.factors[i].levels) == 2:
            first = firsts.setdefault(np.packbits(runs[:, i] != runs[0, i]).tobytes(), i)
            if first != i:
                twins[i] = first
    return twins


def never_together(space: NamedSpace, runs: Runs) -> list[Pattern]:
    """Find pairs of levels that so many distinct runs avoid that it cannot be chance."""
    ruled = {need.factor for need in space.needs}
    coded = [i for i, f in enumerate(space.factors) if f.core.has_levels and i not in ruled]
    if not len(runs) or not coded:
        return []
    runs, levels = runs[first_of_each(runs)], space.core.levels
    seen = sightings([levels[i] for i in coded], runs[:, coded].astype(np.int64))
    places = [(i, code) for i in coded for code in range(levels[i])]
    factors, totals = np.transpose(places)[0], np.diag(seen)
    enough = max(_EXPECTED_SIGHTINGS, np.log(len(places) ** 2) + 4)
    avoided = (seen == 0) & (np.outer(totals, totals) >= enough * len(runs))
    twins = _twins(space, runs, coded)
    declared = {tuple(sorted(pattern)) for pattern in space.invalid}
    found = [
        (places[a], places[b])
        for a, b in np.argwhere(avoided & (factors[:, None] < factors))
        if twins.get(factors[a], factors[a]) != twins.get(factors[b], factors[b])
    ]
    return [pattern for pattern in found if pattern not in declared]


def never_run(space: NamedSpace, patterns: Sequence[Pattern]) -> str:
    """Spell combinations of levels for a message."""
    return first_few([f"({describe(space.part(pattern))})" for pattern in patterns], 6)


def tied_factors(sample: Sample, knots: list[Runs]) -> tuple[list[int], Regression]:
    """Find factors whose levels follow from others', as when exactly one of a group is on.

    Also return the main effects' regression, which determines the runs that keep such a tie.
    """
    fit, tied = Regression(LinearModel(sample.space), sample.cells.weighted()), []
    # Among few runs, rare levels are tied by chance.
    for factor, entries in enumerate(knots if fit.dof >= 2 * fit.coding.width else []):
        runs = np.repeat(sample.runs[:1], len(entries), axis=0)
        runs[:, factor] = entries
        rows = fit.coding.rows(runs)
        if sample.space.factors[factor].has_levels and not fit.determines(rows - rows[0]).all():
            tied.append(factor)
    return tied, fit
