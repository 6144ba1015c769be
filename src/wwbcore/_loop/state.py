"""The one place that calls a design and an estimator."""

from __future__ import annotations

from dataclasses import replace

from wwbcore._checks import Runs, name_of
from wwbcore._contract.evidence import Evidence
from wwbcore._contract.fit import Fit
from wwbcore._contract.protocols import Estimator, estimate_from
from wwbcore._designs.divergence import without_divergence
from wwbcore._methods.registry import Method
from wwbcore._models.feasibility import Feasibility


class MethodState:
    """A method with its last fits, which it builds on where new evidence extends theirs.

    Its answers depend on the evidence alone. It takes no lock, and a copy starts from nothing.
    """

    def __init__(self, method: Method) -> None:
        self.method = method
        self._last: dict[tuple[int, bool], Fit] = {}
        self._feasibility: Feasibility | None = None

    def __reduce__(self) -> tuple[type[MethodState], tuple[Method]]:
        return MethodState, (self.method,)

    def fit(self, evidence: Evidence) -> Fit:
        """Return the estimator's fit."""
        if not len(evidence.values):
            raise ValueError("nothing has been measured, so there is nothing to predict from")
        return self._fit_of(self.method._estimator, evidence)

    def feasibility(self, evidence: Evidence) -> Feasibility:
        """Return the model of where runs fail, or miss a requirement."""
        self._feasibility = Feasibility(evidence, self._feasibility)
        return self._feasibility

    def propose(self, evidence: Evidence, count: int) -> Runs:
        """Return ``count`` runs that can be bought, or all that the design has left."""
        method, space = self.method, evidence.space
        if not count:
            return space._no_runs
        method._check_limits(space, len(evidence.values))
        if len(evidence.failed_runs) or evidence.margins is not None:
            evidence = replace(evidence, feasibility=self.feasibility(evidence))
        guide = method._guide if len(evidence.values) else None
        fit = None
        if guide is not None:
            shown = without_divergence(evidence)
            fit, evidence = self._fit_of(guide, shown, apart=shown is not evidence), shown
        proposed = method._design.propose(fit, evidence, count)
        try:
            runs = space._checked(proposed)
            if runs.ndim != 2 or len(runs) > count:
                raise ValueError(f"it was asked for {count}, and gave the shape {runs.shape}")
            good = runs[space._allows(runs)] if evidence.repeatable else evidence._purchasable(runs)
            if len(good) < len(runs):
                raise ValueError("one is forbidden, already taken, or in the list twice")
        except ValueError as error:
            name = name_of(method.design)
            raise ValueError(f"the design {name} must return runs to buy: {error}") from None
        return runs

    def _fit_of(self, estimator: Estimator, evidence: Evidence, apart: bool = False) -> Fit:
        """A fit of altered values is kept ``apart``, so that it displaces no other."""
        self.method._check_limits(evidence.space, len(evidence.values))
        fit = estimate_from(self._last.get((id(estimator), apart)), estimator, evidence)
        if not isinstance(fit, Fit) or getattr(fit, "evidence", None) is not evidence:
            raise ValueError(
                f"{name_of(estimator)}.estimate must return a Fit of the evidence that it is given"
            )
        self._last[id(estimator), apart] = fit
        return fit
