"""Episodes whose measurements have noise, scored against the clean tables."""

from __future__ import annotations

from dataclasses import fields, replace

import numpy as np
from numpy.typing import NDArray

from wwbcore._backends import backend
from wwbcore._checks import Floats, Masks, as_values
from wwbcore._contract.episodes import Episodes, Outputs
from wwbcore._loop.batch import play
from wwbcore._methods.registry import Method
from wwbcore._tables.scores import SETTINGS, Scores

_UNMEASURED_ROW = [field.name for field in fields(Scores)].index("unmeasured_error")
_PART_CELLS = 2**20
_KEY_STEPS = 2**20  # a table's key reads its values to this share of their range


def play_with_noise(method: Method, episodes: Episodes, scores: Floats, noise: float) -> Masks:
    """As ``play``. The method sees the noisy tables alone, and measured cells keep their noise."""
    all_orders = episodes.blank_orders()
    for rows, clean in episodes.in_parts(_PART_CELLS // len(episodes.budgets)):
        for s, seed in enumerate(clean.seeds.tolist()):
            tables = noisy_tables(clean.tables, noise, seed)
            noisy = replace(clean, tables=tables, seeds=clean.seeds[s : s + 1])
            estimates = np.empty((len(noisy.budgets), 1, *tables.shape))
            orders = play(method, noisy, Outputs(None, estimates, noisy.blank_orders()))
            assert orders is not None
            all_orders[s, rows] = orders[0]
            for b, budget in enumerate(noisy.budgets.tolist()):
                masks, values = noisy.measured(orders[0], budget)
                predicted = noisy.with_measurements(estimates[b, 0], masks, values)
                scores[:, b, s, rows] = _scores(clean, predicted, masks)
    return all_orders


def noisy_tables(tables: Floats, noise: float, seed: int) -> Floats:
    """Add Gaussian noise of ``noise`` times each table's standard deviation.

    An episode measures a mask once, so noise is drawn for each cell. It follows from the seed and
    the table's shape alone: methods meet the same noise, in any batch and in any units.
    """
    low, span = tables.min(axis=1, keepdims=True), np.ptp(tables, axis=1, keepdims=True)
    shapes = (tables - low) / np.where(span > 0, span, 1)
    cells = _mixed(np.arange(tables.shape[1], dtype=np.uint64))
    keys = _mixed(np.rint(shapes * _KEY_STEPS).astype(np.uint64) + cells).sum(axis=1, keepdims=True)
    bits = _mixed(_mixed(keys + _mixed(np.array([seed], np.uint64))) + cells)
    # Box and Muller's transform, of the two halves of each word.
    radii = np.sqrt(-2 * np.log(((bits >> 32) + 0.5) / 2**32))
    normal = radii * np.cos((bits & 0xFFFFFFFF) * (2 * np.pi / 2**32))
    with np.errstate(over="ignore", invalid="ignore"):
        noisy = tables + noise * span * shapes.std(axis=1, keepdims=True) * normal
    return as_values(noisy, "the values with their noise")


def _mixed(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's output for each state."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> np.uint64(31)


def _scores(clean: Episodes, predicted: Floats, masks: Masks) -> Floats:
    d, truth = clean.cube.n_factors, clean.tables
    predicted, none = np.ascontiguousarray(predicted), np.empty((0, 2**d), np.uint8)
    scores = backend().score(truth, predicted, none, d, SETTINGS, clean.threads)
    # The kernel takes measured cells to be exact, so the one score that names them is made here.
    unmeasured = np.ones(truth.shape, dtype=bool)
    np.put_along_axis(unmeasured, masks, False, axis=1)
    sums = np.zeros((2, len(truth)))
    for factor in range(d):
        shape = len(truth), 2**factor, 2, -1
        touching = unmeasured.reshape(shape).any(axis=2, keepdims=True)
        for total, table in zip(sums, (predicted - truth, truth), strict=True):
            total += np.abs(np.diff(table.reshape(shape), axis=2)).sum((1, 2, 3), where=touching)
    error, effect = sums / (d * 2 ** (d - 1))
    zero = SETTINGS.zero * np.abs(truth).max(axis=1)
    relative = np.divide(error, effect, out=(error > zero).astype(float), where=effect > zero)
    scores[_UNMEASURED_ROW] = relative
    return scores
