"""What the layout of the runs can and cannot tell apart."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from wwbcore._internal import first_of_each, sightings
from wwblab._text import first_few
from wwblab.studies.factors import Flags, Integers, Pattern, Runs, describe, label
from wwblab.studies.inference.sample import Sample
from wwblab.studies.schema import Schema
from wwblab.studies.space import NamedSpace, Need

# A pair of levels is taken to be impossible if chance would have shown it this many times.
_EXPECTED_SIGHTINGS = 10


class Separable:
    """The factors as a model is given them.

    Those of a file are sorted by name, so that the order of its columns changes no answer, and
    one stands for all that only ever change together. A study's own stay as they are.

    ``source`` gives each factor that varies, in the user's order, the place in ``space`` of the one
    that stands for it.
    """

    def __init__(self, schema: Schema, censored: Flags) -> None:
        whole, valued, planned = schema.possible_space(), schema.valued, schema.planned
        runs = schema.runs[valued | censored]
        if (count := len(first_of_each(whole.core.canonical(schema.runs[valued])))) < 2:
            raise ValueError(
                f"an analysis needs values of {schema.responses[0].name} for at least two "
                f"different runs, got {count}"
            )
        distinct, order = runs[first_of_each(runs)], list(range(len(whole.names)))
        order = order if planned else sorted(order, key=whole.names.__getitem__)
        varied = [i for i in order if np.ptp(distinct[:, i])]
        twins = _twins(whole, distinct, varied)
        groups = [[i for i in sorted(varied) if twins.get(i, i) == k] for k in {*twins.values()}]
        self.aliases = [[whole.names[i] for i in group] for group in sorted(groups)]
        self.notes = [
            f"Aliased factors: {' and '.join(group)} only ever change together."
            for group in self.aliases
        ]
        # Rules are stated in terms of their own factors, and few runs alias factors by accident.
        few = len(distinct) <= max(len(varied) - len(twins), 3)
        ruled = {i for x in whole.invalid for i, _ in x} | {i for n in whole.needs for i in n[:2]}
        twins = {i: k for i, k in twins.items() if not (planned or few or {i, k} & ruled)}
        self.whole, self._kept = whole, [i for i in order if i not in twins]
        place = {factor: k for k, factor in enumerate(self._kept)}
        self.space = NamedSpace(
            tuple(whole.factors[i] for i in self._kept),
            tuple(tuple((place[i], code) for i, code in pattern) for pattern in whole.invalid),
            tuple(Need(place[n.factor], place[n.guard], n.level) for n in whole.needs),
        )
        self._places = [place[twins.get(i, i)] for i in range(len(order))]
        self._codes = {i: _matched(whole, distinct, first, i) for i, first in twins.items()}
        self.baseline = self._baseline_of(schema, twins)
        self.source = {whole.names[i]: self._places[i] for i in sorted(varied)}
        self.constant = {
            name: f"it is {label(level)} in every run that has a value"
            for name, level in whole.setting(distinct[0]).items()
            if name not in self.source
        }
        tried = self.shorten(schema.runs[~schema.centre])
        if not planned and (unseen := never_together(self.space, tried)):
            named = sorted(tuple(sorted(whole.pattern(self.space.part(x)))) for x in unseen)
            self.space = replace(self.space, invalid=self.space.invalid + tuple(unseen))
            self.notes.append(
                f"Never run together, so taken to be impossible: {never_run(whole, named)}."
            )

    def _baseline_of(self, schema: Schema, twins: dict[int, int]) -> Runs:
        """Return the baseline as a row, or no row. A factor that it leaves out follows its twin."""
        asked = self.whole.runs([schema.baseline] if schema.baseline else [])
        runs, named = asked.copy(), [*map(self.whole.index, schema.baseline_names)]
        for i in (i for i in named if i in twins):
            runs[:, twins[i]] = np.argsort(self._codes[i])[runs[:, i].astype(int)]
        short = self.shorten(runs)
        if parted := [i for i in named if (self.lengthen(short) != asked)[0, i]]:
            place = self._places[parted[0]]
            group = [self.whole.names[i] for i in named if self._places[i] == place]
            raise ValueError(
                f"{' and '.join(group)} only ever change together, and no run has them as the "
                "baseline does. Name only one of them in it"
            )
        return short

    def shorten(self, runs: Runs) -> Runs:
        return runs[..., self._kept]

    def lengthen(self, runs: Runs) -> Runs:
        long = runs[..., self._places]
        for i in self._codes:
            long[..., i] = self.entries(i, long[..., i])
        return long

    def entries(self, factor: int, standing: Runs) -> Runs:
        """Return a factor's entries, from those of the one that stands for it."""
        return self._codes[factor][standing.astype(int)] if factor in self._codes else standing

    def terms(self, terms: Iterable[Sequence[int]]) -> list[str]:
        """Name terms as ``A`` or ``A:B``, in the user's order, main effects first."""
        places = (sorted(self._kept[i] for i in term) for term in terms)
        ordered = sorted(places, key=lambda term: (len(term), term))
        return [":".join(self.whole.names[i] for i in term) for term in ordered]

    def lacking(self, runs: Runs) -> list[str]:
        """Name the valid levels that none of some runs has."""
        return [
            describe({factor.name: level})
            for i, factor in enumerate(self.space.factors)
            for code, level in enumerate(factor.levels if factor.core.has_levels else ())
            if code not in runs[:, i] and ((i, code),) not in self.space.invalid
        ]


def _twins(space: NamedSpace, runs: Runs, varied: list[int]) -> dict[int, int]:
    """Map each factor whose levels only ever change with an earlier one's to that one."""
    firsts: dict[tuple[int, bytes], int] = {}
    twins = {}
    for i in (i for i in varied if space.factors[i].core.has_levels):
        _, starts, codes = np.unique(runs[:, i], return_index=True, return_inverse=True)
        first = firsts.setdefault((len(space.factors[i].levels), starts[codes].tobytes()), i)
        if first != i:
            twins[i] = first
    return twins


def _matched(space: NamedSpace, runs: Runs, first: int, twin: int) -> Integers:
    """Return a twin's code for each of the first's. Levels without a run are paired in order."""
    codes, seen = np.arange(len(space.factors[first].levels)), runs[:, [first, twin]].astype(int)
    matched = np.empty_like(codes)
    matched[np.setdiff1d(codes, seen[:, 0])] = np.setdiff1d(codes, seen[:, 1])
    matched[seen[:, 0]] = seen[:, 1]
    return matched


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


def tied_factors(sample: Sample) -> list[int]:
    """Find factors whose levels follow from others', as when exactly one of a group is on."""
    fit, tied = sample.main_effects, []
    # Among few runs, rare levels are tied by chance.
    for factor, column in enumerate(sample.runs.T if fit.dof >= 2 * fit.coding.width else []):
        runs = np.repeat(sample.runs[:1], 2, axis=0)
        runs[:, factor] = column.min(), column.max()
        tied += [factor] * bool(fit.undetermined(np.diff(fit.coding.rows(runs), axis=0))[0])
    return tied
