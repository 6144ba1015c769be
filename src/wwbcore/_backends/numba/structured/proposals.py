"""What a Metropolis move may put in a slot. Every proposal is symmetric but that of a gate."""

from typing import Any

import numpy as np

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.structured.kernel import Priors, is_gate
from wwbcore._backends.numba.structured.measurements import TrainingData
from wwbcore._backends.numba.structured.slots import GATE, PER_FACTOR, QUANTILES, SHARED, Particles
from wwbcore._checks import Floats, Masks


@kernel
def from_prior(priors: Priors, settings: Any, count: int, random: np.random.Generator) -> Particles:
    """A gate is present or not; then come its guard, its level and its rest."""
    d, particles = len(priors.levels), np.zeros((len(priors.quantiles), count), np.int64)
    for slot, p in np.ndindex(particles.shape):
        f, parameter = divmod(slot - SHARED, PER_FACTOR)
        if not is_gate(slot):
            particles[slot, p] = int(random.random() * QUANTILES)
        elif random.random() < settings.gate_chances[parameter - GATE]:
            guard = (f + 1 + int(random.random() * (d - 1))) % d
            first = priors.first_level[guard]
            ends = np.cumsum(settings.closing[first : first + priors.levels[guard] - 1])
            level = first + np.searchsorted(ends, random.random())
            particles[slot, p] = 2 * (level + 1) + (random.random() < settings.rest_on_chance)
    return particles


@kernel
def gate_proposals(priors: Priors, settings: Any, data: TrainingData) -> Floats:
    """Return the cumulative chance of proposing each closing level, as ``(factors, 1 + levels)``.

    Gates are many and few are right, so those that deny little measured effect are tried most.
    """
    runs, blocks, means, d = data.runs, data.blocks, data.means, len(priors.levels)
    first_level, factor_of, closing = priors.first_level, priors.factor_of, settings.closing
    denied = np.full((d, len(factor_of)), -1.0)
    for i in range(len(runs)):
        for j in range(i):
            differing, f = 0, 0
            for other in range(d):
                if runs[i, other] != runs[j, other]:
                    differing, f = differing + 1, other
            if differing == 1 and blocks[i] == blocks[j]:
                for guard in range(d):
                    if not priors.splines[guard]:
                        level = first_level[guard] + runs[i, guard]
                        denied[f, level] = max(denied[f, level], abs(means[i] - means[j]))
    cumulative = np.zeros((d, len(factor_of) + 1))
    for f in range(d):
        for level, effect in enumerate(denied[f]):
            weight = closing[level] / (
                settings.unseen_effect if effect < 0 else effect + settings.least_effect
            )
            cumulative[f, level + 1] = cumulative[f, level] + (
                0 if factor_of[level] == f else weight
            )
        cumulative[f] /= cumulative[f, -1]
    return cumulative


@kernel
def change(
    settings: Any, gates: Floats, slot: int, held: Masks, odds: Floats, random: np.random.Generator
) -> None:
    """Change a slot, and multiply ``odds`` by the acceptance ratio, all but its likelihoods."""
    if is_gate(slot):
        _change_gate(settings, gates, slot, held, odds, random)
        return
    for p in range(len(held)):
        place = random.random() * QUANTILES
        if random.random() < settings.walk_chance:
            place = held[p] + 0.5 + (2 * place - QUANTILES) * settings.walk_width
            place = min(abs(place), 2 * QUANTILES - place)  # reflected at both ends
        held[p] = min(int(place), QUANTILES - 1)


@kernel
def _change_gate(
    settings: Any, gates: Floats, slot: int, held: Masks, odds: Floats, random: np.random.Generator
) -> None:
    f, parameter = divmod(slot - SHARED, PER_FACTOR)
    present, cumulative = settings.gate_chances[parameter - GATE], gates[f]
    closing = settings.closing

    def prior_over_proposal(gate: int) -> float:
        if gate == 0:
            return float((1 - present) / settings.no_gate_chance)
        proposed = (1 - settings.no_gate_chance) * (
            cumulative[gate // 2] - cumulative[gate // 2 - 1]
        )
        return float(present * closing[gate // 2 - 1] / (len(gates) - 1) / proposed)

    for p in range(len(held)):
        gate = 0
        if random.random() >= settings.no_gate_chance:
            level = int(np.searchsorted(cumulative, random.random(), side="right"))
            gate = 2 * level + (random.random() < settings.rest_on_chance)
        odds[p] *= prior_over_proposal(gate) / prior_over_proposal(held[p])
        held[p] = gate
