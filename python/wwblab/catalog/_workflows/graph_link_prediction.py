"""Predicting a graph's hidden edges from the neighbourhoods of their ends."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import networkx as nx
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from wwblab.catalog._stages import shared
from wwblab.catalog._workflows import Array, Workflow

Pairs = list[tuple[int, int]]
Scored = Iterable[tuple[int, int, float]]


class Inputs(NamedTuple):
    graph: nx.Graph  # the observed edges only
    calibration: Pairs
    labels: Array  # whether each calibration pair is a hidden edge
    test: Pairs


class Settings(NamedTuple):
    c: float = 1.0


def neighbours_in_common(graph: nx.Graph, pairs: Pairs) -> Scored:
    return ((u, v, len(nx.common_neighbors(graph, u, v))) for u, v in pairs)


@shared
def column(data: Inputs, index: Callable[[nx.Graph, Pairs], Scored]) -> Array:
    return np.array([value for _, _, value in index(data.graph, data.calibration + data.test)])


def predict(
    data: Inputs,
    settings: Settings,
    *,
    scale_features: bool,
    use_adamic_adar: bool,
    use_attachment: bool,
    use_common_neighbours: bool,
    use_jaccard: bool,
    use_resource_allocation: bool,
) -> Array:
    """Return the probability that each test pair is an edge."""
    indices = [
        (use_common_neighbours, neighbours_in_common),
        (use_jaccard, nx.jaccard_coefficient),
        (use_adamic_adar, nx.adamic_adar_index),
        (use_resource_allocation, nx.resource_allocation_index),
        (use_attachment, nx.preferential_attachment),
    ]
    columns = [column(data, index) for wanted, index in indices if wanted]
    rows = np.column_stack(columns or [np.zeros(len(data.calibration) + len(data.test))])
    calibration, test = np.split(rows.astype(float), [len(data.calibration)])
    if scale_features:
        scaler = StandardScaler()
        calibration, test = scaler.fit_transform(calibration), scaler.transform(test)
    model = LogisticRegression(C=settings.c, solver="lbfgs", max_iter=2000, random_state=20260907)
    # Rounding keeps tied pairs tied, whichever BLAS does the sums.
    return model.fit(calibration, data.labels).predict_proba(test)[:, 1].round(12)


def score(probabilities: Array, is_edge: Array) -> tuple[float, float]:
    """Return the native metric and the utility, which are the same here."""
    area = roc_auc_score(is_edge, probabilities)
    return area, area


WORKFLOW = Workflow(
    predict,
    score,
    Settings(),
    native_metric="roc_auc",
    utility="Area under the ROC curve on the test pairs, of which half are hidden edges.",
    factors={
        "use_common_neighbours": "Use the number of common neighbours as a feature.",
        "use_jaccard": "Use the Jaccard coefficient as a feature.",
        "use_adamic_adar": "Use the Adamic-Adar index as a feature.",
        "use_resource_allocation": "Use the resource allocation index as a feature.",
        "use_attachment": "Use the product of the two degrees as a feature.",
        "scale_features": "Scale each feature to mean 0 and variance 1.",
    },
)
