"""``wwb suggest``: the next runs, as rows to add to a results file."""

import os
import sys
from pathlib import Path

from wwbcore._internal import as_integer
from wwblab.studies.factors import Setting
from wwblab.studies.inference.aliasing import never_run, never_together
from wwblab.studies.planning import MAX_BATCH
from wwblab.studies.store.changes import spelled
from wwblab.studies.store.rows import Layout
from wwblab.studies.store.store import Store
from wwblab.studies.store.table import Table
from wwblab.studies.told import named
from wwblab.studies.trials import Trial


def suggest(
    store: Store, count: int, fixed: Setting | None, appended: bool
) -> tuple[list[Trial], list[str]]:
    """Choose ``count`` more settings, and say what the user should know.

    They are added to a log, and to a table if they are to be ``appended``.
    """
    assert store.file
    with store.locked() as trials:
        schema, space = store.file.schema(trials), trials.definition.space
        count = as_integer(count, "--count", 1, MAX_BATCH)
        groups = store.planner().next_trials(trials, count, space.pattern(fixed), by_hand=True)
        batch = [t._replace(status="pending", owner="") for group in groups for t in group]
        batch = store.add(batch) if appended or not isinstance(store.file, Table) else batch
    notes = [*schema.notes, *map(str, schema.set_aside), *store.file.notes]
    notes.append("Factors: " + "; ".join(f"{f.name} ({spelled(f)})" for f in space.factors))
    notes += [f"Left out {name}: {reason}." for name, reason in schema.ignored.items()]
    if not schema.planned and (unseen := never_together(space, schema.runs[~schema.centre])):
        notes.append(
            f"Never run together so far: {never_run(space, unseen)}. "
            "If that cannot be run, pass it as --invalid."
        )
    notes += store.planner().news()
    if len(groups) < count:
        left = f"Only {len(groups)}" if groups else "No"
        notes.append(f"{left} valid combinations are neither measured nor under way.")
        notes.append(f"To run the others again, pass --repeats {trials.definition.repeats + 1}.")
        if any(reason.startswith("it is always") for reason in schema.ignored.values()):
            notes.append("To vary a column that has one value so far, pass --factor NAME=OFF,ON.")
    return batch, notes


def as_rows(store: Store, batch: list[Trial]) -> bytes:
    """Spell the runs in the file's own layout and encoding, so that they can be appended to it."""
    if isinstance(store.file, Table):
        return store.file.spelled(store.definition, batch, with_header=True)
    layout = Layout.new("", store.definition, by_hand=True)
    return layout.text([layout.header(), *(layout.row(trial, {}) for trial in batch)]).encode()


def as_document(store: Store, batch: list[Trial]) -> dict[str, object]:
    """Levels and seeds are text, as in a file, and the numbers of a range are numbers."""
    space, runs = store.definition.space, []
    ranges = [factor.name for factor in space.factors if not factor.core.has_levels]
    for trial in batch:
        run = named(trial, store.definition) if store.definition.repeats > 1 else trial.setting
        runs.append({name: x if name in ranges else str(x) for name, x in run.items()})
    return {"factors": space.names, "runs": runs}


def is_standard_output(path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(sys.stdout.fileno()), path.stat())
    except OSError:
        return False
