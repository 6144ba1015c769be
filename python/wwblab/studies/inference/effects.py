"""What each factor does: its curve, its best level, its effect in each background, and pairs."""

from functools import cached_property
from itertools import combinations

import numpy as np

from wwblab.studies.factors import Integers
from wwblab.studies.inference.backgrounds import MAX_LISTED_CELLS, Term, whole
from wwblab.studies.inference.designs import MAX_PAIR_FACTORS, STEPWISE
from wwblab.studies.inference.findings import (
    BackgroundEffects,
    BestLevel,
    Effect,
    LevelEffect,
    Step,
)
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.model import Surface

# A level is about as good as the best if it loses at most this share of the gain on the worst,
# as a difference and as a ratio.
_NEARLY = 0.1
_OFTEN = 0.05  # A share of the backgrounds.


class Curve:
    """One factor's levels that can be compared with its first, by the user's names.

    ``factor`` is its place in the inquiry's space, and ``knots`` has each level's among its knots.
    ``places`` are in the inquiry's steps, as ``(levels, backgrounds)``.
    """

    def __init__(self, inquiry: Inquiry, name: str) -> None:
        self._inquiry, self.name, self.factor = inquiry, name, inquiry.view.source[name]
        places = inquiry.steps[0].places((self.factor,))
        entries = inquiry.view.entries(inquiry.view.whole.index(name), inquiry.knots[self.factor])
        knots = np.argsort(entries)
        paired = (places >= 0) & (np.sum(places >= 0, axis=0) > 1)
        knots = knots[paired[knots].any(axis=1)]
        self.knots = knots[(paired[knots] & paired[knots[:1]]).any(axis=1)]
        self.places, named = places[self.knots], inquiry.view.whole.factor(name)
        self.levels = [named.level(entry) for entry in entries[self.knots]]
        self.ordered = named.ordered and len(self.levels) > 2

    def step(self, to: int, start: int = 0) -> Integers:
        return whole(self.places[[start, to]])

    @property
    def changes_validity(self) -> bool:
        """Whether its level often decides if a run can be made, or finishes."""
        valid = self._inquiry.steps[0].places((self.factor,)) >= 0
        return bool(np.mean(valid.any(axis=0) & ~valid.all(axis=0)) > _OFTEN)

    def level_effects(self, local: Surface) -> list[LevelEffect]:
        """Return each level's mean: the first one's plus its effect, which is like for like."""
        inquiry, surface = self._inquiry, self._inquiry.steps[1]
        steps = [self.step(to) for to in range(1, len(self.levels))]
        effects = [Effect(0.0, 0.0, 0.0), *surface.averages(steps)]
        # One factor at a time, a level is known only in the background where it was changed.
        changed = np.sum(self.places >= 0, axis=0) > (inquiry.method == STEPWISE)
        own = [row[changed & (row >= 0)][None] for row in self.places]
        bands = np.array(local.averages(own))
        first = bands[0, 0] if local is surface else surface.means[own[0]].mean()
        means = first + np.array(effects)[:, :1]
        ends = (means + bands - bands[:, :1]).clip(*inquiry.model.bounds)
        return [
            LevelEffect(level, mean, effect, (low, high))
            for level, effect, row in zip(self.levels, effects, ends, strict=True)
            for mean, low, high in [map(inquiry.in_units, row)]
        ]

    def clearer_on(self, logs: Surface, effects: list[LevelEffect]) -> bool:
        """Tell whether a model of logarithms shows a change that ``effects`` leave in doubt."""
        unsure = [self.step(to) for to, row in enumerate(effects) if to and not row.effect.clear]
        return any(change.clear for change in logs.averages(unsure))

    def best_level(self, effects: list[LevelEffect], local: Surface) -> BestLevel | None:
        """Choose among the levels that some acceptable run has, and that mostly finish."""
        inquiry, runs = self._inquiry, self._inquiry.steps[1].runs
        scores = inquiry.sign * np.array([row.effect.estimate for row in effects])
        allowed = np.array([inquiry.acceptable(runs[row[row >= 0]]).any() for row in self.places])
        rows = inquiry.failures.get(self.name, [])
        failing = [row.level for row in rows if row.beyond_chance and row.failed > row.runs / 2]
        allowed &= [level not in failing for level in self.levels]
        best = int(np.argmax(np.where(allowed, scores, -np.inf)))
        worst = int(np.argmin(scores)) if np.ptp(scores) else best - 1  # No level against itself.
        step = self.step(*(best, worst)[:: inquiry.sign])
        if not allowed.any() or not step.size:
            return None
        [gain] = inquiry.steps[1].averages([step], comparisons=len(scores) - 1)
        if local is not inquiry.steps[1] and not gain.clear:
            # Where effects multiply, only their logarithms show how sure a gain is.
            [ratio] = local.averages([step], comparisons=len(scores) - 1)
            if ratio.low > 0 and gain.estimate > 0:
                gain = Effect(*(end / ratio.estimate * gain.estimate for end in ratio))
        lowest, good = np.nanmin(inquiry.response.values), allowed
        means = np.array([row.mean for row in effects]).clip(lowest)  # A linear fit may reach 0.
        for each in [scores, inquiry.sign * np.log(means)] if means.min() > 0 else [scores]:
            good = good & (each >= each[best] - _NEARLY * (each[best] - each[worst]))
        if self.ordered:
            good &= np.cumsum(~good) == np.cumsum(~good)[best]
        region = tuple(self.levels[at] for at in np.flatnonzero(good))
        return BestLevel(self.levels[best], region, self.levels[worst], gain)

    @cached_property
    def by_background(self) -> dict[Step, BackgroundEffects]:
        """Each change from the first level, in every background or in a sample of them."""
        surface, found = self._inquiry.steps[1], {}
        for to in range(1, len(self.levels)):
            step = self.step(to)
            if step.shape[1] > MAX_LISTED_CELLS:
                step = np.random.default_rng(0).choice(step, MAX_LISTED_CELLS, False, axis=1)
            runs = self._inquiry.view.lengthen(surface.runs[step[0]])
            effects = BackgroundEffects(runs, *surface.each(step))
            found[self.name, self.levels[0], self.levels[to]] = effects
        return found


def curves_of(inquiry: Inquiry) -> dict[str, Curve]:
    """Return the factors that have an effect to estimate."""
    hidden = inquiry.design.confounded if inquiry.design else ()
    named = [n for n, i in inquiry.view.source.items() if i in inquiry.varied]
    curves = {name: Curve(inquiry, name) for name in named}
    return {n: c for n, c in curves.items() if len(c.levels) > 1 and (c.factor,) not in hidden}


def interactions(inquiry: Inquiry, curves: list[Curve], mains: dict[str, Effect]) -> dict:
    """Return the pairs that the fit has. ``curves`` come in order of importance."""
    design, names = inquiry.design, inquiry.view.space.names
    own = {curve.factor: curve for curve in curves if curve.name == names[curve.factor]}
    if design is None or design.keeps_means:
        pairs: list[Term] = [*combinations(sorted(list(own)[:MAX_PAIR_FACTORS]), 2)]
    else:
        # A rule is itself an interaction of its factor with its guard.
        ruled = [tuple(sorted(need[:2])) for need in inquiry.view.space.needs]
        pairs = [x for x in dict.fromkeys([*design.coding.pairs, *ruled]) if {*x} <= {*own}]
    if not (pairs := [pair for pair in pairs if not design or pair not in design.confounded]):
        return {}
    ends = {factor: curve.knots[[0, -1]] for factor, curve in own.items()}
    if inquiry.listed:
        panel, surface = inquiry.steps
        corners = [panel.places(pair)[np.ix_(*(ends[i] for i in pair))] for pair in pairs]
    else:
        knots = [entries[ends.get(i, [0])] for i, entries in enumerate(inquiry.knots)]
        panel, surface = inquiry.survey(pairs, knots)
        corners = list(map(panel.places, pairs))
    compared = {p: c for p, c in zip(pairs, map(whole, corners), strict=True) if c.size}
    found = dict(zip(compared, surface.averages([*compared.values()]), strict=True))
    if len(own) > MAX_PAIR_FACTORS:
        strict = surface.averages([*compared.values()], len(compared))
        found = {p: found[p] for p, effect in zip(compared, strict, strict=True) if effect.clear}
    for term, aliases in design.aliases.items() if design else ():
        effect = found.get(term) if len(term) == 2 else mains.get(names[term[0]])
        for pair, sign in aliases.items() if effect else ():
            size, *interval = (sign * 2 / len(term) * np.array(effect) + 0.0).tolist()
            found[pair] = Effect(size, *sorted(interval))
    places = {tuple(sorted(inquiry.view.whole.index(names[i]) for i in x)): x for x in found}
    return {tuple(inquiry.view.whole.names[i] for i in x): found[places[x]] for x in sorted(places)}
