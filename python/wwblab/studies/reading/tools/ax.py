"""Ax's ``Client.summarize()`` and ``exp_to_df``. Parameters and metrics have no prefix there."""

from wwblab.studies.reading.table import Export, Table


def adapt(table: Table) -> Export | None:
    if not table.has("trial_index", "arm_name"):
        return None
    records = "trial_index|arm_name|generation_(method|node)|(fail|status)_reason|is_feasible"
    return Export("Ax", records=records)
