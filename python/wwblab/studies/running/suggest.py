"""``wwb suggest``: the next runs, as rows to add to a results file."""

from typing import NamedTuple

from wwblab.studies.factors import Setting
from wwblab.studies.inference.aliasing import never_run, never_together
from wwblab.studies.reading.results import Results
from wwblab.studies.running.resume import study_of
from wwblab.studies.running.rows import RowLayout, format_rows


class Suggestion(NamedTuple):
    """The next runs: by factor, as text in the table's own layout, and what to tell the user."""

    runs: list[Setting]
    text: str
    notes: list[str]


def suggest(results: Results, count: int, method: str, seed: int) -> Suggestion:
    """Choose ``count`` more runs. Rows with no value yet count as under way."""
    schema, sheet, space = results.schema, results.sheet, results.schema.space
    notes = [*schema.notes, *map(str, schema.set_aside)]
    factors = (f"{f.name} ({', '.join(map(str, f.levels))})" for f in space.factors)
    notes.append("Factors: " + "; ".join(factors))
    notes += [f"Left out {name}: {reason}." for name, reason in schema.ignored.items()]
    if unseen := never_together(space, schema.runs[~schema.centre]):
        notes.append(
            f"Never run together so far: {never_run(space, unseen)}. "
            "If that cannot be run, pass it as --invalid."
        )
    runs: list[Setting] = list(study_of(schema, method, seed).ask(count))
    if len(runs) < count:
        left = f"Only {len(runs)}" if runs else "No"
        notes.append(f"{left} valid combinations are neither measured nor under way.")
        if any(reason.startswith("it is always") for reason in schema.ignored.values()):
            notes.append("To vary a column that has one value so far, pass --factor NAME=OFF,ON.")
    header = sheet.header[1:] if sheet.numbered else sheet.header
    rows = [header, *map(RowLayout(results).row, runs)]
    return Suggestion(runs, format_rows(rows, sheet.separator), notes)
