"""The one registry, which adapts whatever names a design or an estimator to the contract."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from wwbcore._checks import name_of
from wwbcore._contract.protocols import Design, Estimator, Traits, traits_of
from wwbcore._designs.adaptive import Adaptive
from wwbcore._designs.orders import FixedOrder, RandomOrder
from wwbcore._methods.functions import FunctionDesign, FunctionEstimator
from wwbcore._methods.peers import ArdGP, Forest, OptunaSampler
from wwbcore._methods.regressors import RegressorEstimator, columns_of, is_regressor
from wwbcore._models.compiled import Compiled
from wwbcore._models.kriging.fits import KernelGrid
from wwbcore._models.kriging.models import HammingGP, Ridge
from wwbcore._models.linear.lasso import PairLasso
from wwbcore._models.linear.least_squares import LeastSquares
from wwbcore._models.structured.method import Structured
from wwbcore._space.space import Space

EQUIV = "-equiv"
DEFAULT = "structured"

# Each method's design and estimator.
_METHODS: dict[str, tuple[Any, Any]] = {
    "ridge-main": (Ridge(1), Ridge(1)),
    "ridge-pair": (Ridge(2), Ridge(2)),
    "random-pair": (RandomOrder(), Ridge(2)),
    "gp-grid": (HammingGP("grid"), HammingGP("grid")),
    "gp-effect": (HammingGP("effect"), HammingGP("effect")),
    "structured": (Structured(), Structured()),
    "structured-fast": (Structured(effort=0.1), Structured(effort=0.1)),
    "least-squares": (LeastSquares(), LeastSquares()),
}
_SAMPLERS = {
    "optuna-tpe": OptunaSampler("TPESampler"),
    "optuna-gp": OptunaSampler("GPSampler", ("optuna", "torch")),
}
# Where a part has several names, the first is the one that it goes by.
_DESIGNS: dict[str, Any] = {"random": RandomOrder(), "adaptive": Adaptive(), **_SAMPLERS}
_DESIGNS |= {name: design for name, (design, _) in _METHODS.items()}
_ESTIMATORS: dict[str, Any] = {"gp": HammingGP(), "lasso": PairLasso()}
_ESTIMATORS |= {"ard-gp": ArdGP(), "forest": Forest()}
_ESTIMATORS |= {name: estimator for name, (_, estimator) in _METHODS.items()}

METHODS = (*_METHODS, *(name + EQUIV for name in _METHODS))


@dataclass(frozen=True, init=False)
class Method:
    """A design, which picks the runs, with an estimator, which learns from them.

    Parameters
    ----------
    design : str, Design, function or list
        A name, a ``Design`` such as ``HammingGP(lengths=...)``, a function of ``Evidence``, or a
        fixed list of masks or runs.
    estimator : str, Estimator, function or regressor
        A name, an ``Estimator``, a function of ``Evidence``, or any scikit-learn regressor.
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
        object.__setattr__(self, "design", _as_design(design))
        object.__setattr__(self, "estimator", _as_estimator(estimator))
        object.__setattr__(self, "equivalence", bool(equivalence))
        label = f"{_label(design)}+{_label(estimator)}{EQUIV if equivalence else ''}"
        object.__setattr__(self, "name", name or label)
        object.__setattr__(self, "_is_named", bool(name))

    @classmethod
    def of(cls, method: Any) -> Method:
        """Resolve a name, ``"design+estimator"``, ``"pkg.module:name"``, an object or a method.

        An object that is a design and an estimator plays both parts. An estimator alone is paired
        with the random design.

        >>> Method.of("gp-effect+ridge-pair").estimator.degree
        2
        """
        if isinstance(method, Method):
            return method
        if not isinstance(method, str):
            if _estimates(method) and _proposes(method):
                model = _as_estimator(method)
                return replace(cls(model, model), name=_label(model))
            if _estimates(method) or is_regressor(method):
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
                gains_rules = base != method and not resolved.equivalence
                name = resolved.name + EQUIV * gains_rules
        elif base in _ESTIMATORS:
            resolved = cls("random", base)
        elif base in _SAMPLERS:
            resolved = cls(base, "gp")
        else:
            raise ValueError(
                f"unknown method {method!r}: use {', '.join(_ESTIMATORS | _SAMPLERS)} "
                f"(each also with {EQUIV}), design+estimator, or pkg.module:name"
            )
        return replace(resolved, equivalence=resolved.equivalence or base != method, name=name)

    @property
    def seeded(self) -> bool:
        """Whether the seed can change an episode."""
        return self.traits.seeded

    @cached_property
    def traits(self) -> Traits:
        """What holds of the design and the estimator together."""
        design, estimator = traits_of(self._design), traits_of(self._estimator)
        listed = [part.max_cells for part in (design, estimator) if part.max_cells is not None]
        return replace(
            design,
            seeded=design.seeded or estimator.seeded,
            max_runs=min(design.max_runs, estimator.max_runs),
            max_cells=min(listed, default=None),
            max_columns=estimator.max_columns,
            max_mask_factors=min(design.max_mask_factors, estimator.max_mask_factors),
            cost=max(design.cost, estimator.cost),
        )

    @property
    def design_name(self) -> str | None:
        """The design's built-in name, or None for your own or one with other settings."""
        return _built_in_name(self.design, _DESIGNS)

    @property
    def estimator_name(self) -> str | None:
        """The same for the estimator."""
        return _built_in_name(self.estimator, _ESTIMATORS)

    @cached_property
    def _design(self) -> Design:
        return self.design if _proposes(self.design) else FunctionDesign(self.design)

    @cached_property
    def _estimator(self) -> Estimator:
        if is_regressor(self.estimator):
            return RegressorEstimator(self.estimator)
        return self.estimator if _estimates(self.estimator) else FunctionEstimator(self.estimator)

    @cached_property
    def _guide(self) -> Estimator | None:
        """The estimator whose fit the design is given."""
        if not self.traits.reads_fit:
            return None
        same = self.design_name is not None and self.design == self.estimator
        return self.design if _estimates(self.design) and not same else self._estimator

    @cached_property
    def _compiled(self) -> Compiled | None:
        """The model that plays this method's whole episodes in its backend, if there is one."""
        model = self.design
        whole = isinstance(model, Compiled) and model._buyer_estimates and model == self.estimator
        return model if whole else None

    def _load(self) -> list[str]:
        """Import the modules that the parts would on first use, and return their names."""
        needs = (getattr(part, "_needs", ()) for part in (self.design, self.estimator))
        return [import_module(name).__name__ for names in needs for name in names]

    def _beyond_limits(self, space: Space, runs: int = 0) -> str | None:
        """Say why this method does not take so many measurements in a space, if it does not."""
        traits, name = self.traits, self.name
        if runs > traits.max_runs:
            return f"{name} takes at most {traits.max_runs:,} measurements, got {runs:,}"
        if traits.max_cells is not None and space.size > traits.max_cells:
            return (
                f"{name} has to list every cell, so it takes at most {traits.max_cells:,} of them, "
                f"and this space has {space.size:.3g}"
            )
        if (
            traits.max_columns
            and (got := columns_of(space, space._no_runs).shape[1]) > traits.max_columns
        ):
            return (
                f"{name} takes at most {traits.max_columns} columns, one for each factor or "
                f"categorical level, got {got}"
            )
        return None

    def _check_limits(self, space: Space, runs: int = 0) -> None:
        if reason := self._beyond_limits(space, runs):
            raise ValueError(reason)


def estimating(estimator: Any) -> Method:
    """Return a method that only estimates, from anything that names an estimator."""
    if isinstance(estimator, str) and ":" not in estimator:
        return _built_in_estimator(estimator.removesuffix(EQUIV))
    name = estimator.removesuffix(EQUIV) if isinstance(estimator, str) else None
    resolved = _as_estimator(name or estimator)
    return Method((), resolved, name=name or name_of(resolved))


@cache
def _built_in(name: str) -> Method:
    base = name.removesuffix(EQUIV)
    return Method(*_METHODS[base], equivalence=base != name, name=name)


@cache
def _built_in_estimator(name: str) -> Method:
    return Method((), name, name=name)


def _proposes(part: object) -> bool:
    return callable(getattr(part, "propose", None))


def _estimates(part: object) -> bool:
    return callable(getattr(part, "estimate", None))


def _built_in_name(part: Any, known: dict[str, Any]) -> str | None:
    same = (name for name, ours in known.items() if type(ours) is type(part) and ours == part)
    return next(same, None)


def _as_design(design: Any) -> Any:
    if isinstance(design, str):
        design = _named(design, _DESIGNS, "design")
    if isinstance(design, Method):
        return design.design
    if isinstance(design, type) and _proposes(design):
        design = design()
    if _proposes(design) or (callable(design) and not isinstance(design, type)):
        return design
    if isinstance(design, Iterable) and not is_regressor(design):
        return FixedOrder(tuple(design))
    raise ValueError(
        f"a design is a name, a list of masks, a function or a Design, got {design!r:.60}"
    )


def _as_estimator(estimator: Any) -> Any:
    if isinstance(estimator, str):
        estimator = _named(estimator, _ESTIMATORS, "estimator")
    if isinstance(estimator, Method):
        return estimator.estimator
    if isinstance(estimator, type):
        estimator = estimator()
    if _estimates(estimator) or is_regressor(estimator) or callable(estimator):
        return estimator
    raise ValueError(
        f"an estimator is a name, a regressor, a function or an Estimator, got {estimator!r:.60}"
    )


def _named(name: str, known: dict[str, Any], role: str) -> Any:
    if ":" in name:
        return _imported(name)
    if name not in known:
        raise ValueError(f"unknown {role} {name!r}: use {', '.join(known)}, or pkg.module:name")
    for module in (needed.partition(".")[0] for needed in getattr(known[name], "_needs", ())):
        if not find_spec(module):
            package = "scikit-learn" if module == "sklearn" else module
            raise ValueError(f"{name} needs {package}: run pip install {package}")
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
    if name := _built_in_name(part, {name: pair[0] for name, pair in _METHODS.items()} | _DESIGNS):
        return name
    if isinstance(part, Compiled | KernelGrid):
        return repr(part)
    is_list = isinstance(part, Iterable | FixedOrder) and not is_regressor(part)
    return "fixed" if is_list and not callable(part) else name_of(part)
