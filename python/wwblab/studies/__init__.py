"""Your own experiments: choose the runs, then see what each factor does in every context."""

from wwblab.studies._analysis import Analysis, Effect
from wwblab.studies._study import ImpossibleRun, Study
from wwblab.studies._tables import analyze

__all__ = ["Analysis", "Effect", "ImpossibleRun", "Study", "analyze"]
