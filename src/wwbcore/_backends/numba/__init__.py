"""The fallback: each kernel as plain loops. ``cpp/include/wwb`` has the tuned forms."""

from wwbcore._backends.numba.kriging.episodes import kriging
from wwbcore._backends.numba.kriging.ridge import leverage
from wwbcore._backends.numba.kriging.stepper import kriging_fit
from wwbcore._backends.numba.structured.mixture import StructuredMixture
from wwbcore._backends.numba.structured.sampler import StructuredSampler
from wwbcore._backends.numba.structured.stepper import structured
from wwbcore._backends.numba.tables.batches import (
    conditional_effects,
    effect_extremes,
    inverse_walsh_transform,
    is_plausible,
    main_effects,
    moebius_transform,
    pair_interactions,
    shapley_values,
    sobol_indices,
    subset_sums,
    superset_sums,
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
    "inverse_walsh_transform",
    "is_plausible",
    "kriging",
    "kriging_fit",
    "leverage",
    "main_effects",
    "masks_to_bits",
    "moebius_transform",
    "pair_interactions",
    "representatives",
    "score",
    "shapley_values",
    "sobol_indices",
    "structured",
    "subcube",
    "subset_sums",
    "superset_sums",
    "table_from_effects",
    "variance_by_order",
    "walsh_transform",
]
