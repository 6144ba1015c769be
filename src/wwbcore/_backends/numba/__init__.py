"""The fallback: each kernel as plain loops. ``cpp/include/wwb`` has the tuned forms."""

from wwbcore._backends.numba.kriging.ridge import leverage
from wwbcore._backends.numba.kriging.stepper import kriging, kriging_fit
from wwbcore._backends.numba.structured.mixture import StructuredMixture
from wwbcore._backends.numba.structured.sampler import StructuredSampler
from wwbcore._backends.numba.structured.stepper import structured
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
    "StructuredMixture",
    "StructuredSampler",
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
    "subcube",
    "table_from_effects",
    "variance_by_order",
    "walsh_transform",
]
