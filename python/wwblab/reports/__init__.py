"""Leaderboards, comparisons and audits of sweeps and of agents' records."""

from wwblab.reports._compare import Comparison, compare
from wwblab.reports._report import Report, report

__all__ = ["Comparison", "Report", "compare", "report"]
