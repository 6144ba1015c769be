"""Ray Tune's ``ResultGrid.get_dataframe()``, its result.json, and its table of trials."""

from wwblab.studies.reading.cells.table import Table


def adapt(table: Table) -> bool:
    if table.has("Trial name", "status", "iter"):
        return table.mark(
            "Ray Tune", records=r"Trial name|loc|total time \(s\)|ts", progress="iter"
        )
    if not (table.has("config/.+") or table.has(r"config\..+", "training_iteration")):
        return False
    # It is True where a scheduler stopped a trial, and False where one ran to its end.
    table.columns = [column for column in table.columns if column.name != "done"]
    return table.mark("Ray Tune", "config[/.].+", ".+", "training_iteration")
