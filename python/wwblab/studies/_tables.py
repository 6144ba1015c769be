"""Analyse, or go on from, a table of results: a file or a DataFrame."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wwblab.studies._analysis import Analysis
from wwblab.studies._analyze import never_run
from wwblab.studies._cells import Status, in_two_units
from wwblab.studies._design import never_together
from wwblab.studies._formats import read_sheet, sheet_from_frame
from wwblab.studies._results import Levels, Results, format_rows, read_results
from wwblab.studies._sheet import Sheet
from wwblab.studies._space import Setting
from wwblab.studies._study import Study

if TYPE_CHECKING:
    import pandas as pd

_BACKWARDS = [("high", "low"), ("hi", "lo"), ("with", "without"), ("w/", "w/o"), ("new", "old")]
_BACKWARDS += [("active", "inactive"), ("large", "small"), ("long", "short"), ("ja", "nein")]
_REPEAT_NAME = re.compile(r"(random[ _])?seed|rep(eat|licate|lication|etition)?|trial", re.I)


def analyze(
    results: "str | os.PathLike[str] | pd.DataFrame",
    response: str,
    factors: Sequence[str] | None = None,
    *,
    minimize: bool = False,
    levels: Levels | None = None,
    invalid: Iterable[Setting] = (),
    inactive_unless: Mapping[str, Setting] | None = None,
    seed: int = 0,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Analysis:
    """Say what each factor does to the column ``response`` of a results file or a DataFrame.

    Without ``factors``, they are every two-level column and every varying position of a column
    of masks. ``levels`` maps a column to its ``(off, on)``, where the usual order is not wanted.
    """
    if isinstance(results, str | os.PathLike):
        table = read_sheet(Path(results), response, encoding, sheet)
    elif hasattr(results, "columns"):
        table, response = sheet_from_frame(results), str(response)
    else:
        raise ValueError(f"results are a path or a DataFrame, not {type(results).__name__}")
    if isinstance(factors, str):
        raise ValueError(f"factors are a list of column names, got {factors!r}")
    read = read_results(table, response, factors, levels, decimal)
    options = {"invalid": invalid, "inactive_unless": inactive_unless, "seed": seed}
    return analysis_of(read, study_of(read, minimize=minimize, **options))


def study_of(results: Results, **options: Any) -> Study:
    """Return a study that has been told every corner run of the table."""
    levels = {factor.name: factor.levels for factor in results.factors}
    study = Study(levels, response=results.response, **options)
    statuses: list[Status] = results.statuses.tolist()
    waiting = set()
    for mask, status, value in zip(results.masks.tolist(), statuses, results.values, strict=True):
        if status == "pending":
            waiting.add(mask)
        else:
            study._record(mask, status, float(value) if status == "done" else None)
    for mask in sorted(waiting - set(results.masks[results.statuses != "pending"].tolist())):
        study._record(mask, "pending")
    return study


def analysis_of(results: Results, study: Study, infer_constraints: bool = True) -> Analysis:
    """Analyse a study, adding what was noticed while its table was read."""
    notes = [*results.sheet.notes, *_surprises(results)]
    try:
        analysis = study._analyze(
            notes=notes, left_out=results.left_out, infer_constraints=infer_constraints
        )
    except ValueError as error:
        raise ValueError(" ".join([f"{results.sheet.source}: {error}.", *notes])) from None
    if not len(centre := results.centre_values):
        return analysis
    corner_mean = analysis.held_out.measured.mean()
    points = {"runs": len(centre), "mean": float(centre.mean()), "corner_mean": float(corner_mean)}
    return replace(analysis, centre_points=points)


def _surprises(results: Results) -> Iterator[str]:
    """Point out where the rules for reading a table may not give what its author meant."""
    for factor in results.factors:
        off, on = (str(level).lower() for level in factor.levels)
        if (off, on) in _BACKWARDS or in_two_units(off, on):
            yield (
                f"{factor.name} is on at {factor.on!r}, the later label. To turn it round, "
                f"pass --factor '{factor.name}={factor.on},{factor.off}'."
            )
        if _REPEAT_NAME.fullmatch(factor.name):
            yield (
                f"{factor.name} has two levels, so it counts as a factor. If it only tells "
                "repeats apart, pass --factors without it."
            )


class Suggestion(NamedTuple):
    """The next runs: by factor, as text in the table's own layout, and what to tell the user."""

    runs: list[Setting]
    text: str
    notes: list[str]


def suggest(results: Results, count: int, **options: Any) -> Suggestion:
    """Choose ``count`` more runs. Rows with no value yet count as under way."""
    study = study_of(results, **options)
    notes = list(results.sheet.notes)
    notes.append("Factors: " + "; ".join(f"{f.name} ({f.off}, {f.on})" for f in results.factors))
    notes += [f"Left out {name}: {reason}." for name, reason in results.left_out.items()]
    if len(results.masks) and (unseen := never_together(study._space, np.unique(results.masks))):
        notes.append(
            f"Never run together so far: {never_run(study._space, unseen)}. "
            "If that cannot be run, pass it as --invalid."
        )
    runs: list[Setting] = list(study.ask(count))
    if len(runs) < count:
        left = f"Only {len(runs)}" if runs else "No"
        notes.append(f"{left} valid combinations are neither measured nor under way.")
        if any(reason.startswith("it is always") for reason in results.left_out.values()):
            notes.append("To vary a column that has one value so far, pass --factor NAME=OFF,ON.")
    rows = [results.sheet.header[results.sheet.numbered :], *map(results.row, runs)]
    return Suggestion(runs, format_rows(rows, results.sheet.separator), notes)


def sheet_to_continue(
    path: Path, response: str, names: Sequence[str], encoding: str | None, worksheet: str | None
) -> Sheet:
    """Read a results file or, if there is none yet, start one with the factors ``names``."""
    if names and (not path.exists() or (path.is_file() and not path.stat().st_size)):
        return Sheet(str(path), [*names, response], notes=[f"{path} holds no runs yet."])
    return read_sheet(path, response, encoding, worksheet)
