"""Each family's metric computed again by other means, for replay to compare.

Where a workflow calls scikit-learn, this works from the definition, and the other way round.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree
from sklearn import metrics

from wwblab.catalog._workflows import Array


def _balanced_accuracy(predicted: Array, actual: Array) -> float:
    return float(np.mean([np.mean(predicted[actual == c] == c) for c in np.unique(actual)]))


def _absolute_error(predicted: Array, answers: Any) -> float:
    actual, _ = answers
    return math.fsum(np.abs(predicted - actual)) / len(actual)


def _mutual_information(clusters: Array, classes: Array) -> float:
    def entropy(labels: Array) -> float:
        shares = np.unique(labels, return_counts=True)[1] / len(labels)
        return -float(shares @ np.log(shares))

    apart = entropy(clusters) + entropy(classes)
    together = entropy(clusters.astype(np.int64) * (classes.max() + 1) + classes)
    return 2 * (apart - together) / apart


def _root_mean_square_error(restored: Array, clean: Array) -> float:
    return metrics.root_mean_squared_error(clean.ravel(), restored.ravel())


def _ndcg(ranking: Array, relevance: Array) -> float:
    depth = ranking.shape[1]
    scores = np.zeros(relevance.shape)
    np.put_along_axis(scores, ranking, np.arange(depth, 0, -1), axis=1)
    # Documents that no query ranks or needs change nothing, and they are the great majority.
    used = scores.any(axis=0) | relevance.any(axis=0)
    return metrics.ndcg_score(relevance[:, used], scores[:, used], k=depth, ignore_ties=True)


def _beat_f1(detected: Array, answers: Any) -> float:
    # On a line, matching the earliest first is a maximum matching.
    close = csr_array(np.abs(detected[:, None] - answers.beats) <= answers.tolerance)
    matches = np.sum(maximum_bipartite_matching(close) >= 0)
    return 2 * matches / (len(detected) + len(answers.beats))


def _area_under_roc(probabilities: Array, is_edge: Array) -> float:
    margins = probabilities[is_edge == 1, None] - probabilities[is_edge == 0]
    return float(np.mean(np.sign(margins) + 1) / 2)


def _brier(probabilities: Array, actual: Array) -> float:
    truth = actual[:, None] == np.arange(probabilities.shape[1])
    return metrics.mean_squared_error(truth, probabilities, multioutput="raw_values").sum()


def _edge_f1(found: Array, actual: Array) -> float:
    def share_near(these: Array, those: Array) -> float:
        distances, _ = KDTree(np.argwhere(those)).query(np.argwhere(these), p=np.inf)
        return float(np.mean(distances <= 1))

    if not found.any() or not (precision := share_near(found, actual)):
        return 0.0
    return 2 / (1 / precision + 1 / share_near(actual, found))


METRICS: dict[str, Callable[[Array, Any], float]] = {
    "beat_detection": _beat_f1,
    "classification": _balanced_accuracy,
    "clustering": _mutual_information,
    "edge_detection": _edge_f1,
    "forecasting": _absolute_error,
    "graph_link_prediction": _area_under_roc,
    "image_restoration": _root_mean_square_error,
    "nearest_neighbours": _brier,
    "regression": _absolute_error,
    "retrieval": _ndcg,
}
