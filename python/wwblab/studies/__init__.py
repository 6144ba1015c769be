"""Your own experiments: choose the runs, then see what each factor does in every context."""

from wwbcore import Range
from wwblab.studies.analysis import Analysis
from wwblab.studies.factors import Categorical, Ordered
from wwblab.studies.from_table import analyze
from wwblab.studies.inference.findings import Effect
from wwblab.studies.optimizing import ImpossibleRun
from wwblab.studies.study import Study

__all__ = [
    "Analysis",
    "Categorical",
    "Effect",
    "ImpossibleRun",
    "Ordered",
    "Range",
    "Study",
    "analyze",
]
