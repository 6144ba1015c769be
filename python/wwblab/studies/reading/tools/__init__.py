"""One adapter for each tool whose export says which of its columns are settings.

Every module here has a function ``adapt(table) -> bool``, and is found by being here. If the table
is its tool's, it marks the columns, and may drop rows that are no runs.
"""

import pkgutil
from importlib import import_module

from wwblab.studies.reading.cells.table import Table


def apply_adapter(table: Table) -> bool:
    """Mark a table's columns as the tool that wrote it means them, if a known tool did."""
    names = (f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__))
    return any(import_module(name).adapt(table) for name in names)
