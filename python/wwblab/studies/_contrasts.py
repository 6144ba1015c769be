"""Exact effects of complete factorials and orthogonal fractions, from the cells' means."""

from dataclasses import replace

import numpy as np

from wwblab.studies._design import (
    Cells,
    Term,
    chunks,
    columns,
    edges,
    effect_weights,
    main_overlaps,
    overlaps,
    terms,
)
from wwblab.studies._estimates import (
    ENOUGH_FREEDOM,
    Estimates,
    Noise,
    Prediction,
    measured_conditionals,
    noise_from_repeats,
)
from wwblab.studies._regression import Regression
from wwblab.studies._space import MAX_LISTED_FACTORS, Floats, Space


def is_complete(space: Space, cells: Cells) -> bool:
    """Tell whether every valid combination, or one equivalent to it, was measured."""
    if space.size > MAX_LISTED_FACTORS:
        return False
    return bool((cells.holding(space, space.all_valid()) >= 0).all())


def is_orthogonal(space: Space, cells: Cells) -> bool:
    """Tell whether every two factors show their four combinations equally often."""
    means, products = main_overlaps(space, cells.masks)
    return not means.any() and np.array_equal(products, np.eye(space.size))


def complete_estimates(space: Space, cells: Cells, prediction: Prediction) -> Estimates:
    """Average each effect over all the backgrounds in which it can be measured."""
    masks = space.all_valid()
    cell = cells.holding(space, masks)
    centred = cells.means - cells.means[0]
    contrasts: dict[Term, Floats] = {}
    for term, by_mask in effect_weights(space, masks):
        weights = np.bincount(cell, by_mask, len(cells))
        contrasts[term] = np.array([centred, weights, weights / cells.counts]) @ weights
    noise = noise_from_repeats(cells)
    if noise is None:
        sizes = np.array([size / square**0.5 for size, square, _ in contrasts.values() if square])
        noise = _noise(cells, Regression(space, cells, with_pairs=True).noise(), sizes)
        noise = _steadiest(space, cells, noise)
    effects = {
        term: (size, noise.sd * (per_run if noise.source == "repeats" else per_cell) ** 0.5)
        for term, (size, per_cell, per_run) in contrasts.items()
    }
    conditionals = measured_conditionals(space, cells, noise, masks, cell)
    return Estimates("complete factorial", effects, conditionals, noise, prediction)


def fraction_estimates(space: Space, cells: Cells, modelled: Estimates) -> Estimates:
    """Put exact contrasts, with their aliases, in the place of a model's average effects."""
    wanted, count = terms(space), len(cells)
    centred = cells.means - cells.means.mean()
    slopes = np.zeros(len(wanted))
    for part in chunks(count):
        slopes += centred[part] @ columns(space.signs(cells.masks[part]), wanted) / count
    strength = np.abs(overlaps(space, cells.masks, wanted)[1])
    leaders = np.argmax(strength == 1, axis=1)
    groups = [[wanted[k] for k in np.flatnonzero(leaders == first)] for first in np.unique(leaders)]
    mixed = np.count_nonzero(strength % 1, axis=1) > 0
    # Mutually orthogonal contrasts: what they leave of the sum of squares is the residual.
    basis = [k for k in np.unique(leaders) if k < space.size or not mixed[k]]
    freedom = count - 1 - len(basis)
    left = max(centred @ centred - count * slopes[basis] @ slopes[basis], 0.0)
    residual = Noise((left / max(freedom, 1)) ** 0.5, freedom, "higher-order interactions")
    noise = noise_from_repeats(cells) or _noise(cells, residual, slopes[basis] * count**0.5)
    error = float(np.sqrt(noise.variances(cells).sum())) / count
    effects = {
        term: (2 ** len(term) * slope, 2 ** len(term) * error)
        for term, slope in zip(wanted, slopes, strict=True)
    }
    partly = (
        "Pair interactions are partly aliased with other effects, as in a Plackett-Burman "
        "design: a large main effect shows up in the contrasts of pairs, and the reverse."
    )
    return replace(
        modelled,
        method="orthogonal fraction",
        effects=effects,
        noise=noise,
        aliases=[group for group in groups if len(group) > 1],
        notes=[partly] if mixed.any() else [],
    )


def _noise(cells: Cells, residual: Noise, sizes: Floats) -> Noise:
    """Choose among weak estimates of the noise. ``sizes`` are contrasts of unit length."""
    if residual.freedom >= ENOUGH_FREEDOM:
        return residual
    few = noise_from_repeats(cells, least=max(1, len(sizes) // 3))
    return few or _lenth(sizes)


def _steadiest(space: Space, cells: Cells, noise: Noise) -> Noise:
    """Lower the noise where one factor's effect varies far less than so much noise would allow.

    That is the mark of exact values, whose higher-order interactions are real.
    """
    bounds = [noise]
    for factor in range(space.size):
        off, on = edges(cells.masks, space.flag(factor))
        if len(off) >= 2 * ENOUGH_FREEDOM:
            sd = float(np.std(cells.means[on] - cells.means[off], ddof=1)) / 2**0.5
            if sd < noise.sd / 3:
                bounds.append(
                    Noise(
                        sd, len(off) - 1, f"how little the effect of {space.names[factor]} varies"
                    )
                )
    return min(bounds, key=lambda bound: bound.sd)


def _lenth(sizes: Floats) -> Noise:
    """Lenth's pseudo standard error, which assumes that most contrasts are only noise."""
    sizes = np.abs(sizes) if len(sizes) else np.zeros(1)
    small = sizes[sizes <= 2.5 * 1.5 * np.median(sizes)]
    return Noise(1.5 * float(np.median(small)), max(len(sizes) / 3, 1), "the smaller effects")
