"""What a method is, whatever it is called."""

import re
from contextlib import suppress
from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict

import wwbcore
from wwbcore._internal import parts_of
from wwblab.sweeps._digest import Digester

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
# A plug-in may fill a cache or count its calls as it plays, and is the same method afterwards.
# (name, digest after a sweep) -> digest before it
_BEFORE_PLAYING: dict[tuple[str, str], str] = {}


class Identity(BaseModel):
    """A method as it was swept. Two methods with one ``digest`` are the same method."""

    model_config = ConfigDict(frozen=True, str_min_length=0)

    digest: str
    design: str | None
    """The built-in design that it really is, or None for a user's own or other settings."""
    estimator: str | None
    design_label: str
    """What to call the design, built in or not."""
    estimator_label: str
    equivalence: bool
    seeded: bool
    """Whether the seed can change an episode that has no noise."""

    @property
    def built_in(self) -> str | None:
        """The name in ``wwbcore.METHODS`` that plays as this method does, if there is one."""
        return _built_in_names().get(self.digest)


def identify(method: wwbcore.Method) -> Identity:
    parts = parts_of(method)
    digest, _ = digest_of(method)
    return Identity(
        digest=_BEFORE_PLAYING.get((method.name, digest), digest),
        design=parts.design_name,
        estimator=parts.estimator_name,
        design_label=parts.design_name or label_of(method.design),
        estimator_label=parts.estimator_name or label_of(method.estimator),
        equivalence=method.equivalence,
        seeded=method.seeded,
    )


def digest_of(method: wwbcore.Method) -> tuple[str, bool]:
    """Return a method's digest, and whether all that the method holds went into it."""
    parts, digester = parts_of(method), Digester()
    design = parts.design_name or method.design
    estimator = parts.estimator_name or _unfitted(method.estimator)
    return digester.digest((design, estimator, method.equivalence)), digester.complete


def note_played(method: wwbcore.Method, before: Identity) -> None:
    """Remember that what a method did to itself in a sweep does not make it another method."""
    if (after := digest_of(method)[0]) != before.digest:
        _BEFORE_PLAYING[method.name, after] = before.digest


def label_of(part: Any) -> str:
    """Return the name of a function, of the function in a partial, or of an object's class."""
    return str(getattr(getattr(part, "func", part), "__name__", type(part).__name__))


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("", text)


def definition(method: wwbcore.Method) -> str:
    """Describe a method as version 1 did. Its folders resume by this text, so it cannot change."""
    text = f"{method.design!r} + {method.estimator!r}, equivalence={method.equivalence}"
    return without_addresses(text)


def identity_in_version_1(name: str, stored: str | None) -> Identity:
    """Recover what can be known of a method from its name and its ``stored`` definition."""
    if ":" not in name:  # reading a folder must not import what it names
        with suppress(ValueError):
            method = wwbcore.Method.of(name)
            if stored is None or stored == definition(method):
                return identify(method)
    parts, _, equivalence = (stored or name).rpartition(", equivalence=")
    design_text, _, estimator_text = parts.partition(" + ")
    design, estimator = None, None
    for known in map(wwbcore.Method.of, [*wwbcore.METHODS, "gp"]):
        if repr(known.design) == design_text:
            design = known.design
        if repr(known.estimator) == estimator_text:
            estimator = known.estimator
    if design is not None and estimator is not None:
        return identify(wwbcore.Method(design, estimator, equivalence == "True"))
    named = parts_of(wwbcore.Method(design or (), estimator or label_of))
    return Identity(
        # The text does not show a closure's values, so the name has to count too.
        digest=Digester().digest((name, stored)),
        design=named.design_name,
        estimator=named.estimator_name,
        design_label=named.design_name or design_text,
        estimator_label=named.estimator_name or estimator_text,
        equivalence=equivalence == "True",
        seeded=True,
    )


def parameters_of(regressor: Any, deep: bool) -> dict[str, Any] | None:
    """Return a scikit-learn object's parameters, or None for any other object."""
    try:
        return dict(regressor.get_params(deep=deep))
    except Exception:  # if its get_params is broken, its first episode will say so
        return None


def _unfitted(estimator: Any) -> Any:
    """A regressor is cloned for each fit, so only its class and its parameters count."""
    parameters = parameters_of(estimator, deep=False) if hasattr(estimator, "fit") else None
    return estimator if parameters is None else (type(estimator), parameters)


@cache
def _built_in_names() -> dict[str, str]:
    return {digest_of(wwbcore.Method.of(name))[0]: name for name in reversed(wwbcore.METHODS)}
