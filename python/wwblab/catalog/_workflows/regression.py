"""Ridge regression on a table of numeric features."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error
from sklearn.preprocessing import PolynomialFeatures, RobustScaler, StandardScaler

from wwblab.catalog._stages import shared
from wwblab.catalog._workflows import Array, Workflow


class Inputs(NamedTuple):
    train: Array
    targets: Array  # of the training rows
    test: Array


class Answers(NamedTuple):
    targets: Array
    spread: float  # the interquartile range of the training targets


class Settings(NamedTuple):
    large_alpha: float = 10.0


@shared
def rescale(data: Inputs, robustly: bool) -> Inputs:
    step = RobustScaler() if robustly else StandardScaler()
    return data._replace(train=step.fit_transform(data.train), test=step.transform(data.test))


@shared
def second_degree(data: Inputs, without_squares: bool) -> Inputs:
    step = PolynomialFeatures(2, include_bias=False, interaction_only=without_squares)
    return data._replace(train=step.fit_transform(data.train), test=step.transform(data.test))


def predict(
    data: Inputs,
    settings: Settings,
    *,
    log_target: bool,
    polynomial_features: bool,
    products_only: bool,
    robust_scaler: bool,
    scale_features: bool,
    strong_penalty: bool,
) -> Array:
    """Return a target for each test row."""
    if scale_features:
        data = rescale(data, robust_scaler)
    if polynomial_features:
        data = second_degree(data, products_only)
    model = Ridge(alpha=settings.large_alpha if strong_penalty else 1.0, solver="svd")
    model.fit(data.train, np.log1p(data.targets) if log_target else data.targets)
    predicted = model.predict(data.test)
    return np.expm1(predicted) if log_target else predicted


def score(predicted: Array, answers: Answers) -> tuple[float, float]:
    """Return the native metric and the utility."""
    error = mean_absolute_error(answers.targets, predicted)
    return error, 1 / (1 + error / answers.spread)


WORKFLOW = Workflow(
    predict,
    score,
    Settings(),
    native_metric="mae",
    utility="1 / (1 + MAE / IQR): the mean absolute error on the held-out rows, over the "
    "interquartile range of the training targets.",
    factors={
        "log_target": "Fit log(1 + target), and transform the predictions back.",
        "scale_features": "Centre and scale each feature.",
        "polynomial_features": "Add the features of degree two.",
        "strong_penalty": "Fit the ridge with alpha = {large_alpha:g} instead of 1.",
        "products_only": "Leave squares out of the polynomial features.",
        "robust_scaler": "Scale by median and interquartile range instead of mean and deviation.",
    },
    rules={
        "products_only": {"polynomial_features": False},
        "robust_scaler": {"scale_features": False},
    },
    variations={"large_alpha": (5.0, 30.0, 100.0, 300.0)},
)
