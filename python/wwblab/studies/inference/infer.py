"""From a `Schema` to `Findings`: fit each response once, then collect what the fit shows."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from wwbcore import Method
from wwblab.studies.factors import Level, label
from wwblab.studies.inference.backgrounds import Term
from wwblab.studies.inference.best import Leaders
from wwblab.studies.inference.designs import LINEAR, STEPWISE
from wwblab.studies.inference.effects import curves_of, interactions
from wwblab.studies.inference.findings import Findings
from wwblab.studies.inference.importance import NEGLIGIBLE, Importance
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.model import Surface
from wwblab.studies.inference.parts import HeldOut
from wwblab.studies.inference.remarks import remarks, spelled
from wwblab.studies.inference.reversals import reversal
from wwblab.studies.inference.tradeoffs import tradeoffs, with_others
from wwblab.studies.inference.verdict import verdict
from wwblab.studies.schema import Schema

Kind = TypeVar("Kind", bound=Findings)


def infer(schema: Schema, method: Method, seed: int, kind: type[Kind]) -> Kind:
    """Analyse a schema with the estimator of ``method``. ``kind`` is the class to return."""
    notes = [*schema.notes, *map(str, schema.set_aside)]
    try:
        inquiries = [Inquiry(schema, method, seed)]
    except ValueError as error:
        if not schema.source:
            raise
        raise ValueError(" ".join([f"{schema.source}: {error}.", *notes])) from None
    for response in schema.responses[1:]:
        responses = response, *(other for other in schema.responses if other is not response)
        try:
            inquiries.append(Inquiry(replace(schema, responses=responses), method, seed))
        except ValueError as error:
            notes.append(f"{response.name} was not analysed: {error}.")
    first, *others = (_findings(inquiry, kind) for inquiry in inquiries)
    return replace(
        first,
        notes=notes + first.notes,
        top=[with_others(row, inquiries) for row in first.top],
        baseline=first.baseline and with_others(first.baseline, inquiries),
        other_responses={other.response: other for other in others},
        pareto=tradeoffs(inquiries) if others else [],
    )


def _findings(inquiry: Inquiry, kind: type[Kind]) -> Kind:
    view, model, (_, surface) = inquiry.view, inquiry.model, inquiry.steps
    curves, leaders = curves_of(inquiry), Leaders(inquiry)
    local = surface if inquiry.local is model else Surface(inquiry.local, surface.runs)
    importance = Importance(inquiry, curves)
    levels = {name: curve.level_effects(local) for name, curve in curves.items()}
    mains = {name: rows[-1].effect for name, rows in levels.items()}
    best_levels = {name: curves[name].best_level(levels[name]) for name in importance.shares}
    pairs = interactions(inquiry, {name: curves[name] for name in importance.shares}, mains)
    steps = {name: curve.by_background() for name, curve in curves.items()}
    top, baseline = leaders.table()

    effects = {":".join(pair): effect for pair, effect in pairs.items()} | mains
    claims = [*effects.values(), *(row.effect for rows in levels.values() for row in rows)]
    claims += [best.gain for best in best_levels.values() if best]
    stands_out = any(e and e.clear for e in [*claims, *(row.against_baseline for row in top)])
    groups = _aliases(inquiry)
    aliased = [g for g in groups if ":" not in g[0] or (g[0] in effects and effects[g[0]].clear)]
    unknown = _not_estimated(inquiry, bool(pairs), stands_out)
    among_best = {} if "among_best" in unknown else leaders.among_best()
    inactive, visible = ([], False) if "inactive" in unknown else importance.inactive()
    if not visible:
        unknown.setdefault("inactive", "too much is unexplained to rule out any factor")
    active = {name for name, row in among_best.items() if row.matters}
    active |= {name for group in aliased for term in group for name in term.split(":")}
    inactive = [name for name in curves if name in inactive and name not in active]
    floor = NEGLIGIBLE * max((size.estimate for size in importance.sizes.values()), default=0)
    reversals = [
        reversal(inquiry, name, curve, steps[name], floor)
        for name, curve in curves.items()
        if floor and name not in inactive and "reversals" not in unknown
    ]
    conditionals = {(name, *step): e for name, own in steps.items() for step, e in own.items()}
    judged = verdict(inquiry, list(conditionals.values()), stands_out, bool(aliased))
    centre = inquiry.centre.curvature(model, surface) if inquiry.centre else (None, None)
    example = inquiry.setting(inquiry.sample.runs[0])
    return kind(
        response=inquiry.response.name,
        unit=inquiry.response.unit,
        log=inquiry.response.log,
        minimize=inquiry.response.minimize,
        levels={f.name: f.levels for f in view.whole.factors if f.name in view.source},
        blocks={block.name: len(np.unique(block.codes)) for block in inquiry.counted.blocks},
        left_out=dict(inquiry.schema.ignored)
        | {
            name: f"it is {label(level)} in every run that has a value"
            for name, level in example.items()
            if name not in view.source
        },
        runs=inquiry.runs,
        distinct_runs=inquiry.distinct_runs,
        method=inquiry.method,
        noise_sd=float(model.noise.sd),
        noise_source=model.noise.source,
        importance=importance.shares,
        best_levels={name: best for name, best in best_levels.items() if best},
        reference=_reference(inquiry),
        main_effects=mains,
        level_effects=levels,
        interactions=pairs,
        aliases=view.aliases + groups + [list(view.spelled(inquiry.tied))] * bool(inquiry.tied),
        reversals=sorted(filter(None, reversals), key=lambda found: not found.beyond_noise),
        inactive=inactive,
        not_estimated=unknown,
        outliers=inquiry.outliers,
        failures=inquiry.failures.by_level,
        requirements=list(map(str, inquiry.schema.requirements)),
        requirements_met=inquiry.feasibility.met,
        best_measured=leaders.best_measured(),
        best_predicted=leaders.best_predicted(),
        top=top,
        baseline=baseline,
        among_best=among_best,
        held_out=_held_out(inquiry),
        centre_points=centre[0],
        curvature=centre[1],
        more_runs_needed=judged.more,
        verdict=str(judged),
        precision=judged.precision,
        to_repeat=list(judged.to_repeat),
        notes=list(remarks(inquiry, curves)),
        other_responses={},
        pareto=[],
        schema=inquiry.schema,
        _by_background=conditionals,
        _progress=_progress(inquiry),
    )


def _aliases(inquiry: Inquiry) -> list[list[str]]:
    groups: dict[Term, list[Term]] = {}
    for pair, (term, _) in inquiry.design.aliases.items() if inquiry.design else ():
        groups.setdefault(term, [term]).append(pair)
    named = [spelled(inquiry, group) for group in groups.values()]
    order = spelled(inquiry, [term for group in groups.values() for term in group])
    return sorted(named, key=lambda group: order.index(group[0]))


def _not_estimated(inquiry: Inquiry, has_pairs: bool, stands_out: bool) -> dict[str, str]:
    if inquiry.method == STEPWISE:
        reason = "each factor was changed in one background only"
        return dict.fromkeys(["interactions", "reversals", "inactive", "among_best"], reason)
    design, found = inquiry.design, {}
    if design and len(inquiry.varied) > 1 and not has_pairs and design.name != LINEAR:
        reason = "these runs cannot tell them from the main effects"
        reason = "they are confounded with blocks" if design.confounded else reason
        found = dict.fromkeys(["interactions", "reversals"], reason)
    if not stands_out:
        found |= dict.fromkeys(["inactive", "among_best"], "no effect stands out from the noise")
    return found


def _reference(inquiry: Inquiry) -> dict[str, Level] | None:
    """Return the run from which each other differs in one factor, in a table that has one."""
    if inquiry.method != STEPWISE:
        return None
    if (stated := inquiry.schema.reference) is not None:
        return inquiry.view.whole.setting(stated)
    runs = inquiry.sample.cells.runs
    neighbours = np.sum(np.sum(runs[:, None] != runs, axis=2) == 1, axis=1)
    steps = sum(len(entries) - 1 for entries in inquiry.knots)
    return inquiry.setting(runs[neighbours.argmax()]) if neighbours.max() == steps else None


def _held_out(inquiry: Inquiry) -> HeldOut:
    means, errors = inquiry.sample.unshifted.means, inquiry.model.held_out_errors
    from_mean = float(means.std() * len(means) / max(len(means) - 1, 1))
    name = LINEAR if inquiry.design else inquiry.method.removesuffix(" model")
    return HeldOut(float(np.sqrt(np.mean(errors**2))), from_mean, name, means, means + errors)


def _progress(inquiry: Inquiry) -> np.ndarray:
    """Return each counted run's number and value, and whether its setting is acceptable."""
    cells, counted = inquiry.sample.cells, inquiry.counted
    fine = inquiry.acceptable(cells.runs)[cells.cell]
    rows = np.array([counted.rows, counted.responses[0].values, fine])[:, ~inquiry.censored]
    return rows[:, np.argsort(rows[0], kind="stable")]
