"""A whole report, as frames."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from wwbcore._internal import as_integer
from wwblab._files import write_text
from wwblab.catalog import Catalog
from wwblab.reports._contents import ReportContents
from wwblab.reports.audit.frames import WHO, attempt_frame, audit
from wwblab.reports.audit.inference import inference
from wwblab.reports.audit.validity import validity
from wwblab.reports.inputs.load import PathName, Paths, Selection, load
from wwblab.reports.inputs.provenance import provenance
from wwblab.reports.ranking.boards import form_boards
from wwblab.reports.ranking.controls import add_controls
from wwblab.reports.ranking.standings import standings
from wwblab.sweeps.budgets import Budget


@dataclass(frozen=True, eq=False, repr=False)
class Report(ReportContents):
    """What `report` returns. Rows are comparable only where their ``board`` is the same."""

    def __repr__(self) -> str:
        boards, names = (self.leaderboard[name].nunique() for name in ("board", "contestant"))
        return f"<Report: boards {boards}, contestants {names}, notes {len(self.notes)}>"

    def as_dict(self) -> dict[str, Any]:
        """Return the document that ``wwb report --json`` prints."""
        return {f.name: plain(getattr(self, f.name)) for f in fields(self) if f.name[0] != "_"}

    def write_html(self, path: PathName, transcripts: bool = True) -> None:
        """Write the report as one page that needs no network.

        Parameters
        ----------
        path : str or path
        transcripts : bool
            False gives a page to publish: it has nothing that an agent or a provider said, and
            does not name the folders above the results.
        """
        from wwblab.reports.views.page import page  # Matplotlib takes a while to load.

        write_text(Path(path), page(self, transcripts))

    def write_figures(self, folder: PathName, against: str | None = None) -> list[Path]:
        """Write the measure against budget as SVG and PDF, and the paired comparisons as LaTeX.

        Parameters
        ----------
        folder : str or path
            It gets ``comparisons.tex``, and figures named after the measure, as ``recovery.svg``.
        against : str
            The contestant that each of the others is compared with; by default the best.

        Returns
        -------
        list of Path
            The three files.
        """
        from wwblab.reports.views.paper import write_figures

        return write_figures(self._boards, Path(folder), against, self._rng)


def report(
    paths: Paths,
    *,
    catalog: Catalog | PathName | None = None,
    tasks: Iterable[str] | None = None,
    tracks: Iterable[str] | None = None,
    budgets: Iterable[Budget] | None = None,
    threshold: float = 0.5,
    rng: int = 0,
    measure: str | None = None,
) -> Report:
    """Rank and audit what sweep folders, agents' records and the release's recorded results hold.

    Parameters
    ----------
    paths : path or list of paths
        Files, or folders to search.
    catalog : Catalog or path
        The reference tables; by default the built-in ones.
    tasks, tracks, budgets : list
        Take only these results. A budget is a number of runs, or a share such as ``"25%"``.
    threshold : float
        The recovery at which an attempt passes.
    rng : int
        Seeds the bootstrap and the random probes.
    measure : str
        A column of the sweeps, such as ``"coverage"``. By default it is ``"recovery"``, or
        ``"best_run_regret"`` if every sweep is a search.
    """
    if not 0 <= threshold <= 1:
        raise ValueError(f"the threshold must be from 0 to 1, got {threshold}")
    rng = as_integer(rng, "rng")
    loaded = load(paths, catalog, Selection(tasks, tracks, budgets), measure)
    boards = form_boards(loaded.entrants, loaded.notes)
    for board in boards:
        add_controls(board, loaded)
        board.close(loaded.notes)
    frames = standings(boards, threshold, rng)
    attempts = attempt_frame(loaded.attempts)
    checks = audit(loaded.attempts, attempts, boards, threshold, rng) if len(attempts) else {}
    cards = validity(attempts, checks, threshold) if checks else pd.DataFrame()
    frames["leaderboard"] = _with_audit(frames["leaderboard"], attempts, cards)
    return Report(
        **frames,
        inference=inference(boards, attempts, loaded.notes),
        attempts=attempts,
        audit=checks,
        validity=cards,
        notes=loaded.notes.frame(),
        threshold=threshold,
        measure=loaded.measure,
        provenance=provenance(loaded.folders, loaded.attempts, rng),
        _attempts=loaded.attempts,
        _boards=boards,
        _paths=loaded.paths,
        _rng=rng,
    )


def plain(value: Any) -> Any:
    """Return frames as JSON's lists of objects, with null for a missing figure."""
    if isinstance(value, pd.DataFrame):
        return value.astype(object).where(value.notna(), None).to_dict("records")
    return {key: plain(part) for key, part in value.items()} if isinstance(value, dict) else value


def _with_audit(
    leaderboard: pd.DataFrame, attempts: pd.DataFrame, cards: pd.DataFrame
) -> pd.DataFrame:
    # What an agent knows at one budget, it knows at the others.
    flagged = [card.contestant for card in cards.itertuples() if "knows_unmeasured" in card.flags]
    counts = attempts[~attempts["scored"]].value_counts([*WHO, "ending"]).to_dict()
    who = list(leaderboard[WHO].itertuples(index=False))
    return leaderboard.assign(
        provider_errors=[counts.get((*one, "provider_error"), 0) for one in who],
        unfinished=[counts.get((*one, "interrupted"), 0) for one in who],
        knows_unmeasured=leaderboard["contestant"].isin(flagged),
    )
