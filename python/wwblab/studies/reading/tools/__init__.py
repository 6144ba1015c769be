"""One adapter for each tool whose export says which of its columns are settings.

Every module here has a function ``adapt(table) -> Export | None``, and is found by being here. It
returns None for a table that is not its tool's. Otherwise it may drop rows that are no runs.
"""

import pkgutil
from dataclasses import replace
from importlib import import_module

from wwblab.studies.reading.table import Export, Table


def apply_adapter(table: Table) -> Export:
    """Mark a table's columns as the tool that wrote it means them, if a known tool did."""
    adapters = (import_module(f"{__name__}.{info.name}") for info in pkgutil.iter_modules(__path__))
    export = next(filter(None, (adapter.adapt(table) for adapter in adapters)), Export(""))
    settings, records = set(table.matching(export.settings)), table.matching(export.records)
    table.columns = [replace(c, marked=c.marked or c.name in settings) for c in table.columns]
    for column in table.columns:
        if column.name in records and not column.marked:
            table.ignored[column.name] = f"it is no setting in an export of {export.tool}"
    table.units = {n: unit for names, unit in export.units.items() for n in table.matching(names)}
    return export
