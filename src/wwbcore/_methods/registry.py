"""The one registry, which adapts whatever names a design or an estimator to the contract."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from wwbcore._methods.compiled import BuiltIn
from wwbcore._methods.kriging.models import HammingGP, Ridge
from wwbcore._methods.lasso import PairLasso
from wwbcore._methods.least_squares.method import LeastSquares
from wwbcore._methods.orders import FixedOrder, Order, RandomOrder
from wwbcore._methods.parts import Parts
from wwbcore._methods.plugins.designs import FunctionDesign
from wwbcore._methods.plugins.estimators import FunctionEstimator
from wwbcore._methods.plugins.functions import name_of
from wwbcore._methods.plugins.regressors import RegressorEstimator, is_regressor
from wwbcore._methods.protocols import Design, Estimator
from wwbcore._methods.structured.method import Structured

EQUIV = "-equiv"
DEFAULT = "structured"

# Each method's design and estimator.
_METHODS: dict[str, tuple[Any, BuiltIn]] = {
    "ridge-main": (Ridge(1), Ridge(1)),
    "ridge-pair": (Ridge(2), Ridge(2)),
    "random-pair": (RandomOrder(), Ridge(2)),
    "gp-grid": (HammingGP("grid"), HammingGP("grid")),
    "gp-effect": (HammingGP("effect"), HammingGP("effect")),
    "structured": (Structured(), Structured()),
}
_FIRST_NAMES = (*_METHODS, *(name + EQUIV for name in _METHODS))
_METHODS["structured-fast"] = Structured(effort=0.1), Structured(effort=0.1)
_METHODS["least-squares"] = LeastSquares(), LeastSquares()
# Where a part has several names, the first is the one that it goes by.
_DESIGNS = {"random": RandomOrder()} | {name: design for name, (design, _) in _METHODS.items()}
_ESTIMATORS: dict[str, Any] = {"gp": HammingGP(), "lasso": PairLasso()}
_ESTIMATORS |= {name: fitter for name, (_, fitter) in _METHODS.items()}

# Programs may count on a name's place, so later methods follow those of the first release.
METHODS = tuple(dict.fromkeys([*_FIRST_NAMES, *_METHODS, *(name + EQUIV for name in _METHODS)]))


@dataclass(frozen=True, init=False)
class Method:
    """A design, which picks the runs, with an estimator, which learns from them.

    Parameters
    ----------
    design : str, model, function or list
        A name, a model such as ``HammingGP(lengths=...)``, a function of ``Evidence``, or a fixed
        list of masks or runs.
    estimator : str, model, function or regressor
        A name, a model, a function of ``Evidence``, or any scikit-learn regressor.
    equivalence : bool
        Both parts work on the classes of the rules that they are given.
    name : str
        What results call it. Without one, it is named after its parts.

    Examples
    --------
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
        label = f"{_label(design)}+{_label(estimator)}{EQUIV if equivalence else ''}"
        object.__setattr__(self, "name", name or label)
        object.__setattr__(self, "_is_named", bool(name))

    @classmethod
    def of(cls, method: Any) -> Method:
        """Resolve a name, ``"design+estimator"``, ``"pkg.module:name"``, a model or a method.

        An estimator alone is paired with the random design.

        >>> Method.of("gp-effect+ridge-pair").estimator.degree
        2
        """
        if isinstance(method, Method):
            return method
        if isinstance(method, BuiltIn):
            return cls(method, method, name=_label(method))
        if not isinstance(method, str):
            if is_regressor(method):
                return cls("random", method)
            raise ValueError(
                f"{name_of(method)} is not a method: pair a design with an estimator, "
                "as Method(design, estimator) or 'design+estimator'"
            )
        if method in METHODS:
            return _built_in(method)
        base, name = method.removesuffix(EQUIV), method
        if "+" in base:
            design, estimator = base.split("+", 1)
            resolved = cls(design, estimator)
        elif ":" in base:
            resolved = cls.of(found := _imported(base))
            if getattr(found, "_is_named", False):
                name = (
                    resolved.name
                    if resolved.equivalence or base == method
                    else resolved.name + EQUIV
                )
        elif base in _ESTIMATORS:
            resolved = cls("random", base)
        else:
            raise ValueError(
                f"unknown method {method!r}: use {', '.join(_METHODS)} (each also with {EQUIV}), "
                "design+estimator, or pkg.module:name"
            )
        return replace(resolved, equivalence=resolved.equivalence or base != method, name=name)

    @property
    def seeded(self) -> bool:
        """Whether the seed can change an episode."""
        return self._parts.traits.seeded

    @cached_property
    def _parts(self) -> Parts:
        return Parts(
            self.name,
            _adapted_design(self.design),
            _adapted_estimator(self.estimator),
            _built_in_name(self.design, _DESIGNS),
            _built_in_name(self.estimator, _ESTIMATORS),
        )


def parts_of(method: Any) -> Parts:
    """Return the parts of anything that ``Method.of`` takes."""
    return Method.of(method)._parts


def estimator_parts(estimator: Any) -> Parts:
    """Return the parts of a method that only estimates, from anything that names an estimator."""
    name = estimator.removesuffix(EQUIV) if isinstance(estimator, str) else None
    estimator = as_estimator(name or estimator)
    return Method((), estimator, name=name or name_of(estimator))._parts


@cache
def _built_in(name: str) -> Method:
    base = name.removesuffix(EQUIV)
    return Method(*_METHODS[base], equivalence=base != name, name=name)


def _adapted_design(design: Any) -> Design:
    if isinstance(design, BuiltIn):
        return design._parts()[0]
    return design if isinstance(design, Order) else FunctionDesign(design)


def _adapted_estimator(estimator: Any) -> Estimator:
    if isinstance(estimator, BuiltIn):
        return estimator._parts()[1]
    if is_regressor(estimator):
        return RegressorEstimator(estimator)
    return FunctionEstimator(estimator)


def _built_in_name(part: Any, known: dict[str, Any]) -> str | None:
    if not isinstance(part, BuiltIn | RandomOrder | PairLasso):
        return None
    return next((name for name, built_in in known.items() if built_in == part), None)


def as_design(design: Any) -> Any:
    if isinstance(design, str):
        design = _named(design, _DESIGNS, "design")
    if isinstance(design, Method):
        return design.design
    if isinstance(design, BuiltIn | Order) or (callable(design) and not isinstance(design, type)):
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
    if isinstance(estimator, BuiltIn) or is_regressor(estimator) or callable(estimator):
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
    if isinstance(part, BuiltIn | RandomOrder):
        return next((name for name, pair in _METHODS.items() if pair[0] == part), repr(part))
    return name_of(part) if callable(part) or is_regressor(part) else "fixed"
