"""Ax's ``Client.summarize()`` and ``exp_to_df``, which list the metrics and then the parameters."""

from wwblab.studies.reading.cells.table import Table
from wwblab.studies.reading.roles.dependence import share_explained
from wwblab.studies.reading.roles.evidence import leaning

_RECORDS = r"trial_(index|status)|arm_name|generation_(method|node)|(\w+_)?reason|is_feasible"


def adapt(table: Table) -> bool:
    if not table.has("trial_index", "arm_name"):
        return False
    table.mark("Ax", records=_RECORDS)
    response = table.having("response", "replicates")[-1]
    later = [c for c in table.columns[table.columns.index(response) + 1 :] if not c.role]
    unmeasured, started = ~response.each(bool), False
    for place, column in enumerate(later):
        # Nothing marks the first parameter, but a trial has its parameters before it has run.
        if unmeasured.any():
            started |= column.each(bool)[unmeasured].any()
        elif leaning(column, table) >= 0:
            started |= not column.numeric or share_explained(column, later[place + 1 :]) < 0.7
        column.marked = bool(started)
        if not (started or column.stated):
            column.ignore("it is a metric in an export of Ax")
    return True
