"""Whether more runs are needed, and why."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, fdtri, stdtr

from wwblab._text import first_few
from wwblab.studies.factors import Runs
from wwblab.studies.inference import noise as noises
from wwblab.studies.inference.activity import size_of
from wwblab.studies.inference.estimates import LEVEL
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.irregular import LEAST_DOF
from wwblab.studies.phrases import rows_named

# Runs are enough once the error is surely within this share of the effects' size.
GOOD_ENOUGH = 0.3
# Runs left out of the fit must be predicted to this share of the values' spread.
_MOST_MISSED = 0.5
# A model's expected error times this holds its real one nine times in ten, in simulations.
_MODEL_MARGIN = 1.6


class Verdict(NamedTuple):
    more: bool
    reason: str
    precision: float | None = None
    to_repeat: Runs | None = None
    """Places in the inquiry's corners."""

    def __str__(self) -> str:
        return (
            "More runs are needed: " if self.more else "No more runs are needed: "
        ) + self.reason


def verdict(inquiry: Inquiry, held_out: float) -> Verdict:
    """Say whether more runs are needed, and why. ``held_out`` is the root mean squared error."""
    found = _of_design(inquiry, held_out)
    if inquiry.view.aliases and not found.more:
        together = " and ".join(inquiry.view.aliases[0])
        found = Verdict(True, f"only runs that set {together} apart are missing.")
    if dropped := mattering_columns(inquiry):
        return Verdict(
            True,
            f"these also differ in {first_few(dropped)}, which changes the response but was left "
            "out. Before you make any, analyse these again with that as a factor or a block.",
        )
    if inquiry.outliers:
        places = np.array(list(inquiry.outliers))
        rows = rows_named(sorted(set(inquiry.corners.rows[places].tolist())))
        advice = f" For the outlier in {rows}, repeats would help."
        return found._replace(reason=found.reason + advice, to_repeat=places)
    return found


def stands_out(inquiry: Inquiry) -> bool:
    """Tell whether the main effects, or else the pairs, are more than noise, by Simes's test."""
    for order in (1, 2):
        effects = [
            effect for term, effect in inquiry.estimates.effects.items() if len(term) == order
        ]
        sizes, errors, dofs = np.reshape(effects, (-1, 3)).T
        ratios = np.abs(sizes) / np.maximum(errors, max(inquiry.sample.resolution, 1e-300))
        chances = np.sort(2 * stdtr(dofs, -ratios))
        if (chances * len(effects) <= (1 - LEVEL) / order * np.arange(1, len(effects) + 1)).any():
            return True
    return False


def mattering_columns(inquiry: Inquiry) -> list[str]:
    """Name the ignored columns whose values go with what the analysis leaves unexplained."""
    sample, found = inquiry.sample, []
    columns = inquiry.corners.spare
    if not columns:
        return []
    cells = sample.unshifted
    repeated = cells.dof >= LEAST_DOF and sample.counts is None
    left = cells.residuals if repeated else cells.adjusted - sample.regression.predict(sample.runs)
    dof = cells.dof if repeated else sample.regression.dof
    for column in columns:
        group = np.unique(column.codes, return_inverse=True)[1]
        explained = np.sum(np.bincount(group, left) ** 2 / np.bincount(group))
        used, rest = (
            int(group.max()),
            max(float(left @ left - explained), sample.resolution**2, 1e-300),
        )
        if 0 < used < dof and explained > 0.05 * rest:
            ratio = explained / used / (rest / (dof - used))
            if fdtrc(used, dof - used, ratio) < 0.01 / len(columns):
                found.append(column.name)
    return found


def _of_design(inquiry: Inquiry, held_out: float) -> Verdict:
    estimates, sample = inquiry.estimates, inquiry.sample
    every = np.unique(sample.cells.cell, return_index=True)[1]
    if not np.ptp(sample.values):
        reason = "every run gave the same value; check that the factors take effect."
        return Verdict(not estimates.complete, reason)
    if any(len(term) == 1 for term in estimates.confounded):
        return Verdict(True, "a factor is confounded with blocks, so vary it within a block.")
    if estimates.stepwise:
        reason = "the differences are measured, but whether they hold in other backgrounds is not."
        if estimates.noise.source == noises.REPEATS:
            return Verdict(True, reason)
        return Verdict(True, reason + " To tell them from noise, repeats would help.", None, every)
    if estimates.complete:
        reason = "every valid combination has been measured."
        if any(effect.clear() for effect in estimates.effects.values()):
            return Verdict(False, reason)
        reason += " No effect stands out from the noise, though; repeats would help."
        return Verdict(False, reason, None, every)
    if warning := _model_warning(inquiry, held_out):
        return Verdict(True, warning)
    share, kind = _precision(inquiry, held_out), "the effects in each background"
    if share > GOOD_ENOUGH:
        return Verdict(
            True, f"{kind} are still uncertain by about {share:.0%} of their size.", share
        )
    return Verdict(False, f"{kind} are known to about {share:.0%} of their size, or better.", share)


def _model_warning(inquiry: Inquiry, held_out: float) -> str | None:
    estimates, sample = inquiry.estimates, inquiry.sample
    if any(len(term) == 1 for group in estimates.aliases for term in group):
        return "main effects are aliased, so these runs cannot say which is at work."
    if not stands_out(inquiry):
        return "no effect stands out from the uncertainty yet, allowing for their number."
    aliased = [estimates.effects.get(group[0]) for group in estimates.aliases]
    if any(e and abs(e.estimate) > e.margin(len(aliased)) + sample.resolution for e in aliased):
        return "interactions are aliased, so these runs cannot say which is at work."
    if any((term,) not in estimates.effects for term in _steps(inquiry)):
        return "some levels have not been compared yet."
    missed = held_out / sample.unshifted.means.std()
    pure = noises.from_repeats(sample)
    if missed > _MOST_MISSED and not (pure and held_out <= 1.5 * pure.sd):
        return f"runs left out of the fit are missed by {missed:.0%} of the values' spread."
    if sample.regression.dof < LEAST_DOF:
        return "there are too few runs to check the model against."
    return None


def _steps(inquiry: Inquiry) -> list[tuple[int, int]]:
    return [(e.factor, e.level) for e in inquiry.estimates.conditionals if len(e.estimates)]


def _precision(inquiry: Inquiry, held_out: float) -> float:
    """Return a bound on the error of effects, as a share of their size, in whole percent."""
    estimates = inquiry.estimates
    size = size_of(np.concatenate([effect.estimates for effect in estimates.conditionals]))
    error = size_of(np.concatenate([effect.errors for effect in estimates.conditionals]))
    mains = [effect for term, effect in estimates.effects.items() if len(term) == 1]
    main_size = max(size_of(np.array([effect.estimate for effect in mains])), size / 2)
    if not size:
        return 1.0
    # A model may not know what it lacks, so it is held to no less than a regression on all pairs
    # would miss by, with the noise that is left unexplained.
    fit = inquiry.sample.regression
    least = noises.least_variance(inquiry.sample, fit.dof)
    unexplained = max(min(fit.variance, held_out**2), least)
    plain = 2 * math.sqrt(unexplained * len(mains) / len(fit.data.runs))
    main_error = size_of(np.array([effect.error for effect in mains]))
    share = max(
        _MODEL_MARGIN * error / size,
        _bound(len(mains), fit.dof) * plain / size,
        _bound(len(mains), min(effect.dof for effect in mains)) * main_error / main_size,
    )
    return max(math.ceil(100 * share), 1) / 100


def _bound(count: int, dof: float) -> float:
    """Return the multiple of their estimated size that so many errors stay below 19 times in 20."""
    return math.sqrt(fdtri(count, min(dof, 1e6), 0.95))
