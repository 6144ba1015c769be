"""The best settings, how they compare with a baseline, and what matters among them."""

import numpy as np

from wwbcore import Range, Space
from wwbcore._internal import among, first_of_each
from wwblab.studies.factors import Floats, Integers, Runs, mask_of
from wwblab.studies.inference.backgrounds import Panel, nearest, rounded, whole
from wwblab.studies.inference.designs import SURFACE
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.model import Surface
from wwblab.studies.inference.parts import AmongBest, Effect, Pick, RankedSetting

TOP = 10
# The best settings are this share of the space, but at most so many.
_BEST_SHARE, _MOST_BEST = 1 / 8, 20
_CLIMBERS, _MOST_STEPS = 4, 64
_APART = 0.1  # As a share of a range. Nearer numbers than these make no other setting.
_SHORTLIST = 4096


class Leaders:
    """The acceptable runs that the model thinks best, best first, and the best measured one."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry, cells = inquiry, inquiry.sample.unshifted
        fine = inquiry.acceptable(cells.runs)
        # Where every setting has failed more often than not, one of them is still the best.
        measured = np.flatnonzero(
            fine if fine.any() else ~among(cells.runs, inquiry.feasibility.unmet)
        )
        scores = inquiry.sign * cells.means[measured]
        self.measured = cells.runs[measured[_ranking(cells.runs[measured], scores)[0]]]
        runs = np.vstack([cells.runs[measured], self._new_runs(cells.runs[measured])])
        runs = runs[first_of_each(inquiry.space.canonical(runs))]
        self.runs = self._distinct(runs[_ranking(runs, self._scores(runs))[:_SHORTLIST]])

    def best_measured(self) -> Pick:
        value, count = self._inquiry.measured(self.measured)
        return self._pick(self.measured, value) if count else self.best_predicted()

    def best_predicted(self) -> Pick:
        value = self._inquiry.local.means(self.runs[:1]).clip(*self._inquiry.model.bounds)[0]
        return self._pick(self.runs[0], self._inquiry.in_units(value))

    def table(self) -> tuple[list[RankedSetting], RankedSetting | None]:
        """Return the top settings, with the best measured among them, and any baseline."""
        inquiry, runs = self._inquiry, self.runs[:TOP]
        if not among(self.measured[None], runs)[0]:
            runs = np.vstack([runs[: TOP - 1], self.measured])
        if (baseline := inquiry.schema.baseline) is not None:
            runs = np.vstack([runs, inquiry.view.shorten(inquiry.view.whole.runs([baseline]))])
        surface, places = Surface(inquiry.local, runs), np.arange(len(runs))
        # The best of many estimates has probably erred upwards.
        ends = surface.each(places[None], comparisons=len(self.runs) ** 0.5).T
        gains = surface.each(np.array([0 * places + places[-1], places])).T.tolist()
        rows = []
        for run, own, gain in zip(runs, ends, gains, strict=True):
            (estimate, low, high), (mean, count) = map(inquiry.in_units, own), inquiry.measured(run)
            against = None if baseline is None else Effect(*gain)
            rows.append(
                RankedSetting(inquiry.setting(run), estimate, low, high, count, mean, against)
            )
        return (rows, None) if baseline is None else (rows[:-1], rows[-1])

    def among_best(self) -> dict[str, AmongBest]:
        """Say what the best settings lose when one factor leaves its commonest level in them."""
        inquiry, found = self._inquiry, {}
        best = self.runs[
            : int(np.clip(min(inquiry.space.size, 2**20) * _BEST_SHARE, 1, _MOST_BEST))
        ]
        commonest = nearest(inquiry.space, inquiry.knots, best)
        for factor in inquiry.varied:
            knot = int(np.argmax(np.bincount(commonest[:, factor])))
            holders = commonest[:, factor] == knot
            panel = Panel(inquiry.knots, inquiry.valid, best[holders], [(factor,)])
            others = np.delete(places := panel.places((factor,)), knot, axis=0)
            step = whole(
                np.array([others, np.broadcast_to(places[knot], others.shape)]).reshape(2, -1)
            )
            if not step.size:
                continue
            surface, step = Surface(inquiry.local, panel.runs), step[:: inquiry.sign]
            [loss], [strict] = (surface.averages([step], n) for n in (1, len(inquiry.varied)))
            named = inquiry.view.space.factors[factor]
            level = named.level(inquiry.knots[factor][knot])
            matters = (
                strict.low > 0
                and loss.estimate > 1e-3 * abs(np.median(surface.means) - surface.means).max()
            )
            found[named.name] = AmongBest(level, float(holders.mean()), loss, bool(matters))
        return dict(sorted(found.items(), key=lambda item: -item[1].loss.estimate))

    def _scores(self, runs: Runs) -> Floats:
        return self._inquiry.sign * self._inquiry.local.means(runs)

    def _new_runs(self, measured: Runs) -> Runs:
        """List acceptable runs or, where they are too many, climb from the best measured ones."""
        inquiry, space = self._inquiry, self._inquiry.space
        if inquiry.listed:
            return self._acceptable(inquiry.steps[0].runs)
        knots = [
            rounded(factor, factor.grid)
            if isinstance(factor, Range) and len(entries) > 1
            else entries
            for factor, entries in zip(space.factors, inquiry.knots, strict=True)
        ]
        terms, found = [(factor,) for factor in inquiry.varied], [measured[:0]]
        least = 1e-3 * np.std(self._scores(measured))
        for run in measured[_ranking(measured, self._scores(measured))[:_CLIMBERS]]:
            for _ in range(_MOST_STEPS):
                near = self._acceptable(Panel(knots, inquiry.valid, run[None], terms).runs)
                scores = self._scores(np.vstack([run, near]))
                if scores.max() <= scores[0] + least:
                    break
                run = near[np.argmax(scores[1:])]
            found += [run[None], near]
        return np.vstack(found)

    def _acceptable(self, runs: Runs) -> Runs:
        inquiry = self._inquiry
        # A quadratic holds only as far out as its design goes.
        if inquiry.design and inquiry.method == SURFACE:
            both = np.vstack([runs, inquiry.sample.runs])
            radii = np.linalg.norm(_places(inquiry.design.coding.space, both) - 0.5, axis=1)
            runs = runs[radii[: len(runs)] <= 1.001 * radii[len(runs) :].max()]
        return runs[inquiry.acceptable(runs)]

    def _distinct(self, runs: Runs) -> Runs:
        """Keep the first few. A new run that is all but one before it is left out."""
        factors, kept = self._inquiry.space.factors, [0]
        places = _places(self._inquiry.space, runs)
        near = [0 if factor.has_levels else _APART for factor in factors]
        for at, cell in enumerate(self._inquiry.sample.cells.holding(runs)[1:], 1):
            if cell >= 0 or (abs(places[kept] - places[at]) > near).any(axis=1).all():
                kept.append(at)
            if len(kept) == _MOST_BEST:
                break
        return runs[kept]

    def _pick(self, run: Runs, value: float | None) -> Pick:
        inquiry, whole_run = self._inquiry, self._inquiry.view.lengthen(run)
        mask = "" if inquiry.view.space.has_ranges else mask_of(whole_run.tolist())
        return Pick(inquiry.setting(run), mask, float(value or 0), inquiry.measured(run)[1])


def _places(space: Space, runs: Runs) -> Floats:
    return np.transpose([f.places(column) for f, column in zip(space.factors, runs.T, strict=True)])


def _ranking(runs: Runs, scores: Floats) -> Integers:
    """Order runs from the best. Ties go to the lower levels, as in wwbcore."""
    unit = 1e-9 * np.median(scores.max() - scores) or 1e-9 * np.ptp(scores) or 1.0
    return np.lexsort((runs.sum(axis=1), np.round((scores.max() - scores) / unit)))
