"""Choose a study's next runs with its method."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from wwbcore import Space
from wwbcore._internal import (
    CellMeans,
    MethodState,
    among,
    evidence_of,
    first_of_each,
    parts_of,
)
from wwblab.studies.factors import Codes, Runs
from wwblab.studies.inference.model import FALLBACK, takes
from wwblab.studies.schema import Schema


def next_runs(schema: Schema, method: str, seed: int, count: int, persist: bool) -> list[Codes]:
    """Return up to ``count`` valid runs, none equivalent to a measured or pending one.

    A run that crashed once comes first. With ``persist``, those that keep crashing come last.
    """
    space = schema.possible_space().core
    pending = list(map(tuple, schema.runs[schema.statuses == "pending"].tolist()))
    crashes = _crashes(schema, space)
    batch = [run for run, times in crashes.items() if times == 1][:count]
    stubborn = sorted((run for run in crashes if crashes[run] > 1), key=crashes.__getitem__)
    if left := count - len(batch):
        # Counting them as pending also steers the design away from their neighbours.
        busy = schema.space.runs(sorted([*pending, *batch, *stubborn]))
        batch += map(tuple, _propose(schema, space, busy, left, method, seed).tolist())
    if persist:
        batch += stubborn[: count - len(batch)]
    return batch


def _propose(
    schema: Schema, space: Space, pending: Runs, count: int, method: str, seed: int
) -> Runs:
    runs, values = schema.runs[schema.done], schema.responses[0].values[schema.done]
    planned, parts, counts = len(pending) + count, parts_of(method), None
    if not takes(parts.traits, space, len(first_of_each(space.canonical(runs))) + planned):
        parts = parts_of(FALLBACK)
    elif len(runs) + planned > parts.traits.max_runs:
        cells = CellMeans(space, runs, values)
        runs, values, counts = cells.runs, cells.means, cells.counts
    evidence = evidence_of(space, runs, values, pending=pending, counts=counts, seed=seed)
    return MethodState(parts, space, seed).propose(evidence, count)


def _crashes(schema: Schema, space: Space) -> dict[Codes, int]:
    """Count the crashes of one run from each class that is valid and still wanted."""
    failed = Counter(map(tuple, schema.runs[schema.statuses == "failed"].tolist()))
    if not failed:
        return {}
    runs = schema.space.runs(sorted(failed))
    taken = space.canonical(schema.runs[np.isin(schema.statuses, ("done", "pending"))])
    runs = runs[space.allows(runs) & ~among(space.canonical(runs), taken)]
    chosen: Sequence[Codes] = list(map(tuple, runs[first_of_each(space.canonical(runs))].tolist()))
    return {run: failed[run] for run in chosen}
