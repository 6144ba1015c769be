"""Analyse a table of results: a file or a DataFrame."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from wwbcore import Range
from wwblab.studies.analysis import Analysis, analysis_of
from wwblab.studies.direction import stated_directions
from wwblab.studies.factors import Level, Setting, factor_of
from wwblab.studies.reading.formats.files import read_sheet
from wwblab.studies.reading.formats.frames import sheet_from_frame
from wwblab.studies.reading.results import read_results
from wwblab.studies.reading.stated import Condition, Stated, parse_where
from wwblab.studies.reading.tools.optuna import from_study
from wwblab.studies.store.log import Log
from wwblab.studies.store.rows import as_sheet
from wwblab.studies.store.text_file import is_log
from wwblab.studies.trials import Trials

if TYPE_CHECKING:
    import optuna
    import pandas as pd


def analyze(
    results: "str | os.PathLike[str] | pd.DataFrame | optuna.Study",
    response: str | Sequence[str] | None = None,
    factors: Sequence[str] | None = None,
    *,
    minimize: bool | Sequence[str] | Mapping[str, bool] | None = None,
    levels: Mapping[str, Sequence[Level] | Range] | None = None,
    invalid: Iterable[Setting] = (),
    inactive_unless: Mapping[str, Mapping[str, Any]] | None = None,
    seed: int = 0,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    blocks: str | Sequence[str] = (),
    where: Mapping[str, Level | Sequence[Level]] | str | Sequence[str] | None = None,
    replicates: Sequence[str] = (),
    sd: str | None = None,
    n: str | int | None = None,
    log: bool = False,
    baseline: Setting | None = None,
    steps: str | None = None,
    unequal_lengths: bool = False,
    require: str | Sequence[str] | None = None,
) -> Analysis:
    """Say what each factor does to a response, from a table of results.

    Parameters
    ----------
    results : path, DataFrame or optuna.Study
        One run a row, as text, xlsx, JSON or Parquet, compressed or not; or a saved `Study`.
    response : str or list of str, optional
        The measured column, or several, of which the first steers. A file that ``wwb run`` or
        ``wwb suggest`` wrote names its own, and so does an Optuna study.
    factors : list of str, optional
        All the columns that were varied. By default, they are found.
    minimize : bool, list of str or dict, optional
        Whether lower is better: for all responses, for those listed, or for each by its name.
        By default the file says, or else the response's name, arrow or unit.
    levels : dict, optional
        The levels of some columns, in their order, or a `Range`. Other rows are set aside.
    invalid : list of dict, optional
        Combinations of levels that cannot be run.
    inactive_unless : dict, optional
        For a factor, the levels of others without which it does nothing.
    seed : int, optional
        The same seed gives the same answer.
    encoding, decimal : str, optional
        The file's encoding, if it is not UTF-8, and its decimal mark, where 1,250 could be either.
    sheet : str, optional
        The title or number of one of the file's several tables, or "all".
    blocks : str or list of str, optional
        Columns that shift the response and are not ours to choose, such as a day or a whole plot.
    where : dict, str or list of str, optional
        For some columns, the value or values whose rows are kept; or conditions such as "n>=8".
    replicates : list of str, optional
        Columns that hold repeats of the response side by side. ``response`` then only names it.
    sd : str, optional
        Where the response is a mean, the column of its repeats' standard deviation.
    n : str or int, optional
        With ``sd``, the column that counts the repeats, or their number.
    log : bool, optional
        Whether to analyse the responses' logarithms, so that effects are ratios.
    baseline : dict, optional
        A setting against which results are also given. Factors left out are at their first level.
    steps : {"alone", "cumulative"}, optional
        Whether rows such as "+ A" and "+ B" each add one part to the baseline, or add up.
    unequal_lengths : bool, optional
        Whether to count each run at its end, though the runs were trained for different lengths.
    require : list of str, optional
        Limits on responses, such as "latency < 2", to which every best setting keeps.

    Returns
    -------
    Analysis
    """
    for name, listed in [("factors", factors), ("replicates", replicates)]:
        if isinstance(listed, str):
            raise ValueError(f"{name} are a list of column names, got {listed!r}")
    if isinstance(invalid, Mapping):
        raise ValueError(f"invalid is a list of combinations, such as [{dict(invalid)}]")
    stated = Stated(
        stated_directions(_names(response), minimize),
        None if minimize is None or np.iterable(minimize) else bool(minimize),
        None if factors is None else _names(factors),
        {str(name): factor_of(str(name), given) for name, given in (levels or {}).items()},
        blocks=_names(blocks),
        where=_conditions(where),
        replicates=_names(replicates),
        sd=sd,
        n=n,
        log=bool(log),
        baseline=baseline,
        invalid=list(invalid),
        inactive_unless=inactive_unless or {},
        require=require,
        decimal=decimal,
        steps=steps,
        unequal_lengths=bool(unequal_lengths),
    )
    if isinstance(results, str | os.PathLike) and is_log(Path(results)):
        table = as_sheet(str(results), cast(Trials, Log(Path(results)).refresh(None)))
    elif isinstance(results, str | os.PathLike):
        wanted = None if sheet is None else str(sheet)
        table = read_sheet(Path(results), stated.landmark, encoding, wanted)
    elif hasattr(results, "columns"):
        table = sheet_from_frame(results)
    elif hasattr(results, "trials_dataframe"):
        frame, stated = from_study(results, stated)
        table = sheet_from_frame(frame, "the Optuna study")
    else:
        kind = type(results).__name__
        raise ValueError(f"results are a path, a DataFrame or an Optuna study, not {kind}")
    return analysis_of(read_results(table, stated).schema, seed=seed)


def _values(given: object) -> list[Level]:
    return [given] if isinstance(given, str) or not np.iterable(given) else list(given)  # type: ignore[list-item]


def _names(given: object) -> list[str]:
    return [] if given is None else list(map(str, _values(given)))


def _conditions(where: object) -> list[Condition]:
    if isinstance(where, Mapping):
        return [Condition(str(name), "=", _values(values)) for name, values in where.items()]
    return parse_where(_names(where))
