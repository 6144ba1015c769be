"""Ridge fits and designs for a calculation, where this text is the module ``wwb_helpers``."""

from collections.abc import Iterable, Mapping
from typing import Any

# wwbcore is imported where it is used: a calculation that needs no helper should not wait for it.

Observations = Iterable[Mapping[str, Any]]
BOUNDS: tuple[float, float] | None = None  # The guest sets the task's.


def fit_surface(observations: Observations, degree: int = 1) -> dict[str, Any]:
    """Fit main effects (degree 1), or those and pair terms (degree 2), and predict every mask."""
    import wwbcore

    masks, values, d = _unpack(observations)
    fit = wwbcore.fit(masks, values, d, _method(degree), bounds=BOUNDS)
    return {
        "predictions": dict(
            zip(wwbcore.format_masks(range(2**d), d), fit.table.tolist(), strict=True)
        ),
        "ridge_alpha": float(fit.parameters["penalty"]),
        "observed_loo_mse": float(fit.parameters["loo_mse"]),
    }


def suggest_experiments(observations: Observations, count: int = 1, degree: int = 1) -> list[str]:
    """Return up to ``count`` unmeasured masks, each of the greatest leverage given those before."""
    import wwbcore

    masks, values, d = _unpack(observations)
    explorer = wwbcore.Explorer(d, _method(degree))
    for mask, value in zip(masks, values, strict=True):
        explorer.observe(mask, value)
    return [format(mask, f"0{d}b") for mask in explorer.propose(count)] if count else []


def _method(degree: int) -> str:
    if degree not in (1, 2):
        raise ValueError(f"degree must be 1 or 2, got {degree!r}")
    return "ridge-main" if degree == 1 else "ridge-pair"


def _unpack(observations: Observations) -> tuple[list[int], list[float], int]:
    import wwbcore

    rows = list(observations)
    if not rows or not all(isinstance(row, Mapping) for row in rows):
        raise ValueError("observations must be a list of {'mask': ..., 'utility': ...} dicts")
    texts = [row["mask"] for row in rows]
    return [int(m) for m in wwbcore.parse_masks(texts)], [r["utility"] for r in rows], len(texts[0])
