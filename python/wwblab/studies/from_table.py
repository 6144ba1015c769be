"""Analyse a table of results: a file or a DataFrame."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from wwblab.studies.analysis import Analysis, analysis_of
from wwblab.studies.factors import Setting
from wwblab.studies.reading.formats import read_sheet, sheet_from_frame
from wwblab.studies.reading.results import Levels, read_results

if TYPE_CHECKING:
    import pandas as pd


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
    read = read_results(
        table,
        response,
        factors,
        levels,
        decimal,
        minimize=minimize,
        invalid=invalid,
        inactive_unless=inactive_unless,
    )
    return analysis_of(read.schema, seed=seed)
