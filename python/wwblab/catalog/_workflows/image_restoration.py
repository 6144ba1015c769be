"""Removing noise from a grey image with a chain of filters."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

from wwblab.catalog._stages import shared
from wwblab.catalog._workflows import Array, Workflow


class Settings(NamedTuple):
    large_median: int = 5
    narrow_sigma: float = 0.8
    wide_sigma: float = 1.6
    wiener_window: int = 5
    sharpening: float = 0.5


@shared
def median(image: Array, size: int) -> Array:
    return ndimage.median_filter(image, size=size, mode="reflect")


@shared
def blur(image: Array, sigma: float) -> Array:
    return ndimage.gaussian_filter(image, sigma, mode="reflect")


@shared
def wiener(image: Array, window: int) -> Array:
    return signal.wiener(image, (window, window))


def predict(
    image: Array,
    settings: Settings,
    *,
    apply_gaussian: bool,
    apply_median: bool,
    apply_wiener: bool,
    sharpen_edges: bool,
    wide_gaussian: bool,
    wide_median: bool,
) -> Array:
    """Return the restored image."""
    if apply_median:
        image = median(image, settings.large_median if wide_median else 3)
    if apply_gaussian:
        image = blur(image, settings.wide_sigma if wide_gaussian else settings.narrow_sigma)
    if apply_wiener:
        image = wiener(image, settings.wiener_window)
    if sharpen_edges:
        image = image + settings.sharpening * (image - blur(image, 1.0))
    return np.clip(image, 0, 1)


def score(restored: Array, clean: Array) -> tuple[float, float]:
    """Return the native metric and the utility."""
    error = np.sqrt(np.mean((restored - clean) ** 2))
    return error, 1 / (1 + error / 0.1)


WORKFLOW = Workflow(
    predict,
    score,
    Settings(),
    native_metric="rmse",
    utility="1 / (1 + RMSE / 0.1), against the clean image, with grey levels from 0 to 1.",
    factors={
        "apply_median": "Apply a median filter.",
        "apply_gaussian": "Apply a Gaussian filter.",
        "apply_wiener": "Apply a Wiener filter {wiener_window} pixels wide.",
        "sharpen_edges": "Add {sharpening} times the difference of the image and a blurred copy.",
        "wide_gaussian": "Give the Gaussian filter sigma {wide_sigma} instead of {narrow_sigma}.",
        "wide_median": "Make the median filter {large_median} pixels wide instead of 3.",
    },
    rules={
        "wide_gaussian": {"apply_gaussian": False},
        "wide_median": {"apply_median": False},
    },
    variations={
        "large_median": (5, 7),
        "narrow_sigma": (0.4, 0.6, 0.9),
        "wide_sigma": (1.2, 1.8, 2.5),
        "wiener_window": (3, 5, 7),
        "sharpening": (0.3, 0.7, 1.0, 1.5),
    },
)
