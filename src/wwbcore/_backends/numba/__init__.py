"""The fallback: each kernel as plain loops. ``cpp/include/wwb`` has the tuned forms."""

# ruff: noqa: F401 (``_core.pyi`` is the one list of what a backend offers)

from wwbcore._backends.numba.kriging.episodes import kriging
from wwbcore._backends.numba.kriging.ridge import leverage
from wwbcore._backends.numba.kriging.stepper import kriging_fit
from wwbcore._backends.numba.structured.mixture import StructuredMixture
from wwbcore._backends.numba.structured.sampler import StructuredSampler
from wwbcore._backends.numba.structured.stepper import structured
from wwbcore._backends.numba.tables.attribution import (
    shapley_values,
    sobol_indices,
    variance_by_order,
)
from wwbcore._backends.numba.tables.batches import is_plausible
from wwbcore._backends.numba.tables.effects import (
    conditional_effects,
    effect_extremes,
    main_effects,
    pair_interactions,
    table_from_effects,
)
from wwbcore._backends.numba.tables.equivalence import class_means, representatives
from wwbcore._backends.numba.tables.masks import bits_to_masks, edges, masks_to_bits, subcube
from wwbcore._backends.numba.tables.scores import score
from wwbcore._backends.numba.tables.transforms import (
    inverse_walsh_transform,
    moebius_transform,
    subset_sums,
    superset_sums,
    walsh_transform,
)
