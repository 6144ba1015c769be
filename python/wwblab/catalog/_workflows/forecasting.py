"""One-step forecasts of a series, by ridge regression on its past values."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error
from sklearn.preprocessing import RobustScaler, StandardScaler

from wwblab.catalog._stages import shared
from wwblab.catalog._workflows import Array, Workflow


class Inputs(NamedTuple):
    history: Array  # all but the last point; the forecast of time t reads only times before t
    cut: int  # the model is fitted on times before this one, and forecasts the rest


class Answers(NamedTuple):
    values: Array
    spread: float  # the interquartile range of the series before the cut


class Settings(NamedTuple):
    lags: int = 12
    large_alpha: float = 10.0


@shared
def logarithm(levels: Array) -> Array:
    return np.log1p(levels)


@shared
def changes(levels: Array) -> Array:
    return np.diff(levels, prepend=levels[0])


@shared
def lagged(
    values: Array, first: int, cut: int, n_lags: int, with_time: bool, robustly: bool
) -> tuple[Array, Array]:
    """Return the scaled features of the times before the cut, and of those from it on."""
    times = np.arange(first, len(values) + 1)
    columns = [values[times - lag] for lag in range(1, n_lags + 1)]
    rows = np.column_stack([*columns, times / cut] if with_time else columns)
    scaler = RobustScaler() if robustly else StandardScaler()
    return scaler.fit_transform(rows[times < cut]), scaler.transform(rows[times >= cut])


def predict(
    data: Inputs,
    settings: Settings,
    *,
    difference_series: bool,
    log_series: bool,
    many_lags: bool,
    robust_scaler: bool,
    strong_penalty: bool,
    time_trend: bool,
) -> Array:
    """Return a forecast for each time from the cut on."""
    levels = logarithm(data.history) if log_series else data.history
    values = changes(levels) if difference_series else levels
    n_lags = settings.lags if many_lags else 1
    past, future = lagged(values, settings.lags, data.cut, n_lags, time_trend, robust_scaler)
    model = Ridge(alpha=settings.large_alpha if strong_penalty else 1.0, solver="svd")
    forecast = model.fit(past, values[settings.lags : data.cut]).predict(future)
    if difference_series:
        forecast = forecast + levels[data.cut - 1 :]
    return np.expm1(forecast) if log_series else forecast


def score(forecast: Array, answers: Answers) -> tuple[float, float]:
    """Return the native metric and the utility."""
    error = mean_absolute_error(answers.values, forecast)
    return error, 1 / (1 + error / answers.spread)


WORKFLOW = Workflow(
    predict,
    score,
    Settings(),
    native_metric="mae",
    utility="1 / (1 + MAE / IQR): the mean absolute error of one-step forecasts after the cut, "
    "over the interquartile range of the series before it.",
    factors={
        "time_trend": "Add the time as a feature.",
        "many_lags": "Use the last {lags} values as features instead of the last one.",
        "log_series": "Model log(1 + value), and transform the forecasts back.",
        "strong_penalty": "Fit the ridge with alpha = {large_alpha:g} instead of 1.",
        "robust_scaler": "Scale by median and interquartile range instead of mean and deviation.",
        "difference_series": "Model the change from one time to the next instead of the level.",
    },
    variations={"lags": (3, 6, 9, 13, 18), "large_alpha": (5.0, 20.0, 50.0, 200.0)},
)
