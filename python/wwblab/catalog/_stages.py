"""Sharing the stages that several masks of a workflow have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

Stage = TypeVar("Stage", bound=Callable[..., Any])

_results: ContextVar[dict[Any, Any] | None] = ContextVar("stage results", default=None)


def shared(stage: Stage) -> Stage:
    """Let ``stage`` run once for given arguments while :func:`sharing` is in force.

    Numbers and text compare by value and all else by identity, so a chain of stages is shared up
    to the first switch that differs, with no array ever hashed. Nobody may modify a result.
    The last stage of a workflow is never shared: equivalent masks must each compute their own
    prediction for the comparison to mean anything.
    """

    @wraps(stage)
    def run(*arguments: Any) -> Any:
        results = _results.get()
        if results is None:
            return stage(*arguments)
        key = (stage, *(a if isinstance(a, int | float | str) else (id(a),) for a in arguments))
        if key not in results:
            # Holding the arguments stops their ids from being used again.
            results[key] = stage(*arguments), arguments
        return results[key][0]

    return cast(Stage, run)


@contextmanager
def sharing() -> Iterator[None]:
    """Remember the results of shared stages until the block ends."""
    token = _results.set({})
    try:
        yield
    finally:
        _results.reset(token)
