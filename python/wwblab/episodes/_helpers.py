"""The functions of ``wwb_helpers``. They run in the host, so the sandbox needs no ``wwbcore``."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from wwblab.episodes._checks import all_masks, as_batch
from wwblab.episodes._prompts import MENU
from wwblab.episodes._record import NamedRule
from wwblab.episodes._settings import Bounds, Conditions
from wwblab.episodes._view import View

Observations = list[Mapping[str, Any]]


class Helpers:
    """One attempt's helpers. They take and give masks as the agent sees them."""

    def __init__(self, view: View, bounds: Bounds) -> None:
        self._view, self._bounds = view, bounds

    def offered(self, conditions: Conditions) -> dict[str, Callable[..., Any]]:
        """Return the functions that a calculation gets under these conditions."""
        functions: list[Callable[..., Any]] = [self.fit_surface, self.suggest_experiments]
        functions += [self.fit_estimator] if conditions.has_menu else []
        return {function.__name__: function for function in functions if conditions.helpers}

    def fit_surface(self, observations: Observations, degree: int = 1) -> dict[str, Any]:
        """Fit main effects (degree 1), or those and pair terms (2), and predict every mask."""
        masks, values, d = self._unpack(observations)
        fit = self.fit(masks, values, _ridge(degree))
        return {
            "predictions": dict(zip(all_masks(d), fit.table.tolist(), strict=True)),
            "ridge_alpha": float(fit.parameters["penalty"]),
            "observed_loo_mse": float(fit.parameters["loo_mse"]),
        }

    def suggest_experiments(
        self, observations: Observations, count: int = 1, degree: int = 1
    ) -> list[str]:
        """Return up to ``count`` new masks, each of the greatest leverage given those before."""
        import wwbcore

        masks, values, d = self._unpack(observations)
        explorer = wwbcore.Explorer(d, _ridge(degree))
        for mask, value in zip(masks, values, strict=True):
            explorer.observe(int(mask, 2), value)
        return [format(mask, f"0{d}b") for mask in explorer.propose(count)] if count else []

    def fit_estimator(
        self, observations: Observations, estimator: str = "gp", rules: Iterable[Any] = ()
    ) -> dict[str, Any]:
        """Return the ``predictions`` that naming this estimator and these rules would submit."""
        if estimator not in MENU:
            raise ValueError(f"estimator must be one of {', '.join(MENU)}")
        view, (masks, values, d) = self._view, self._unpack(observations)
        as_batch(masks, len(view.order))
        fit = self.fit([*map(view.to_task, masks)], values, estimator, view.rules(rules or ()))
        return {"predictions": {m: float(fit.table[int(view.to_task(m), 2)]) for m in all_masks(d)}}

    def fit(
        self, masks: list[str], values: list[float], estimator: str, rules: Iterable[NamedRule] = ()
    ) -> Any:
        """Return the `Fit` of an estimator of the menu."""
        import wwbcore

        name, own = estimator.replace("_", "-"), [wwbcore.Rule(r.factor, r.when) for r in rules]
        return wwbcore.fit(masks, values, len(masks[0]), name, rules=own, bounds=self._bounds)

    def _unpack(self, rows: Observations) -> tuple[list[str], list[float], int]:
        """Masks may be shorter than the task's. Longer ones would cost the host without bound."""
        if not rows or not all(isinstance(r, dict) and {"mask", "utility"} <= {*r} for r in rows):
            raise ValueError("observations must be a list of {'mask': ..., 'utility': ...} dicts")
        masks = [row["mask"] for row in rows]
        d = min(len(str(masks[0])), len(self._view.order))
        as_batch(masks, d)
        return masks, [row["utility"] for row in rows], d


def _ridge(degree: int) -> str:
    if degree not in (1, 2):
        raise ValueError(f"degree must be 1 or 2, got {degree!r}")
    return "ridge-main" if degree == 1 else "ridge-pair"
