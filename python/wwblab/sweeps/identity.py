"""What a method is, whatever it is called."""

from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

import wwbcore
from wwblab._hashing import digest, hashed_by

# One episode, played twice by one method, differs by no more than this share of its table's range.
SAME_EPISODE = 1e-6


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
    equivalence: bool = False
    seeded: bool = False
    """Whether the seed can change an episode that has no noise."""
    hashed_by: str | None = None
    """The software that a plug-in's digest depends on. A built-in method's depends on none."""
    proven: bool = Field(default=True, exclude=True)
    """False where a migration had only a description, which two methods may share."""

    @property
    def built_in(self) -> str | None:
        """The name in ``wwbcore.METHODS`` that plays as this method does, if there is one."""
        return _built_in_names().get(self.digest)


def identify(method: wwbcore.Method) -> Identity:
    design, estimator = method.design_name, method.estimator_name
    key = hash_key(method)
    built_in = all(isinstance(part, str) for part in key[:2])
    return Identity(
        digest=digest(key),
        design=design,
        estimator=estimator,
        design_label=design or label_of(method.design),
        estimator_label=estimator or label_of(method.estimator),
        equivalence=method.equivalence,
        seeded=method.seeded,
        hashed_by=None if built_in else hashed_by(),
    )


def hash_key(method: wwbcore.Method) -> tuple[Any, Any, bool]:
    """Return what is hashed of a method. Built-in parts are text, so no upgrade moves them."""
    design, estimator = method.design_name, method.estimator_name
    return (
        design or _part_key(method.design),
        estimator or _part_key(method.estimator),
        method.equivalence,
    )


def label_of(part: Any) -> str:
    """Return the name of a function, of the function in a partial, or of an object's class."""
    return str(getattr(getattr(part, "func", part), "__name__", type(part).__name__))


def parameters_of(regressor: Any, deep: bool) -> dict[str, Any] | None:
    """Return a scikit-learn object's parameters, or None for any other object."""
    try:
        return dict(regressor.get_params(deep=deep))
    except Exception:  # if its get_params is broken, its first episode will say so
        return None


def _part_key(part: Any) -> Any:
    if hasattr(part, "fit") and (parameters := parameters_of(part, deep=False)) is not None:
        return type(part), parameters  # a regressor is cloned for each fit
    holds_code = callable(part) or isinstance(part, wwbcore.KernelGP)
    ours = type(part).__module__.partition(".")[0] == "wwbcore"
    return repr(part) if ours and not holds_code else part


@cache
def _built_in_names() -> dict[str, str]:
    return {identify(wwbcore.Method.of(name)).digest: name for name in reversed(wwbcore.METHODS)}
