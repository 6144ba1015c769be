"""The kernels in Numba, file for file as in ``cpp/include/wwb``, which gives the reasons."""

from wwbcore._backends.numba.kriging.ridge import leverage
from wwbcore._backends.numba.kriging.stepper import kriging, kriging_fit
from wwbcore._backends.numba.structured.stepper import (
    structured,
    structured_likelihoods,
    structured_particles,
)
from wwbcore._backends.numba.tables.effects import (
    conditional_effects,
    effect_extremes,
    main_effects,
    pair_interactions,
    table_from_effects,
    variance_by_order,
    walsh_transform,
)
from wwbcore._backends.numba.tables.equivalence import class_means, representatives
from wwbcore._backends.numba.tables.masks import bits_to_masks, edges, masks_to_bits, subcube
from wwbcore._backends.numba.tables.scores import score

__all__ = [
    "bits_to_masks",
    "class_means",
    "conditional_effects",
    "edges",
    "effect_extremes",
    "kriging",
    "kriging_fit",
    "leverage",
    "main_effects",
    "masks_to_bits",
    "pair_interactions",
    "representatives",
    "score",
    "structured",
    "structured_likelihoods",
    "structured_particles",
    "subcube",
    "table_from_effects",
    "variance_by_order",
    "walsh_transform",
]
