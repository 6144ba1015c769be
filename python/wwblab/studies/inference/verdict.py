"""Whether more runs are needed, and why."""

import numpy as np

from wwblab.studies.inference.activity import size_of
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.inference.noise import REPEATS

# Runs are enough once the expected error is this share of the effects' size.
GOOD_ENOUGH = 0.25


def verdict(inquiry: Inquiry, held_out: float) -> tuple[bool, str]:
    """Say whether more runs are needed, and why. ``held_out`` is the root mean squared error."""
    more, reason = _reason(inquiry, held_out)
    if inquiry.view.aliases and not more:
        together = " and ".join(inquiry.view.aliases[0])
        more, reason = True, f"only runs that set {together} apart are missing."
    return more, ("More runs are needed: " if more else "No more runs are needed: ") + reason


def _reason(inquiry: Inquiry, held_out: float) -> tuple[bool, str]:
    estimates, means = inquiry.estimates, inquiry.sample.unshifted.means
    if not np.ptp(means):
        reason = "every run gave the same value; check that the factors take effect."
        return not estimates.complete, reason
    clear = any(effect.clear() for effect in estimates.effects.values())
    if estimates.complete:
        advice = " No effect stands out from the noise, though; repeats would help."
        return False, "every valid combination has been measured." + ("" if clear else advice)
    if any(len(term) == 1 for group in estimates.aliases for term in group):
        return True, "main effects are aliased, so these runs cannot say which is at work."
    if not clear:
        return True, "no effect stands out from the uncertainty yet."
    missed = held_out / means.std()
    repeats = estimates.noise.source == REPEATS and held_out <= 1.5 * estimates.noise.sd
    if missed > 2 * GOOD_ENOUGH and not repeats:
        return True, f"runs left out of the fit are missed by {missed:.0%} of the values' spread."
    sizes = np.concatenate([effect.estimates for effect in estimates.conditionals])
    errors = np.concatenate([effect.errors for effect in estimates.conditionals])
    doubt = size_of(errors) / size_of(sizes) if sizes.any() else 1.0
    kind = "the effects in each background"
    if doubt > GOOD_ENOUGH:
        return True, f"{kind} are still uncertain by about {doubt:.0%} of their size."
    return False, f"{kind} are known to about {doubt:.0%} of their size."
