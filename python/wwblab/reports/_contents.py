"""What a report holds. The views draw on this, and `Report` adds the ways to show it."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from wwblab.reports.inputs.attempts import Attempt
from wwblab.reports.ranking.boards import Board


@dataclass(frozen=True, eq=False, repr=False)
class ReportContents:
    leaderboard: pd.DataFrame
    """A row for each contestant of each board."""
    tracks: pd.DataFrame
    """Each board's mean, track by track."""
    tasks: pd.DataFrame
    """Each board's mean, task by task."""
    tolerances: pd.DataFrame
    """The share of strict passes at each of several tolerances."""
    inference: pd.DataFrame
    """The mean by design and estimator. ``played`` marks the pairs that the report ran itself."""
    attempts: pd.DataFrame
    """A row for each attempt of an agent."""
    audit: dict[str, pd.DataFrame]
    """A frame for each check; empty without agents."""
    validity: pd.DataFrame
    """A card for each agent and budget."""
    notes: pd.DataFrame
    """What is damaged, left out, regraded, mixed or played by the report, and why."""
    threshold: float
    measure: str
    """What the boards rank by. It names a column of the frames, such as ``recovery``."""
    provenance: pd.DataFrame
    """The models, settings and versions behind the results, with no secrets."""
    _attempts: list[Attempt]
    _boards: list[Board]
    _paths: list[Path]
    _rng: int
