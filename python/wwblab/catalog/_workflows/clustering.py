"""K-means on a table of numeric features."""

from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import StandardScaler

from wwblab.catalog._stages import shared
from wwblab.catalog._workflows import Array, Workflow


class Inputs(NamedTuple):
    rows: Array
    n_clusters: int


class Settings(NamedTuple):
    kept_variance: float = 0.95
    starts: int = 10
    seed: int = 17


@shared
def signed_log(rows: Array) -> Array:
    return np.sign(rows) * np.log1p(np.abs(rows))


@shared
def standardise(rows: Array) -> Array:
    return StandardScaler().fit_transform(rows)


@shared
def principal_components(rows: Array, variance: float, whiten: bool) -> Array:
    return PCA(variance, svd_solver="full", whiten=whiten).fit_transform(rows)


def predict(
    data: Inputs,
    settings: Settings,
    *,
    log_features: bool,
    many_starts: bool,
    random_start: bool,
    reduce_dimensions: bool,
    scale_features: bool,
    whiten_components: bool,
) -> Array:
    """Return a cluster for each row."""
    rows = data.rows
    if log_features:
        rows = signed_log(rows)
    if scale_features:
        rows = standardise(rows)
    if reduce_dimensions:
        rows = principal_components(rows, settings.kept_variance, whiten_components)
    model = KMeans(
        data.n_clusters,
        init="random" if random_start else "k-means++",
        n_init=settings.starts if many_starts else 1,
        algorithm="lloyd",
        max_iter=300,
        random_state=settings.seed,
    )
    return model.fit_predict(rows)


def score(clusters: Array, classes: Array) -> tuple[float, float]:
    """Return the native metric and the utility, which are the same here."""
    information = normalized_mutual_info_score(classes, clusters, average_method="arithmetic")
    return information, information


WORKFLOW = Workflow(
    predict,
    score,
    Settings(),
    native_metric="nmi",
    utility="Mutual information of the clusters and the true classes, over their mean entropy.",
    factors={
        "log_features": "Replace each feature x by sign(x) log(1 + |x|).",
        "scale_features": "Scale each feature to mean 0 and variance 1.",
        "reduce_dimensions": "Keep principal components up to {kept_variance:.0%} of the variance.",
        "many_starts": "Keep the best of {starts} k-means runs instead of making one.",
        "whiten_components": "Scale the principal components to variance 1.",
        "random_start": "Start from random rows instead of k-means++.",
    },
    rules={"whiten_components": {"reduce_dimensions": False}},
    variations={
        "kept_variance": (0.6, 0.8, 0.9, 0.99),
        "starts": (3, 5, 8),
        "seed": tuple(range(1000)),
    },
)
