"""Go on from a results file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wwblab.studies.reading.formats import read_sheet
from wwblab.studies.reading.sheet import Sheet
from wwblab.studies.schema import Schema
from wwblab.studies.study import Study
from wwblab.studies.trials import Trial


def sheet_to_continue(
    path: Path, response: str, names: Sequence[str], encoding: str | None, worksheet: str | None
) -> Sheet:
    """Read a results file or, if there is none yet, start one with the factors ``names``."""
    if names and (not path.exists() or (path.is_file() and not path.stat().st_size)):
        return Sheet(str(path), [*names, response], notes=[f"{path} holds no runs yet."])
    return read_sheet(path, response, encoding, worksheet)


def study_of(schema: Schema, method: str, seed: int) -> Study:
    """Return a study that has been told every row but the centre points."""
    space, response = schema.space, schema.responses[0]
    study = Study(
        space.factors,  # type: ignore[arg-type]
        minimize=response.minimize,
        invalid=map(space.part, space.invalid),
        inactive_unless=space.inactive_unless,
        method=method,
        seed=seed,
        response=response.name,
    )
    # Sorted, so that the order of a file's rows changes no suggestion.
    order = np.lexsort((response.values, *schema.runs.T[::-1]))
    order = order[~schema.centre[order]]
    runs = list(map(tuple, schema.runs[order].tolist()))
    rows = list(zip(runs, schema.statuses[order].tolist(), response.values[order], strict=True))
    finished = {run for run, status, _ in rows if status != "pending"}
    for run, status, value in rows:
        if status != "pending":
            study._trials.record(Trial(run, 0, status, (float(value),) if status == "done" else ()))
    for run in sorted(set(runs) - finished):
        study._trials.record(Trial(run))
    return study
