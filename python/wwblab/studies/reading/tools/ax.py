"""Ax's ``Client.summarize()`` and ``exp_to_df``. Parameters and metrics have no prefix there."""

from wwblab.studies.reading.table import Table


def adapt(table: Table) -> bool:
    if not table.has("trial_index", "arm_name"):
        return False
    records = "trial_index|arm_name|generation_(method|node)|(fail|status)_reason|is_feasible"
    return table.mark("Ax", records=records)
