"""What ``wwblab`` needs of the core and users do not. It is outside the promise to users."""

from wwbcore._checks import MAX_LEVELS, MAX_SEED, MAX_SPACE_FACTORS, as_integer
from wwbcore._contract.intervals import as_level
from wwbcore._designs.openings.opening import opening
from wwbcore._loop.state import MethodState
from wwbcore._loop.sweep import plays_anew
from wwbcore._loop.truth import values_of
from wwbcore._models.linear.cell_means import CellMeans
from wwbcore._models.linear.coding import LinearModel, Quadratic, inactive, sightings
from wwbcore._models.linear.regression import Regression
from wwbcore._models.linear.selection import regress
from wwbcore._models.linear.textbook import LinearFit, Noise
from wwbcore._space.factors import Factor
from wwbcore._space.runs import among, first_of_each, keys_of, matching
from wwbcore._tables.scores import as_space, refuse_a_grid, space_tables

__all__ = [
    "MAX_LEVELS",
    "MAX_SEED",
    "MAX_SPACE_FACTORS",
    "CellMeans",
    "Factor",
    "LinearFit",
    "LinearModel",
    "MethodState",
    "Noise",
    "Quadratic",
    "Regression",
    "among",
    "as_integer",
    "as_level",
    "as_space",
    "first_of_each",
    "inactive",
    "keys_of",
    "matching",
    "opening",
    "plays_anew",
    "refuse_a_grid",
    "regress",
    "sightings",
    "space_tables",
    "values_of",
]
