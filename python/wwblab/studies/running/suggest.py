"""``wwb suggest``: the next runs, as rows to add to a results file."""

from typing import NamedTuple

from wwbcore._internal import as_integer
from wwblab.studies.factors import Setting
from wwblab.studies.inference.aliasing import never_run, never_together
from wwblab.studies.running.history import Seeds, trials_of
from wwblab.studies.running.resume import ResultsFile
from wwblab.studies.running.rows import RowLayout
from wwblab.studies.study import MAX_BATCH


class Suggestion(NamedTuple):
    """The next runs: by factor, as text in the table's own layout, and what to tell the user."""

    runs: list[Setting]
    header: str
    rows: str
    notes: list[str]


def suggest(file: ResultsFile, count: int, as_rows: bool = True) -> Suggestion:
    """Choose ``count`` more settings. Rows with no value yet count as under way."""
    results, planner = file.results, file.planner()
    schema, space, seeds = results.schema, results.schema.space, Seeds(results)
    layout = RowLayout(file, seeds, "suggest") if as_rows else None
    notes = [*schema.notes, *map(str, schema.set_aside), *file.notes]
    factors = (f"{f.name} ({', '.join(map(str, f.levels))})" for f in space.factors)
    notes.append("Factors: " + "; ".join(factors))
    notes += [f"Left out {name}: {reason}." for name, reason in schema.ignored.items()]
    if not schema.planned and (unseen := never_together(space, schema.runs[~schema.centre])):
        notes.append(
            f"Never run together so far: {never_run(space, unseen)}. "
            "If that cannot be run, pass it as --invalid."
        )
    trials = trials_of(results, seeds, planner.repeats)
    groups = planner.next_trials(trials, as_integer(count, "--count", 1, MAX_BATCH), persist=True)
    notes += planner.notes
    if len(groups) < count:
        left = f"Only {len(groups)}" if groups else "No"
        notes.append(f"{left} valid combinations are neither measured nor under way.")
        notes.append(f"To run the others again, pass --repeats {planner.repeats + 1}.")
        if any(reason.startswith("it is always") for reason in schema.ignored.values()):
            notes.append("To vary a column that has one value so far, pass --factor NAME=OFF,ON.")
    batch = [trial for group in groups for trial in group]
    runs = [space.setting(trial.run) for trial in batch]
    if planner.repeats > 1:
        for run, trial in zip(runs, batch, strict=True):
            run[trials.seed_name] = seeds.label(trial.seed)
    if layout is None:
        return Suggestion([*runs], "", "", notes)
    header = layout.header()
    return Suggestion([*runs], header, "".join(layout.line(trial, {}) for trial in batch), notes)
