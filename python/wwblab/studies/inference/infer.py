"""From a `Schema` to `Findings`: fit each response once, then collect what the fit shows."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from wwbcore import Method
from wwblab.studies.inference import naming
from wwblab.studies.inference.activity import inactive_factors, why_blind
from wwblab.studies.inference.best import Leaders
from wwblab.studies.inference.findings import Findings
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.irregular import LEAST_DOF
from wwblab.studies.inference.parts import HeldOut, Outlier
from wwblab.studies.inference.remarks import remarks
from wwblab.studies.inference.reversals import reversals
from wwblab.studies.inference.tradeoffs import tradeoffs, with_others
from wwblab.studies.inference.verdict import stands_out, verdict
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
        try:
            inquiries.append(Inquiry(replace(schema, responses=(response,)), method, seed))
        except ValueError as error:
            notes.append(f"{response.name} was not analysed: {error}.")
    first, *others = (_findings(inquiry, kind) for inquiry in inquiries)
    return replace(
        first,
        notes=notes + first.notes,
        top=[with_others(row, inquiries[1:]) for row in first.top],
        baseline=first.baseline and with_others(first.baseline, inquiries[1:]),
        other_responses={other.response: other for other in others},
        pareto=tradeoffs(inquiries) if others else [],
    )


def _findings(inquiry: Inquiry, kind: type[Kind]) -> Kind:
    view, estimates, corners = inquiry.view, inquiry.estimates, inquiry.corners
    leaders, held_out, unknown = Leaders(inquiry), _held_out(inquiry), _not_estimated(inquiry)
    among_best = {} if "among_best" in unknown else leaders.among_best()
    mattering = {factor for factor, found in among_best.items() if found.matters}
    inactive = [] if "inactive" in unknown else inactive_factors(inquiry, mattering)
    ranked = sorted(among_best, key=lambda factor: -among_best[factor].loss.estimate)
    top, baseline = leaders.table()
    judged, outliers = verdict(inquiry, held_out.rmse), _outliers(inquiry)
    reference = None if estimates.reference is None else view.setting(estimates.reference)
    again = [] if judged.to_repeat is None else corners.runs[judged.to_repeat].tolist()
    centre_points = curvature = None
    if inquiry.centre:
        centre_points, curvature = inquiry.centre.curvature(inquiry.sample, estimates.noise)
    return kind(
        response=inquiry.response.name,
        minimize=inquiry.response.minimize,
        levels={f.name: f.levels for f in view.whole.factors if f.name in view.source},
        left_out={**corners.ignored, **view.constant},
        runs=int(inquiry.sample.cells.counts.sum()),
        distinct_runs=len(inquiry.sample.cells),
        method=estimates.method,
        noise_sd=float(estimates.noise.sd),
        noise_source=estimates.noise.source,
        main_effects=naming.main_effects(inquiry),
        interactions=naming.interactions(inquiry),
        aliases=naming.aliases(inquiry),
        reversals=[] if "reversals" in unknown else reversals(inquiry, inactive),
        inactive=[name for name, (i, _) in view.source.items() if i in inactive],
        best_measured=leaders.best_measured(),
        best_predicted=leaders.best_predicted(),
        held_out=held_out,
        centre_points=centre_points,
        curvature=curvature,
        more_runs_needed=judged.more,
        verdict=str(judged),
        notes=remarks(inquiry, outliers, reference),
        unit=inquiry.response.unit,
        log=inquiry.response.log,
        blocks={block.name: len(np.unique(block.codes)) for block in corners.blocks},
        level_effects=naming.level_effects(inquiry),
        reference=reference,
        not_estimated=unknown,
        outliers=outliers,
        top=top,
        baseline=baseline,
        among_best={inquiry.names[factor]: among_best[factor] for factor in ranked},
        precision=judged.precision,
        to_repeat=[view.whole.setting(run) for run in dict.fromkeys(map(tuple, again))],
        other_responses={},
        pareto=[],
        schema=inquiry.schema,
        _by_background=naming.by_background(inquiry),
    )


def _not_estimated(inquiry: Inquiry) -> dict[str, str]:
    estimates, found = inquiry.estimates, {}
    if estimates.stepwise:
        reason = "each factor was changed in one background only"
        return dict.fromkeys(["interactions", "reversals", "inactive", "among_best"], reason)
    if len(inquiry.names) > 1 and not any(len(term) == 2 for term in estimates.effects):
        found["interactions"] = "these runs cannot tell them from the main effects"
        if any(len(term) == 2 for term in estimates.confounded):
            found["interactions"] = "they are confounded with blocks"
        if estimates.confounded or inquiry.sample.regression.dof < LEAST_DOF:
            found["reversals"] = found["interactions"]
    if blind := why_blind(inquiry):
        found["inactive"] = blind
    mains = (effect for term, effect in estimates.effects.items() if len(term) == 1)
    if not (stands_out(inquiry) or any(effect.clear() for effect in mains)):
        found["among_best"] = "no effect stands out from the noise"
    return found


def _outliers(inquiry: Inquiry) -> list[Outlier]:
    corners = inquiry.corners
    found = [
        Outlier(
            int(corners.rows[at]),
            inquiry.view.whole.setting(corners.runs[at]),
            float(corners.responses[0].values[at]),
            inquiry.in_units(expected),
        )
        for at, expected in inquiry.outliers.items()
    ]
    return sorted(found, key=lambda outlier: outlier.row)


def _held_out(inquiry: Inquiry) -> HeldOut:
    means, predicted = inquiry.sample.unshifted.means, inquiry.surface.held_out(inquiry.sample)
    rmse = float(np.sqrt(np.mean((predicted - means) ** 2)))
    from_mean = float(means.std() * len(means) / (len(means) - 1))
    return HeldOut(rmse, from_mean, inquiry.surface.name, means, predicted)
