"""Family-macro means."""

from collections.abc import Sequence
from typing import Any

import pandas as pd


def family_macro(
    frame: pd.DataFrame, values: str | Sequence[str] = "recovery", by: str | Sequence[str] = ()
) -> Any:
    """Average rows within a task, tasks within a family, then families equally.

    ``frame`` needs the columns ``family`` and ``task``; a row may be an episode or a task's mean.
    The result is that of ``frame.groupby(by)[values].mean()``, or ``frame[values].mean()``.

    >>> frame = pd.DataFrame({"family": list("aab"), "task": list("xyz"), "recovery": [0, 1, 1]})
    >>> float(family_macro(frame))
    0.75
    """
    keys = [by] if isinstance(by, str) else list(by)
    columns = values if isinstance(values, str) else list(values)
    tasks = frame.groupby([*keys, "family", "task"], observed=True, dropna=False)[columns].mean()
    families = tasks.groupby(level=[*keys, "family"], observed=True, dropna=False)
    return macro_mean(families.sum(), families.count(), keys)


def macro_mean(sums: Any, counts: Any, by: Sequence[str] = ()) -> Any:
    """Average equally the families that have tasks, from a row of sums and of counts for each."""
    means = sums / counts.where(counts > 0)
    return means.groupby(level=by, observed=True, dropna=False).mean() if by else means.mean()
