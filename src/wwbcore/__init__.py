"""Pick a few runs of an experiment, reconstruct every outcome, and score the result."""

from wwbcore._backends import backend_name
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
from wwbcore._contract.intervals import Interval
from wwbcore._contract.protocols import Design, Estimator, Traits
from wwbcore._loop.conformance import check_method
from wwbcore._loop.explore import explore
from wwbcore._loop.explorer import Explorer
from wwbcore._loop.fit import fit, posterior
from wwbcore._loop.shapley import estimate_shapley
from wwbcore._loop.sweep import SweepResult, sweep
from wwbcore._methods.functions import declare
from wwbcore._methods.registry import METHODS, Method
from wwbcore._models.kriging.models import HammingGP, Ridge
from wwbcore._models.kriging.own_kernels import KernelGP
from wwbcore._models.structured.method import Structured
from wwbcore._models.structured.posterior import Posterior
from wwbcore._space.factors import Range
from wwbcore._space.masks import (
    bits_to_masks,
    edges,
    format_masks,
    masks_to_bits,
    parse_masks,
    subcube,
)
from wwbcore._space.rules import Rule, representatives
from wwbcore._space.space import Space
from wwbcore._tables.attribution import SobolIndices, banzhaf_values, shapley_values, sobol_indices
from wwbcore._tables.batches import project
from wwbcore._tables.effects import (
    conditional_effects,
    main_effects,
    pair_interactions,
    sign_reversals,
    table_from_effects,
    variance_by_order,
)
from wwbcore._tables.interactions import InteractionIndices, interaction_indices
from wwbcore._tables.scores import SCORER_VERSION, Scores, score
from wwbcore._tables.synthetic import synthetic_tables
from wwbcore._tables.transforms import (
    inverse_moebius_transform,
    inverse_walsh_transform,
    moebius_transform,
    walsh_transform,
)

__version__ = "3.0.0"

__all__ = [
    "METHODS",
    "SCORER_VERSION",
    "Design",
    "Estimator",
    "Evidence",
    "Explorer",
    "Fit",
    "HammingGP",
    "InteractionIndices",
    "Interval",
    "KernelGP",
    "Method",
    "Posterior",
    "Range",
    "Ridge",
    "Rule",
    "Scores",
    "SobolIndices",
    "Space",
    "Structured",
    "SweepResult",
    "Traits",
    "backend_name",
    "banzhaf_values",
    "bits_to_masks",
    "check_method",
    "conditional_effects",
    "declare",
    "edges",
    "estimate_shapley",
    "explore",
    "fit",
    "format_masks",
    "interaction_indices",
    "inverse_moebius_transform",
    "inverse_walsh_transform",
    "main_effects",
    "masks_to_bits",
    "moebius_transform",
    "pair_interactions",
    "parse_masks",
    "posterior",
    "project",
    "representatives",
    "score",
    "shapley_values",
    "sign_reversals",
    "sobol_indices",
    "subcube",
    "sweep",
    "synthetic_tables",
    "table_from_effects",
    "variance_by_order",
    "walsh_transform",
]
