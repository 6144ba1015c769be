"""Runs and their values as a Python user gives them, and gets them back."""

import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from wwbcore._internal import MAX_SEED, as_integer
from wwblab.studies.definition import Definition
from wwblab.studies.direction import stated_directions
from wwblab.studies.factors import MAX_VALUE, Level
from wwblab.studies.trials import NO_SEED, OPEN, Trial, Trials

if TYPE_CHECKING:
    import pandas as pd

Told = float | Mapping[str, float | None] | Sequence[float | None] | None
"""The outcome of a run."""


class TooLarge(ValueError):
    """A value that no model can take, such as the infinite loss of a run that diverged."""


def named(trial: Trial, definition: Definition, seeded: bool = False) -> dict[str, Level]:
    """Return a trial as a user sees it: the levels and, where it counts, the seed."""
    if seeded or trial.seed or definition.repeats > 1:
        return {**trial.setting, definition.seed_name: trial.seed}
    return {**trial.setting}


def trial_of(trials: Trials, run: Any, told: Told = None, status: str | None = None) -> Trial:
    """Code a run. Unless a ``status`` is given, what is ``told`` says how it ended."""
    seed: Any = NO_SEED
    space, name = trials.definition.space, trials.definition.seed_name
    values = {} if status else values_of(told, [*trials.definition.responses])
    if hasattr(run, "items") and name in run:
        seed = (run := dict(run.items())).pop(name)
        if seed not in trials.seeds or isinstance(seed, float):  # As in a DataFrame's row.
            whole = int(seed) if isinstance(seed, float) and seed.is_integer() else seed
            seed = as_integer(whole, f"a run's {name}", 0, MAX_SEED)
    status = status or ("done" if values else "failed")
    return trials.coded(Trial(space.setting(space.codes(run)), seed, status, values))


def trials_in(trials: Trials, runs: Any, outcomes: bool = False) -> Iterator[Trial]:
    """Code a list of runs, or the rows of a DataFrame, whose other columns are passed over."""
    if isinstance(runs, Mapping):
        raise ValueError(f"settings are a list, such as [{dict(runs)}]")
    if not hasattr(runs, "columns"):
        yield from (trial_of(trials, run) for run in runs)
        return
    definition = trials.definition
    names, responses = [*definition.space.names, definition.seed_name], [*definition.responses]
    if outcomes and responses[0] not in runs.columns:
        raise ValueError(f"the DataFrame has no column {responses[0]!r}")
    for index, row in zip(runs.index, runs.to_dict("records"), strict=True):
        run = {name: row.pop(name) for name in names if name in row}
        told = [row.pop(name, None) for name in responses] if outcomes else None
        status = row["status"] if row.get("status") in ("failed", "impossible", *OPEN) else None
        try:
            yield trial_of(trials, run, told, status)
        except ValueError as error:
            raise ValueError(f"row {index}: {error}") from None


def frame_of(trials: Trials, details: bool) -> "pd.DataFrame":
    import pandas as pd

    definition = trials.definition
    seeded = definition.repeats > 1 or any(trial.seed for trial in trials)
    fields = ["status", *("id", "owner", "started", "duration") * details]
    rows = [
        [
            *named(trial, definition, seeded).values(),
            *(trial.values.get(name, math.nan) for name in definition.responses),
            *(getattr(trial, name) for name in fields),
        ]
        for trial in trials
    ]
    names = [*definition.space.names, *[definition.seed_name] * seeded]
    return pd.DataFrame(rows, columns=[*names, *definition.responses, *fields])


def responses_of(response: Any, minimize: Any) -> dict[str, bool | None]:
    """Check the responses' names, and tell for each whether it is minimised, if that is stated."""
    names = list(response) if isinstance(response, list | tuple) else [response]
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError(f"a response needs a name, got {response!r:.60}")
    if len(set(names)) < len(names):
        raise ValueError(f"two responses are named {max(names, key=names.count)!r}")
    return stated_directions(names, minimize)


def values_of(told: Any, names: list[str]) -> dict[str, float]:
    """Return the responses that have a value, or none at all after a crash."""
    if hasattr(told, "items"):
        given = dict(told.items())
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"no response is named {unknown[0]!r}; there are {', '.join(names)}")
        if names[0] not in given:
            raise ValueError(f"there is no value of {names[0]!r}; tell a crash as None")
        told = [given.get(name) for name in names]
    elif not isinstance(told, list | tuple) and not np.ndim(told):
        told = [told]
    values = tuple(map(_finite, told))
    if values and math.isnan(values[0]):
        return {}
    if len(values) != len(names):
        raise ValueError(f"a run needs a value for each of {', '.join(names)}, got {len(values)}")
    return {name: value for name, value in zip(names, values, strict=True) if not math.isnan(value)}


def _finite(value: Any) -> float:
    if isinstance(value, np.generic):  # float32 cannot hold the limit.
        value = value.item()
    if value is not None and not isinstance(value, numbers.Real):
        raise ValueError(f"a value is a number, or None after a crash, not {value!r:.60}")
    if value is None or value != value:
        return math.nan
    if not -MAX_VALUE <= cast(float, value) <= MAX_VALUE:
        raise TooLarge(f"a value must lie within {MAX_VALUE:g} of 0; tell a crash as None")
    return float(value)
