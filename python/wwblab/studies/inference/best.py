"""The best settings, how they compare with a baseline, and what matters among them."""

from collections.abc import Sequence

import numpy as np

from wwbcore._internal import among, first_of_each
from wwblab.studies.factors import Floats, Integers, Runs, mask_of
from wwblab.studies.inference.backgrounds import Panel, knots_of, nearest, whole
from wwblab.studies.inference.findings import TOP, AmongBest, Effect, Pick, RankedSetting
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.model import Surface

# The best settings are this share of the space, but at most so many.
_BEST_SHARE, _MOST_BEST = 1 / 8, 20
_CLIMBERS, _MOST_STEPS, _FINE_KNOTS = 4, 64, 31


class Leaders:
    """The acceptable runs in the model's order, from ``first``, and the measured extremes."""

    def __init__(self, inquiry: Inquiry, others: Sequence[Inquiry]) -> None:
        self._inquiry, self._others, cells = inquiry, others, inquiry.sample.unshifted
        fine = inquiry.acceptable(cells.runs)
        measured = cells.runs[fine]
        means, estimates = inquiry.sign * cells.means[fine], self._scores(measured)
        # Of runs that tie, as passes do, those that the model doubts are passed over.
        trusted = estimates >= estimates[means == means.max()].max() - 0.01 * np.ptp(cells.means)
        trusted |= means < means.max()
        self.best = measured[trusted][_ranking(measured[trusted], means[trusted])[0]]
        self.worst = measured[_ranking(measured, -means)[0]]
        new = inquiry.steps[0].runs if inquiry.listed else self._climb(measured)
        runs = np.vstack([measured, new[inquiry.acceptable(new)]])
        runs = runs[first_of_each(inquiry.space.canonical(runs))]
        runs = runs[_ranking(runs, self._scores(runs))]
        # New runs that lie between the same knots of a range are all but the same.
        distinct = cells.holding(runs) >= 0
        distinct[first_of_each(nearest(inquiry.space, inquiry.knots, runs))] = True
        self._runs, self.first = runs[distinct], runs[0]

    def pick(self, run: Runs) -> Pick:
        """Return a run with its measured mean."""
        space, run = self._inquiry.view.whole, self._inquiry.view.lengthen(run)
        mean, count = self._inquiry.measured(run)
        mask = "" if space.has_ranges else mask_of(run.tolist())
        return Pick(space.setting(run.tolist()), mask, mean or 0.0, count)

    def table(self, inactive: list[str]) -> tuple[list[RankedSetting], RankedSetting | None]:
        """Return the top settings, with the best measured among them, and any baseline."""
        inquiry, rows = self._inquiry, []
        # New runs are all but the same if they differ only in inactive factors.
        active = [name not in inactive for name in inquiry.view.space.names]
        distinct = inquiry.sample.cells.holding(self._runs) >= 0
        distinct[first_of_each(self._runs * active)] = True
        runs = self._runs[distinct][:TOP]
        if not among(self.best[None], runs)[0]:
            runs = np.vstack([runs[: TOP - 1], self.best])
        if baseline := len(inquiry.baseline):
            runs = np.vstack([runs, inquiry.baseline])
        surface, places = Surface(inquiry.local, runs), np.arange(len(runs))
        # The best of many estimates has probably erred upwards.
        ends = surface.each(places[None], comparisons=min(len(self._runs), _MOST_BEST) ** 0.5).T
        gains = surface.each(np.array([0 * places + places[-1], places])).T.tolist()
        for run, own, gain in zip(inquiry.view.lengthen(runs), ends, gains, strict=True):
            (estimate, low, high), (mean, count) = map(inquiry.in_units, own), inquiry.measured(run)
            figures = estimate, low, high, count, mean, Effect(*gain) if baseline else None
            others = {other.response.name: other.measured(run)[0] for other in self._others}
            rows.append(RankedSetting(inquiry.view.whole.setting(run.tolist()), *figures, others))
        return (rows[:-1], rows[-1]) if baseline else (rows, None)

    def among_best(self) -> dict[str, AmongBest]:
        """Say what the best settings lose when one factor leaves its commonest level in them."""
        inquiry, found = self._inquiry, {}
        best = self._runs[
            : int(np.clip(min(inquiry.space.size, 2**20) * _BEST_SHARE, 1, _MOST_BEST))
        ]
        codes = nearest(inquiry.space, inquiry.knots, best)
        for factor in inquiry.varied:
            knot = int(np.argmax(np.bincount(codes[:, factor])))
            holders = codes[:, factor] == knot
            knots = [entries.copy() for entries in inquiry.knots]
            knots[factor][knot] = best[holders][0, factor]  # In a range, the number itself.
            panel = Panel(knots, inquiry.acceptable, best[holders], [(factor,)])
            places = panel.places((factor,))
            sides = np.broadcast_arrays(np.delete(places, knot, axis=0), places[knot])
            if not (step := whole(np.reshape(sides, (2, -1)))[:: inquiry.sign]).size:
                continue
            surface, named = Surface(inquiry.local, panel.runs), inquiry.view.space.factors[factor]
            [loss], [strict] = (surface.averages([step], n) for n in (1, len(inquiry.varied)))
            matters = bool(strict.low > 1e-3 * np.ptp(self._scores(self._runs[:_MOST_BEST])))
            level = named.level(knots[factor][knot])
            found[named.name] = AmongBest(level, float(holders.mean()), loss, matters)
        return dict(sorted(found.items(), key=lambda item: -item[1].loss.estimate))

    def _scores(self, runs: Runs) -> Floats:
        return self._inquiry.sign * self._inquiry.local.means(runs)

    def _climb(self, measured: Runs) -> Runs:
        """Improve the best runs one factor at a time. Return the ends, and their neighbours."""
        inquiry, scores, found = self._inquiry, self._scores(measured), []
        knots = knots_of(inquiry.view.space, inquiry.sample.runs, _FINE_KNOTS)
        terms, least = [(factor,) for factor in inquiry.varied], 1e-3 * np.std(scores)
        for run in measured[_ranking(measured, scores)[:_CLIMBERS]]:
            for _ in range(_MOST_STEPS):
                near = Panel(knots, inquiry.acceptable, run[None], terms).runs
                scores = self._scores(near := np.vstack([run, near]))
                if scores.max() <= scores[0] + least:
                    break
                run = near[np.argmax(scores)]
            found.append(near)
        return np.vstack(found)


def _ranking(runs: Runs, scores: Floats) -> Integers:
    """Order runs from the best. Ties go to the lower levels, as in wwbcore."""
    unit = 1e-9 * np.median(scores.max() - scores) or 1e-9 * np.ptp(scores) or 1.0
    return np.lexsort((runs.sum(axis=1), np.round((scores.max() - scores) / unit)))
