"""Pick a few runs of an on/off experiment, reconstruct every outcome, and score the result."""

from wwbcore._attribution import SobolIndices, shapley_values, sobol_indices
from wwbcore._backends import backend_name
from wwbcore._conformance import check_method
from wwbcore._effects import (
    conditional_effects,
    main_effects,
    pair_interactions,
    sign_reversals,
    table_from_effects,
    variance_by_order,
    walsh_transform,
)
from wwbcore._equivalence import Rule, project, representatives
from wwbcore._explore import Explorer, Run, explore
from wwbcore._fit import Fit, fit
from wwbcore._kriging import HammingGP, Ridge
from wwbcore._masks import bits_to_masks, edges, format_masks, masks_to_bits, parse_masks, subcube
from wwbcore._methods import METHODS, Method
from wwbcore._plugins import Evidence
from wwbcore._posterior import Interval, Posterior, posterior
from wwbcore._scores import SCORER_VERSION, Scores, score
from wwbcore._structured import Structured
from wwbcore._sweep import SweepResult, sweep
from wwbcore._synthetic import synthetic_tables

__version__ = "1.0.0"

__all__ = [
    "METHODS",
    "SCORER_VERSION",
    "Evidence",
    "Explorer",
    "Fit",
    "HammingGP",
    "Interval",
    "Method",
    "Posterior",
    "Ridge",
    "Rule",
    "Run",
    "Scores",
    "SobolIndices",
    "Structured",
    "SweepResult",
    "backend_name",
    "bits_to_masks",
    "check_method",
    "conditional_effects",
    "edges",
    "explore",
    "fit",
    "format_masks",
    "main_effects",
    "masks_to_bits",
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
