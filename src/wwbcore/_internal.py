"""What ``wwblab`` needs of the core and users do not. It is outside the promise to users."""

from wwbcore._checks import (
    MAX_LEVELS,
    MAX_MEASUREMENTS,
    MAX_SPACE_FACTORS,
    Floats,
    Runs,
    as_integer,
)
from wwbcore._loop.explore import check_episode
from wwbcore._loop.state import MethodState
from wwbcore._loop.sweep import named_sweep
from wwbcore._methods.evidence import evidence_of
from wwbcore._methods.least_squares.blocks import BlockShifts, Exposure
from wwbcore._methods.least_squares.cell_means import CellMeans
from wwbcore._methods.least_squares.coding import AVERAGED, LinearModel, crossed_pairs, sightings
from wwbcore._methods.least_squares.method import LeastSquaresFitted
from wwbcore._methods.least_squares.regression import Observations, Regression
from wwbcore._methods.least_squares.selection import (
    ENOUGH_FREEDOM,
    MAX_PAIR_COLUMNS,
    observations_of,
    regress,
)
from wwbcore._methods.openings.opening import opening
from wwbcore._methods.parts import Parts
from wwbcore._methods.protocols import Design, Estimator, Fitted, Goal, Traits, WeightedSums
from wwbcore._methods.registry import estimator_parts, parts_of
from wwbcore._space.runs import among, first_of_each, keys_of, matching

__all__ = [
    "AVERAGED",
    "ENOUGH_FREEDOM",
    "MAX_LEVELS",
    "MAX_MEASUREMENTS",
    "MAX_PAIR_COLUMNS",
    "MAX_SPACE_FACTORS",
    "BlockShifts",
    "CellMeans",
    "Design",
    "Estimator",
    "Exposure",
    "Fitted",
    "Floats",
    "Goal",
    "LeastSquaresFitted",
    "LinearModel",
    "MethodState",
    "Observations",
    "Parts",
    "Regression",
    "Runs",
    "Traits",
    "WeightedSums",
    "among",
    "as_integer",
    "check_episode",
    "crossed_pairs",
    "estimator_parts",
    "evidence_of",
    "first_of_each",
    "keys_of",
    "matching",
    "named_sweep",
    "observations_of",
    "opening",
    "parts_of",
    "regress",
    "sightings",
]
