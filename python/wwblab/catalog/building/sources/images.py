"""Photographs that ship with scikit-image, in grey and with noise added."""

from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

from wwblab.catalog.building.sources import SEED, Prepared, Source

_LONGEST_SIDE = 256
_VARIED_SIDE = 128


def for_restoration(source: Source, files: list[Path], rng: np.random.Generator | None) -> Prepared:
    picture = Image.fromarray(getattr(skimage.data, source.name)()).convert("L")
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.LANCZOS)
    clean, noise = np.asarray(picture, dtype=np.float64) / 255, 0.1
    if rng:
        top, left = rng.integers(np.subtract(clean.shape, _VARIED_SIDE))
        clean = clean[top : top + _VARIED_SIDE, left : left + _VARIED_SIDE]
        noise = round(rng.uniform(0.03, 0.2), 3)
    grain = (rng or np.random.default_rng(SEED)).normal(0, noise, clean.shape)
    summary = {"rows": clean.shape[0], "columns": clean.shape[1], "gaussian_noise_std": noise}
    return Prepared(np.clip(clean + grain, 0, 1), clean, summary)


def for_edges(source: Source, files: list[Path], rng: np.random.Generator | None) -> Prepared:
    from skimage.feature import canny

    noisy, clean, summary = for_restoration(source, files, rng)
    edges = canny(clean, sigma=1.5, low_threshold=0.75, high_threshold=0.88, use_quantiles=True)
    return Prepared(noisy, edges, summary)
