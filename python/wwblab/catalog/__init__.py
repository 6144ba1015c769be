"""Tasks: complete tables of outcomes, the workflows that computed them, and ways to add more.

Importing this loads no workflow, so reading a catalog needs none of their libraries.
"""

from wwblab.catalog._builtin import TRACKS
from wwblab.catalog._equivalence import discover_rules
from wwblab.catalog.building.build import WorkflowError
from wwblab.catalog.building.from_function import build_task
from wwblab.catalog.building.generate import generate
from wwblab.catalog.building.replay import Replayed, replay
from wwblab.catalog.storage.load import Catalog, load_catalog, load_reference
from wwblab.catalog.storage.save import export
from wwblab.catalog.task import Factor, Task

__all__ = [
    "TRACKS",
    "Catalog",
    "Factor",
    "Replayed",
    "Task",
    "WorkflowError",
    "build_task",
    "discover_rules",
    "export",
    "generate",
    "load_catalog",
    "load_reference",
    "replay",
]
