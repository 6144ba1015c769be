"""From a `Schema` to `Findings`: fit each response once, then collect what the fit shows."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from wwbcore._internal import MethodState, first_of_each
from wwblab.studies.inference import remarks
from wwblab.studies.inference.best import Leaders
from wwblab.studies.inference.centre import curvature
from wwblab.studies.inference.designs import LINEAR, STEPWISE
from wwblab.studies.inference.effects import curves_of, interactions
from wwblab.studies.inference.findings import Findings, HeldOut
from wwblab.studies.inference.importance import NEGLIGIBLE, importance, inactive_factors
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.model import Surface
from wwblab.studies.inference.reversals import reversal
from wwblab.studies.inference.tradeoffs import tradeoffs
from wwblab.studies.inference.verdict import verdict
from wwblab.studies.schema import Schema

Kind = TypeVar("Kind", bound=Findings)


def infer(schema: Schema, state: MethodState, seed: int, kind: type[Kind]) -> Kind:
    """Analyse a schema with the estimator of ``state``. ``kind`` is the class to return."""
    notes, inquiries = [*schema.notes, *map(str, schema.set_aside)], list[Inquiry]()
    for response in schema.responses:
        responses = response, *(other for other in schema.responses if other is not response)
        try:
            inquiries.append(Inquiry(replace(schema, responses=responses), state, seed))
        except ValueError as error:
            if not inquiries and schema.source:
                raise ValueError(" ".join([f"{schema.source}: {error}.", *notes])) from None
            if not inquiries:
                raise
            notes.append(f"{response.name} was not analysed: {error}.")
    return _findings(inquiries[0], inquiries[1:], notes, kind)


def _findings(inquiry: Inquiry, others: list[Inquiry], notes: list[str], kind: type[Kind]) -> Kind:
    view, model, design, surface = inquiry.view, inquiry.model, inquiry.design, inquiry.steps[1]
    curves, leaders = curves_of(inquiry), Leaders(inquiry, others)
    # A posterior's averages are calibrated as they are, so only its settings come from logarithms.
    local = Surface(inquiry.local, surface.runs) if design and inquiry.local.of_logs else surface
    shares, sizes = importance(inquiry, curves)
    levels = {name: curve.level_effects(local) for name, curve in curves.items()}
    mains = {name: rows[-1].effect for name, rows in levels.items()}
    best_levels = {n: best for n in shares if (best := curves[n].best_level(levels[n], local))}
    pairs = interactions(inquiry, [curves[name] for name in shares], mains)
    steps = {step: x for name in shares for step, x in curves[name].by_background.items()}

    claims = [row.effect for rows in levels.values() for row in rows] + [*pairs.values()]
    claims += [best.gain for best in best_levels.values()]
    claims += [row.against_baseline for row in leaders.table([])[0]]
    blurred = local is not surface and not inquiry.noise_unknown
    blurred = blurred and any(c.clearer_on(local, levels[name]) for name, c in curves.items())
    stands_out = blurred or any(claim and claim.clear for claim in claims)
    groups = remarks.aliases(inquiry)
    clear = {":".join(pair) for pair, effect in pairs.items() if effect.clear}
    aliased = [group for group in groups if group[0] in mains or group[0] in clear]
    unknown = _not_estimated(inquiry, bool(pairs), stands_out)
    among_best = {} if "among_best" in unknown else leaders.among_best()
    active = {name for name, row in among_best.items() if row.matters}
    active |= {name for name, best in best_levels.items() if best.gain.clear}
    active |= {name for group in aliased for term in group for name in term.split(":")}
    idle = None if "inactive" in unknown else inactive_factors(inquiry, sizes, active)
    if idle is None:
        unknown.setdefault("inactive", "too much is unexplained to rule out any factor")
    top, baseline = leaders.table(idle or [])
    failing = {name for name, own in inquiry.failures.items() if any(x.beyond_chance for x in own)}
    failing |= {name for name, curve in curves.items() if failing and curve.changes_validity}
    inactive = [name for name in curves if name in (idle or ()) and name not in failing]
    floor = NEGLIGIBLE * max((size.estimate for size in sizes.values()), default=0)
    acting = [c for n, c in curves.items() if n not in inactive and "reversals" not in unknown]
    reversals = [found for curve in acting if floor and (found := reversal(inquiry, curve, floor))]
    judged = verdict(inquiry, list(steps.values()), stands_out, bool(aliased))
    centre = curvature(inquiry)
    counted, means, errors = inquiry.counted, inquiry.sample.unshifted.means, model.held_out_errors
    misses = float(np.sqrt(np.mean(errors**2))), float(means.std() / (1 - 1 / len(means)))
    fine, made = inquiry.acceptable(inquiry.sample.runs), inquiry.schema.at(inquiry.schema.valued)
    repeats = made.responses[0].counts
    return kind(
        response=inquiry.response.name,
        unit=inquiry.response.unit,
        log=inquiry.response.log,
        minimize=inquiry.response.minimize,
        levels={f.name: f.levels for f in view.whole.factors if f.name in view.source},
        blocks={block.name: len(np.unique(block.codes)) for block in counted.blocks},
        left_out={**inquiry.schema.ignored, **view.constant},
        runs=len(made.runs) if repeats is None else int(repeats.sum()),
        distinct_runs=len(first_of_each(made.space.core.canonical(made.runs))),
        method=inquiry.method,
        noise_sd=float(model.noise.sd),
        noise_source=model.noise.source,
        importance=shares,
        best_levels=best_levels,
        reference=inquiry.setting(design.hub) if design and design.hub is not None else None,
        main_effects=mains,
        level_effects=levels,
        interactions=pairs,
        aliases=view.aliases + groups,
        reversals=sorted(reversals, key=lambda found: not found.beyond_noise),
        inactive=inactive,
        not_estimated=unknown,
        outliers=inquiry.outliers,
        failures=inquiry.failures,
        requirements=list(map(str, inquiry.schema.requirements)),
        requirements_met=not inquiry.shortfalls.min(),
        best_measured=leaders.pick(leaders.best),
        best_predicted=leaders.pick(leaders.first)._replace(value=top[0].estimate),
        top=top,
        baseline=baseline,
        among_best=among_best,
        held_out=HeldOut(*misses, inquiry.method.removesuffix(" model"), means, means + errors),
        centre_points=centre[0],
        curvature=centre[1],
        more_runs_needed=judged.more,
        verdict=str(judged),
        precision=judged.precision,
        to_repeat=list(judged.to_repeat),
        notes=[*notes, *remarks.notes(inquiry, curves, blurred)],
        other_responses={each.response.name: _findings(each, [], [], kind) for each in others},
        pareto=tradeoffs([inquiry, *others]) if others else [],
        schema=inquiry.schema,
        _worst_measured=leaders.pick(leaders.worst),
        _by_background=steps,
        _progress=np.c_[counted.rows, counted.responses[0].values, fine][~inquiry.censored],
    )


def _not_estimated(inquiry: Inquiry, has_pairs: bool, stands_out: bool) -> dict[str, str]:
    design, found = inquiry.design, {"noise": "it takes repeats"} if inquiry.noise_unknown else {}
    if inquiry.method == STEPWISE:
        reason = "each factor was changed in one background only"
        lacking = ["interactions", "reversals", "inactive", "among_best"]
        return found | dict.fromkeys(lacking, reason)
    if design and len(inquiry.varied) > 1 and not has_pairs and design.name != LINEAR:
        reason = "these runs cannot tell them from the main effects"
        reason = "they are confounded with blocks" if design.confounded else reason
        found = dict.fromkeys(["interactions", "reversals"], reason)
    if not stands_out:
        found |= dict.fromkeys(["inactive", "among_best"], "no effect stands out from the noise")
    return found
