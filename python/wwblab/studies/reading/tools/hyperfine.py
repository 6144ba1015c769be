"""hyperfine's ``--export-json`` and ``--export-csv``."""

from dataclasses import replace

from wwblab.studies.reading.cells.names import without_levels
from wwblab.studies.reading.table import Export, Table


def adapt(table: Table) -> Export | None:
    if not table.has("command", "mean", "stddev"):
        return None
    if parameters := [table[name] for name in table.matching(r"parameter(_|s\.).+")]:
        table.put(table["command"], without_levels(table["command"], parameters))
    for column in parameters:
        name = column.name.removeprefix("parameters.")
        renamed = replace(column, name=column.name if name in table.names else name, marked=True)
        table.columns[table.columns.index(column)] = renamed
    records = "mean|stddev|median|user|system|min|max|times|memory_usage_byte"
    return Export("hyperfine", records=records, units={r"(?!memory).+": "s"})
