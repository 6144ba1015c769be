"""Class probabilities from the votes of the nearest training rows."""

from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectPercentile, f_classif
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import RobustScaler, StandardScaler

from wwblab.catalog._stages import shared
from wwblab.catalog._workflows import Array, Workflow


class Inputs(NamedTuple):
    train: Array
    labels: Array  # of the training rows, numbered from 0
    test: Array


class Settings(NamedTuple):
    kept_percent: int = 50
    kept_variance: float = 0.9
    few: int = 3
    many: int = 15


@shared
def square_root(data: Inputs) -> Inputs:
    train, test = (np.sign(x) * np.sqrt(np.abs(x)) for x in (data.train, data.test))
    return Inputs(train, data.labels, test)


def transformed(
    data: Inputs, step: PCA | RobustScaler | SelectPercentile | StandardScaler
) -> Inputs:
    step.fit(data.train, data.labels)
    return Inputs(step.transform(data.train), data.labels, step.transform(data.test))


@shared
def rescale(data: Inputs, robustly: bool) -> Inputs:
    return transformed(data, RobustScaler() if robustly else StandardScaler())


@shared
def best_columns(data: Inputs, percent: int) -> Inputs:
    return transformed(data, SelectPercentile(f_classif, percentile=percent))


@shared
def principal_components(data: Inputs, variance: float, whiten: bool) -> Inputs:
    return transformed(data, PCA(variance, svd_solver="full", whiten=whiten))


@shared
def nearest(data: Inputs, count: int, metric: str) -> tuple[Array, Array]:
    search = NearestNeighbors(n_neighbors=count, metric=metric, algorithm="ball_tree")
    return search.fit(data.train).kneighbors(data.test)


def predict(
    data: Inputs,
    settings: Settings,
    *,
    balance_classes: bool,
    city_block: bool,
    more_neighbours: bool,
    reduce_dimensions: bool,
    robust_scaler: bool,
    root_features: bool,
    scale_features: bool,
    select_features: bool,
    weight_by_distance: bool,
    whiten_components: bool,
) -> Array:
    """Return the probability of each class for each test row."""
    if root_features:
        data = square_root(data)
    if scale_features:
        data = rescale(data, robust_scaler)
    if select_features:
        data = best_columns(data, settings.kept_percent)
    if reduce_dimensions:
        data = principal_components(data, settings.kept_variance, whiten_components)
    count = settings.many if more_neighbours else settings.few
    distances, rows = nearest(data, count, "manhattan" if city_block else "euclidean")
    weights = 1 / (distances + 1e-9) if weight_by_distance else np.ones_like(distances)
    sizes = np.bincount(data.labels)
    votes = np.einsum("rk,rkc->rc", weights, np.eye(len(sizes))[data.labels[rows]])
    if balance_classes:
        votes = votes / sizes
    return votes / votes.sum(axis=1, keepdims=True)


def score(probabilities: Array, actual: Array) -> tuple[float, float]:
    """Return the native metric and the utility."""
    errors = probabilities - np.eye(probabilities.shape[1])[actual]
    brier = np.mean(np.sum(errors**2, axis=1))
    return brier, 1 - brier / 2


WORKFLOW = Workflow(
    predict,
    score,
    Settings(),
    native_metric="brier",
    utility="1 - Brier / 2 on the held-out rows, with squared errors summed over the classes.",
    factors={
        "root_features": "Replace each feature x by sign(x) sqrt(|x|).",
        "scale_features": "Centre and scale each feature.",
        "robust_scaler": "Scale by median and interquartile range instead of mean and deviation.",
        "select_features": "Keep the {kept_percent}% of features with the highest ANOVA F.",
        "reduce_dimensions": "Keep principal components up to {kept_variance:.0%} of the variance.",
        "whiten_components": "Scale the principal components to variance 1.",
        "more_neighbours": "Let {many} neighbours vote instead of {few}.",
        "city_block": "Measure Manhattan distance instead of Euclidean.",
        "weight_by_distance": "Weight each vote by the inverse of its distance.",
        "balance_classes": "Divide each class's votes by its number of training rows.",
    },
    rules={
        "robust_scaler": {"scale_features": False},
        "whiten_components": {"reduce_dimensions": False},
    },
    variations={
        "kept_percent": (30, 50, 75),
        "kept_variance": (0.7, 0.85, 0.95, 0.99),
        "few": (2, 3, 5),
        "many": (9, 15, 25),
    },
)
