"""The one registry of designs, estimators and methods."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from wwbcore._checks import MAX_FACTORS, MAX_MEASUREMENTS, as_factor_count
from wwbcore._methods.kriging.models import HammingGP, Ridge
from wwbcore._methods.orders import FixedOrder, Order, RandomOrder
from wwbcore._methods.plugins import is_regressor, name_of
from wwbcore._methods.structured.method import Structured
from wwbcore._space.cube import Model, Space
from wwbcore._space.rules import Rule, as_rules

EQUIV = "-equiv"
DEFAULT = "structured"

# Each method's design and estimator.
_METHODS: dict[str, tuple[Any, Model]] = {
    "ridge-main": (Ridge(1), Ridge(1)),
    "ridge-pair": (Ridge(2), Ridge(2)),
    "random-pair": (RandomOrder(), Ridge(2)),
    "gp-grid": (HammingGP("grid"), HammingGP("grid")),
    "gp-effect": (HammingGP("effect"), HammingGP("effect")),
    "structured": (Structured(), Structured()),
}
_DESIGNS = {name: design for name, (design, _) in _METHODS.items()} | {"random": RandomOrder()}
_ESTIMATORS = {name: fitter for name, (_, fitter) in _METHODS.items()} | {"gp": HammingGP()}

METHODS = (*_METHODS, *(name + EQUIV for name in _METHODS))


@dataclass(frozen=True, init=False)
class Method:
    """A design, which picks the masks, with an estimator, which fills in the table.

    Either may be a name, a model such as ``HammingGP(lengths=...)``, or a function of
    ``Evidence``. A design may also be a list of masks, and an estimator any scikit-learn
    regressor. With ``equivalence``, both work on the classes of the rules that they are given.

    >>> Method("random", "gp", equivalence=True).name
    'random+gp-equiv'
    """

    design: Any
    estimator: Any
    equivalence: bool
    name: str

    def __init__(
        self, design: Any, estimator: Any, equivalence: bool = False, name: str | None = None
    ) -> None:
        if not isinstance(equivalence, int | np.bool_):
            raise ValueError(f"equivalence must be True or False, got {equivalence!r:.60}")
        if not isinstance(name, str | None):
            raise ValueError(f"a method's name must be text, got {name!r:.60}")
        object.__setattr__(self, "design", as_design(design))
        object.__setattr__(self, "estimator", as_estimator(estimator))
        object.__setattr__(self, "equivalence", bool(equivalence))
        label = f"{_label(design)}+{_label(estimator)}{EQUIV * self.equivalence}"
        object.__setattr__(self, "name", name or label)

    @classmethod
    def of(cls, method: Any) -> Method:
        """Resolve a name, ``"design+estimator"``, ``"pkg.module:name"``, a model or a method.

        >>> Method.of("gp-effect+ridge-pair").estimator.degree
        2
        """
        if isinstance(method, Method):
            return method
        if isinstance(method, Model):
            return cls(method, method, name=_label(method))
        if not isinstance(method, str):
            if is_regressor(method):
                return cls("random", method)
            raise ValueError(
                f"{name_of(method)} is not a method: pair a design with an estimator, "
                "as Method(design, estimator) or 'design+estimator'"
            )
        base = method.removesuffix(EQUIV)
        if "+" in base:
            design, estimator = base.split("+", 1)
            resolved = cls(design, estimator)
        elif ":" in base:
            resolved = cls.of(_imported(base))
        elif base in _METHODS:
            resolved = cls(*_METHODS[base])
        else:
            raise ValueError(
                f"unknown method {method!r}: use {', '.join(_METHODS)} (each also with {EQUIV}), "
                "design+estimator, or pkg.module:name"
            )
        return replace(resolved, equivalence=resolved.equivalence or base != method, name=method)

    @property
    def seeded(self) -> bool:
        """Whether the seed can change an episode."""
        return is_seeded(self.design) or is_seeded(self.estimator)

    def _space(self, n_factors: int, rules: Iterable[Rule], allowed: Any = None) -> Space:
        n_factors = as_factor_count(n_factors)
        limit = min(getattr(p, "_max_factors", MAX_FACTORS) for p in (self.design, self.estimator))
        if n_factors > limit:
            raise ValueError(f"{self.name} takes at most {limit} factors, got {n_factors}")
        checked = as_rules(rules, n_factors)
        return Space(n_factors, checked if self.equivalence else (), allowed)

    @cached_property
    def _max_measurements(self) -> int:
        parts = self.design, self.estimator
        return min(getattr(part, "_max_measurements", MAX_MEASUREMENTS) for part in parts)

    @property
    def _one_stepper(self) -> bool:
        """Whether the design's stepper makes the prediction too."""
        design = self.design
        return isinstance(design, Model) and design._adaptive and design == self.estimator


def is_seeded(part: Any) -> bool:
    return part._seeded if isinstance(part, Model | Order) else True


def as_design(design: Any) -> Any:
    if isinstance(design, str):
        design = _named(design, _DESIGNS, "design")
    if isinstance(design, Method):
        return design.design
    if isinstance(design, Model | Order) or (callable(design) and not isinstance(design, type)):
        return design
    if isinstance(design, Iterable) and not is_regressor(design):
        return FixedOrder(tuple(design))
    raise ValueError(f"a design is a name, a list of masks or a function, got {design!r:.60}")


def as_estimator(estimator: Any) -> Any:
    if isinstance(estimator, str):
        estimator = _named(estimator, _ESTIMATORS, "estimator")
    if isinstance(estimator, Method):
        return estimator.estimator
    if isinstance(estimator, type):
        estimator = estimator()
    if isinstance(estimator, Model) or is_regressor(estimator) or callable(estimator):
        return estimator
    raise ValueError(f"an estimator is a name, a regressor or a function, got {estimator!r:.60}")


def _named(name: str, known: dict[str, Any], role: str) -> Any:
    if ":" in name:
        return _imported(name)
    if name not in known:
        raise ValueError(f"unknown {role} {name!r}: use {', '.join(known)}, or pkg.module:name")
    return known[name]


def _imported(path: str) -> Any:
    try:
        found = pkgutil.resolve_name(path)
        return found() if isinstance(found, type) else found
    except Exception as error:
        raise ValueError(f"cannot load {path!r}: {type(error).__name__}: {error}") from error


def _label(part: Any) -> str:
    if isinstance(part, str):
        return part
    if isinstance(part, Method):
        return part.name
    if isinstance(part, Model | RandomOrder):
        return next((name for name, pair in _METHODS.items() if pair[0] == part), repr(part))
    return name_of(part) if callable(part) or is_regressor(part) else "fixed"
