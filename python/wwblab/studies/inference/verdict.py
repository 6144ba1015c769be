"""Whether more runs are needed, and why."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from wwblab._text import counted, first_few
from wwblab.studies.factors import Floats, Level
from wwblab.studies.inference.designs import STEPWISE, SURFACE
from wwblab.studies.inference.findings import BackgroundEffects
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.phrases import rows_named

# Runs are enough once the error is surely within this share of the effects' size.
GOOD_ENOUGH = 0.3
# On real tables, the real error is nine times in ten within this multiple of what the fit expects
# and of what it misses held-out runs by, plus this share for what no run has shown.
_MARGIN, _UNSEEN = 1.3, 0.03
_LEAST_SPARE_RUNS = 3
Effects = list[BackgroundEffects]


class Verdict(NamedTuple):
    more: bool
    reason: str
    precision: float | None = None
    to_repeat: Sequence[dict[str, Level]] = ()

    def __str__(self) -> str:
        return f"{'More' if self.more else 'No more'} runs are needed: {self.reason}"


def verdict(inquiry: Inquiry, effects: Effects, stands_out: bool, aliased: bool) -> Verdict:
    """``stands_out``: some finding is beyond noise. ``aliased``: one of those has an alias."""
    found = _of_design(inquiry, effects, stands_out, aliased)
    if inquiry.view.aliases and not found.more:
        together = " and ".join(inquiry.view.aliases[0])
        found = Verdict(True, f"only runs that set {together} apart are missing.")
    if inquiry.shortfalls.min():
        found = Verdict(True, "no setting has met the requirements yet.")
    if dropped := _mattering_columns(inquiry):
        return Verdict(
            True,
            f"these also differ in {first_few(dropped)}, which goes with the response but was "
            "left out. Before you make any, analyse these again with that as a factor or a block.",
        )
    if outliers := inquiry.outliers:
        rows = rows_named(sorted({outlier.row for outlier in outliers}))
        advice = f" For the outlier in {rows}, repeats would help."
        again = {tuple(outlier.setting.values()): outlier.setting for outlier in outliers}
        return found._replace(reason=found.reason + advice, to_repeat=list(again.values()))
    return found


def _of_design(inquiry: Inquiry, effects: Effects, stands_out: bool, aliased: bool) -> Verdict:
    schema, sample, design = inquiry.schema, inquiry.sample, inquiry.design
    unmeasured = design.untried if design else None
    if not np.ptp(sample.values):
        reason = "every run gave the same value; check that the factors take effect."
        return Verdict(unmeasured != 0, reason)
    if design and any(len(term) == 1 for term in design.confounded):
        return Verdict(True, "a factor is confounded with blocks, so vary it within a block.")
    if inquiry.method == STEPWISE:
        reason = "the differences are measured, but whether they hold in other backgrounds is not."
        return _repeating(inquiry, True, reason, True)
    if inquiry.view.lacking(inquiry.view.shorten(schema.runs[schema.statuses != "pending"])):
        return Verdict(True, "some levels have not been tried yet.")
    if unmeasured == 0:
        done = "tried" if inquiry.failures else "measured"
        return _repeating(inquiry, False, f"every valid combination has been {done}.", stands_out)
    if aliased or inquiry.tied:
        return Verdict(True, "effects are aliased, so these runs cannot say which is at work.")
    if not stands_out or not effects:
        return Verdict(True, "no effect stands out from the uncertainty yet.")
    if unmeasured:
        return Verdict(True, f"the grid lacks {counted(unmeasured, 'combination')}.")
    if len(sample.cells) < 1 + len(inquiry.varied) + _LEAST_SPARE_RUNS:
        return Verdict(True, "there are too few runs to check the model against.")
    share = _precision(inquiry, effects, inquiry.model.held_out_errors)
    if share <= GOOD_ENOUGH and inquiry.model.crowded:
        return Verdict(True, "these crowd together, so the effects elsewhere have not been seen.")
    if share <= GOOD_ENOUGH:
        share = max(share, _precision(inquiry, effects, inquiry.model.unseen_errors))
    kind = "the effects in each background"
    if share > 1:
        return Verdict(True, f"{kind} are still as uncertain as they are large.", share)
    if share > GOOD_ENOUGH:
        return Verdict(True, f"{kind} are still uncertain by {share:.0%} of their size.", share)
    # By the rule of three, a larger region would have had a run, 19 times in 20.
    region = f"barring a region that every run missed (under {math.ceil(300 / len(sample.cells))}%)"
    return Verdict(False, f"{kind} are known to {share:.0%} of their size, {region}.", share)


def _repeating(inquiry: Inquiry, more: bool, reason: str, stands_out: bool) -> Verdict:
    """Ask for repeats of every setting, if they would tell effects from noise."""
    if inquiry.noise_unknown:
        reason += " To tell the differences from noise, repeats would help."
    elif not stands_out:
        reason += " No effect stands out from the noise, though; repeats would help."
    else:
        return Verdict(more, reason)
    return Verdict(more, reason, None, [*map(inquiry.setting, inquiry.sample.cells.runs)])


def _precision(inquiry: Inquiry, effects: Effects, misses: Floats) -> float:
    """Return a bound on the error of conditional effects, as a share of their size."""
    sizes = np.concatenate([effect.estimates for effect in effects])
    widths = np.concatenate([effect.high - effect.low for effect in effects])
    size, own, sample = np.sqrt(np.mean(sizes**2)), np.mean((widths / 4) ** 2), inquiry.sample
    if inquiry.method == SURFACE:  # The shell says next to nothing of the centre, by design.
        misses = np.delete(misses, sample.cells.counts.argmax())
    noise = sample.pure_error[0] * np.mean(1 / sample.cells.counts)
    error = math.sqrt(max(own, 2 * (np.mean(misses**2) - noise)))
    return math.ceil(100 * (_MARGIN * error / (size or error or 1) + _UNSEEN)) / 100


def _mattering_columns(inquiry: Inquiry) -> list[str]:
    """Name the ignored columns whose values go with what the analysis leaves unexplained."""
    sample, found = inquiry.sample, []
    if not (columns := inquiry.counted.spare):
        return []
    cells = sample.unshifted
    repeated = cells.dof >= _LEAST_SPARE_RUNS and sample.counts is None
    left = cells.residuals if repeated else cells.adjusted - sample.regression.predict(sample.runs)
    dof = cells.dof if repeated else sample.regression.dof
    for column in columns:
        group = np.unique(column.codes, return_inverse=True)[1]
        explained = np.sum(np.bincount(group, left) ** 2 / np.bincount(group))
        used = int(group.max())
        rest = max(float(left @ left - explained), sample.resolution**2, 1e-300)
        if 0 < used < dof and explained > 0.05 * rest:
            ratio = explained / used / (rest / (dof - used))
            if fdtrc(used, dof - used, ratio) < 0.01 / len(columns):
                found.append(column.name)
    return found
