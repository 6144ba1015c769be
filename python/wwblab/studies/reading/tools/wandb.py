"""Weights & Biases: the runs as its API's export script saves them, and its web page's table."""

from wwblab.studies.reading.table import Export, Table

_PAGE = (
    "Name|ID|Notes|User|Tags|Created|Updated|End Time|Runtime|Sweep|Group|Job Type|Hostname|Commit"
    "|Description|GPU (Count|Type)|GitHub|_.+|(train|val|eval|test|system)/.+"
)


def adapt(table: Table) -> Export | None:
    if table.has(r"config\..+", r"summary\..+"):
        return Export("W&B", r"config\.(?!_).+", ".+")
    # On the page, a run's config and its summary stand side by side without a prefix.
    return Export("W&B", records=_PAGE) if table.has("Name", "Created", "Runtime") else None
