"""A backend, for the type checker: either module has these members of the extension."""

from wwbcore import _core

class Backend:
    edges = staticmethod(_core.edges)
    subcube = staticmethod(_core.subcube)
    masks_to_bits = staticmethod(_core.masks_to_bits)
    bits_to_masks = staticmethod(_core.bits_to_masks)
    representatives = staticmethod(_core.representatives)
    class_means = staticmethod(_core.class_means)
    conditional_effects = staticmethod(_core.conditional_effects)
    table_from_effects = staticmethod(_core.table_from_effects)
    effect_extremes = staticmethod(_core.effect_extremes)
    main_effects = staticmethod(_core.main_effects)
    pair_interactions = staticmethod(_core.pair_interactions)
    walsh_transform = staticmethod(_core.walsh_transform)
    inverse_walsh_transform = staticmethod(_core.inverse_walsh_transform)
    moebius_transform = staticmethod(_core.moebius_transform)
    subset_sums = staticmethod(_core.subset_sums)
    superset_sums = staticmethod(_core.superset_sums)
    shapley_values = staticmethod(_core.shapley_values)
    sobol_indices = staticmethod(_core.sobol_indices)
    variance_by_order = staticmethod(_core.variance_by_order)
    is_plausible = staticmethod(_core.is_plausible)
    score = staticmethod(_core.score)
    kriging = staticmethod(_core.kriging)
    leverage = staticmethod(_core.leverage)
    kriging_fit = staticmethod(_core.kriging_fit)
    structured = staticmethod(_core.structured)
    StructuredSampler = _core.StructuredSampler
    StructuredMixture = _core.StructuredMixture
