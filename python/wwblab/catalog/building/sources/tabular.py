"""Tables of features, for classification, regression, clustering and nearest neighbours."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import iqr
from sklearn import datasets
from sklearn.model_selection import GroupShuffleSplit

from wwblab.catalog._workflows import Array, classification, clustering, regression
from wwblab.catalog.building.sources import SEED, Prepared, Source

# Generated tasks take a sample of a larger table, so that a thousand masks stay cheap.
MAX_VARIED_ROWS = 500

_PACKAGED: dict[str, Callable[..., tuple[Array, Array]]] = {
    "breast_diagnostic": datasets.load_breast_cancer,
    "diabetes": partial(datasets.load_diabetes, scaled=False),
    "digits": datasets.load_digits,
    "iris": datasets.load_iris,
    "wine": datasets.load_wine,
}

# How each file departs from comma-separated values with no header and the target last.
_LAYOUTS: dict[str, dict[str, Any]] = {
    "airfoil": {"delimiter": None, "skiprows": 1},
    "concrete": {"skiprows": 1},
    "dry_bean": {"comments": ["%", "@"]},
    "energy_efficiency": {"skiprows": 1, "usecols": range(9)},  # the tenth is another target
    "glass": {"usecols": range(1, 11)},  # the first is a row number
    "yacht": {"delimiter": None},
}

Rng = np.random.Generator | None


def for_classification(source: Source, files: list[Path], rng: Rng) -> Prepared:
    rows, targets, summary = _read(source, files, rng)
    classes, labels = np.unique(targets, return_inverse=True)
    train, test = _split(rows, rng)
    summary |= {"classes": len(classes), "train_rows": len(train), "evaluation_rows": len(test)}
    inputs = classification.Inputs(rows[train], labels[train], rows[test])
    return Prepared(inputs, labels[test], summary)


def for_regression(source: Source, files: list[Path], rng: Rng) -> Prepared:
    rows, targets, summary = _read(source, files, rng)
    targets = targets.astype(float)
    train, test = _split(rows, rng)
    summary |= {"train_rows": len(train), "evaluation_rows": len(test)}
    inputs = regression.Inputs(rows[train], targets[train], rows[test])
    return Prepared(inputs, regression.Answers(targets[test], iqr(targets[train])), summary)


def for_clustering(source: Source, files: list[Path], rng: Rng) -> Prepared:
    rows, targets, summary = _read(source, files, rng)
    classes, labels = np.unique(targets, return_inverse=True)
    summary["clusters"] = len(classes)
    return Prepared(clustering.Inputs(rows, len(classes)), labels, summary)


def _read(source: Source, files: list[Path], rng: Rng) -> tuple[Array, Array, dict[str, Any]]:
    """Return the distinct rows in file order or, given ``rng``, a noisy sample of them."""
    if source.package:
        rows, targets = _PACKAGED[source.name](return_X_y=True)
        if source.name == "breast_diagnostic":
            targets = 1 - targets  # malignant is the positive class
    else:
        layout: dict[str, Any] = {"delimiter": ","} | _LAYOUTS.get(source.name, {})
        cells = np.loadtxt(files[0], dtype=np.object_, encoding="latin-1", **layout)
        rows, targets = cells[:, :-1].astype(float), cells[:, -1].astype(str)
    codes = np.unique(targets, return_inverse=True)[1]
    kept = np.sort(np.unique(np.column_stack([rows, codes]), axis=0, return_index=True)[1])
    summary: dict[str, Any] = {
        "features": rows.shape[1],
        "duplicates_removed": len(rows) - len(kept),
    }
    if rng:
        size = round(min(len(kept), MAX_VARIED_ROWS) * rng.uniform(0.7, 1))
        kept = rng.permutation(kept)[:size]
        noise = summary["noise_in_feature_deviations"] = round(rng.uniform(0.05, 0.5), 2)
        rows = rng.normal(rows, noise * rows.std(axis=0))
    return rows[kept], targets[kept], {"rows": len(kept), **summary}


def _split(rows: Array, rng: Rng) -> tuple[Array, Array]:
    """Return training and test rows, with equal feature vectors on the same side."""
    share, seed = (rng.uniform(0.25, 0.5), int(rng.integers(2**32))) if rng else (0.3, SEED)
    groups = np.unique(rows, axis=0, return_inverse=True)[1].ravel()
    return next(GroupShuffleSplit(1, test_size=share, random_state=seed).split(rows, groups=groups))
