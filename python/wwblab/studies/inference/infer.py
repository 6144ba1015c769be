"""From a `Schema` to `Findings`: fit once, then collect what the fit shows, by name."""

from typing import TypeVar

import numpy as np

from wwblab.studies.inference import best
from wwblab.studies.inference.activity import inactive_factors
from wwblab.studies.inference.estimates import Measure, Term
from wwblab.studies.inference.findings import Effect, Findings, HeldOut
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.reversals import reversals
from wwblab.studies.inference.verdict import verdict
from wwblab.studies.phrases import some
from wwblab.studies.schema import Schema

Kind = TypeVar("Kind", bound=Findings)


def infer(schema: Schema, method: str, seed: int, kind: type[Kind]) -> Kind:
    """Analyse a schema with the estimator of ``method``. ``kind`` is the class to return."""
    notes = [*schema.notes, *map(str, schema.set_aside)]
    try:
        inquiry = Inquiry(schema, method, seed)
    except ValueError as error:
        if not schema.source:
            raise
        raise ValueError(" ".join([f"{schema.source}: {error}.", *notes])) from None
    view, estimates, cells = inquiry.view, inquiry.estimates, inquiry.sample.unshifted
    mains = _main_effects(inquiry)
    notes += inquiry.notes + _one_at_a_time(inquiry)
    if stuck := [name for name in view.source if name not in mains]:
        notes.append(f"No two valid runs differ only in {some(stuck)}, so no effect is given.")
    inactive, held_out = inactive_factors(inquiry), _held_out(inquiry)
    more, reason = verdict(inquiry, held_out.rmse)
    pairs = {_names(inquiry, t): _effect(e) for t, e in estimates.effects.items() if len(t) == 2}
    order = view.whole.index
    aliases = [
        sorted((_names(inquiry, term) for term in group), key=lambda t: (len(t), *map(order, t)))
        for group in estimates.aliases
    ]
    aliases.sort(key=lambda group: (len(group[0]), *map(order, group[0])))
    return kind(
        response=inquiry.response.name,
        minimize=inquiry.response.minimize,
        levels={f.name: f.levels for f in view.whole.factors if f.name in view.source},
        left_out={**schema.ignored, **view.constant},
        runs=len(inquiry.sample.runs),
        distinct_runs=len(cells),
        method=estimates.method,
        noise_sd=float(estimates.noise.sd),
        noise_source=estimates.noise.source,
        main_effects=mains,
        interactions={
            (pair[0], pair[1]): pairs[pair]
            for pair in sorted(pairs, key=lambda p: [*map(order, p)])
        },
        aliases=view.aliases + [list(dict.fromkeys(map(":".join, group))) for group in aliases],
        reversals=reversals(inquiry, inactive),
        inactive=[name for name, (i, _) in view.source.items() if i in inactive],
        best_measured=best.best_measured(inquiry),
        best_predicted=best.best_predicted(inquiry),
        held_out=held_out,
        centre_points=_centre_points(schema, inquiry),
        more_runs_needed=more,
        verdict=reason,
        notes=[*notes, *view.notes, *estimates.notes],
        schema=schema,
        _conditionals={inquiry.names[effect.factor]: effect for effect in estimates.conditionals},
    )


def _names(inquiry: Inquiry, term: Term) -> tuple[str, ...]:
    return tuple(sorted((inquiry.names[i] for i, _ in term), key=inquiry.view.whole.index))


def _effect(measure: Measure, flipped: bool = False) -> Effect:
    size = (-measure.estimate if flipped else measure.estimate) + 0.0
    return Effect(size, size - measure.margin(), size + measure.margin())


def _main_effects(inquiry: Inquiry) -> dict[str, Effect]:
    effects, levels = inquiry.estimates.effects, inquiry.sample.space.levels
    return {
        name: _effect(effects[term], flipped)
        for name, (i, flipped) in inquiry.view.source.items()
        if (term := ((i, levels[i] - 1),)) in effects
    }


def _one_at_a_time(inquiry: Inquiry) -> list[str]:
    """Give the plain differences of a classic ablation, which the model's averages are not."""
    cells, count = inquiry.sample.unshifted, len(inquiry.names)
    if not 3 <= count == len(cells) - 1 or max(inquiry.sample.space.levels) > 2:
        return []
    steps = []
    for name, (i, _) in inquiry.view.source.items():
        raised = cells.runs.copy()
        raised[:, i] = 1
        on = cells.holding(raised)
        if len(off := np.flatnonzero((on >= 0) & (cells.runs[:, i] == 0))) != 1:
            return []
        steps.append(f"{name} {cells.means[on[off[0]]] - cells.means[off[0]]:+.4g}")
    return [
        "These runs change one factor at a time. The measured differences, on minus off, are "
        f"{', '.join(steps)}. Each holds in one background only; a main effect averages over all "
        "of them."
    ]


def _centre_points(schema: Schema, inquiry: Inquiry) -> dict[str, float] | None:
    centre = inquiry.response.values[schema.centre & schema.done]
    if not len(centre):
        return None
    corner_mean = float(inquiry.sample.unshifted.means.mean())
    return {"runs": len(centre), "mean": float(centre.mean()), "corner_mean": corner_mean}


def _held_out(inquiry: Inquiry) -> HeldOut:
    means, predicted = inquiry.sample.unshifted.means, inquiry.surface.held_out
    rmse = float(np.sqrt(np.mean((predicted - means) ** 2)))
    from_mean = float(means.std() * len(means) / (len(means) - 1))
    return HeldOut(rmse, from_mean, inquiry.surface.name, means, predicted)
