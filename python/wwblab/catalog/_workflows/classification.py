"""Logistic regression on a table of numeric features."""

from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectPercentile, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import StandardScaler

from wwblab.catalog._stages import shared
from wwblab.catalog._workflows import Array, Workflow


class Inputs(NamedTuple):
    train: Array
    labels: Array  # of the training rows
    test: Array


class Settings(NamedTuple):
    small_c: float = 0.05
    kept_percent: int = 50
    kept_variance: float = 0.95


@shared
def signed_log(data: Inputs) -> Inputs:
    train, test = (np.sign(x) * np.log1p(np.abs(x)) for x in (data.train, data.test))
    return data._replace(train=train, test=test)


@shared
def standardise(data: Inputs) -> Inputs:
    step = StandardScaler()
    return data._replace(train=step.fit_transform(data.train), test=step.transform(data.test))


@shared
def best_columns(data: Inputs, percent: int) -> Inputs:
    step = SelectPercentile(f_classif, percentile=percent).fit(data.train, data.labels)
    return data._replace(train=step.transform(data.train), test=step.transform(data.test))


@shared
def principal_components(data: Inputs, variance: float) -> Inputs:
    step = PCA(variance, svd_solver="full")
    return data._replace(train=step.fit_transform(data.train), test=step.transform(data.test))


def predict(
    data: Inputs,
    settings: Settings,
    *,
    balance_classes: bool,
    log_features: bool,
    reduce_dimensions: bool,
    scale_features: bool,
    select_features: bool,
    strong_penalty: bool,
) -> Array:
    """Return a class for each test row."""
    if log_features:
        data = signed_log(data)
    if scale_features:
        data = standardise(data)
    if select_features:
        data = best_columns(data, settings.kept_percent)
    if reduce_dimensions:
        data = principal_components(data, settings.kept_variance)
    model = LogisticRegression(
        C=settings.small_c if strong_penalty else 1.0,
        class_weight="balanced" if balance_classes else None,
        solver="lbfgs",
        max_iter=3000,
        random_state=17,
    )
    return model.fit(data.train, data.labels).predict(data.test)


def score(predicted: Array, actual: Array) -> tuple[float, float]:
    """Return the native metric and the utility, which are the same here."""
    accuracy = balanced_accuracy_score(actual, predicted)
    return accuracy, accuracy


WORKFLOW = Workflow(
    predict,
    score,
    Settings(),
    native_metric="balanced_accuracy",
    utility="Balanced accuracy on the held-out rows.",
    factors={
        "log_features": "Replace each feature x by sign(x) log(1 + |x|).",
        "scale_features": "Scale each feature to mean 0 and variance 1.",
        "balance_classes": "Weight each class by the inverse of its frequency.",
        "strong_penalty": "Fit the logistic regression with C = {small_c} instead of 1.",
        "select_features": "Keep the {kept_percent}% of features with the highest ANOVA F.",
        "reduce_dimensions": "Keep principal components up to {kept_variance:.0%} of the variance.",
    },
    variations={
        "small_c": (0.003, 0.01, 0.03, 0.1),
        "kept_percent": (30, 40, 60, 75),
        "kept_variance": (0.7, 0.8, 0.9, 0.99),
    },
)
