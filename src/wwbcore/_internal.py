"""What ``wwblab`` needs of the core and users do not. It is outside the promise to users."""

from wwbcore._checks import MAX_LEVELS, MAX_MEASUREMENTS, MAX_SPACE_FACTORS, Floats, Runs
from wwbcore._loop.state import MethodState
from wwbcore._methods.evidence import evidence_of
from wwbcore._methods.parts import Parts
from wwbcore._methods.protocols import Design, Estimator, Fitted, Goal, Traits, WeightedSums
from wwbcore._methods.registry import estimator_parts, parts_of
from wwbcore._space.runs import among, first_of_each, keys_of, matching

__all__ = [
    "MAX_LEVELS",
    "MAX_MEASUREMENTS",
    "MAX_SPACE_FACTORS",
    "Design",
    "Estimator",
    "Fitted",
    "Floats",
    "Goal",
    "MethodState",
    "Parts",
    "Runs",
    "Traits",
    "WeightedSums",
    "among",
    "estimator_parts",
    "evidence_of",
    "first_of_each",
    "keys_of",
    "matching",
    "parts_of",
]
