"""What the layout of the runs can and cannot tell apart."""

from collections.abc import Sequence

import numpy as np

from wwbcore._internal import first_of_each, sightings
from wwblab._text import first_few
from wwblab.studies.factors import NamedSpace, Need, Pattern, Runs, describe, label

# A pair of levels is taken to be impossible if chance would have shown it this many times.
_EXPECTED_SIGHTINGS = 10


class Separable:
    """The factors that the runs can tell apart: no constant ones, and one of each aliased set.

    They are in the order of their names, so that the order of a file's columns changes no answer.

    Attributes
    ----------
    space : NamedSpace
        Those factors.
    source : dict
        For each factor that varies, in the user's order: the place in ``space`` of the factor that
        stands for it, and whether its two levels run the other way.
    """

    def __init__(self, whole: NamedSpace, runs: Runs) -> None:
        distinct = runs[first_of_each(runs)]
        self.whole, self._example = whole, distinct[0]
        by_name = sorted(range(len(whole.names)), key=whole.names.__getitem__)
        varied = [i for i in by_name if np.ptp(distinct[:, i])]
        twins = _twins(whole, distinct, varied)
        groups: dict[int, list[int]] = {}
        for twin, first in twins.items():
            groups.setdefault(first, [first]).append(twin)
        self.aliases = [[whole.names[i] for i in g] for g in sorted(map(sorted, groups.values()))]
        if whole.invalid or whole.needs:  # They are stated in terms of all the factors.
            varied, twins = by_name, {}
        elif len(distinct) <= len(varied) - len(twins) or len(distinct) < 4:
            twins = {}  # So few runs alias factors by accident; a model shares the effect out.
        self._kept = [i for i in varied if i not in twins]
        place = {factor: k for k, factor in enumerate(self._kept)}
        self.space = NamedSpace(
            tuple(whole.factors[i] for i in self._kept),
            tuple(tuple((place[i], code) for i, code in pattern) for pattern in whole.invalid),
            tuple(Need(place[n.factor], place[n.guard], n.level) for n in whole.needs),
        )
        self.source = {
            whole.names[i]: (place[first], bool(distinct[0, i] != distinct[0, first]))
            for i in sorted(varied)
            for first in [twins.get(i, i)]
        }
        self.constant = {
            name: f"it is {label(level)} in every corner run that has a value"
            for name, level in whole.setting(self._example).items()
            if name not in self.source
        }
        sharing = (
            "each is given the effect of all" if twins else "their effects cannot be told apart"
        )
        self.notes = [
            f"Aliased factors: {' and '.join(group)} only ever change together, so {sharing}."
            for group in self.aliases
        ]

    def shorten(self, runs: Runs) -> Runs:
        return runs[..., self._kept]

    def lengthen(self, run: Sequence[int] | Runs) -> dict[str, int]:
        """Return the code of each factor that varies, in the user's order."""
        return {
            name: int(1 - run[place] if flipped else run[place])
            for name, (place, flipped) in self.source.items()
        }

    def setting(self, run: Sequence[int] | Runs) -> dict[str, bool | int | float | str | None]:
        """Return the level of each factor that varies."""
        return self.whole.part(
            (self.whole.index(n), code) for n, code in self.lengthen(run).items()
        )


def _twins(space: NamedSpace, runs: Runs, varied: list[int]) -> dict[int, int]:
    """Map each two-level factor that only ever changes with an earlier one to that one."""
    firsts: dict[bytes, int] = {}
    twins = {}
    for i in varied:
        if len(space.factors[i].levels) == 2:
            first = firsts.setdefault(np.packbits(runs[:, i] != runs[0, i]).tobytes(), i)
            if first != i:
                twins[i] = first
    return twins


def never_together(space: NamedSpace, runs: Runs) -> list[Pattern]:
    """Find pairs of levels that so many distinct runs avoid that it cannot be chance."""
    if not len(runs):
        return []
    runs, levels = runs[first_of_each(runs)], space.core.levels
    seen = sightings(levels, runs)
    places = [(i, code) for i, count in enumerate(levels) for code in range(count)]
    factors, totals = np.transpose(places)[0], np.diag(seen)
    enough = max(_EXPECTED_SIGHTINGS, np.log(len(places) ** 2) + 4)
    avoided = (seen == 0) & (np.outer(totals, totals) >= enough * len(runs))
    twins = _twins(space, runs, list(range(len(levels))))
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


def one_too_many(space: NamedSpace, runs: Runs) -> list[str]:
    """Point out a column that spoils a complete factorial, as a flag or a second response does."""
    spare = [
        factor.name
        for i, factor in enumerate(space.factors)
        if 8 <= (rest := space.core.size // len(factor.levels)) <= len(runs)
        and len(first_of_each(np.delete(runs, i, axis=1))) == rest
    ]
    if len(spare) != 1:
        return []
    return [
        f"Without {spare[0]}, these runs are a complete factorial. If it is a remark or an "
        "outcome, pass --factors without it for exact effects."
    ]
