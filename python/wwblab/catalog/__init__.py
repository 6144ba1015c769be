"""Tasks: complete tables of outcomes, the workflows that computed them, and ways to add more."""

from wwblab.catalog._builtin import TRACKS
from wwblab.catalog._load import Catalog, load_catalog, load_reference
from wwblab.catalog._task import Factor, Task

__all__ = ["TRACKS", "Catalog", "Factor", "Task", "load_catalog", "load_reference"]
