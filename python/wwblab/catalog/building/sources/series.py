"""Time series that ship with statsmodels."""

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import iqr

from wwblab.catalog._workflows import forecasting
from wwblab.catalog.building.sources import Prepared, Source

# name -> (the column, or None where each row is a year of months; the time between points)
_SERIES = {
    "co2": ("co2", "week"),
    "elnino": (None, "month"),
    "nile": ("volume", "year"),
    "sunspots": ("SUNACTIVITY", "year"),
}


def for_forecasting(source: Source, files: list[Path], rng: np.random.Generator | None) -> Prepared:
    column, step = _SERIES[source.name]
    frame = import_module(f"statsmodels.datasets.{source.name}").load_pandas().data
    values = (
        (frame[column].ffill() if column else frame.drop(columns="YEAR")).to_numpy(float).ravel()
    )
    summary: dict[str, Any] = {"step": step}
    share = 0.75
    if rng:
        values = values[rng.integers(len(values) // 4) :]
        noise = summary["noise_in_step_deviations"] = round(rng.uniform(0.1, 1), 2)
        # The workflow may take logarithms, so noise must not make a value negative.
        values = np.abs(rng.normal(values, noise * np.diff(values).std()))
        share = rng.uniform(0.6, 0.85)
    cut = int(share * len(values))
    summary |= {"length": len(values), "cut": cut, "evaluation_points": len(values) - cut}
    answers = forecasting.Answers(values[cut:], iqr(values[:cut]))
    return Prepared(forecasting.Inputs(values[:-1], cut), answers, summary)
