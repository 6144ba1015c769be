"""The fallback: each kernel as plain loops. ``cpp/include/wwb`` has the tuned forms."""

from wwbcore._backends.numba.kriging.ridge import leverage
from wwbcore._backends.numba.kriging.stepper import kriging, kriging_fit
from wwbcore._backends.numba.tables.batches import (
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
    "subcube",
    "table_from_effects",
    "variance_by_order",
    "walsh_transform",
]
