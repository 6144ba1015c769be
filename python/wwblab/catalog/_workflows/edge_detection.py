"""Finding the edges of a grey image from a noisy copy."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from wwblab.catalog._stages import shared
from wwblab.catalog._workflows import Array, Workflow

TOUCHING = np.ones((3, 3), dtype=bool)


class Settings(NamedTuple):
    narrow_sigma: float = 1.0
    wide_sigma: float = 2.0
    lenient_quantile: float = 0.75
    strict_quantile: float = 0.9
    weak_share: float = 0.6
    smallest_piece: int = 8


@shared
def median(image: Array) -> Array:
    return ndimage.median_filter(image, size=3, mode="reflect")


@shared
def blur(image: Array, sigma: float) -> Array:
    return ndimage.gaussian_filter(image, sigma, mode="reflect")


@shared
def gradient(image: Array, by_sobel: bool) -> tuple[Array, Array]:
    """Return the gradient's length, and where it peaks along the axis of its larger part."""
    down, across = (
        [ndimage.sobel(image, axis) for axis in (0, 1)] if by_sobel else np.gradient(image)
    )
    length = np.hypot(down, across)
    highest = [ndimage.maximum_filter1d(length, 3, axis) for axis in (0, 1)]
    return length, length == np.where(np.abs(down) > np.abs(across), *highest)


@shared
def threshold(length: Array, quantile: float) -> float:
    return float(np.quantile(length, quantile))


def predict(
    image: Array,
    settings: Settings,
    *,
    apply_gaussian: bool,
    apply_median: bool,
    drop_specks: bool,
    follow_weak_edges: bool,
    sobel_gradient: bool,
    strict_threshold: bool,
    thin_edges: bool,
    wide_gaussian: bool,
) -> Array:
    """Return whether each pixel lies on an edge."""
    if apply_median:
        image = median(image)
    if apply_gaussian:
        image = blur(image, settings.wide_sigma if wide_gaussian else settings.narrow_sigma)
    length, ridge = gradient(image, sobel_gradient)
    quantile = settings.strict_quantile if strict_threshold else settings.lenient_quantile
    level = threshold(length, quantile)
    strength = length * ridge if thin_edges else length
    edges = strength > level
    if follow_weak_edges:
        weak = strength > settings.weak_share * level
        edges = ndimage.binary_propagation(edges, TOUCHING, mask=weak)
    if drop_specks:
        pieces, _ = ndimage.label(edges, TOUCHING)
        edges = edges & (np.bincount(pieces.ravel())[pieces] >= settings.smallest_piece)
    return edges


def score(found: Array, actual: Array) -> tuple[float, float]:
    """Return the native metric and the utility, which are the same here."""
    correct = np.sum(found & ndimage.maximum_filter(actual, 3))
    if not correct:
        return 0.0, 0.0
    precision = correct / found.sum()
    recall = np.sum(actual & ndimage.maximum_filter(found, 3)) / actual.sum()
    f1 = 2 * precision * recall / (precision + recall)
    return f1, f1


WORKFLOW = Workflow(
    predict,
    score,
    Settings(),
    native_metric="f1",
    utility="F1 against the Canny edges of the clean image; a pixel counts if one touches it.",
    factors={
        "apply_median": "Apply a median filter 3 pixels wide.",
        "apply_gaussian": "Apply a Gaussian filter.",
        "wide_gaussian": "Give the Gaussian filter sigma {wide_sigma} instead of {narrow_sigma}.",
        "sobel_gradient": "Take the gradient with Sobel's operator instead of central differences.",
        "thin_edges": "Keep only the pixels at which the gradient peaks.",
        "strict_threshold": "Put the threshold at the gradient's {strict_quantile} quantile "
        "instead of {lenient_quantile}.",
        "follow_weak_edges": "Extend edges through pixels above {weak_share} of the threshold.",
        "drop_specks": "Remove connected pieces of fewer than {smallest_piece} pixels.",
    },
    rules={"wide_gaussian": {"apply_gaussian": False}},
    variations={
        "narrow_sigma": (0.6, 0.8, 1.1),
        "wide_sigma": (1.6, 2.2, 3.0),
        "lenient_quantile": (0.6, 0.7, 0.8),
        "strict_quantile": (0.85, 0.9, 0.95),
        "weak_share": (0.5, 0.65, 0.8),
        "smallest_piece": (4, 8, 16),
    },
)
