"""From runs to an `Analysis`: choose how to estimate, then collect the findings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from wwblab.studies import _contrasts, _findings, _model
from wwblab.studies._analysis import Analysis, Effect, HeldOut, Pick
from wwblab.studies._design import Cells, edges, main_overlaps, never_together, twins
from wwblab.studies._estimates import Estimates
from wwblab.studies._regression import regress, regression_estimates
from wwblab.studies._sheet import some
from wwblab.studies._space import Floats, Masks, Space, describe, label


def analyze_runs(
    space: Space,
    masks: Masks,
    values: Floats,
    *,
    response: str,
    minimize: bool,
    seed: int,
    notes: Sequence[str] = (),
    left_out: Mapping[str, str] | None = None,
    infer_constraints: bool = False,
) -> Analysis:
    """Analyse measured runs. ``notes`` and ``left_out`` are what a reader has to say."""
    distinct = np.unique(space.classes(masks))
    if len(distinct) < 2:
        raise ValueError(
            f"an analysis needs values of {response} for at least two different runs, "
            f"got {len(distinct)}"
        )
    notes, view = list(notes), _View(space, distinct)
    core, short = view.core, view.shorten(masks)
    cells = Cells.of(core, short, values)
    if infer_constraints and (unseen := never_together(core, cells.masks)):
        core = replace(core, invalid=(*core.invalid, *unseen))
        notes.append(
            f"Never run together, so taken to be impossible: {never_run(core, unseen)}. "
            "Effects and the best pick cover the other combinations."
        )
    notes += _one_at_a_time(core, cells)
    estimates = _estimate(core, cells, seed)
    if infer_constraints and estimates.method in ("structured model", "least squares"):
        notes += _one_too_many(core, cells)
    span = _findings.reach(estimates)

    def effect(term: tuple[int, ...], sign: int = 1) -> Effect:
        size, error = map(float, estimates.effects[term])
        return Effect(sign * size + 0.0, sign * size - span * error, sign * size + span * error)

    def pick(candidates: Masks, scores: Floats) -> Pick:
        at = _best(candidates, -scores if minimize else scores)
        cell = cells.holding(core, candidates[at : at + 1])[0]
        # Of equivalent runs, name one that was made.
        mask = view.lengthen(int(candidates[at] if cell < 0 else cells.masks[cell]))
        setting = {
            name: level for name, level in space.setting(mask).items() if name in view.source
        }
        bits = "".join(str(int(mask & space.flag(space.index(name)) > 0)) for name in setting)
        return Pick(setting, bits, float(scores[at]), int(cells.counts[cell]) if cell >= 0 else 0)

    mains = {
        name: effect((i,), sign)
        for name, (i, sign) in view.source.items()
        if (i,) in estimates.effects
    }
    if stuck := [name for name in view.source if name not in mains]:
        notes.append(f"No two valid runs differ only in {some(stuck)}, so no effect is given.")
    inactive = _findings.inactive_factors(estimates)
    held_out = _held_out(cells, estimates)
    more, reason = _findings.verdict(cells, estimates, held_out.rmse)
    if view.aliases and not more:
        more, reason = (
            True,
            f"only runs that set {' and '.join(view.aliases[0])} apart are missing.",
        )
    return Analysis(
        response=response,
        minimize=minimize,
        levels={f.name: f.levels for f in space.factors if f.name in view.source},
        left_out={**(left_out or {}), **view.constant},
        runs=len(masks),
        distinct_runs=len(cells),
        method=estimates.method,
        noise_sd=float(estimates.noise.sd),
        noise_source=estimates.noise.source,
        main_effects=mains,
        interactions={
            (core.names[term[0]], core.names[term[1]]): effect(term)
            for term in estimates.effects
            if len(term) == 2
        },
        aliases=view.aliases
        + [
            [":".join(core.names[i] for i in term) for term in group] for group in estimates.aliases
        ],
        reversals=_findings.reversals(core, estimates, inactive),
        inactive=[name for name, (i, _) in view.source.items() if i in inactive],
        best_measured=pick(cells.masks, cells.means),
        best_predicted=pick(estimates.prediction.masks, estimates.prediction.values),
        held_out=held_out,
        centre_points=None,
        more_runs_needed=more,
        verdict=("More runs are needed: " if more else "No more runs are needed: ") + reason,
        notes=[*notes, *view.notes, *estimates.notes],
        _conditionals=dict(zip(core.names, estimates.conditionals, strict=True)),
    )


def never_run(space: Space, patterns: Sequence[tuple[int, int]]) -> str:
    """Spell combinations of levels for a message."""
    return some([f"({describe(space.setting(levels, which))})" for which, levels in patterns], 6)


class _View:
    """The factors that the runs can tell apart: no constant ones, and one of each aliased set."""

    def __init__(self, space: Space, distinct: Masks) -> None:
        self.space, self.example = space, int(distinct[0])
        same = twins(space, distinct)
        varied = np.flatnonzero(np.abs(main_overlaps(space, distinct)[0]) < 1).tolist()
        groups: dict[int, list[str]] = {}
        for twin, (first, _) in same.items():
            groups.setdefault(first, [space.names[first]]).append(space.names[twin])
        self.aliases = list(groups.values())
        if space.invalid or space.rules:  # They are stated in terms of all the factors.
            varied, same = list(range(space.size)), {}
        elif len(distinct) <= len(varied) - len(same) or len(distinct) < 4:
            same = {}  # So few runs alias factors by accident; a model shares the effect out.
        self.kept = [i for i in varied if i not in same]
        self.core = replace(space, factors=tuple(space.factors[i] for i in self.kept))
        firsts = {space.names[i]: same.get(i, (i, 1)) for i in varied}
        self.source = {name: (self.kept.index(i), sign) for name, (i, sign) in firsts.items()}
        self.constant = {
            name: f"it is {label(level)} in every corner run that has a value"
            for name, level in space.setting(self.example).items()
            if name not in self.source
        }
        sharing = (
            "each is given the effect of all" if same else "their effects cannot be told apart"
        )
        self.notes = [
            f"Aliased factors: {' and '.join(group)} only ever change together, so {sharing}."
            for group in self.aliases
        ]

    def shorten(self, masks: Masks) -> Masks:
        short = np.zeros_like(masks)
        for i in self.kept:
            short = short << 1 | (masks & self.space.flag(i) > 0)
        return short

    def lengthen(self, short: int) -> int:
        mask = self.example
        for name, (i, sign) in self.source.items():
            flag = self.space.flag(self.space.index(name))
            mask = mask | flag if (short & self.core.flag(i) > 0) == (sign > 0) else mask & ~flag
        return mask


def _estimate(space: Space, cells: Cells, seed: int) -> Estimates:
    small = _model.takes(space, len(cells))
    if _contrasts.is_complete(space, cells):
        prediction = (
            _model.prediction(space, cells, seed) if small else regress(space, cells).prediction()
        )
        return _contrasts.complete_estimates(space, cells, prediction)
    fitted = _model.estimates(space, cells, seed) if small else regression_estimates(space, cells)
    # A few columns of a Plackett-Burman design repeat a cell, and are orthogonal only run by run.
    for rows in () if space.invalid or space.rules else (cells, cells.ungrouped()):
        if _contrasts.is_orthogonal(space, rows):
            return _contrasts.fraction_estimates(space, rows, fitted)
    return fitted


def _one_at_a_time(space: Space, cells: Cells) -> list[str]:
    """Give the plain differences of a classic ablation, which the model's averages are not."""
    if not 3 <= space.size == len(cells) - 1:
        return []
    sides = [edges(cells.masks, space.flag(i)) for i in range(space.size)]
    if not all(len(off) == 1 for off, _ in sides):
        return []
    steps = ", ".join(
        f"{name} {cells.means[on[0]] - cells.means[off[0]]:+.4g}"
        for name, (off, on) in zip(space.names, sides, strict=True)
    )
    return [
        f"These runs change one factor at a time. The measured differences, on minus off, are "
        f"{steps}. Each holds in one background only; a main effect averages over all of them."
    ]


def _one_too_many(space: Space, cells: Cells) -> list[str]:
    """Point out a column that spoils a complete factorial, as a flag or a second response does."""
    half = 2 ** (space.size - 1)
    spare = [
        name
        for i, name in enumerate(space.names)
        if 8 <= half <= len(cells) and len(np.unique(cells.masks & ~space.flag(i))) == half
    ]
    if len(spare) != 1:
        return []
    return [
        f"Without {spare[0]}, these runs are a complete factorial. If it is a remark or an "
        "outcome, pass --factors without it for exact effects."
    ]


def _best(masks: Masks, scores: Floats) -> int:
    """Return the position of the highest score. Ties go to fewer factors on, as in wwbcore."""
    tied = np.flatnonzero(scores >= scores.max() - 1e-9 * np.ptp(scores))
    return int(tied[np.argmin(np.bitwise_count(masks[tied]))])


def _held_out(cells: Cells, estimates: Estimates) -> HeldOut:
    predicted = estimates.prediction.held_out
    rmse = float(np.sqrt(np.mean((predicted - cells.means) ** 2)))
    from_mean = float(cells.means.std() * len(cells) / (len(cells) - 1))
    return HeldOut(rmse, from_mean, estimates.prediction.model, cells.means, predicted)
