"""Weights & Biases: the runs as its API's export script saves them, and its web page's table."""

from wwblab.studies.reading.cells.table import Table

_PAGE = (
    "Name|ID|Notes|User|Tags|Created|Updated|End Time|Runtime|Sweep|Group|Job Type|Hostname|Commit"
    "|Description|GPU (Count|Type)|GitHub|_.+|(train|val|eval|test|system)/.+"
)


def adapt(table: Table) -> bool:
    if table.has(r"config\..+", r"summary\..+"):
        return table.mark("W&B", r"config\.(?!_).+", ".+")
    # On the page, a run's config and its summary stand side by side without a prefix.
    return table.has("Name", "Created", "Runtime") and table.mark("W&B", records=_PAGE)
